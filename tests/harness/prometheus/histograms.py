"""Native histograms and exemplars as remote write and remote read have them."""

import math
import random
from collections import Counter
from typing import Iterable, Iterator, Mapping, Sequence

import snappy

from harness.prometheus.prompb import labels_of, prompb, read
from harness.rpc import Message
from harness.samples import series_name
from harness.service import Response, Service

CONTENT_TYPES = {1: "application/x-protobuf",
                 2: "application/x-protobuf;proto=io.prometheus.write.v2.Request"}
CUSTOM_BUCKETS = -53


def spans_and_steps(counts: Mapping[int, int]) -> tuple[list[dict[str, int]], list[int]]:
    spans: list[dict[str, int]] = []
    steps, following, last = [], 0, 0
    for index, count in sorted(counts.items()):
        if not spans or index != following:
            spans.append({"offset": index - following, "length": 0})
        spans[-1]["length"] += 1
        steps.append(count - last)
        following, last = index + 1, count
    return spans, steps


def histogram(time: int, counts: Mapping[int, int], **fields: object) -> Message:
    """With whole counts, by the index of each positive bucket."""
    spans, steps = spans_and_steps(counts)
    return prompb("Histogram")(**{
        "timestamp": time, "count_int": sum(counts.values()), "zero_count_int": 0,
        "positive_spans": spans, "positive_deltas": steps, **fields})


def latencies(times: Iterable[int], seed: int, per_sample: float) -> Iterator[Message]:
    """What Go's client reports of log-normal latencies, at its usual factor of 1.1."""
    rolls = random.Random(seed)
    median = rolls.uniform(-6, -1)
    counts: Counter[int] = Counter()
    total = 0.0
    for time in times:
        for _ in range(max(0, round(rolls.gauss(per_sample, math.sqrt(per_sample))))):
            latency = rolls.lognormvariate(median, 0.7)
            counts[math.ceil(8 * math.log2(latency))] += 1
            total += latency
        yield histogram(time, counts, schema=3, sum=total, zero_threshold=2.0**-128)


def time_series(labels: Mapping[str, str], **fields: object) -> Message:
    return prompb("TimeSeries")(labels=label_list(labels), **fields)


def label_list(labels: Mapping[str, str]) -> list[dict[str, bytes]]:
    return [{"name": name.encode(), "value": value.encode()}
            for name, value in sorted(labels.items())]


def write_body(all_series: Sequence[Message], version: int = 1) -> bytes:
    if version == 1:
        request = prompb("WriteRequest")(timeseries=all_series)
        return bytes(snappy.compress(request.SerializeToString()))
    symbols = {b"": 0}

    def references(labelled: Message) -> list[int]:
        return [symbols.setdefault(text, len(symbols))
                for label in labelled.labels for text in (label.name, label.value)]

    converted = [{
        "labels_refs": references(series), "histograms": series.histograms,
        "samples": [{"timestamp": one.timestamp, "value": one.value} for one in series.samples],
        "exemplars": [{"labels_refs": references(one), "timestamp": one.timestamp,
                       "value": one.value} for one in series.exemplars]} for series in all_series]
    request = prompb("v2.Request")(symbols=list(symbols), timeseries=converted)
    return bytes(snappy.compress(request.SerializeToString()))


def write(child: Service, all_series: Sequence[Message], version: int = 1) -> Response:
    return child.request("POST", "/api/v1/write", write_body(all_series, version),
                         {"Content-Type": CONTENT_TYPES[version], "Content-Encoding": "snappy"})


def contents(all_series: Iterable[Message]) -> dict[str, bytes]:
    """By series, without the labels that name a child, the exact bytes of all its values."""
    result = {}
    for series in all_series:
        values = prompb("TimeSeries")(samples=series.samples, histograms=series.histograms,
                                      exemplars=series.exemplars)
        name = series_name({**labels_of(series), "child": "", "exported_child": ""})
        assert name not in result
        result[name] = values.SerializeToString()
    return result


def read_series(address: str, pattern: str = ".+") -> list[Message]:
    """By remote read, the series whose metric names match."""
    status, body = read(address, ([("__name__", "=~", pattern)], 0, 2**45))
    assert status == 200, body
    return list(prompb("ReadResponse").FromString(snappy.uncompress(body)).results[0].timeseries)
