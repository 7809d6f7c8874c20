"""The memory that reads share, and what happens when there is none."""

import contextlib
import http.client
import json
import resource
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.data.noise import import_noise
from harness.prometheus.prompb import (SAMPLES, STREAMED_XOR_CHUNKS, frames_of, post, read,
                                       read_request, read_samples)
from harness.samples import count
from harness.timing import past, wait_until
from harness.writer import repeating

MIB = 1 << 20
CHART_MAX_READ_SAMPLES = 5_000_000  # Of a child.
BUDGET = 64 * MIB + 16 * CHART_MAX_READ_SAMPLES
ROWS = 100_000
LARGE = ([("__name__", "=", "heat")], 0, 2**63 - 1)
SMALL = ([("d", "=", "0")], 0, 2**63 - 1)


@pytest.fixture
def full_child(cluster):
    child = cluster.child(max_read_samples=CHART_MAX_READ_SAMPLES)
    import_noise(child, [f'heat{{d="{number}"}}' for number in range(30)], past(ROWS))
    child.restart()
    return child


@contextlib.contextmanager
def within_the_budget(child, figure):
    idle = child.proc_status("RssAnon")
    seen = []
    with repeating(lambda: seen.append(child.proc_status("RssAnon")), 0.005):
        yield
    growth = (max(seen) - idle) * 1024
    figure(f"{growth / MIB:.0f} MiB more, of {BUDGET / MIB:.0f} allowed")
    assert growth <= BUDGET


def waiting(child):
    return child.metrics().get("gapless_reads_waiting")


@contextlib.contextmanager
def unread(child, number):
    with contextlib.ExitStack() as stack:
        connections = [http.client.HTTPConnection(child.http_address) for _ in range(number)]
        for connection in connections:
            stack.callback(connection.close)
            connection.request("POST", "/api/v1/read", read_request(LARGE))
        yield connections


def test_reads_of_every_kind_at_once_share_one_budget(full_child, figure):
    def digest(answer):
        status, body = answer
        return status, len(body), zlib.crc32(body)

    def export():
        response = full_child.request("GET", '/api/v1/export?match[]={d="0"}')
        return digest((response.status, response.body))

    def query():
        return full_child.admin("Query", page_size=50_000).next_page_token

    address = full_child.http_address
    ways = {lambda: digest(read(address, LARGE)): 12, export: 12, query: 4,
            lambda: digest(read(address, LARGE, streamed=True)): 4}
    alone = {way: way() for way in ways}
    assert all(way is query or answer[0] == 200 for way, answer in alone.items())
    with within_the_budget(full_child, figure), ThreadPoolExecutor(sum(ways.values())) as pool:
        running = [(way, pool.submit(way)) for way, number in ways.items() for _ in range(number)]
        assert all(answer.result() == alone[way] for way, answer in running)
    assert full_child.metrics().get("gapless_read_memory_limit_bytes") == BUDGET


def test_unread_answers_hold_up_neither_other_reads_nor_the_stop(full_child, figure):
    with within_the_budget(full_child, figure), unread(full_child, 16):
        wait_until(lambda: waiting(full_child) >= 12, "the reads to queue")
        assert count(read_samples(full_child.http_address, SMALL)[0]) == ROWS
        assert waiting(full_child) >= 10
    wait_until(lambda: full_child.metrics().get("gapless_read_memory_bytes") == 0,
               "the abandoned reads to end")

    with unread(full_child, 2) as connections:
        answers = [connection.getresponse() for connection in connections]
        assert read(full_child.http_address, LARGE)[0] == 200
        with pytest.raises(http.client.IncompleteRead):
            for answer in answers:
                answer.read()

    with unread(full_child, 4):
        wait_until(lambda: waiting(full_child), "the reads to queue")
        full_child.stop()


def test_a_reader_that_takes_both_types_gets_the_one_that_it_prefers(child, writer):
    writer.write(past(10))
    for types, streamed in (([STREAMED_XOR_CHUNKS, SAMPLES], True),
                            ([SAMPLES, STREAMED_XOR_CHUNKS], False)):
        answer = post(child.http_address, "/api/v1/read", read_request(SMALL, SMALL, types=types))
        assert answer == read(child.http_address, SMALL, SMALL, streamed=streamed)
    frames = frames_of(read(child.http_address, SMALL, SMALL, streamed=True)[1])
    assert [frame.query_index for _, frame in frames] == [0, 1]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_failed_allocation_ends_the_service_with_one_line(cluster, log_format):
    child = cluster.child(log_format=log_format)
    import_noise(child, ["heat"], past(10 * ROWS))
    child.restart()
    lines_before = len(child.log().splitlines())
    limit = child.proc_status("VmData") * 1024 + 2 * MIB
    resource.prlimit(child.pid, resource.RLIMIT_DATA, (limit, limit))

    with pytest.raises(ConnectionError):
        read(child.http_address, LARGE)
    assert wait_until(child.death, "the exit").endswith("with 1")
    [line] = child.log().splitlines()[lines_before:]
    assert "out of memory" in (json.loads(line)["msg"] if log_format == "json" else line)

    child.close()
    assert count(cluster.child(data_dir=child.data_dir).export()) == 10 * ROWS
