"""A child and Prometheus 3 run the same files, and store the same series and values."""

import contextlib
import itertools
import json
import math
import os
import signal
import ssl
from pathlib import Path

import pytest
import yaml

from harness import manual
from harness.peers import NodeExporter, Prometheus
from harness.prometheus.histograms import read_series
from harness.prometheus.prompb import labels_of
from harness.prometheus.scraping import TEXT, scrape_config
from harness.samples import to_bits
from harness.timing import wait_until

from .exporters import Exporters

CONFIG = Path(__file__).with_name("prometheus.yml").read_text()
STALE_BITS = 0x7ff0000000000002
ENDED = "ended"


def buckets_of(spans, deltas, counts):
    """By index. Stores may pad the spans with empty buckets."""
    indexes, index = [], 0
    for span in spans:
        index += span.offset
        indexes += range(index, index + span.length)
        index += span.length
    buckets = zip(indexes, counts or itertools.accumulate(deltas))
    return {at: count for at, count in buckets if count}


def value_of(point):
    is_float = hasattr(point, "value")
    if to_bits([point.value if is_float else point.sum])[0] == STALE_BITS:
        return ENDED
    if is_float:
        return repr(point.value)
    return {"count": (point.count_int, point.count_float), "sum": point.sum, "schema": point.schema,
            "zero": (point.zero_threshold, point.zero_count_int, point.zero_count_float),
            "is_gauge": point.reset_hint == 3,
            "negative": buckets_of(point.negative_spans, point.negative_deltas,
                                   point.negative_counts),
            "positive": buckets_of(point.positive_spans, point.positive_deltas,
                                   point.positive_counts)}


def newest(address):
    """The last value of every series that is stored. Remote read adds external labels."""
    values = {}
    for series in read_series(address):
        points = [*series.samples, *series.histograms]
        if not points:
            continue  # Prometheus lists a series before it commits the first scrape of it.
        labels = labels_of(series)
        labels.pop("child", None)
        value = value_of(max(points, key=lambda at: at.timestamp))
        is_timing = labels["__name__"] == "scrape_duration_seconds" and value != ENDED
        values[tuple(sorted(labels.items()))] = "some" if is_timing else value
    return values


def matching(values, name, **labels):
    wanted = {"__name__": name, **labels}.items()
    return [value for series, value in values.items() if wanted <= set(series)]


class Site:
    """The files, and the two programs that read them."""

    def __init__(self, prometheus, child, plain, secure):
        self.prometheus, self.child, self.plain, self.secure = prometheus, child, plain, secure

    def write(self, name, text):
        path = self.prometheus.home / name
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_name("unfinished")
        unfinished.write_text(
            text.replace("PLAIN", self.plain.address).replace("SECURE", self.secure.address))
        unfinished.replace(path)

    def start(self):
        self.prometheus.start()
        self.child.start(scrape_config=self.prometheus.home / "config.yml")

    def wait_same(self, is_settled):
        """Until both hold the same, and that satisfies `is_settled`."""
        ours, theirs = {}, {}

        def agree():
            nonlocal ours, theirs
            ours, theirs = newest(self.child.http_address), newest(self.prometheus.address)
            return ours == theirs and is_settled(theirs)

        with contextlib.suppress(TimeoutError):
            wait_until(agree, "the same series")
        assert not [f"{series}: {ours.get(series)}, but in Prometheus {theirs.get(series)}"
                    for series in sorted(ours | theirs) if ours.get(series) != theirs.get(series)]
        assert is_settled(theirs)
        return ours


@pytest.fixture
def site(cluster, current, authority, tmp_path, monkeypatch, request):
    """Its parameter is Prometheus's features."""
    monkeypatch.setenv("SITE", "oslo")
    monkeypatch.setattr("http.client._MAXHEADERS", 10_000)  # See Handler.page.
    issued = authority.issue("exporter.test")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(issued.cert, issued.key)
    prometheus = Prometheus(tmp_path / "prometheus", release=current, flags=[
        f"--enable-feature={getattr(request, 'param', 'native-histograms')}",
        "--scrape.discovery-reload-interval=100ms"])
    with Exporters() as plain, Exporters(tls) as secure, contextlib.ExitStack() as stack:
        stack.push(prometheus)
        site = Site(prometheus, cluster.child(start=False), plain, secure)
        site.write("ca.pem", authority.file.read_text())
        site.write("secret", "hunter2\n")
        yield site


def test_the_file_has_every_action():
    documented = {action for row in manual.table_rows("scraping.md", "Action")
                  for action in manual.code_spans(row[0])}
    assert len(documented) == 11
    assert documented == {
        rule.get("action", "replace") for job in yaml.safe_load(CONFIG)["scrape_configs"]
        for key in ("relabel_configs", "metric_relabel_configs") for rule in job.get(key, [])}


def test_both_store_the_same(site, figure):
    site.write("config.yml", CONFIG)
    site.write("jobs/more.yml", "scrape_configs: [{job_name: included, metrics_path: /echo, "
               "bearer_token_file: ../secret, static_configs: [{targets: ['PLAIN', 'PLAIN']}]}]")
    site.write("targets/a.json", json.dumps([{"targets": ["PLAIN"], "labels": {"rack": "1"}}]))
    site.write("targets/b.yml", "- targets: [PLAIN]\r\n  labels: {job: own, rack: 1.10}")
    site.plain.groups = [{"targets": [site.plain.address], "labels": {"__param_n": "1"}}]
    site.start()

    jobs = [job["job_name"] for job in yaml.safe_load(CONFIG)["scrape_configs"]]
    values = site.wait_same(lambda values: len(matching(values, "up", job="probes")) == 2 and all(
        set(matching(values, "up", job=job)) == {"0.0" if job.startswith("down") else "1.0"}
        for job in [*jobs, "included", "own"]))

    assert matching(values, "new.temperature", site="oslo-$1",
                    loud="İZMIR STRAßE ΟΔΟΣ Ǆ") == ["-0.5"]
    [native] = matching(values, "native_seconds", job="native", timed="native")
    assert native["positive"] == {0: 1, 1: 3, 9: 1, 10: 1, 11: 3}
    # Prometheus 3.5's remote read leaves out custom bounds, so they come from its query API.
    for name in ("wait_seconds", "classic"):
        [ours] = [one for one in read_series(site.child.http_address, name) if one.histograms]
        [theirs] = site.prometheus.api("query", query=name)["result"]
        assert [*ours.histograms[-1].custom_values, math.inf] == [
            float(bucket[2]) for bucket in theirs["histogram"][1]["buckets"]]
    histograms = sum(isinstance(value, dict) for value in values.values())
    figure(f"{len(values)} series are the same, of which {histograms} are native histograms")


def test_both_follow_reloads_and_discovery(site):
    def config(step, more=""):
        return f"""
global: {{scrape_interval: 1s}}
scrape_configs:
- job_name: changing
  metrics_path: /protobuf
  scrape_protocols: [PrometheusProto]
  static_configs: [{{targets: ['PLAIN']}}]
  metric_relabel_configs: [{{target_label: step, replacement: {step}}}]
- job_name: found
  metrics_path: /small
  file_sd_configs: [{{files: [targets/*.yml]}}]
  http_sd_configs: [{{url: 'http://PLAIN/sd', refresh_interval: 1s}}]
{more}"""

    def list_targets(step):
        site.write("targets/a.yml", f"[{{targets: ['PLAIN'], labels: {{file: {step}}}}}]")
        site.plain.groups = [{"targets": [site.plain.address], "labels": {"server": step}}]

    def is_at(step, found, number):
        return lambda values: (
            matching(values, "calls_total", step=step) == ["3.0"]
            and matching(values, "m", file=found) == [number]
            and matching(values, "m", server=found) == [number])

    site.plain.pages["/small"] = (200, TEXT, b"m 1\n")
    site.write("config.yml", config("a"))
    list_targets("a")
    site.start()
    site.wait_same(is_at("a", "a", "1.0"))

    added = "- {job_name: added, metrics_path: /small, static_configs: [{targets: ['PLAIN']}]}"
    site.write("config.yml", config("b", added))
    os.kill(site.prometheus.pid, signal.SIGHUP)
    os.kill(site.child.pid, signal.SIGHUP)
    site.wait_same(
        lambda values: is_at("b", "a", "1.0")(values) and matching(values, "m", job="added")
        and matching(values, "native_seconds", step="a") == [ENDED])

    site.write("config.yml", config("bad", "- {job_name: typo, metric_path: /}"))
    site.write("targets/a.yml", "[{")
    site.plain.groups = "no list"
    os.kill(site.prometheus.pid, signal.SIGHUP)
    answer = site.child.request("POST", "/-/reload")
    assert answer.status >= 400 and "config.yml:13: unknown key" in answer.text
    wait_until(lambda: "metric_path" in site.prometheus.log(), "Prometheus to refuse the file")
    wait_until(lambda: any(len(job.errors) == 2 for job in site.child.status().scrape_jobs),
               "both lists of targets to be refused")
    site.plain.pages["/small"] = (200, TEXT, b"m 2\n")
    site.wait_same(lambda values: is_at("b", "a", "2.0")(values)
                   and matching(values, "m", job="added") == ["2.0"])

    site.write("config.yml", config("c", added))
    list_targets("c")
    os.kill(site.prometheus.pid, signal.SIGHUP)
    assert site.child.request("POST", "/-/reload").status // 100 == 2
    site.wait_same(
        lambda values: is_at("c", "c", "2.0")(values)
        and matching(values, "up", file="a") == matching(values, "up", server="a") == [ENDED])


@pytest.mark.parametrize("site", [""], indirect=True)
def test_by_default_the_child_adds_only_native_histograms(site, tmp_path, figure):
    """On real exporters, where Prometheus asks for text and the child for protobuf."""
    def live(address):
        return {series: value for series, value in newest(address).items() if value != ENDED}

    def only_native_are_added():
        ours, theirs = live(site.child.http_address), live(site.prometheus.address)
        added = [ours[series] for series in ours.keys() - theirs.keys()]
        return (matching(theirs, "up") == ["1.0", "1.0"] and theirs.keys() <= ours.keys()
                and added and all(isinstance(value, dict) for value in added)
                and f"{len(theirs)} series are in both, and {len(added)} native ones are added")

    with NodeExporter(tmp_path / "node") as node:
        site.write("config.yml", scrape_config(node=node.address, own=site.prometheus.address))
        site.start()
        figure(wait_until(only_native_are_added, "the same series, and native histograms"))


@pytest.mark.parametrize("site", [""], indirect=True)
def test_by_default_an_exporter_in_go_keeps_its_dotted_names(site):
    """The exporter is Prometheus's /federate, which answers the child in protobuf."""
    site.plain.pages["/small"] = (200, TEXT, b'{"http.requests"} 7\nhttp_requests 9\n')
    site.write("config.yml", f"""
global: {{scrape_interval: 1s}}
scrape_configs:
  - {{job_name: web, metrics_path: /small, static_configs: [{{targets: [PLAIN]}}]}}
  - job_name: federated
    metrics_path: /federate
    params: {{'match[]': ['{{job="web", __name__=~"http.*"}}']}}
    static_configs: [{{targets: ['{site.prometheus.address}']}}]
""")
    site.start()
    values = site.wait_same(lambda values: matching(values, "http.requests", job="federated"))
    assert matching(values, "http.requests", job="federated") == ["7.0"]
    assert matching(values, "http_requests", job="federated") == ["9.0"]


def test_the_manuals_example_gives_the_same(site):
    example = manual.recipe("scraping.md", "job_name: node")
    site.write("config.yml", example.replace("15s", "1s"))
    site.write("targets/web.json",
               manual.recipe("scraping.md", '"targets"').replace("web1:9100", "PLAIN"))
    site.start()
    values = site.wait_same(lambda values: matching(values, "up") == ["1.0"])
    assert matching(values, "up", site="oslo", instance="127.0.0.1", team="shop")
    assert matching(values, "remark") and not matching(values, "go_goroutines")
