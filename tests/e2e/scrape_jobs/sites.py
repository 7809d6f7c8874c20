"""A server with many pages, and a child that runs a prometheus.yml."""

import contextlib
import http.server
import json
import threading
from collections import namedtuple

from harness.prometheus.scraping import TEXT
from harness.rpc import enum_name
from harness.timing import wait_until

# `port` is the client's, and so names the connection.
Request = namedtuple("Request", "path headers port certificate")


class Site(http.server.ThreadingHTTPServer):
    """A path answers with what `serve` was given for it, or else with one sample."""

    request_queue_size = 2048

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests = []
        self.closed_ports = set()
        self.answers = {}
        self.gate = threading.Event()  # Paths that start with /slow wait while it is clear.
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def serve(self, path, body, headers=TEXT, status=200):
        self.answers[path] = (status, headers, body)

    def seen(self, path):
        return [request for request in list(self.requests) if request.path.startswith(path)]

    def next_request(self, path):
        """One that began after this call."""
        count = len(self.seen(path)) + 1
        return wait_until(lambda: self.seen(path)[count:], f"a scrape of {path}")[0]

    def server_close(self):
        self.gate.set()
        self.shutdown()
        super().server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()
        self.server.closed_ports.add(self.client_address[1])

    def do_GET(self):
        certificate = getattr(self.connection, "getpeercert", dict)()
        self.server.requests.append(
            Request(self.path, self.headers, self.client_address[1], certificate))
        if self.path.startswith("/slow"):
            self.server.gate.wait()
        status, headers, body = self.server.answers.get(self.path.partition("?")[0],
                                                        (200, TEXT, b"m 1\n"))
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.do_GET()


def job(name, site, **keys):
    """Its path is its name."""
    return {"job_name": name, "metrics_path": f"/{name}",
            "static_configs": [{"targets": [site.address]}], **keys}


class Scraping:
    """A child whose jobs are scraped `every` so often, unless they say otherwise.

    That is their time-out too. A test that no scrape may fail in gives a busy machine more time.
    """

    def __init__(self, cluster, *jobs, every="1s", **flags):
        self.every = every
        self.file = cluster.directory / "prometheus.yml"
        self.write(*jobs)
        self.child = cluster.child(scrape_config=self.file, sync_interval="100ms", **flags)

    def write(self, *jobs):
        self.file.write_text(json.dumps(
            {"global": {"scrape_interval": self.every}, "scrape_configs": jobs}, default=str))

    def reload(self, *jobs):
        self.write(*jobs)
        response = self.child.request("POST", "/-/reload")
        assert response.status == 200, response.text

    def target(self, name):
        return next((one for one in self.child.status().scrape_targets if one.job == name), None)

    def wait_up(self, *names):
        for name in names:
            wait_until(lambda: (target := self.target(name))
                       and enum_name(target, "health") == "SCRAPE_HEALTH_UP", f"{name} to be up")

    def wait_error(self, name, text):
        wait_until(lambda: (target := self.target(name)) and text in target.last_error,
                   f"{name} to have the error {text!r}")
