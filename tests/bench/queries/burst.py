"""Sends a dashboard's queries, a few at once, and reads the answers without parsing them.

A dashboard can take a few milliseconds, of which http.client and its threads would be a good part.
"""

import contextlib
import re
import selectors
import socket
from typing import Sequence

from bench.client import TIMEOUT_SECONDS

PATH = "/api/v1/query_range"
FORM = "application/x-www-form-urlencoded"
CONNECTIONS = 4
# JSON has no raw line ends, so no chunk's data looks like this.
_LAST_CHUNK = b"\r\n0\r\n\r\n"
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


def _is_whole(response: bytearray) -> bool:
    if (head := response.find(b"\r\n\r\n")) < 0:
        return False
    if not response.startswith(b"HTTP/1.1 200"):
        raise AssertionError(f"the answer was {bytes(response[:1000])!r}")
    if length := _LENGTH.search(response, 0, head):
        return len(response) >= head + 4 + int(length[1])
    return response.endswith(_LAST_CHUNK)


class Burst(contextlib.ExitStack):
    """Keeps its connections from one send() to the next."""

    def __init__(self, address: str, forms: Sequence[str]) -> None:
        super().__init__()
        self._requests = [
            (f"POST {PATH} HTTP/1.1\r\nHost: {address}\r\nContent-Type: {FORM}\r\n"
             f"Content-Length: {len(form)}\r\n\r\n{form}").encode() for form in forms]
        self._selector = self.enter_context(selectors.DefaultSelector())
        self._buffer = memoryview(bytearray(1 << 20))
        host, port = address.split(":")
        self._sockets = [self.enter_context(socket.create_connection((host, int(port))))
                         for _ in forms[:CONNECTIONS]]
        for connection in self._sockets:
            self._selector.register(connection, selectors.EVENT_READ, (connection, bytearray()))

    def send(self) -> int:
        """Each connection takes the next query in turn. Returns the bytes of all answers."""
        waiting = iter(self._requests)
        for connection in self._sockets:
            connection.sendall(next(waiting))
        unanswered, received = len(self._requests), 0
        while unanswered:
            if not (events := self._selector.select(TIMEOUT_SECONDS)):
                raise TimeoutError(f"no answer came for {TIMEOUT_SECONDS} s")
            for key, _ in events:
                connection, response = key.data
                if not (size := connection.recv_into(self._buffer)):
                    raise AssertionError("the server closed a connection")
                response += self._buffer[:size]
                if _is_whole(response):
                    unanswered -= 1
                    received += len(response)
                    response.clear()
                    if request := next(waiting, None):
                        connection.sendall(request)
        return received
