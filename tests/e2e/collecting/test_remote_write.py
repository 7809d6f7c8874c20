"""Remote write into a child, from the real senders and from requests made here."""

import contextlib
import random
import shlex
import socket
import urllib.request

import pytest
import snappy

from harness.faults import FaultyDisk
from harness.metrics import Metrics
from harness.peers import NodeExporter, Prometheus, Vmagent
from harness.prometheus.prompb import prompb
from harness.prometheus.scraping import (TEXT, Target, names, recipe, scrape_config, stale_markers,
                                         values)
from harness.rpc import enum_name
from harness.samples import (STALE_MARKER, assert_same, between, count, from_bits, to_bits, to_text,
                             without)
from harness.timing import DAY, HOUR, now, past, wait_until

PATH = "/api/v1/write"
TYPES = {1: "application/x-protobuf",
         2: "application/x-protobuf;proto=io.prometheus.write.v2.Request"}
each_version = pytest.mark.parametrize("version", TYPES)


def series(name, time=None, value=1, labels=None, **fields):
    return ({b"__name__": name.encode(), **(labels or {})},
            {"samples": [{"timestamp": time or now(), "value": value}], **fields})


def encode(version, *all_series):
    if version == 1:
        request = prompb("WriteRequest")(timeseries=[
            {"labels": [{"name": name, "value": value} for name, value in labels.items()], **fields}
            for labels, fields in all_series])
    else:
        symbols = {b"": 0}
        timeseries = [{"labels_refs": [symbols.setdefault(text, len(symbols))
                                       for label in labels.items() for text in label], **fields}
                      for labels, fields in all_series]
        request = prompb("v2.Request")(symbols=list(symbols), timeseries=timeseries)
    return snappy.compress(request.SerializeToString())


def post(child, version, body, query="", **headers):
    return child.request("POST", PATH + query, body,
                         {"Content-Type": TYPES[version], "Content-Encoding": "snappy", **headers})


def end_a_series(target, parent):
    """Returns the time of its stale marker, once that is on the parent."""
    wait_until(lambda: len(values(parent, "m")) >= 2, "samples on the parent")
    target.serve(b"other 1\n", TEXT)
    ((_, time),) = wait_until(lambda: stale_markers(parent, "m"), "the stale marker")
    return time


def assert_arrives(expected, parent):
    def copy():
        return between(parent.export(), last=max(max(points) for points in expected.values()))

    assert count(expected) > 300
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not without(expected, copy()), "every sample")
    assert_same(copy(), expected)


def test_all_that_prometheus_writes_from_several_shards_reaches_the_parent(cluster, child, peers):
    check_prometheus(cluster, child, peers, "metadata_config: {send_interval: 1s}")


def test_all_that_prometheus_writes_in_version_2_reaches_the_parent(cluster, child, current):
    check_prometheus(cluster, child, current, "protobuf_message: io.prometheus.write.v2.Request",
                     ["--enable-feature=metadata-wal-records"])


def check_prometheus(cluster, child, release, setting, flags=()):
    parent = cluster.parent(child)
    home = cluster.directory
    remote = recipe("remote_write:", {"localhost:7411": child.http_address})
    remote += f"      min_shards: 8\n    {setting}\n"
    with NodeExporter(home / "node") as node, Target() as target, \
            Prometheus(home / "sender",
                       scrape_config(node=node.address, own=target.address) + remote, flags,
                       release=release) as sender:
        ended = end_a_series(target, parent)
        wait_until(lambda: sender.query(f'timestamp(up{{job="node"}}) > {ended / 1000}'),
                   "a later scrape")
        assert_arrives(sender.query('{job!=""}[1h]', at=ended), parent)
        wait_until(lambda: any(chart.help == "1m load average." and
                               enum_name(chart, "type") == "METRIC_TYPE_GAUGE"
                               for chart in parent.admin.list("charts", child="edge")), "metadata")
        own = Metrics(sender.get("/metrics").decode())
    assert own.get("prometheus_remote_storage_shards") == 8
    assert own.get("prometheus_remote_storage_samples_failed_total") == 0


def test_all_that_vmagent_writes_reaches_the_parent(cluster, child, peers):
    parent = cluster.parent(child)
    home = cluster.directory
    _, _, *flags = shlex.split(recipe("vmagent -", {"localhost:7411": child.http_address}))
    with NodeExporter(home / "node") as node, Target() as target, \
            Prometheus(home / "witness") as witness, \
            Vmagent(home / "sender", scrape_config(node=node.address, own=target.address),
                    # The witness refuses what comes out of order, which several queues may cause.
                    [*flags, f"-remoteWrite.url={witness.write_url}", "-remoteWrite.queues=1"],
                    release=peers):
        ended = end_a_series(target, parent)
        wait_until(lambda: witness.query(f'timestamp(up{{job="node"}}) > {ended / 1000 + 2}'),
                   "the witness")
        assert_arrives(witness.query('{job!=""}[1h]', at=ended), parent)


def test_a_large_backlog_that_vmagent_has_packed_with_zstd_arrives_whole(cluster, current):
    """It packs them again with snappy when the first is refused, so it has to see that refusal."""
    child = cluster.child(start=False)
    stamps = past(4000)
    randomness = random.Random(1)
    sent = {f'm{{n="{n}"}}': {stamp: to_bits([randomness.randrange(10**9)])[0] for stamp in stamps}
            for n in range(100)}
    flags = [f"-remoteWrite.url=http://{child.http_address}{PATH}",
             "-remoteWrite.maxRowsPerBlock=20000", "-remoteWrite.retryMaxInterval=1s"]
    with Vmagent(cluster.directory / "sender", "", flags, release=current) as sender:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{sender.url}/api/v1/import/prometheus", b"".join(to_text(sent))).close()
        child.start()
        wait_until(lambda: child.metrics().get("gapless_ingest_samples_total") == count(sent),
                   "every sample")
        own = Metrics(sender.get("/metrics").decode())
    assert own.get("vmagent_remotewrite_requests_total", status_code="415") >= 1
    assert own.get("vmagent_remotewrite_packets_dropped_total") == 0
    assert_same(child.export(), sent)


@each_version
def test_extra_labels_are_set_on_the_series_of_their_request_alone(child, version):
    body = encode(version, series("m", labels={b"rack": b"1"}))
    for query in ("", "?extra_label=site=a", "?extra_label=site=b&extra_label=rack=2", ""):
        assert post(child, version, body, query).status == 204
    response = post(child, version, body, "?extra_label=site")
    assert response.status == 400 and "extra_label" in response.text
    assert set(child.export()) == {'m{rack="1"}', 'm{rack="1",site="a"}', 'm{rack="2",site="b"}'}


@each_version
def test_what_is_confirmed_survives_a_kill_and_may_be_sent_again(child, version):
    time = now()
    body = encode(version, series("m", time - 1, 0.1), series("m", time, from_bits(STALE_MARKER)))
    assert post(child, version, body).status == 204
    child.kill()
    child.start()
    assert (values(child, "m"), stale_markers(child, "m")) == ([0.1], {("m", time)})
    assert post(child, version, body).status == 204


@each_version
def test_what_is_refused_gets_its_cause_and_the_rest_is_kept(cluster, version):
    child = cluster.child(max_series=1, drop="unwanted")
    time = now()
    for bad, cause in (
            (series("bad", labels={b"a": b"\xe9"}), "not valid UTF-8"),
            (series("bad", labels={b"a": b"x" * 16384}), "limit is 16384"),
            (series("bad", labels={b"l%d" % n: b"x" for n in range(200)}), "limit of 128"),
            (series("bad", time // 1000), "looks like seconds"),
            (series("bad", time - 15 * DAY), "older than --retention"),
            (series("bad", time + HOUR), "10 minutes ahead"),
            (series("bad"), "--max-series"),
            (series("good", time, 2), "another value")):
        body = encode(version, series("good", time), series("unwanted"), bad)
        response = post(child, version, body)
        assert response.status == 400 and cause in response.text
        assert response.text.startswith("2 samples written, 1 refused; ")
    assert (names(child.export()), values(child, "good")) == ({"good"}, [1])
    assert child.metrics().get("gapless_ingest_refused_samples_total", origin="remote_write") == 8


@each_version
def test_seconds_are_refused_without_a_retention(cluster, version):
    child = cluster.child(retention="0")
    response = post(child, version, encode(version, series("pump", 1_750_000_000)))
    assert response.status == 400 and "looks like seconds" in response.text
    assert not child.export()


def test_a_request_that_cannot_be_read_names_the_cause_and_stores_nothing(child):
    good = encode(1, series("m"))
    for body, headers, status, cause in (
            (good, {"Content-Type": "application/json"}, 415, "Content-Type"),
            (good, {"Content-Encoding": "zstd"}, 415, "use snappy"),
            (encode(2, series("m")), {}, 415, "2.0"),
            (good[:-1], {}, 400, "snappy"),
            (snappy.compress(bytes(33 << 20)), {}, 413, "limit of 32MiB"),
            (bytes(17 << 20), {}, 413, "limit of 16MiB"),
            ([bytes(1 << 20)] * 17, {}, 413, "limit of 16MiB")):
        response = post(child, 1, body, **headers)
        assert response.status == status and cause in response.text
    assert not child.export()
    assert child.request("POST", PATH, good).status == 204


def test_overload_is_a_503_and_a_cut_request_stores_nothing(child):
    body = encode(2, series("m"))
    head = (f"POST {PATH} HTTP/1.1\r\nContent-Type: {TYPES[2]}\r\nContent-Length: {len(body)}\r\n"
            "Expect: 100-continue\r\n\r\n").encode()
    host, port = child.http_address.split(":")
    with contextlib.ExitStack() as stack:
        for _ in range(32):
            writer = stack.enter_context(socket.create_connection((host, int(port)), timeout=30))
            writer.sendall(head)
            assert b"100 Continue" in writer.recv(4096)
            writer.sendall(body[:-1])
        assert post(child, 2, body).status == 503
        assert not child.export()
        writer.sendall(body[-1:])
        answer = writer.recv(4096).decode()
    assert answer.startswith("HTTP/1.1 204")
    for kind, written in (("Samples", 1), ("Histograms", 0), ("Exemplars", 0)):
        assert f"X-Prometheus-Remote-Write-{kind}-Written: {written}\r\n" in answer
    wait_until(lambda: post(child, 2, body).status == 204, "a free place")
    assert child.metrics().get("gapless_ingest_samples_total") == 1


def test_a_full_disk_is_a_503_until_there_is_room(cluster):
    child = cluster.child(start=False)
    disk = FaultyDisk(child)
    child.start()
    body = encode(1, series("m"))
    disk.fill()
    assert post(child, 1, body).status == 503
    disk.free()
    wait_until(lambda: post(child, 1, body).status == 204, "the retry to succeed")
    assert values(child, "m") == [1]
