"""Prometheus's remote read and write messages."""

import contextlib
import http.client
from typing import Any, Iterable, Iterator, Sequence

import snappy
from google.protobuf.internal.decoder import _DecodeVarint

from harness.rpc import Message, message_type
from harness.samples import Samples, parse_series, series_name, to_bits

SAMPLES = 0
STREAMED_XOR_CHUNKS = 1

# A label, an operator and a value.
Matcher = tuple[str, str, str]
# Matchers, and the first and the last time.
Query = tuple[Sequence[Matcher], int, int]


def prompb(name: str) -> Any:
    return message_type(name, package="prompb")


def labels_of(series: Message) -> dict[str, str]:
    return {label.name.decode(): label.value.decode() for label in series.labels}


def samples_of(timeseries: Iterable[Message]) -> Samples:
    """By series, in the order of the message, with the label child."""
    samples: Samples = {}
    for series in timeseries:
        samples.setdefault(series_name(labels_of(series)), {}).update(zip(
            (sample.timestamp for sample in series.samples),
            to_bits(sample.value for sample in series.samples)))
    return samples


def with_child(samples: Samples, name: str) -> Samples:
    return {series_name({**parse_series(series), "child": name}): points
            for series, points in samples.items()}


def post(address: str, path: str, body: bytes) -> tuple[int, bytes]:
    headers = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}
    with contextlib.closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def read_request(*queries: Query, types: Sequence[int] = ()) -> bytes:
    request = prompb("ReadRequest")(accepted_response_types=types)
    for matchers, first, last in queries:
        query = request.queries.add(start_timestamp_ms=first, end_timestamp_ms=last)
        for name, operator, value in matchers:
            query.matchers.add(type=["=", "!=", "=~", "!~"].index(operator), name=name.encode(),
                               value=value.encode())
    return bytes(snappy.compress(request.SerializeToString()))


def read(address: str, *queries: Query, streamed: bool = False) -> tuple[int, bytes]:
    return post(address, "/api/v1/read",
                read_request(*queries, types=[STREAMED_XOR_CHUNKS] * streamed))


def read_samples(address: str, *queries: Query) -> list[Samples]:
    status, body = read(address, *queries)
    assert status == 200, body
    response = prompb("ReadResponse").FromString(snappy.uncompress(body))
    return [samples_of(result.timeseries) for result in response.results]


def frames_of(body: bytes) -> Iterator[tuple[bytes, Message]]:
    """Each frame as (its bytes, its message)."""
    at = 0
    while at < len(body):
        size, payload = _DecodeVarint(body, at)
        end = payload + 4 + size
        yield body[at:end], prompb("ChunkedReadResponse").FromString(body[payload + 4:end])
        at = end
