"""What the kernel knows of a process's time, memory and files, and of the machine's load."""

import time
from pathlib import Path
from typing import Callable, Protocol

MIB = 1 << 20
QUIET_SHARE = 0.05


class Process(Protocol):
    @property
    def pid(self) -> int: ...


def cpu_seconds(process: Process) -> float:
    """User and system time of all threads, to the nanosecond: clock_getcpuclockid's clock."""
    return time.clock_gettime(~process.pid << 3 | 2)


def memory_bytes(process: Process, field: str) -> int:
    """Such as VmHWM, the peak of resident memory, or RssAnon."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"\n{field}:")[2].split()[0]) * 1024


def forget_peak_memory(process: Process) -> None:
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")


def written_bytes(process: Process) -> int:
    """The pages that it has sent on their way to a disk. The file system's journal is not in it."""
    figures = Path(f"/proc/{process.pid}/io").read_text()
    return int(figures.partition("\nwrite_bytes:")[2].split()[0])


def file_bytes(*directories: Path) -> int:
    return sum(path.stat().st_size for directory in directories
               for path in directory.rglob("*") if path.is_file())


def seconds_until(condition: Callable[[], object], since: float, pause: float,
                  timeout: float = 1800) -> float:
    """It pauses for 1% of the time so far if that is more."""
    while not condition():
        elapsed = time.monotonic() - since
        if elapsed > timeout:
            raise TimeoutError(f"it took more than {timeout:g} s")
        time.sleep(max(pause, elapsed / 100))
    return time.monotonic() - since


def wait_quiet(*processes: Process, window: float = 0.5, at_most: float = 30) -> None:
    """Until they have done the work that they put off: they are quiet for `window` seconds."""
    deadline = time.monotonic() + at_most
    while time.monotonic() < deadline:
        before = sum(map(cpu_seconds, processes))
        time.sleep(window)
        if sum(map(cpu_seconds, processes)) - before < window * QUIET_SHARE:
            return


def machine_load() -> float:
    """The share of all cores that is busy over the next half second."""
    def ticks() -> list[int]:
        return [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]

    before = ticks()
    time.sleep(0.5)
    spent = [late - early for early, late in zip(before, ticks())]
    return 1 - (spent[3] + spent[4]) / sum(spent)
