"""Ingest.Write, and the admin calls that read."""

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.rpc import RpcError, enum_name
from harness.samples import (STALE_MARKER, assert_same, between, count, from_bits, series_name,
                             to_bits)
from harness.timing import HOUR, millis, now, past, timestamp, wait_until
from harness.writer import Writer, chart_names

ODD_BITS = [STALE_MARKER, 0x7FF8000000000001, 0xFFF8DEADBEEF0001, 0x7FF0000000000001, 2**64 - 1,
            0x7FF0000000000000, 0xFFF0000000000000, 1 << 63, 0, 1]


def query(service, **request):
    samples = {}
    for page in service.admin.pages("Query", **request):
        assert sum(len(one.samples) for one in page.series) <= request.get("page_size", 2**32)
        for series in page.series:
            points = samples.setdefault(series_name({**series.labels, "child": ""}), {})
            for sample in series.samples:
                assert millis(sample.time) > next(reversed(points), 0)
                (bits,) = to_bits([sample.value])
                assert sample.stale == (bits == STALE_MARKER)
                points[millis(sample.time)] = bits
    return samples


def row(time, *values, **fields):
    return {"time": timestamp(time), "values": values, **fields}


@pytest.mark.parametrize("path", ["live", "backfill"])
def test_all_64_bits_arrive(cluster, child, path):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    times = past(len(ODD_BITS), ending=0 if path == "live" else HOUR, step=1)
    expected = {"odd": dict(zip(times, ODD_BITS))}
    rows = [row(time, from_bits(bits)) for time, bits in expected["odd"].items()]
    child.ingest("Write", charts=[{"name": "odd", "rows": rows}])

    wait_until(lambda: parent.replication("samples_total", path=path) == len(rows), "the samples")
    for service in (child, parent):
        assert query(service) == expected
        service.restart()
        assert query(service) == expected
        assert list(service.export()["odd"]) == list(times[1:]), "text has no stale markers"


def test_rows_may_lack_dimensions_or_a_time(child):
    (time,) = past(1)
    before = now()
    response = child.ingest("Write", charts=[{
        "name": "fan", "job": "rack", "dimensions": [{"labels": {"at": at}} for at in "ab"],
        "rows": [row(time, 7, dimensions=[1]), {"values": [1, 2]}]}])
    assert response.stored == 3
    samples = query(child)
    (stamped,) = samples['fan{at="a",job="rack"}']
    assert before <= stamped <= now()
    assert samples['fan{at="b",job="rack"}'] == dict(zip([time, stamped], to_bits([7, 2])))


def test_a_repeat_is_harmless_and_another_value_is_refused(child):
    first, second = past(2)
    charts = [{"name": "up", "rows": [row(first, 1)]}]
    responses = [child.ingest("Write", charts=charts) for _ in range(2)]
    assert [(one.stored, one.duplicates) for one in responses] == [(1, 0), (0, 1)]
    with pytest.raises(RpcError, match="another value"):
        child.ingest("Write", charts=[{"name": "up", "rows": [row(first, 5), row(second, 6)]}])
    assert query(child) == {"up": dict(zip([first, second], to_bits([1, 6])))}


@pytest.mark.parametrize("chart, word", [
    ({"rows": [{"values": [1]}]}, "name"),
    ({"name": "a", "rows": [{"values": [1, 2]}]}, "values"),
    ({"name": "a", "rows": [{"values": [1], "dimensions": [3]}]}, "dimension"),
    ({"name": "a", "rows": [{"values": [1], "time": {"seconds": 2**62}}]}, "time"),
    ({"name": "a", "dimensions": [{"labels": {"a": "x" * 20_000}}], "rows": [{"values": [1]}]},
     "16"),
], ids=["no-name", "too-many-values", "no-such-dimension", "no-valid-time", "long-label"])
def test_a_malformed_write_stores_nothing(child, chart, word):
    with pytest.raises(RpcError, match=f"INVALID_ARGUMENT.*{word}"):
        child.ingest("Write", charts=[{"name": "good", "rows": [{"values": [1]}]}, chart])
    assert child.export() == {}


def test_a_parent_takes_no_writes(cluster):
    parent = cluster.parent()
    with pytest.raises(RpcError, match="UNIMPLEMENTED"):
        Writer(parent).write([now()])
    assert parent.request("POST", "/api/v1/import", b"up 1\n").status == 404


def test_query_pages_through_what_is_selected(cluster, child, writer):
    times = past(50)
    writer.write(times, ["cpu", "disk"], range(3))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    for service in (child, parent):
        for page_size in (7, 50, 299, 300):
            assert_same(query(service, page_size=page_size), writer.confirmed)
        selected = query(service, child=child.name, match=['disk{d="1"}'], page_size=2,
                         start=timestamp(times[10]), end=timestamp(times[20]))
        assert selected == {'disk{d="1"}': between(writer.confirmed, times[10],
                                                   times[20])['disk{d="1"}']}


def test_a_large_query_fits_a_default_clients_messages(child, writer):
    writer.write(past(3000), dimensions=range(70))
    pages = child.admin.pages("Query", page_size=2**32 - 1)
    assert sum(len(one.samples) for page in pages for one in page.series) == count(writer.confirmed)


def test_a_chart_of_100000_series_replicates(cluster, child, writer):
    times = past(2)
    for first in range(0, 100_000, 25_000):
        writer.write(times, ["wide"], range(first, first + 25_000))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    assert [chart.series for chart in parent.admin.list("charts")] == [100_000]


def test_type_help_and_the_childs_labels_replicate(cluster):
    child = cluster.child(label=["zone=north", "rack=7"])
    first, last = past(2)
    child.ingest("Write", charts=[{
        "name": "jobs_total", "job": "cron", "instance": "a:1", "type": "METRIC_TYPE_COUNTER",
        "help": "Jobs run.", "rows": [row(first, 1), row(last, 2)]}])
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.restart(child=[])

    for service in (child, parent):
        (entry,) = service.admin.list("children")
        (chart,) = service.admin.list("charts")
        assert dict(entry.labels) == {"zone": "north", "rack": "7"}
        assert (entry.name, entry.charts, entry.series) == ("edge", 1, 1)
        assert entry.HasField("replication") == (service is parent)
        assert (chart.name, chart.job, chart.instance) == ("jobs_total", "cron", "a:1")
        assert (enum_name(chart, "type"), chart.help) == ("METRIC_TYPE_COUNTER", "Jobs run.")
        for described in (entry, chart):
            assert (millis(described.first_time), millis(described.last_time)) == (first, last)


def test_list_charts_pages_and_selects(child, writer):
    names = chart_names(25)
    writer.write(past(1), names)
    assert len(child.admin("ListCharts", page_size=10).charts) == 10
    assert sorted(chart.name for chart in child.admin.list("charts", page_size=10)) == sorted(names)
    selected = child.admin.list("charts", match=['{__name__=~"chart_2."}'], page_size=2)
    assert sorted(chart.name for chart in selected) == names[20:]


def test_a_bad_admin_request_gets_a_precise_status(cluster, child, writer):
    writer.write(past(10))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    changes = ["Pause", "Resume", "Skip", "Resync", "Forget"]
    reads = ["Query", "ListCharts", "ListGaps"]
    cases = [
        *((method, {}, "INVALID_ARGUMENT.*child") for method in changes),
        *((method, {"child": "nobody"}, "NOT_FOUND.*nobody") for method in changes + reads),
        *((method, {"match": ["up{"]}, "INVALID_ARGUMENT") for method in reads),
        *((method, {"page_token": "?"}, "INVALID_ARGUMENT.*page_token") for method in reads),
        ("Query", {"start": timestamp(2000), "end": timestamp(1000)}, "INVALID_ARGUMENT.*end"),
        ("Forget", {"child": child.name, "parent": "hub"}, "INVALID_ARGUMENT"),
        ("Backup", {}, "INVALID_ARGUMENT.*directory"),
    ]
    for method, request, error in cases:
        with pytest.raises(RpcError, match=error):
            parent.admin(method, **request)
    with pytest.raises(RpcError, match="parent"):
        child.admin("Pause", child=child.name)
    assert_same(parent.export(), writer.confirmed)
