"""Remote read, against Prometheus's own answers."""

import http.client
import math
import random

import pytest
import snappy

from harness.cluster import wait_for_copy
from harness.peers import Prometheus
from harness.prometheus.prompb import (frames_of, labels_of, post, prompb, read, read_samples,
                                       with_child)
from harness.samples import count, parse_series, to_bits
from harness.timing import SECOND, now, past
from harness.writer import chart_names, repeating

MIB = 1 << 20
EVERYTHING = ([("__name__", "=~", ".+")], 0, 2**63 - 1)


def test_matchers_times_and_order(cluster, child, writer):
    times = past(10)
    writer.write(times, ["b", "ab", "a"], [10, 2, 1])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    stored = with_child(writer.confirmed, "edge")

    for service in (child, parent):
        everything, some, other_child = read_samples(
            service.http_address, EVERYTHING,
            ([("__name__", "=~", "a"), ("d", "!~", "1"), ("absent", "=", "")], times[2], times[4]),
            ([("child", "!=", "edge")], 0, now()))
        assert everything == stored
        names = [sorted(parse_series(series).items()) for series in everything]
        assert names == sorted(names)
        assert some == {series: {time: stored[series][time] for time in times[2:5]}
                        for series in ('a{child="edge",d="10"}', 'a{child="edge",d="2"}')}
        assert other_child == {}


def test_streamed_frames_are_those_of_prometheus(cluster, child, tmp_path):
    dice = random.Random(1)
    steps = [1000, 1000, 1001, 9193, 1001, 1, 8194, 2, 65538, 66000, 1000, 525288, 600000, 5]
    times = [now() - 7200 * SECOND + sum(steps[:row]) for row in range(len(steps) + 1)]
    values = {"noisy": [dice.random() for _ in times], "flat": [1.0] * len(times),
              "odd": [0.0, -0.0, math.inf, -5e-324, 1.0, 1.5, 1.25, 2.0**70] * 2}
    # Prometheus cuts chunks at even hours, and at 120 samples.
    shift = times[0] % (7200 * SECOND)
    times = [time - shift + 1 for time in times]
    samples = {name: dict(zip(times, to_bits(column))) for name, column in values.items()}
    child.import_samples(samples)

    request = prompb("WriteRequest")()
    for name, column in values.items():
        request.timeseries.add(
            labels=[{"name": b"__name__", "value": name.encode()},
                    {"name": b"child", "value": b"edge"}],
            samples=[{"timestamp": time, "value": value} for time, value in zip(times, column)])
    with Prometheus(tmp_path / "prometheus") as prometheus:
        body = snappy.compress(request.SerializeToString())
        assert post(prometheus.address, "/api/v1/write", body)[0] == 204
        query = (EVERYTHING[0], times[0], times[-1])
        theirs = list(frames_of(read(prometheus.address, query, streamed=True)[1]))
    ours = list(frames_of(read(child.http_address, query, streamed=True)[1]))

    assert [labels_of(frame.chunked_series[0])["__name__"] for _, frame in ours] == sorted(values)
    for (our_bytes, our_frame), (their_bytes, their_frame) in zip(ours, theirs, strict=True):
        assert our_frame == their_frame
        assert our_bytes == their_bytes


@pytest.mark.parametrize("body, code, cause", [
    (b"not snappy", 400, b"snappy"),
    (snappy.compress(b"\xff" * 9), 400, b"ReadRequest"),
    (snappy.compress(b"\0" * (5 * MIB)), 413, b"limit"),
], ids=["plain", "garbage", "large"])
def test_a_bad_body_is_refused_by_name(child, body, code, cause):
    status, text = post(child.http_address, "/api/v1/read", body)
    assert status == code and cause in text


def test_limits_and_bad_matchers(cluster, writer):
    child = writer.child
    writer.write(past(30))
    child.restart(max_read_samples=100)
    status, text = read(child.http_address, EVERYTHING)
    assert status == 400 and b"--max-read-samples" in text
    with pytest.raises(http.client.IncompleteRead):
        read(child.http_address, EVERYTHING, streamed=True)
    for streamed in (False, True):
        status, text = read(child.http_address, ([("d", "=~", "(")], 0, now()), streamed=streamed)
        assert status == 400 and b"(" in text
    assert count(read_samples(child.http_address, ([("d", "=", "1")], 0, now()))[0]) == 30


@pytest.mark.parametrize("way, allowed", [
    ("export", 16 * MIB), ("streamed", 16 * MIB), ("samples", 16 * MIB + 16 * 1_000_000)])
def test_a_million_samples_stay_within_the_stated_memory(child, writer, figure, way, allowed):
    writer.write(past(10_000), chart_names(2), range(50))
    child.restart()
    idle = child.proc_status("RssAnon")
    highest = [idle]
    with repeating(lambda: highest.append(child.proc_status("RssAnon")), 0.002):
        if way == "export":
            samples = child.request("GET", "/api/v1/export").text.count("\n")
        elif way == "samples":
            samples = count(read_samples(child.http_address, EVERYTHING)[0])
        else:
            frames = frames_of(read(child.http_address, EVERYTHING, streamed=True)[1])
            samples = sum(int.from_bytes(chunk.data[:2], "big") for _, frame in frames
                          for chunk in frame.chunked_series[0].chunks)
    growth = (max(highest) - idle) * 1024
    figure(f"{growth / MIB:.1f} MiB more, of {allowed / MIB:.0f} allowed")
    assert samples == 1_000_000
    assert growth <= allowed
