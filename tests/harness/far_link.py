"""Two network namespaces, and a link between them that is slow, far, lossy and counted.

A kernel may lack netem, so each side has a TUN device, and a thread carries the packets.
"""

import collections
import contextlib
import ctypes
import fcntl
import os
import random
import select
import socket
import struct
import subprocess
import threading
import time
from typing import Iterator, Optional

CLONE_NEWNET = 0x40000000
TUNSETIFF = 0x400454CA
IFF_TUN_WITHOUT_HEADER = 0x1001
OWN_NAMESPACE = "/proc/thread-self/ns/net"
# What a modem holds back before it drops packets.
MAX_QUEUED_BYTES = 32 * 1024
KBIT = 1000 / 8

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _coming_back() -> Iterator[None]:
    home = os.open(OWN_NAMESPACE, os.O_RDONLY)
    try:
        yield
    finally:
        _libc.setns(home, CLONE_NEWNET)
        os.close(home)


def _payload_bytes(packet: bytes) -> int:
    ip_header = 4 * (packet[0] & 15)
    if packet[9] != socket.IPPROTO_TCP:
        return 0
    return len(packet) - ip_header - 4 * (packet[ip_header + 12] >> 4)


class Side:
    """What this thread opens or starts within `entered()` belongs to this side."""

    def __init__(self, host: str) -> None:
        self.host = host
        with _coming_back():
            _check(_libc.unshare(CLONE_NEWNET))
            self._namespace = os.open(OWN_NAMESPACE, os.O_RDONLY)
            self.device = os.open("/dev/net/tun", os.O_RDWR)
            fcntl.ioctl(self.device, TUNSETIFF, struct.pack("16sH", b"far", IFF_TUN_WITHOUT_HEADER))
            subprocess.run(["ip", "-batch", "-"], check=True, text=True,
                           input=f"link set lo up\nlink set far addrgenmode none\n"
                                 f"address add {host}/24 dev far\nlink set far up\n")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with _coming_back():
            _check(_libc.setns(self._namespace, CLONE_NEWNET))
            yield

    def close(self) -> None:
        os.close(self.device)
        os.close(self._namespace)


class _Direction:
    def __init__(self, sink: Side) -> None:
        self.sink = sink
        self.free_at = 0.0
        self.on_their_way: collections.deque[tuple[float, bytes]] = collections.deque()


class FarLink:
    """The public attributes may be set at any time. Making one raises OSError without the right."""

    def __init__(self, seed: int = 0) -> None:
        self.site, self.centre = Side("10.77.0.1"), Side("10.77.0.2")
        self.bytes_per_second: Optional[float] = None  # For each direction.
        self.delay_seconds = 0.0  # One way.
        self.loss = 0.0  # The share of the packets.
        self.is_up = True
        self.bytes = 0  # Of the IP packets in both directions, lost ones too.
        self.payload_bytes = 0  # Of those, what TCP carried.
        self._random = random.Random(seed)
        self._is_closing = False
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self) -> None:
        self._is_closing = True
        self._thread.join()
        self.site.close()
        self.centre.close()

    def _run(self) -> None:
        ways = {self.site.device: _Direction(self.centre),
                self.centre.device: _Direction(self.site)}
        while not self._is_closing:
            due = [way.on_their_way[0][0] for way in ways.values() if way.on_their_way]
            pause = min([0.1] + [at - time.monotonic() for at in due])
            for device in select.select(list(ways), [], [], max(pause, 0))[0]:
                self._take(ways[device], os.read(device, 65536))
            for way in ways.values():
                while way.on_their_way and way.on_their_way[0][0] <= time.monotonic():
                    _, packet = way.on_their_way.popleft()
                    if self.is_up:
                        os.write(way.sink.device, packet)

    def _take(self, way: _Direction, packet: bytes) -> None:
        start, rate = max(way.free_at, time.monotonic()), self.bytes_per_second
        if not self.is_up or (rate and (start - time.monotonic()) * rate > MAX_QUEUED_BYTES):
            return
        self.bytes += len(packet)
        self.payload_bytes += _payload_bytes(packet)
        way.free_at = start + (len(packet) / rate if rate else 0)
        if self._random.random() >= self.loss:
            way.on_their_way.append((way.free_at + self.delay_seconds, packet))
