"""A receiver of remote write that a test can steer."""

import email.message
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable, Optional, Self

import snappy

from harness.prometheus.prompb import prompb, samples_of
from harness.rpc import Message
from harness.samples import Samples, assert_same, merged, without
from harness.service import Service
from harness.timing import wait_until

Headers = email.message.Message
# A status, a text, and perhaps headers.
Answer = tuple[int, str] | tuple[int, str, dict[str, str]]


class Receiver(ThreadingHTTPServer):
    """Takes each request for which `judge(samples, headers)` gives no refusal."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/api/v1/write"
        self.judge: Callable[[Samples, Headers], Optional[Answer]] = lambda samples, headers: None
        self.requests: list[Message] = []  # Each WriteRequest, whatever became of it.
        self.taken: list[Samples] = []
        self.headers: Optional[Headers] = None
        self._callers: set[object] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A parent that is killed leaves its request unfinished."""

    def verify_request(self, request: object, client_address: object) -> bool:
        self._callers.add(client_address)
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._callers.discard(client_address)

    def wait_for_last_requests(self) -> None:
        """Until all that a killed sender had sent is judged. Calls are accepted in order."""
        with socket.create_connection(("127.0.0.1", self.server_port)) as last:
            wait_until(lambda: self._callers == {last.getsockname()}, "the last requests")

    def answer(self, request: Message, headers: Headers) -> Optional[Answer]:
        samples = samples_of(request.timeseries)
        refusal = self.judge(samples, headers)
        if not refusal and samples:
            self.taken.append(samples)
        return refusal

    def held(self) -> Samples:
        return merged(*self.taken)


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = snappy.uncompress(self.rfile.read(int(self.headers["Content-Length"])))
        request = prompb("WriteRequest").FromString(body)
        self.server.requests.append(request)
        self.server.headers = self.headers
        answer = self.server.answer(request, self.headers) or (200, "")
        status, text = answer[:2]
        self.send_response(status)
        headers: dict[str, str] = dict(*answer[2:])
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *_: object) -> None:
        pass


def wait_forwarded(parent: Service, receiver: Receiver, expected: Samples,
                   set_aside: int = 0) -> None:
    """Until the receiver has just `expected`, and the parent has nothing more to send.

    No figure shows a live request, so the parent may not have read the answer to the last one yet.
    """
    def has_settled() -> bool:
        metrics = parent.metrics()
        return (metrics.forward("queue_size") == 0
                and (metrics.forward("set_aside_samples") or 0) == set_aside
                and (metrics.forward("completion_ratio") == 1) == (set_aside == 0))

    wait_until(lambda: not without(expected, receiver.held()), "everything to be forwarded")
    wait_until(has_settled, f"the queue to empty, with {set_aside} samples set aside")
    assert_same(receiver.held(), expected)


def forward_gaps(parent: Service, **fields: object) -> list[Message]:
    return [gap for page in parent.admin.pages("ListForwardGaps", **fields) for gap in page.gaps]
