"""Calls to Prometheus's HTTP API, at a service or at a real Prometheus."""

import contextlib
import http.client
import json
import urllib.parse
from typing import Any, Mapping, Union

from harness.peers import Peer
from harness.service import HTTP_TIMEOUT_SECONDS, Service

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def encoded(parameters: Mapping[str, object]) -> str:
    """`match` stands for match[], and a list repeats its parameter."""
    return urllib.parse.urlencode({"match[]" if name == "match" else name: value
                                   for name, value in parameters.items()}, doseq=True)


def call(server: Union[Service, Peer], path: str, method: str = "GET",
         **parameters: object) -> tuple[int, Any]:
    """The status code and the JSON. `path` follows /api/v1/."""
    target, form = f"/api/v1/{path}", encoded(parameters)
    request = (f"{target}?{form}", None, {}) if method == "GET" else (target, form.encode(), FORM)
    if isinstance(server, Service):
        answer = server.request(method, *request)
        return answer.status, json.loads(answer.body)
    with contextlib.closing(
            http.client.HTTPConnection(server.address, timeout=HTTP_TIMEOUT_SECONDS)) as connection:
        connection.request(method, *request)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def data(server: Union[Service, Peer], path: str, method: str = "GET", **parameters: object) -> Any:
    status, answer = call(server, path, method, **parameters)
    if status != 200:
        raise AssertionError(f"{path} answered {status}: {answer}")
    return answer["data"]


def warnings_of(service: Service, query: str = "load[1h]", **parameters: object) -> list[str]:
    """Those of an instant query, by default of the last hour of a Writer's samples."""
    status, answer = call(service, "query", "GET", query=query, **parameters)
    if status != 200:
        raise AssertionError(f"{query} answered {status}: {answer}")
    return list(answer.get("warnings", []))
