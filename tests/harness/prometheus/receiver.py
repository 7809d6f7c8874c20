"""A receiver of remote write that a test can steer."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import snappy

from harness.prometheus.prompb import prompb, samples_of
from harness.samples import assert_same, merged, without
from harness.timing import wait_until


class Receiver(ThreadingHTTPServer):
    """Takes each request for which `judge(samples, headers)` gives no (status, text[, headers])."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v1/write"
        self.judge = lambda samples, headers: None
        self.requests = []  # Each WriteRequest, whatever became of it.
        self.taken = []
        self.headers = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A parent that is killed leaves its request unfinished."""

    def answer(self, request, headers):
        samples = samples_of(request.timeseries)
        refusal = self.judge(samples, headers)
        if not refusal and samples:
            self.taken.append(samples)
        return refusal

    def held(self):
        return merged(*self.taken)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = snappy.uncompress(self.rfile.read(int(self.headers["Content-Length"])))
        request = prompb("WriteRequest").FromString(body)
        self.server.requests.append(request)
        self.server.headers = self.headers
        status, text, *headers = self.server.answer(request, self.headers) or (200, "")
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def wait_forwarded(parent, receiver, expected, set_aside=0):
    """Until the receiver has just `expected`, and the parent has nothing more to send."""
    def has_settled():
        metrics = parent.metrics()
        return (metrics.forward("queue_size") == 0
                and (metrics.forward("set_aside_samples") or 0) == set_aside
                and (metrics.forward("completion_ratio") == 1) == (set_aside == 0))

    wait_until(lambda: not without(expected, receiver.held()), "everything to be forwarded")
    wait_until(has_settled, f"the queue to empty, with {set_aside} samples set aside")
    assert_same(receiver.held(), expected)


def forward_gaps(parent, **fields):
    return [gap for page in parent.admin.pages("ListForwardGaps", **fields) for gap in page.gaps]
