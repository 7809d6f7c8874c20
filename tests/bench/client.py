"""HTTP that costs the machine little beside the service that it loads."""

import contextlib
import http.client
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterable, Iterator, Sequence

TIMEOUT_SECONDS = 600
WRITE_PATH = "/api/v1/write"
WRITE_HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy",
                 "X-Prometheus-Remote-Write-Version": "0.1.0"}


def connect(address: str) -> contextlib.closing[http.client.HTTPConnection]:
    return contextlib.closing(http.client.HTTPConnection(address, timeout=TIMEOUT_SECONDS))


def _headers(path: str) -> dict[str, str]:
    return WRITE_HEADERS if path == WRITE_PATH else {"Content-Type": "text/plain"}


def accepted(connection: http.client.HTTPConnection) -> http.client.HTTPResponse:
    response = connection.getresponse()
    if response.status >= 300:
        raise AssertionError(f"the answer was {response.status}: {response.read(1000)!r}")
    return response


@contextlib.contextmanager
def opened(address: str, target: str) -> Iterator[http.client.HTTPResponse]:
    with connect(address) as connection:
        connection.request("GET", target)
        yield accepted(connection)


def download(address: str, target: str) -> Iterator[bytes]:
    with opened(address, target) as response:
        while piece := response.read(1 << 20):
            yield piece


def metric_total(address: str, series: str) -> float:
    """The sum of the series in /metrics that start like this. Nothing else is parsed."""
    page = b"".join(download(address, "/metrics"))
    return sum(map(float, re.findall(rb"\n" + re.escape(series.encode()) + rb".* (\S+)", page)))


def post_each(address: str, path: str, bodies: Iterable[bytes]) -> None:
    with connect(address) as connection:
        for body in bodies:
            connection.request("POST", path, body, _headers(path))
            accepted(connection).read()


def post_files(address: str, path: str, files: Sequence[Path], connections: int) -> None:
    """Each connection takes the next file in turn, and the kernel sends it from its cache."""
    waiting = iter(files)

    def post_some(_: int) -> None:
        with connect(address) as connection:
            for file in waiting:
                length = {"Content-Length": str(file.stat().st_size)}
                connection.request("POST", path, headers=_headers(path) | length)
                with file.open("rb") as body:
                    connection.sock.sendfile(body)
                accepted(connection).read()

    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(post_some, range(connections)))
