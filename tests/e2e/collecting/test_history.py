"""History as people have it: OpenMetrics files, and what vmctl and VictoriaMetrics send."""

import gzip
import json
import math
import random
import subprocess

import pytest
import snappy

from harness.caller import Caller
from harness.cluster import wait_for_copy
from harness.credentials import SECRET
from harness.manual import recipe
from harness.paths import clean_environment
from harness.peers import Prometheus, VictoriaMetrics
from harness.prometheus.histograms import read_series
from harness.prometheus.prompb import labels_of, post, prompb
from harness.prometheus.scraping import OPEN_METRICS, stale_markers
from harness.samples import (STALE_MARKER, assert_same, between, count, from_bits, parse_series,
                             series_name, to_bits, to_text)
from harness.timing import DAY, HOUR, SECOND, now, past, wait_until

ODD_VALUES = [0.0, -0.0, math.inf, -math.inf, 5e-324, 1.7976931348623157e308, 1e21, 2.0**64, 0.1]


def history(times, series=20):
    dice = random.Random(1)
    samples = {series_name({"__name__": "load", "job": "j", "n": str(number)}): dict(zip(
        times, to_bits(dice.gauss(0, 1e6) for _ in times))) for number in range(series)}
    odd = series_name({"__name__": "odd", "text": 'é😀 "a\\b"\n\t\x1b[1m\x7f\a\U000e0041'})
    return samples | {odd: dict(zip(times, to_bits(ODD_VALUES)))}


def open_metrics(samples):
    lines = [f"{series} {from_bits(bits)!r} {time // SECOND}.{time % SECOND:03}\n"
             for series, points in samples.items() for time, bits in points.items()]
    return "".join([*lines, "# EOF\n"]).encode()


def vmctl(release, child, snapshot, *more):
    command = recipe("moving.md", "vmctl prometheus").replace("\\\n", "")
    command = command.replace("localhost:7411", child.http_address)
    _, *words = command.replace("SNAPSHOT", str(snapshot)).split()
    return subprocess.run([release.program("vmctl"), *words, "--disable-progress-bar", *more],
                          env=clean_environment(), stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120)


def snapshot_of(server, samples):
    request = prompb("WriteRequest")(timeseries=[{
        "labels": [{"name": name.encode(), "value": value.encode()}
                   for name, value in sorted(parse_series(series).items())],
        "samples": [{"timestamp": time, "value": from_bits(bits)} for time, bits in points.items()],
    } for series, points in samples.items()])
    assert post(server.address, "/api/v1/write",
                snappy.compress(request.SerializeToString()))[0] == 204
    _, answer = post(server.address, "/api/v1/admin/tsdb/snapshot", b"")
    return server.home / "data/snapshots" / json.loads(answer)["data"]["name"]


def test_vmctl_moves_a_snapshot_of_prometheus(cluster, current, tmp_path):
    times = past(12_000, step=101)  # vmctl starts a new line after 10,000.
    samples = history(times)
    one, nan = to_bits([1, math.nan])
    special = {"ended": dict(zip(times, [one, STALE_MARKER, one, STALE_MARKER])),
               "idle": dict(zip(times, [one, nan, nan]))}
    with Prometheus(tmp_path / "prometheus", flags=["--web.enable-admin-api"],
                    release=current) as server:
        snapshot = snapshot_of(server, samples | special)
        expected = server.query('{__name__=~".+"}[1h]')
    assert count(expected) == count(samples) + 5

    (tmp_path / "tokens").write_text(f"{SECRET} rights=write\n{SECRET}-all rights=all\n")
    (tmp_path / "token").write_text(f"{SECRET}-all")
    child = cluster.child(token_file=tmp_path / "tokens")
    child.call_as(Caller(token=f"{SECRET}-all"))
    for _ in range(2):
        moved = vmctl(current, child, snapshot, "--vm-user=vmctl", f"--vm-password={SECRET}")
        assert moved.returncode == 0, moved.stdout
    assert_same(child.export(), expected)
    assert stale_markers(child, '{__name__=~".+"}') == {("ended", times[1]), ("ended", times[3])}
    wait_for_copy(cluster.parent(child, peer_token_file=tmp_path / "token"), child, expected)


def test_a_dump_of_promtool_keeps_its_stale_markers(child, current, tmp_path):
    times = past(4)
    one, nan = to_bits([1, math.nan])
    samples = {"ended": dict(zip(times, [one, STALE_MARKER, one, STALE_MARKER])),
               "idle": dict(zip(times, [one, nan, nan]))}
    with Prometheus(tmp_path / "prometheus", flags=["--web.enable-admin-api"],
                    release=current) as server:
        snapshot = snapshot_of(server, samples)
        expected = server.query('{__name__=~".+"}[1h]')
    (snapshot / "wal").mkdir()
    dump = subprocess.run([current.program("promtool"), "tsdb", "dump-openmetrics", snapshot],
                          check=True, capture_output=True).stdout
    answer = child.request("POST", "/api/v1/import", dump,
                           {"Content-Type": "application/openmetrics-text"})
    assert answer.status == 204, answer.text
    assert_same(child.export(), expected)
    assert stale_markers(child, '{__name__=~".+"}') == {("ended", times[1]), ("ended", times[3])}


def test_vmctl_stops_at_what_is_older_than_the_retention_and_says_why(cluster, current, tmp_path):
    times = [*past(5, ending=20 * DAY), *past(5, ending=13 * DAY)]
    samples = {'m{job="j"}': dict(zip(times, to_bits(range(10))))}
    (tmp_path / "history.om").write_bytes(open_metrics(samples))
    subprocess.run([current.program("promtool"), "tsdb", "create-blocks-from", "openmetrics",
                    tmp_path / "history.om", tmp_path / "blocks"], check=True, capture_output=True)
    child = cluster.child()
    stopped = vmctl(current, child, tmp_path / "blocks", "--vm-backoff-retries=1",
                    "--vm-backoff-min-duration=1ms")
    assert stopped.returncode != 0
    assert "5 samples are older than this child keeps: restart it with a longer" in stopped.stdout
    assert_same(child.export(), between(samples, now() - 14 * DAY))

    child.restart(retention="30d")
    assert vmctl(current, child, tmp_path / "blocks").returncode == 0
    assert_same(child.export(), samples)


def test_an_export_of_victoriametrics_is_taken_as_it_is(child, peers, tmp_path):
    times = past(3000, ending=HOUR)
    values = [math.inf, -math.inf, *(number / 4 for number in range(2998))]
    samples = {'m{a="é \\"b\\""}': dict(zip(times, to_bits(values)))}
    with VictoriaMetrics(tmp_path / "vm", release=peers) as source:
        subprocess.run(["curl", "-fsS", "--data-binary", "@-",
                        f"{source.url}/api/v1/import/prometheus"],
                       input=b"".join(to_text(samples)), env=clean_environment(), check=True)
        body = wait_until(lambda: source.flush() or source.get("/api/v1/export", match="m"), "m")
    answer = child.request("POST", "/api/v1/import?extra_label=from=vm", gzip.compress(body),
                           {"Content-Encoding": "gzip"})
    assert answer.status == 204, answer.text
    assert_same(child.export(), {'m{a="é \\"b\\"",from="vm"}': dict(zip(times, to_bits(values)))})


def test_a_json_line_may_have_16_mib(child):
    def line(name, times):
        return json.dumps({"metric": {"__name__": name}, "values": [1] * len(times),
                           "timestamps": list(times)}, separators=(",", ":")).encode() + b"\n"

    times = past(1_050_000, step=10)
    answer = child.request("POST", "/api/v1/import",
                           [line("too_long", times), line("long", times[:1_040_000])])
    assert answer.status == 400
    assert answer.text.startswith("stored 1040000, duplicate 0, refused 1\nline 1: the line is "
                                  "longer than the limit of 16777216 bytes")


def test_open_metrics_arrives_to_the_millisecond(child):
    samples = history(past(1000, step=1001), series=3)
    answer = child.request("POST", "/api/v1/import", open_metrics(samples), OPEN_METRICS)
    assert answer.status == 204
    assert_same(child.export(), samples)


def test_exemplars_of_open_metrics_reach_the_parent_with_the_external_labels(cluster):
    child, seconds = cluster.child(external_label="site=a"), now() // SECOND - 600
    body = (f'c_total 1 {seconds} # {{trace_id="x"}} 0.5 {seconds - 1}.001\n'
            f'c_total 2 {seconds + 1} # {{trace_id="y"}} 7\n# EOF\n')
    assert child.request("POST", "/api/v1/import", body.encode(), OPEN_METRICS).status == 204
    parent = cluster.parent(child)

    def exemplars():
        return [(labels_of(series)["site"], labels_of(one)["trace_id"], one.value, one.timestamp)
                for series in read_series(parent.http_address, "c_total")
                for one in series.exemplars]

    wait_until(lambda: len(exemplars()) == 2, "the exemplars")
    assert exemplars() == [("a", "x", 0.5, seconds * SECOND - 999),
                           ("a", "y", 7, (seconds + 1) * SECOND)]


@pytest.mark.parametrize("headers, cut, advice", [
    (OPEN_METRICS, len("# EOF\n"), "may have been cut short"),
    ({}, 0, "Content-Type: application/openmetrics-text")])
def test_a_file_that_is_cut_or_has_no_type_is_reported(child, headers, cut, advice):
    body = open_metrics(history(past(2), series=1))
    answer = child.request("POST", "/api/v1/import", body[:len(body) - cut], headers)
    assert answer.status == 400 and advice in answer.text and "--retention" not in answer.text
