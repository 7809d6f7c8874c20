"""POST /api/v1/import and GET /api/v1/export."""

import codecs
import datetime
import gzip
import http.client
import math

import pytest
import snappy

from harness.caller import Caller
from harness.cluster import wait_for_copy
from harness.prometheus.prompb import prompb
from harness.samples import assert_same, between, count, series_name, to_bits
from harness.timing import HOUR, MINUTE, now, past

IMPORT = "/api/v1/import"
GZIP = {"Content-Encoding": "gzip"}


def post(child, text):
    return child.request("POST", IMPORT, text.encode(errors="surrogateescape"))


def points(times, values):
    return dict(zip(times, to_bits(values)))


@pytest.mark.parametrize("encode, headers", [
    pytest.param(str.encode, {}, id="plain"),
    pytest.param(str.encode, {"Content-Type": "application/x-www-form-urlencoded"}, id="curl"),
    pytest.param(lambda text: gzip.compress(text.encode()), GZIP, id="gzip"),
    pytest.param(lambda text: map(str.encode, text), {}, id="chunked"),
    pytest.param(lambda text: [bytes([byte]) for byte in gzip.compress(text.encode())], GZIP,
                 id="chunked-gzip"),
    pytest.param(lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(), {},
                 id="crlf-and-bom"),
    pytest.param(lambda text: text.replace(" ", "\t").replace("\n", "  \n").rstrip().encode(), {},
                 id="tabs-and-no-final-newline"),
])
def test_every_form_of_a_body_gives_the_same_samples(child, encode, headers):
    first, second = past(2)
    text = f'heat{{room="é"}} 21.5 {second}\n\n#\nheat{{room="é"}} -3 {first}\nup 1 {first}\n'
    assert child.request("POST", IMPORT, encode(text), headers).status == 204
    assert child.export() == {'heat{room="é"}': points([second, first], [21.5, -3]),
                              "up": points([first], [1])}


def test_a_line_without_a_timestamp_gets_the_childs_time(child):
    before = now()
    assert post(child, "up 1\n").status == 204
    (time,) = child.export()["up"]
    assert before <= time <= now()


def test_bad_lines_are_named_and_the_rest_is_kept(child):
    (time,) = past(1)
    lines = {
        f"good 1 {time}": None,
        f"comma 1,5 {time}": "1,5",
        f'bytes{{a="\udcff"}} 1 {time}': "UTF-8",
        f"early 1 {time + HOUR}": "ahead",
        f"good 2 {time}": "another value",
        f'wide{{a="{"x" * 20_000}"}} 1 {time}': "16",
        "many{" + ",".join(f'l{index}="v"' for index in range(200)) + "} 1": "128",
        f"good 3 {time + 1}": None,
    }
    response = post(child, "\n".join(lines))

    assert response.status == 400
    counts, *causes = response.text.splitlines()
    assert counts == "stored 2, duplicate 0, refused 6"
    expected = [(number, word) for number, word in enumerate(lines.values(), 1) if word]
    for cause, (number, word) in zip(causes, expected, strict=True):
        assert cause.startswith(f"line {number}: ") and word in cause
    assert child.export() == {"good": points([time, time + 1], [1, 3])}


def test_the_same_import_again_changes_nothing(child):
    samples = {"up": points(past(3), [1, 0, 1])}
    child.import_samples(samples)
    revision = child.status().store.revision
    child.import_samples(samples)
    assert child.status().store.revision == revision
    assert child.export() == samples


def test_a_body_of_256_mib_is_streamed(child, figure):
    times = past(257 * 1024, step=10)
    series = series_name({"__name__": "wide", "padding": "x" * 1000})
    body = ("".join(f"{series} 1 {time}\n" for time in times[first:first + 1024]).encode()
            for first in range(0, len(times), 1024))
    assert child.request("POST", IMPORT, body).status == 204
    peak = child.proc_status("VmHWM") / 1024
    figure(f"{peak:.0f} MiB at the peak")
    assert peak < 128
    assert count(child.export(start=times[-1000] / 1000)) == 1000


def test_a_body_past_the_limit_is_refused_before_it_is_sent(child):
    response = child.request("POST", IMPORT, None, {"Content-Length": str(1 << 50)})
    assert response.status == 413 and "limit" in response.text


@pytest.mark.parametrize("body, headers, status, word", [
    ("up 1\n".encode("utf-16"), {}, 400, "UTF-16"),
    (b"up 1\n", GZIP, 400, "gzip"),
    (b"up 1\n", {"Content-Encoding": "br"}, 415, "gzip"),
    (b"up 1\n", {"Content-Type": "multipart/form-data"}, 415, "--data-binary"),
], ids=["UTF-16", "not-gzip", "unknown-encoding", "form"])
def test_an_unreadable_body_is_explained(child, body, headers, status, word):
    response = child.request("POST", IMPORT, body, headers)
    assert response.status == status and word in response.text
    assert child.export() == {}


def test_a_body_that_is_cut_short_stores_no_shortened_number(child):
    connection = http.client.HTTPConnection(child.http_address)
    connection.request("POST", IMPORT, b"total 123", {"Content-Length": "13"})
    connection.sock.shutdown(1)
    while connection.sock.recv(4096):
        pass
    connection.close()
    assert child.export() == {}


def test_odd_values_and_labels_come_out_of_the_parent_unchanged(cluster, child):
    values = [0.0, -0.0, math.inf, -math.inf, math.nan, 5e-324, 1.7976931348623157e308, 0.1 + 0.2,
              2.0**53 + 2, -1e-7, 1e21]
    texts = ['quote " here', "back\\slash\\n", "new\nline", "日本語 🎉", "a=b,c} {", " <b> ", "\t"]
    samples = {series_name({"__name__": "odd:name", "text": text}): points(past(11), values)
               for text in texts}
    child.import_samples(samples)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)

    twin = cluster.child(child.name)
    assert post(twin, parent.request("GET", "/api/v1/export").text).status == 204
    assert_same(twin.export(), samples)


@pytest.mark.parametrize("incoming, outgoing", [
    ("up", 'up{child="edge"}'),
    ('up{child="edge"}', 'up{child="edge"}'),
    ('up{child="other"}', 'up{child="edge",exported_child="other"}'),
    ('up{z="1",empty="",a="2"}', 'up{a="2",child="edge",z="1"}'),
    ('{"http.requests","a.b"="c"}', '{"http.requests","a.b"="c",child="edge"}'),
])
def test_labels_on_the_way_out(child, incoming, outgoing):
    (time,) = past(1)
    assert post(child, f"{incoming} 1 {time}\n").status == 204
    assert child.request("GET", "/api/v1/export").text == f"{outgoing} 1 {time}\n"


def test_match_start_and_end_select_on_both_services(cluster, child, writer):
    times = past(10, step=MINUTE)
    writer.write(times, ["cpu", "disk"], range(2))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    rfc_3339 = datetime.datetime.fromtimestamp(times[5] / 1000, datetime.timezone.utc).isoformat()

    for service in (child, parent):
        assert set(service.export(["cpu"])) == {'cpu{d="0"}', 'cpu{d="1"}'}
        assert set(service.export(['{__name__=~"d.*",d!="0"}'])) == {'disk{d="1"}'}
        assert len(service.export(["cpu", '{d="0"}'])) == 3
        assert service.export(['{child="other"}', '{__name__=~"cp"}']) == {}
        assert_same(service.export(start=times[2] / 1000, end=rfc_3339),
                    between(writer.confirmed, times[2], times[5]))
        assert_same(service.export(start=(times[8] + 1) / 1000),
                    between(writer.confirmed, times[9]))


def test_export_obeys_child(cluster):
    samples = {"up": points(past(1), [1])}
    children = [cluster.child(name) for name in ("edge", "edge & co")]
    parent = cluster.parent(*children)
    for child in children:
        child.import_samples(samples)
        wait_for_copy(parent, child, samples)
    for child in children:
        assert parent.export_all(child=child.name) == {child.name: samples}
    assert parent.export_all(['{child="edge"}'], child="edge & co") == {}


def test_export_gives_a_bound_credential_no_other_child(cluster, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"{'s' * 32} rights=read child=ship\n")
    child = cluster.child(token_file=tokens)
    child.call_as(Caller("s" * 32))
    for name in ("edge", "none"):
        response = child.request("GET", f"/api/v1/export?child={name}")
        assert response.status == 403 and '"ship"' in response.text


PROMETHEUS_API = {f"/api/v1/{name}" for name in (
    "query", "query_range", "query_exemplars", "labels", "label/NAME/values", "series", "metadata",
    "status/buildinfo", "status/tsdb")}


def test_every_route_but_those_of_prometheus_refuses_an_unknown_parameter(cluster, child):
    (time,) = past(1)
    samples = {"up": points([time], [1])}
    child.import_samples(samples)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)
    write = prompb("WriteRequest")(timeseries=[{
        "labels": [{"name": b"__name__", "value": b"new"}], "samples": [{"timestamp": time}]}])
    bodies = {IMPORT: b"new 1\n", "/api/v1/write": snappy.compress(write.SerializeToString())}
    # What the status page's routes require.
    required = "child=edge&chart=up&query=up&"

    for service in (child, parent):
        routes = service.request("GET", "/none").text.strip().partition("; try ")[2].split(", ")
        assert "GET /api/v1/export" in routes
        for method, path in map(str.split, routes):
            headers = {"Content-Type": "application/x-protobuf"} if "write" in path else {}
            response = service.request(method, f"{path}?colour=red&{required}", bodies.get(path),
                                       headers)
            is_refused = response.status == 400 and '"colour" is unknown' in response.text
            assert is_refused == (path not in PROMETHEUS_API), path
    assert child.export() == samples


@pytest.mark.parametrize("method, path, status, word", [
    ("GET", "/api/v1/export?match[]=up%7B", 400, "up{"),
    ("GET", "/api/v1/export?start=yesterday", 400, "start"),
    ("GET", "/api/v1/export?start=20&end=10", 400, "end"),
    ("GET", "/api/v1/export?child=none", 400, 'no child is named "none"'),
    ("GET", "/api/v1/export?child=edge&child=edge", 400, "child is given more than once"),
    ("POST", "/api/v1/read?own_label=site", 400, "NAME=VALUE"),
    ("GET", IMPORT, 405, "POST"),
    ("GET", "/api/v2/export", 404, "/api/v1/export"),
])
def test_a_bad_request_is_explained(child, method, path, status, word):
    response = child.request(method, path)
    assert response.status == status and word in response.text
