"""OpenTelemetry's own SDK exports to a child, and a parent has the values."""

import math
import signal

import pytest

from harness import manual
from harness.credentials import SECRET, assert_no_secret, secured
from harness.otlp import sdk
from harness.prometheus.histograms import read_series
from harness.prometheus.scraping import names, values
from harness.rpc import enum_name
from harness.samples import from_bits, series_name
from harness.timing import wait_until

TARGET = {"job": "shop/cart", "instance": "a1"}
SCOPE = {"otel_scope_name": "checkout", "otel_scope_version": "1.2"}


def series(name, **labels):
    return series_name({"__name__": name, **TARGET, **SCOPE, **labels})


# After each of the two rounds of sender.cjs.
EXPECTED = {
    series("http_requests_total", http_route="/größe", http_status="200", cached="true"): [3, 9],
    series("queue_size_bytes"): [10, -15],
    series("room_temperature_celsius"): [1e20, 2e20],
    series("cpu_time_seconds_total"): [0.1, 0.2],
    series("pool_threads"): [-1, -2],
    series("disk_utilization_ratio"): [1 / 3, 2 / 3],
    series("http_duration_seconds_bucket", le="0.005"): [1, 2],
    series("http_duration_seconds_bucket", le="1"): [2, 4],
    series("http_duration_seconds_bucket", le="+Inf"): [3, 6],
    series("http_duration_seconds_count"): [3, 6],
    series("http_duration_seconds_sum"): [3.00390625, 8.0078125],
}
TARGET_INFO = series_name({"__name__": "target_info", **TARGET, "host_arch": "arm64",
                           "process_pid": "7", "process_command_args": r'["node","--title=\"ü\""]'})


@pytest.fixture(autouse=True)
def installed(needs):
    if not sdk.is_installed():
        needs("Node.js, and OpenTelemetry's SDK in build/otlp")


def buckets_of(histogram):
    counts, index, count = {}, 0, 0
    deltas = iter(histogram.positive_deltas)
    for span in histogram.positive_spans:
        index += span.offset
        for _ in range(span.length):
            counts[index] = count = count + next(deltas)
            index += 1
    return counts


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("protocol", sdk.PROTOCOLS)
def test_each_kind_of_instrument_reaches_the_parent(cluster, child, protocol, compression):
    sent = sdk.send(child, protocol, compression=compression)
    assert (sent.returncode, sent.stdout + sent.stderr) == (0, "")
    child.restart(signal.SIGKILL)
    parent = cluster.parent(child)

    def histograms():
        return [one for found in read_series(parent.http_address, "order_value")
                for one in found.histograms]

    wait_until(lambda: parent.export() == child.export() and len(histograms()) == 2, "the copy")
    held = {name: [from_bits(bits) for _, bits in sorted(points.items())]
            for name, points in parent.export().items()}
    assert set(held.pop(TARGET_INFO)) == {1}
    assert held == EXPECTED
    for rounds, histogram in enumerate(histograms(), 1):
        assert (histogram.schema, histogram.count_int, histogram.zero_count_int, histogram.sum) == (
            8, 3 * rounds, rounds, 6.25 * rounds)
        assert buckets_of(histogram) == {math.ceil(math.log2(value) * 2**8): rounds
                                         for value in (3, 3.25)}
    charts = {chart.name: chart for chart in parent.admin.list("charts", child="edge")}
    assert charts["http_requests_total"].help == "Requests."
    assert [enum_name(charts[name], "type").removeprefix("METRIC_TYPE_") for name in
            ("http_requests_total", "pool_threads", "order_value", "target_info")] == [
        "COUNTER", "GAUGE", "HISTOGRAM", "INFO"]


def test_deltas_are_refused_by_name_and_the_rest_is_kept(child):
    sent = sdk.send(child, "http/protobuf", metrics_temporality_preference="delta")
    assert sent.returncode == 0
    for told in (sent.stdout + sent.stderr, child.log()):
        for words in ("http.requests", "order.value", "delta temporality", "=cumulative"):
            assert words in told
    assert names(child.export()) == {"queue_size_bytes", "room_temperature_celsius", "pool_threads",
                                     "disk_utilization_ratio", "target_info"}
    assert not read_series(child.http_address, "order_value")


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_the_manuals_settings_work_over_tls(cluster, authority, protocol):
    child = secured(cluster, authority, "child", "edge", [f"{SECRET}-app rights=write"])
    lines = manual.recipe("opentelemetry.md", "_HEADERS").replace("TOKEN", f"{SECRET}-app")
    settings = dict(line.removeprefix("OTEL_EXPORTER_OTLP_").split("=", 1)
                    for line in lines.split())
    assert sdk.send(child, protocol, certificate=authority.file).returncode == 1
    assert not child.export()
    sent = sdk.send(child, protocol, certificate=authority.file, headers=settings["HEADERS"])
    assert sent.returncode == 0, sent.stderr
    assert values(child, "http_requests_total") == [3, 9]
    assert_no_secret(child)
