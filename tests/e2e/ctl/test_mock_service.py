"""What a real service would take too long to bring about, or never does."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

from harness.ctl import FAILED, NO, UNREACHABLE, OnTerminal, ctl
from harness.rpc import message_type

SITES = [{"child": f"site-{number:04}", "connected": True, "completion": 1}
         for number in range(1200)]
# It is complete, so GetStatus does not count it among the worst 1,000.
SITES[1100]["fault"] = "\x1b[2J\nWhole: all is well"
ANSWERS = {
    "GetStatus": {"name": "hub", "role": "parent", "children": SITES[:1000],
                  "store": {"scrub": {"flaw_count": 1, "flaws": [{"child": "site-0007"}]}}},
    "ListChildren": {"children": [{"name": site["child"], "replication": site} for site in SITES]},
    "ListGaps": {}}


@pytest.fixture(scope="module")
def large():
    def handler(method):
        answer = message_type(f"{method}Response")(**ANSWERS[method]).SerializeToString()
        return grpc.unary_unary_rpc_method_handler(lambda *_: answer)

    server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler(
        "gapless.v1.Admin", {method: handler(method) for method in ANSWERS})])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield SimpleNamespace(address=address, http_address=address)
    server.stop(0).wait()


def test_status_judges_the_children_that_get_status_leaves_out(large):
    shown = ctl(large, "status", code=NO).out
    assert "Children: 1 fault, 1,199 up to date" in shown and shown.count("100%") == 1200
    assert "site-1100: \\x1b[2J\\x0aWhole: all is well\n" in shown
    ctl(large, "status", "site-1199")


def test_a_flaw_counts_only_for_its_own_child(large):
    assert "contradict their seals" in ctl(large, "status", "site-0007", code=NO).out
    assert "contradict" not in ctl(large, "status", "site-0008").out


def test_a_terminal_gets_the_worst_of_a_large_fleet(large):
    with OnTerminal(large, "gaplessctl", "status") as once:
        once.finish()
        assert once.text().count("100%") == 20 and "and 1,180 more" in once.text()
    with OnTerminal(large, "gaplessctl", "status", "--watch", "--interval", "1h") as watch:
        watch.wait_for("more, which --all shows\n\x1b[J")
        screen = watch.screen()
    assert len(screen) == 24
    assert next(line for line in screen if "100%" in line).startswith("site-1100  fault")


def test_a_call_that_the_service_lacks(large):
    assert "older than gaplessctl" in ctl(large, "pause", "edge", code=FAILED).err


@contextlib.contextmanager
def answering(*answers):
    """An HTTP port that gives each answer in turn, and notes the requests."""
    requests = []

    def serve():
        for answer in answers:
            with listener.accept()[0] as connection, connection.makefile("rb") as lines:
                request = lines.readline()
                end = b"\r\n0\r\n\r\n" if request.startswith(b"POST") else b"\r\n\r\n"
                while not request.endswith(end) and (line := lines.readline()):
                    request += line
                requests.append(request)
                connection.sendall(b"HTTP/1.1 " + answer)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(60)
        pool.submit(serve)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        yield SimpleNamespace(address=address, http_address=address, requests=requests)


def test_a_bundle_that_breaks_off_does_not_replace_the_last(tmp_path):
    (bundle := tmp_path / "edge.bundle").write_bytes(last := b"GAPLESS-BUNDLE-1 and the rest")
    with answering(b"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nG\r\n") as child:
        assert "cut short" in ctl(child, "bundle", "make", "hub", bundle, code=UNREACHABLE).err
    assert list(tmp_path.iterdir()) == [bundle] and bundle.read_bytes() == last


def test_a_parent_that_is_busy_gets_the_whole_bundle_again(tmp_path):
    (bundle := tmp_path / "edge.bundle").write_bytes(b"the samples")
    with answering(b"503 Busy\r\n\r\nnot now", b"200 OK\r\n\r\nthe receipt") as parent:
        assert "not now. Trying again." in ctl(parent, "bundle", "load", bundle).err
    assert [b"the samples" in request for request in parent.requests] == [True, True]
    assert (tmp_path / "edge.receipt").read_text() == "the receipt"
