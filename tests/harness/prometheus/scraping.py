"""What the tests of scraping and remote write share: a target, recipes, and views of a store."""

import contextlib
import email.message
import http.server
import shlex
import ssl
import threading
from typing import Any, Mapping, Optional

from harness import manual
from harness.cluster import Addressed, Cluster
from harness.samples import Samples, from_bits, parse_series, series_name
from harness.service import Service
from harness.timing import MINUTE, millis, now, timestamp, wait_until

TEXT = {"Content-Type": "text/plain; version=0.0.4"}  # Prometheus 3 takes no body without a type.
OPEN_METRICS = {"Content-Type": "application/openmetrics-text; version=1.0.0; charset=utf-8"}


class Target(http.server.ThreadingHTTPServer):
    """Serves what `serve` was last given. `requests` has the headers of each request."""

    def __init__(self, tls: Optional[ssl.SSLContext] = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http{'s' if tls else ''}://{self.address}/metrics"
        self.requests: list[email.message.Message] = []
        self.gate = threading.Event()  # Answers wait while it is clear.
        self.gate.set()
        self.serve(b"m 1\n", TEXT)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def serve(self, body: bytes, headers: Optional[Mapping[str, object]] = None,
              status: int = 200) -> None:
        """The body goes out as it is. With a framing header of yours, the connection then ends."""
        self.answer = (status, headers or {}, body)

    def server_close(self) -> None:
        self.gate.set()
        self.shutdown()
        super().server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Target
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        self.server.requests.append(self.headers)
        self.server.gate.wait()
        status, headers, body = self.server.answer
        self.close_connection = bool({"Content-Length", "Transfer-Encoding"} & headers.keys())
        framing = {} if self.close_connection else {"Content-Length": len(body)}
        self.send_response_only(status)
        for name, value in {**headers, **framing}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def recipe(marker: str, replacements: Mapping[str, object], page: str = "collecting.md") -> str:
    """The one code block of the page that has `marker`, with real addresses."""
    block = manual.recipe(page, marker)
    for documented, real in replacements.items():
        assert documented in block
        block = block.replace(documented, str(real))
    return block


def child_from_recipe(cluster: Cluster, marker: str, node: Addressed) -> Service:
    words = shlex.split(recipe(marker, {"localhost:9100": node.address}))
    flags: dict[str, Any] = {flag[2:].replace("-", "_"): value
                             for flag, value in zip(words[1::2], words[2::2])}
    return cluster.child(**flags)


def scrape_config(**targets: str) -> str:
    """For Prometheus and vmagent. `targets` are addresses by job."""
    jobs = [f"{{job_name: {job}, static_configs: [{{targets: ['{address}']}}]}}"
            for job, address in targets.items()]
    return f"global: {{scrape_interval: 1s}}\nscrape_configs: [{', '.join(jobs)}]\n"


def values(service: Service, selector: str) -> list[float]:
    """Of all the series that match, each in order of time."""
    return [from_bits(bits) for points in service.export([selector]).values()
            for _, bits in sorted(points.items())]


def names(samples: Samples) -> set[str]:
    return {parse_series(series)["__name__"] for series in samples}


def stale_markers(service: Service, selector: str) -> set[tuple[str, int]]:
    return {(series_name({**series.labels, "child": ""}), millis(sample.time))
            for page in service.admin.pages("Query", match=[selector])
            for series in page.series for sample in series.samples if sample.stale}


def current_values(service: Service, selector: str, at: int) -> dict[str, float]:
    """By series, what PromQL would take as its value at a time."""
    latest = {}
    for page in service.admin.pages("Query", match=[selector], start=timestamp(at - 5 * MINUTE + 1),
                                    end=timestamp(at)):
        for series in page.series:
            latest[series_name({**series.labels, "child": ""})] = series.samples[-1]
    return {series: sample.value for series, sample in latest.items() if not sample.stale}


def times(service: Service, selector: str) -> list[int]:
    """Of all the series that match, in order."""
    return sorted({time for points in service.export([selector]).values() for time in points})


def wait_for_rows(service: Service, selector: str, rows: int = 2) -> int:
    """Until there are samples at so many new times. Returns the last."""
    began = now()
    wait_until(lambda: sum(time > began for time in times(service, selector)) >= rows,
               f"{rows} new rows of {selector}")
    return times(service, selector)[-1]


def wait_for_error(child: Service, text: str) -> None:
    def errors() -> list[str]:
        return [labels["error"] for labels in child.metrics().labels("gapless_scrape_error_info")]

    wait_until(lambda: any(text in error for error in errors()), f"a scrape error with {text!r}")
