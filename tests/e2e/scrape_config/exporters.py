"""One server with a page of each kind. No value changes, so any two scrapes can be compared."""

import contextlib
import http.server
import json
import threading

from google.protobuf.internal.encoder import _VarintBytes

from harness.prometheus.scraping import OPEN_METRICS, TEXT
from harness.rpc import message_type

PROTOBUF = {"Content-Type": "application/vnd.google.protobuf; "
                            "proto=io.prometheus.client.MetricFamily; encoding=delimited"}

TEXT_PAGE = r"""
go_goroutines 7
http_requests_total{route="/shop/cart",code="200",from="/"} 1027
http_requests_total{route="/shop",code="503",from="/",secret="s"} 3
http_requests_total{route="/loop",code="200",from="/loop"} 4
http_requests_total{route="/early",code="103",from="/"} 5
old_temperature{city="İzmir Straße ΟΔΟΣ ǅ",from="a"} -0.5
{"cpu.load","host.name"="a",from="a",k8s_name="web",k8s_node="n1",pod_node="old"} NaN
remark{note="first\nsecond \"\\",from="a",empty=""} +Inf
pushed{job="batch",instance="other",exported_job="x",team="own",zone="own",from="a"} 1e-7
""".lstrip().encode()

OPEN_METRICS_PAGE = b"""\
# TYPE wait_seconds histogram
wait_seconds_bucket{le="1"} 2
wait_seconds_bucket{le="2.5"} 3 # {trace_id="a"} 2.2
wait_seconds_bucket{le="+Inf"} 7
wait_seconds_count 7
wait_seconds_sum 40.5
# TYPE size summary
size{quantile="0"} 1
size{quantile="0.990"} 9
size_count 4
size_sum 20
# EOF
"""
# Apart, since Prometheus 3.5 loses _created series when it converts classic histograms.
CREATED_PAGE = b"# TYPE jobs counter\njobs_total 12\njobs_created 1.7e9\n# EOF\n"


def protobuf_page():
    buckets = [{"upper_bound": 1, "cumulative_count": 5},
               {"upper_bound": 1e6, "cumulative_count": 9}]
    native = {"sample_count": 12, "sample_sum": 18.5, "schema": 3, "zero_threshold": 2**-128,
              "zero_count": 2,
              "negative_span": [{"offset": -2, "length": 1}], "negative_delta": [1],
              "positive_span": [{"offset": 0, "length": 2}, {"offset": 7, "length": 3}],
              "positive_delta": [1, 2, -2, 0, 2]}
    floats = {"sample_count_float": 4.5, "sample_sum": 3, "schema": -1, "zero_threshold": 0.001,
              "zero_count_float": 0.5, "positive_span": [{"offset": 1, "length": 2}],
              "positive_count": [1.25, 2.75]}
    families = [
        ("native_seconds", "HISTOGRAM", {"histogram": native}),
        ("both_seconds", "HISTOGRAM", {"histogram": native | {"bucket": buckets}}),
        ("classic", "HISTOGRAM",
         {"histogram": {"sample_count": 12, "sample_sum": 3, "bucket": buckets}}),
        ("floats", "GAUGE_HISTOGRAM", {"histogram": floats}),
        ("unused", "HISTOGRAM", {"histogram": {"schema": 3, "positive_span": [{"length": 0}]}}),
        ("calls_total", "COUNTER", {"counter": {"value": 3}}),
        ("size", "SUMMARY", {"summary": {"sample_count": 2, "sample_sum": 5,
                                         "quantile": [{"quantile": 1, "value": 4}]}})]
    family = message_type("MetricFamily", package="io.prometheus.client")
    messages = [family(name=name, type=kind,
                       metric=[{"label": [{"name": "route", "value": "/"}], **metric}]
                       ).SerializeToString() for name, kind, metric in families]
    return b"".join(_VarintBytes(len(message)) + message for message in messages)


class Exporters(http.server.ThreadingHTTPServer):
    """/echo gives the request back as labels, and /sd gives `groups`."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.groups = []
        self.pages = {"/metrics": (200, TEXT, TEXT_PAGE),
                      "/open": (200, OPEN_METRICS, OPEN_METRICS_PAGE),
                      "/created": (200, OPEN_METRICS, CREATED_PAGE),
                      "/protobuf": (200, PROTOBUF, protobuf_page()),
                      "/untyped": (200, {}, b"m 1\n"),
                      "/moved": (302, {"Location": "/open"}, b"")}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def page(self):
        if self.path == "/sd":
            body = json.dumps(self.server.groups).encode()
            return 200, {"Content-Type": "application/json"}, body
        if not self.path.startswith("/echo"):
            return self.server.pages.get(self.path, (404, {}, b""))
        # Prometheus 3.5 adds its http_headers to the request again at each scrape.
        seen = {"url": self.path} | {
            name: ",".join(dict.fromkeys(self.headers.get_all(name, [])))
            for name in ("Authorization", "X-Tenant", "X-Prometheus-Scrape-Timeout-Seconds")}
        labels = ",".join(f'"{name}"={json.dumps(value)}' for name, value in seen.items())
        return 200, TEXT, f"request{{{labels}}} 1\n".encode()

    def do_GET(self):
        status, headers, body = self.page()
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
