"""What a real API server does seldom or never."""

import contextlib
import http.server
import json
import queue
import socket
import threading
import urllib.parse

import pytest

from harness.failed_start import only_line, run
from harness.service import command_line
from harness.timing import wait_until

from .objects import config_text, discovering, errors, wait_for_fault, wait_for_pods

END = None


class MockServer(http.server.ThreadingHTTPServer):
    """A list gives `pods`, one on each page. A long watch sends what is put into `events`."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target = target
        self.pods = ["a"]
        self.instead_of_list = None
        self.lists_go_on = threading.Event()
        self.lists_go_on.set()
        self.events = queue.Queue()
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def pod(self, name, version="7"):
        return {"metadata": {"namespace": "shop", "name": name, "resourceVersion": version},
                "spec": {"containers": [{"ports": [{"containerPort": self.target.server_port}]}]},
                "status": {"podIP": "127.0.0.1"}}

    def send(self, kind, body):
        self.events.put(json.dumps({"type": kind, "object": body}).encode() + b"\n")

    def lists(self):
        return sum("limit" in query and "continue" not in query for query in self.requests)

    def wait_for_watch(self, version):
        wait_until(lambda: self.requests and self.requests[-1].get("resourceVersion") == version
                   and self.requests[-1]["timeoutSeconds"] != "1", f"a long watch from {version}")


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        server.requests.append(query)
        self.send_response(200 if url.path == "/under/api/v1/pods" else 404)
        self.end_headers()
        with contextlib.suppress(OSError):
            if "watch" not in query:
                server.lists_go_on.wait()
                self.wfile.write(server.instead_of_list or self.page(query))
            while int(query.get("timeoutSeconds", 0)) > 1 and (piece := server.events.get()):
                self.wfile.write(piece)

    def page(self, query):
        number = int(query.get("continue", "0").removeprefix("+&="))
        more = {"continue": f"+&={number + 1}"} if number + 1 < len(self.server.pods) else {}
        return json.dumps({"kind": "PodList", "metadata": {"resourceVersion": "7", **more},
                           "items": [self.server.pod(self.server.pods[number])]}).encode()


@pytest.fixture
def server(target):
    with MockServer(target) as server:
        yield server
        server.shutdown()
        server.events.put(END)


def job(port, name="pods", **keys):
    return {"job_name": name,
            "kubernetes_sd_configs": [
                {"role": "pod", "api_server": f"http://127.0.0.1:{port}/under/", **keys}],
            "relabel_configs": [{"source_labels": ["__meta_kubernetes_pod_name"],
                                 "target_label": "pod"}]}


def test_a_watch_resumes_from_its_bookmark_and_lists_again_when_that_has_expired(cluster, server):
    server.pods = ["a", "b", "c"]
    child = discovering(cluster, config_text(job(server.server_port)))
    wait_for_pods(child, "a", "b", "c")
    server.wait_for_watch("7")
    server.send("DELETED", server.pod("b", "8"))
    server.send("BOOKMARK", {"metadata": {"resourceVersion": "90"}})
    server.events.put(END)
    server.wait_for_watch("90")
    wait_for_pods(child, "a", "c")
    assert server.lists() == 1

    server.pods = ["c", "d"]
    server.send("ERROR", {"code": 410, "message": "too old resource version"})
    server.events.put(END)
    wait_for_pods(child, "c", "d")
    assert server.lists() == 2
    assert "incomplete" not in child.log()


def test_jobs_with_the_same_settings_share_a_watch_that_outlasts_a_reload(cluster, server):
    port = server.server_port
    child = discovering(cluster, config_text(job(port, "one"), job(port, "two")))
    wait_for_pods(child, "a", "a")
    child.flags["scrape_config"].write_text(config_text(job(port, "three")))
    assert child.request("POST", "/-/reload").status == 200
    server.send("ADDED", server.pod("b"))
    wait_for_pods(child, "a", "b")
    assert server.lists() == 1


@pytest.mark.parametrize("event, words", [
    (b"x" * (8 << 20) + b"x", "an event is larger than the limit of 8MiB"),
    (b'{"type": "ERROR", "object": {"code": 500, "message": "a\\nb"}}\n', r'server says "a\nb"'),
], ids=["large", "error"])
def test_bad_answers_leave_the_last_targets(cluster, server, event, words):
    child = discovering(cluster, config_text(job(server.server_port)))
    server.wait_for_watch("7")
    server.instead_of_list = b'{"metadata": {"resourceVersion": "9"}}'
    server.lists_go_on.clear()
    server.events.put(event)
    server.events.put(END)
    wait_for_fault(child, words)
    server.lists_go_on.set()
    wait_for_fault(child, "not a list")
    wait_for_pods(child, "a")
    server.instead_of_list = None
    wait_until(lambda: not errors(child), "the fault to end")


def test_a_pod_that_passes_the_limits_by_itself_costs_no_other(cluster, server):
    child = discovering(cluster, config_text(job(server.server_port)))
    server.wait_for_watch("7")
    huge = server.pod("huge", "8")
    huge["metadata"]["annotations"] = {"notes": "x" * 250_000}
    huge["spec"]["containers"][0]["ports"] *= 700
    server.send("ADDED", huge)
    server.send("ADDED", server.pod("z", "9"))
    wait_for_fault(child, '"shop/huge" is left out')
    wait_for_pods(child, "a", "z")


def test_a_check_opens_no_connection_and_a_silent_server_delays_no_stop(cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        selectors = [{"role": "pod", "field": "spec.nodeName=${NODE_NAME}"}]
        own_cluster = {"job_name": "own", "kubernetes_sd_configs": [
            {"role": "pod", "namespaces": {"own_namespace": True}}]}
        config = config_text(job(silent.getsockname()[1], selectors=selectors), own_cluster)
        child = discovering(cluster, config, {"NODE_NAME": "a"}, start=False)
        check = command_line("child", child.flags | {"check": True})
        assert '"NODE_NAME" is unset' in only_line(run(check))
        assert run(check, child.environment).returncode == 0
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()

        child.start()
        wait_for_fault(child, "this is not a pod")
        silent.settimeout(60)
        with silent.accept()[0] as call, call.makefile("rb") as request:
            assert b"fieldSelector=spec.nodeName%3Da " in request.readline()
            # It fails unless the child ends well, and long before the call's time-out.
            child.stop()
