"""A TCP relay on loopback that stands for a bad network."""

import contextlib
import queue
import socket
import threading
import time
from typing import Callable, Optional

CHUNK_BYTES = 64 * 1024
# What a limited link sends at a time.
SLICE_SECONDS = 0.02
MAX_QUEUED_CHUNKS = 256


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


class _Connection:
    def __init__(self, *ends: socket.socket) -> None:
        self.ends = ends
        self.is_stalled = False
        self.closed = threading.Event()
        for end in ends:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self.closed.set()
        for end in self.ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Line:
    """One direction of a link of limited rate, which several connections may share."""

    def __init__(self) -> None:
        self._free_at = 0.0
        self._lock = threading.Lock()

    def carry(self, size: int, bytes_per_second: float) -> None:
        with self._lock:
            start = max(self._free_at, time.monotonic() - SLICE_SECONDS)
            done = self._free_at = start + size / bytes_per_second
        time.sleep(max(0, done - time.monotonic()))


class Relay:
    """Down is from the target to the caller. The public attributes may be set at any time."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.bytes_per_second: Optional[float] = None  # For each direction of each connection.
        self.lines: Optional[tuple[Line, Line]] = None  # Up and down, to share that rate instead.
        self.delay_seconds = 0.0  # One way.
        self.cut_after_bytes: Optional[int] = None  # Down, for each new connection.
        self.bytes_down = 0
        self.bytes_up = 0
        self.call_times: list[float] = []  # On the monotonic clock, of refused calls too.
        self._is_refusing = False
        self._connections: list[_Connection] = []
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        _in_background(self._accept)

    def cut(self) -> None:
        """Closes the open connections. New ones pass."""
        with self._lock:
            connections, self._connections = self._connections, []
        for connection in connections:
            connection.close()

    def stall(self) -> None:
        """The open connections pass nothing more, not even their end. New ones are refused."""
        with self._lock:
            self._is_refusing = True
            for connection in self._connections:
                connection.is_stalled = True

    def go_down(self) -> None:
        self.stall()
        self.cut()

    def come_up(self) -> None:
        """New connections pass again."""
        self._is_refusing = False

    def is_quiet(self, seconds: float) -> bool:
        """Whether no byte passes in the time to come."""
        before = self.bytes_down + self.bytes_up
        time.sleep(seconds)
        return self.bytes_down + self.bytes_up == before

    def close(self) -> None:
        self.go_down()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        while True:
            try:
                caller, _ = self._listener.accept()
            except OSError:
                return
            with self._lock:
                if self._is_refusing or not self._join(caller):
                    caller.close()
                self.call_times.append(time.monotonic())

    def _join(self, caller: socket.socket) -> bool:
        host, port = self.target.rsplit(":", 1)
        try:
            target = socket.create_connection((host.strip("[]"), int(port)))
        except OSError:
            return False
        connection = _Connection(caller, target)
        self._connections = [old for old in self._connections if not old.closed.is_set()]
        self._connections.append(connection)
        for source, sink, is_down in ((caller, target, False), (target, caller, True)):
            line: queue.Queue[tuple[float, bytes]] = queue.Queue(MAX_QUEUED_CHUNKS)
            _in_background(self._read, source, line, self.cut_after_bytes if is_down else None,
                           self.lines[is_down] if self.lines else Line())
            _in_background(self._write, connection, sink, line, is_down)
        return True

    def _read(self, source: socket.socket, line: queue.Queue[tuple[float, bytes]],
              allowed: Optional[int], link: Line) -> None:
        """Queues each chunk with the time at which it is due, and then an empty one."""
        with contextlib.suppress(OSError):
            while allowed != 0:
                rate = self.bytes_per_second
                size = int(rate * SLICE_SECONDS) if rate else CHUNK_BYTES
                if not (chunk := source.recv(min(size, allowed or size))):
                    break
                allowed = allowed and allowed - len(chunk)
                if rate:
                    link.carry(len(chunk), rate)
                line.put((time.monotonic() + self.delay_seconds, chunk))
        line.put((0, b""))

    def _write(self, connection: _Connection, sink: socket.socket,
               line: queue.Queue[tuple[float, bytes]], is_down: bool) -> None:
        while True:
            due, chunk = line.get()
            time.sleep(max(0, due - time.monotonic()))
            if connection.is_stalled:
                connection.closed.wait()
            if not chunk:
                return connection.close()
            with contextlib.suppress(OSError):
                sink.sendall(chunk)
                with self._lock:
                    self.bytes_down += len(chunk) * is_down
                    self.bytes_up += len(chunk) * (not is_down)
