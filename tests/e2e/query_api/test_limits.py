"""Queries that are too large, too slow or too many, and what goes on beside them."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import wait_for_copy
from harness.prometheus.api import FORM, call, data, encoded
from harness.timing import SECOND, now, past, wait_until

# It takes hours, and little memory.
ENDLESS = {"query": " + ".join(["quantile_over_time(0.5, sin(vector(time()))[2d:1s])"] * 200),
           "start": 0, "end": 11000, "step": 1}


@contextlib.contextmanager
def endless_queries(service, count, parameters=ENDLESS):
    """Their callers leave at the end."""
    host, port = service.http_address.split(":")
    request = f"GET /api/v1/query_range?{encoded(parameters)} HTTP/1.1\r\n\r\n".encode()
    with contextlib.ExitStack() as callers:
        for _ in range(count):
            callers.enter_context(socket.create_connection((host, int(port)))).sendall(request)
        yield


def wait_for_queue(service, running, waiting):
    def queue():
        metrics = service.metrics()
        return metrics.get("gapless_queries_running"), metrics.get("gapless_queries_waiting")

    wait_until(lambda: queue() == (running, waiting), f"{running} running and {waiting} waiting")


def ended(service, outcome):
    return service.metrics().get("gapless_queries_total", outcome=outcome)


def failure(service, path, method="GET", **parameters):
    status, answer = call(service, path, method, **parameters)
    return status, answer["errorType"], answer["error"]


def test_a_timeout_can_lower_the_flag_but_not_raise_it(cluster):
    child = cluster.child(query_timeout="300ms")
    assert failure(child, "query_range", **ENDLESS, timeout="0.05") == (
        503, "timeout", "query timed out after 50ms, as its timeout asked")
    assert failure(child, "query_range", **ENDLESS, timeout="1h") == (
        503, "timeout", "query timed out after 300ms, which is --query-timeout")
    assert ended(child, "timeout") == 2
    assert child.metrics().get("gapless_query_seconds_total") >= 0.35


def test_queries_wait_their_turn_and_end_when_their_callers_leave(cluster):
    child = cluster.child(max_queries=1)
    with ThreadPoolExecutor(1) as pool:
        with endless_queries(child, 95):
            wait_for_queue(child, 1, 94)
            assert failure(child, "labels", timeout="0.1")[:2] == (503, "timeout")
            patient = pool.submit(data, child, "query", query="6 * 7", time=1)
            wait_for_queue(child, 1, 95)
            with endless_queries(child, 1):
                wait_for_queue(child, 1, 96)
                status, kind, text = failure(child, "query", query="1")
                assert (status, kind) == (503, "unavailable") and "--max-queries" in text
                assert child.request("POST", "/api/v1/import", b"up 1\n").status == 204
        assert patient.result()["result"] == [1, "42"]
    wait_for_queue(child, 0, 0)
    # A query is counted after it has left the queue.
    wait_until(lambda: ended(child, "canceled") + ended(child, "success") >= 97, "the counts")
    assert (ended(child, "canceled"), ended(child, "success")) == (96, 1)
    wait_until(lambda: child.metrics().get("gapless_read_memory_bytes") == 0, "the memory")


def test_a_stop_ends_the_queries(cluster):
    child = cluster.child(max_queries=2)
    with endless_queries(child, 4):
        wait_for_queue(child, 2, 2)
        child.stop()


def test_live_rows_arrive_while_every_turn_is_taken(cluster, child, writer):
    writer.write(past(2000), ["load"], range(50))
    parent = cluster.parent(child, max_queries=3)
    wait_for_copy(parent, child, writer.confirmed)
    heavy = {"query": " + ".join(["sum(quantile_over_time(0.5, load[1h]))"] * 200),
             "start": now() // SECOND - 2000, "end": now() // SECOND, "step": 0.2}
    with endless_queries(parent, 3, heavy):
        wait_for_queue(parent, 3, 0)
        for _ in range(5):
            writer.write([now()], ["live"])
            wait_until(lambda: parent.export(["live"]) == child.export(["live"]), "a live row")
        wait_for_queue(parent, 3, 0)


def test_too_many_samples_are_refused(cluster):
    child = cluster.child(max_read_samples=1000)
    times = past(2000)
    child.request("POST", "/api/v1/import", "".join(f"m 1 {time}\n" for time in times).encode())
    status, kind, text = failure(child, "query", query="m[1h]")
    assert (status, kind) == (422, "execution") and "1000" in text
    assert len(data(child, "query", query="m[100s]", time=times[-1] / SECOND)
               ["result"][0]["values"]) == 100


@pytest.mark.parametrize("path, parameters, words", [
    ("query", {"query": "1" + " " * 300_000}, "limit"),
    ("query", {"query": "(" * 5000 + "1" + ")" * 5000}, "512"),
    ("query", {"query": "1", "padding": "x" * 2**20}, "1MiB"),
    ("query", {"query": "1", "time": 1e12}, "is it in seconds?"),
    ("query_range", {"query": "1", "start": 0, "end": 1, "step": 0.0005}, "at least 1ms"),
    ("series", {"match": ["up"] * 65}, "64 selectors"),
    ("status/tsdb", {"limit": 10001}, "10000"),
], ids=["length", "nesting", "body", "time", "step", "selectors", "ranks"])
def test_a_request_past_a_limit_is_told_so(child, path, parameters, words):
    status, kind, text = failure(child, path, "POST", **parameters)
    assert (status, kind) == (400, "bad_data") and words in text


def test_a_page_of_another_site_cannot_post_a_query(child):
    headers = FORM | {"Sec-Fetch-Site": "cross-site"}
    assert child.request("POST", "/api/v1/query", b"query=1", headers).status == 403
