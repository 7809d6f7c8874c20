"""What a child answers to OTLP exports, and how its series compare with another receiver's."""

import gzip
import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed

import grpc
import pytest

from harness.credentials import SECRET, secured
from harness.faults import FaultyDisk
from harness.manual import table_rows
from harness.otlp.exports import (JSON, PACKAGE, PROTOBUF, SERVICE, call, cumulative, export_of,
                                  gauge, partial_success, point, post)
from harness.peers import VictoriaMetrics
from harness.prometheus.histograms import read_series
from harness.prometheus.scraping import stale_markers, values
from harness.rpc import RpcError, message_type
from harness.timing import HOUR, MINUTE, now, wait_until

MAX_EXPORTS = 32


def body_of(*metrics, resource={}):
    return export_of(metrics, resource).SerializeToString()


def code_of(child, body):
    try:
        call(child, body)
    except RpcError as error:
        return error.code
    return "OK"


def test_names_labels_and_values_are_those_of_victoria_metrics(cluster, child, current):
    """Debian builds Prometheus without its OTLP receiver. This one can name series as that does."""
    at = now() - MINUTE
    labels = {"http.route": "/größe", "peer-name": "a", "2xx": "b"}
    units = ["", "d", "h", "min", "s", "ms", "us", "ns", "By", "KiBy", "MiBy", "GiBy", "KBy", "MBy",
             "GBy", "TBy", "m", "V", "A", "J", "W", "g", "Cel", "Hz", "%", "1", "{packet}", "m/s",
             "By/h", "{request}/d", "widgets"]
    number = point(at, labels, as_double=1.5)
    body = body_of(
        *(gauge(f"a.gauge-{i}", number, unit=unit) for i, unit in enumerate(units)),
        *(cumulative("sum", f"a/counter.{i}", number, unit=unit, is_monotonic=True)
          for i, unit in enumerate(units)),
        cumulative("sum", "up.down", point(at, as_int=-4), unit="By"),
        cumulative("sum", "sent_bytes_total", number, unit="By", is_monotonic=True),
        cumulative("histogram", "latency", point(
            at, labels, count=6, sum=9.5, explicit_bounds=[0.005, 1, 1e7],
            bucket_counts=[1, 0, 2, 3]), unit="s"),
        {"name": "pause", "unit": "ms", "summary": {"data_points": [point(
            at, count=2, sum=3, quantile_values=[{"quantile": 0.5, "value": 1},
                                                 {"quantile": 1, "value": 2}])]}})
    assert not call(child, body).error_message
    with VictoriaMetrics(cluster.directory / "vm", ["-opentelemetry.usePrometheusNaming"],
                         release=current) as other:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(f"{other.url}/opentelemetry/v1/metrics", body, PROTOBUF)).close()

        def expected():
            other.flush()
            found = other.query('{__name__=~".+"}[1h]')
            return len(found) == 2 * len(units) + 12 and found

        assert child.export() == wait_until(expected, "VictoriaMetrics to show the series")


def test_exemplars_and_stale_markers_reach_the_parent(cluster, child):
    at = now() - MINUTE
    exemplar = {"time_unix_nano": (at - 5) * 10**6, "as_double": 0.25, "trace_id": bytes(range(16))}
    body = body_of(cumulative("sum", "hits", point(at, as_int=1, exemplars=[exemplar]),
                              point(at + 1, flags=1), is_monotonic=True))
    for _ in ("first", "retry"):
        assert post(child, body).body == b""
    parent = cluster.parent(child)
    [held] = wait_until(lambda: [one for found in read_series(parent.http_address, "hits_total")
                                 for one in found.exemplars], "the exemplar")
    assert (held.timestamp, held.value) == (at - 5, 0.25)
    assert [(label.name, label.value) for label in held.labels] == [
        (b"trace_id", bytes(range(16)).hex().encode())]
    assert wait_until(lambda: stale_markers(parent, "hits_total"), "the marker") == {
        ("hits_total", at + 1)}
    assert values(parent, "hits_total") == [1]


def test_what_is_refused_is_counted_and_explained_in_the_requests_encoding(child):
    at = now()
    answer = post(child, body_of(gauge("m", point(at, as_int=1), point(at, as_int=2), point(at + 1),
                                       point(at + HOUR, as_int=3))))
    assert (answer.status, answer.headers["Content-Type"]) == (200, PROTOBUF["Content-Type"])
    partial = partial_success(answer.body)
    assert partial.rejected_data_points == 3
    for words in ("no value", "another value", "check both clocks"):
        assert words in partial.error_message
    assert values(child, "m") == [1]
    assert child.metrics().get("gapless_ingest_samples_total", origin="otlp") == 1

    text = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [
        {"name": 'a"\n', "gauge": {"dataPoints": [{}]}}]}]}]}
    answer = post(child, json.dumps(text).encode(),
                  {"Content-Type": "application/json; charset=utf-8"})
    assert (answer.status, answer.headers["Content-Type"]) == (200, JSON["Content-Type"])
    assert json.loads(answer.body)["partialSuccess"]["rejectedDataPoints"] == "1"


def test_a_bad_request_gets_a_code_on_which_senders_do_not_retry(child):
    cut = body_of(gauge("m", point(now(), as_int=1)))[:-1]
    answer = post(child, cut)
    assert answer.status == 400
    assert "is not an Export" in message_type("Status", PACKAGE).FromString(answer.body).message
    assert code_of(child, cut) == "INVALID_ARGUMENT"
    answer = post(child, b'{"resourceMetrics": 1}', JSON)
    assert (answer.status, json.loads(answer.body)["message"]) == (
        400, "resourceMetrics: expected an array")
    assert post(child, b"m 1", {"Content-Type": "text/plain"}).status == 415
    huge = gzip.compress(bytes(33 << 20), 1)
    assert post(child, huge, {**JSON, "Content-Encoding": "gzip"}).status == 413
    assert not child.export()


@pytest.mark.parametrize("role, method, compression, code", [
    ("child", f"{SERVICE}/Export", "Gzip", "RESOURCE_EXHAUSTED"),
    ("child", f"{SERVICE}/Export", "Deflate", "UNIMPLEMENTED"),
    ("child", "gapless.v1.Ingest/Write", "Gzip", "INTERNAL"),
    ("parent", "gapless.v1.Admin/GetStatus", "Gzip", "UNIMPLEMENTED")])
def test_no_grpc_request_is_inflated_past_the_limit(cluster, role, method, compression, code):
    service = getattr(cluster, role)()
    before = service.proc_status("VmHWM")
    with service.caller.channel(service.address) as channel, pytest.raises(grpc.RpcError) as error:
        channel.unary_unary(f"/{method}")(bytes(128 << 20), timeout=60,
                                          compression=grpc.Compression[compression])
    assert error.value.code().name == code
    assert service.proc_status("VmHWM") - before < 64 * 1024


def test_a_full_or_slow_disk_gets_a_code_on_which_senders_retry(cluster):
    child = cluster.child(start=False)
    disk = FaultyDisk(child)
    child.start()
    body = body_of(gauge("m", point(now(), as_int=1)))
    disk.fill()
    answer = post(child, body)
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert code_of(child, body) == "UNAVAILABLE"
    disk.free()
    wait_until(lambda: code_of(child, body) == "OK", "the retry to succeed")
    assert values(child, "m") == [1]

    disk.delay_syncs(60)
    with ThreadPoolExecutor(MAX_EXPORTS + 1) as pool:
        calls = [pool.submit(code_of, child, body_of(gauge(f"n{i}", point(now(), as_int=1))))
                 for i in range(MAX_EXPORTS + 1)]
        first = next(as_completed(calls)).result()
        disk.delay_syncs(0)
    assert first == "UNAVAILABLE"
    assert [one.result() for one in calls].count("OK") == MAX_EXPORTS


def test_the_call_needs_the_right_to_write_to_this_child(cluster, authority):
    lines = {"write": "rights=write", "own": "rights=write child=edge",
             "read": "rights=read,admin", "other": "rights=write child=db"}
    child = secured(cluster, authority, "child", "edge",
                    [f"{SECRET}-{name} {line}" for name, line in lines.items()])
    codes = []
    for name in (*lines, "unknown"):
        child.call_as(authority.caller(f"{SECRET}-{name}"))
        codes.append(code_of(child, b""))
    assert codes == ["OK", "OK", "PERMISSION_DENIED", "PERMISSION_DENIED", "UNAUTHENTICATED"]


def test_reflection_describes_the_service_and_a_parent_lacks_it(cluster, child, shell):
    assert "rpc Export" in shell(f"grpcurl -plaintext {child.address} describe {SERVICE}")
    assert code_of(cluster.parent(), b"") == "UNIMPLEMENTED"


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_a_collectors_full_batch_of_histograms_is_taken_whole(child, transport):
    at = now()
    points = [point(at, {"route": f"/{i}"}, count=16, sum=1, explicit_bounds=range(15),
                    bucket_counts=[1] * 16) for i in range(8192)]
    body = body_of(cumulative("histogram", "h", *points), resource={"service.name": "s"})
    partial = call(child, body) if transport == "grpc" else partial_success(post(child, body).body)
    assert not partial.error_message
    assert child.metrics().get("gapless_ingest_samples_total", origin="otlp") == 8192 * 18


def test_the_manuals_table_of_names_is_right(child):
    rows = [[cell.strip("`") for cell in row] for row in table_rows("opentelemetry.md", "Name")]
    number = point(now(), as_int=1)
    call(child, body_of(*(gauge(name, number, unit=unit) if kind == "gauge" else
                          cumulative("sum", name, number, unit=unit, is_monotonic=True)
                          for name, unit, kind, _ in rows)))
    assert rows and set(child.export()) == {row[-1] for row in rows}
