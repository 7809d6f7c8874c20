"""Prometheus's remote read and write messages."""

import contextlib
import http.client

import snappy
from google.protobuf.internal.decoder import _DecodeVarint

from harness.rpc import message_type
from harness.samples import parse_series, series_name, to_bits

SAMPLES = 0
STREAMED_XOR_CHUNKS = 1


def prompb(name):
    return message_type(name, package="prompb")


def labels_of(series):
    return {label.name.decode(): label.value.decode() for label in series.labels}


def samples_of(timeseries):
    """By series, in the order of the message, with the label child."""
    samples = {}
    for series in timeseries:
        samples.setdefault(series_name(labels_of(series)), {}).update(zip(
            (sample.timestamp for sample in series.samples),
            to_bits(sample.value for sample in series.samples)))
    return samples


def with_child(samples, name):
    return {series_name({**parse_series(series), "child": name}): points
            for series, points in samples.items()}


def post(address, path, body):
    headers = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}
    with contextlib.closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def read_request(*queries, types=()):
    """A query is (matchers, first, last), and a matcher is (name, operator, value)."""
    request = prompb("ReadRequest")(accepted_response_types=types)
    for matchers, first, last in queries:
        query = request.queries.add(start_timestamp_ms=first, end_timestamp_ms=last)
        for name, operator, value in matchers:
            query.matchers.add(type=["=", "!=", "=~", "!~"].index(operator), name=name.encode(),
                               value=value.encode())
    return snappy.compress(request.SerializeToString())


def read(address, *queries, streamed=False):
    return post(address, "/api/v1/read",
                read_request(*queries, types=[STREAMED_XOR_CHUNKS] * streamed))


def read_samples(address, *queries):
    status, body = read(address, *queries)
    assert status == 200, body
    response = prompb("ReadResponse").FromString(snappy.uncompress(body))
    return [samples_of(result.timeseries) for result in response.results]


def frames_of(body):
    """Each frame as (its bytes, its message)."""
    at = 0
    while at < len(body):
        size, payload = _DecodeVarint(body, at)
        end = payload + 4 + size
        yield body[at:end], prompb("ChunkedReadResponse").FromString(body[payload + 4:end])
        at = end
