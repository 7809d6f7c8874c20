"""Wrong clocks, bad disks and made-up DNS, which a service gets from its next start on."""

import os
import subprocess
from pathlib import Path

from harness.paths import binary
from harness.service import Service


class FakeClock:
    """Shifts the wall clock with libfaketime, and leaves the monotonic one alone.

    The kernel keeps the true time, so gRPC's timed waits spin while the clock is behind.
    """

    def __init__(self, service: Service, offset_ms: int = 0) -> None:
        self._file = service.home / "clock"
        self.set(offset_ms)
        service.environment.update(
            LD_PRELOAD=str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            FAKETIME_TIMESTAMP_FILE=str(self._file), FAKETIME_NO_CACHE="1",
            FAKETIME_DONT_FAKE_MONOTONIC="1")

    def set(self, offset_ms: int) -> None:
        _replace_text(self._file, f"{offset_ms // 1000:+d}\n")


class FaultyDisk:
    """Slows, fills or spoils the data directory, through faulty_disk.c."""

    def __init__(self, service: Service) -> None:
        self._controls = service.home
        self._directory = os.path.realpath(service.data_dir)
        library = _compile("faulty_disk", service.home)
        service.environment.update(
            LD_PRELOAD=str(library), FAULTY_DISK_DIRECTORY=self._directory,
            FAULTY_DISK_BAD=str(self._controls / "bad"),
            FAULTY_DISK_FULL=str(self._controls / "full"),
            FAULTY_DISK_SLOW=str(self._controls / "slow"))

    def delay_syncs(self, seconds: float, only: str = "") -> None:
        """Of the data directory's files, or of those whose paths contain `only`."""
        _replace_text(self._controls / "slow", f"{int(seconds * 1000)} {only or self._directory}")

    def spoil(self, file: Path, offset: int) -> None:
        """Reads of that byte fail, as at a bad sector."""
        _replace_text(self._controls / "bad", f"{offset} {os.path.realpath(file)}")

    def fill(self) -> None:
        (self._controls / "full").touch()

    def free(self) -> None:
        (self._controls / "full").unlink()


class FakeDns:
    """Answers for one name, through nss_wrapper and faulty_resolver.c.

    The name always has an address, since nss_wrapper passes an unknown one to the real DNS.
    """

    name = "children.test"

    def __init__(self, service: Service, host: str, *more: str) -> None:
        self._hosts = service.home / "hosts"
        self.answer(host, *more)
        # Lookups hang, or fail, while these exist.
        self.slow = service.home / "dns-slow"
        self.down = service.home / "dns-down"
        service.environment.update(
            LD_PRELOAD=f"{_compile('faulty_resolver', service.home)} libnss_wrapper.so",
            NSS_WRAPPER_HOSTS=str(self._hosts), FAULTY_RESOLVER_SLOW=str(self.slow),
            FAULTY_RESOLVER_DOWN=str(self.down))

    def answer(self, host: str, *more: str) -> None:
        write_hosts(self._hosts, "".join(f"{one} {self.name}\n" for one in (host, *more)))


def spoil_value(parent: Service, child: str, metric: str) -> None:
    """Flips a bit of one value in a stopped parent's store, and leaves every checksum good."""
    tool = binary("parent").with_name("spoil_block")
    subprocess.run([tool, parent.data_dir, parent.name, child, metric], check=True)


def flip_stored_byte(service: Service) -> None:
    """In the midst of a stopped service's largest file, which has blocks."""
    path = max(service.data_dir.glob("tables/*.sst"), key=lambda file: file.stat().st_size)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x55
    path.write_bytes(data)


def write_hosts(path: Path, text: str) -> None:
    """nss_wrapper tells a change by the file's time, in whole seconds."""
    draft = path.with_suffix(".new")
    draft.write_text(text)
    version = path.stat().st_mtime + 1 if path.exists() else 1
    os.utime(draft, (version, version))
    draft.replace(path)


def _compile(name: str, directory: Path) -> Path:
    library = directory / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", "-o", library,
                    Path(__file__).with_name(f"{name}.c")], check=True)
    return library


def _replace_text(path: Path, text: str) -> None:
    """A reader sees the old text or the new, never a part."""
    draft = path.with_suffix(".new")
    draft.write_text(text)
    draft.replace(path)
