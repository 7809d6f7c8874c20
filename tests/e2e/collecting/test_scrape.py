"""Scraping beside Prometheus, the recipes of docs/collecting.md, and credentials."""

import base64
import contextlib
import gzip
import math
import re
import ssl
import subprocess

import pytest

from harness.cluster import wait_for_copy
from harness.failed_start import only_line, run
from harness.paths import ROOT, clean_environment
from harness.peers import NodeExporter, Prometheus
from harness.prometheus.scraping import (OPEN_METRICS, Target, child_from_recipe, names, recipe,
                                         scrape_config, values, wait_for_error)
from harness.rpc import enum_name
from harness.samples import from_bits, parse_series
from harness.service import command_line
from harness.timing import MINUTE, now, wait_until

ODD_TEXT = r"""
# A comment, and HELP without text.
# HELP bare
# TYPE bare untyped
bare 1
spaced<TAB> { a = "1" , b="2", }   2
empty_braces{} -0
empty_label{a="",b="x"} +1.5e3
escapes{a="q\"b\\n\nt\t",b="} # {",c="größe ☃"} .5
raw_newline{a="one
# two"} 3
:colons:too_ 1e-320
specials{v="nan"} NaN
specials{v="plus"} +Inf
specials{v="minus"} -inf
large 18446744073709551615
clash{job="own",instance="own",exported_job="taken"} 4
twice{a="1",b="2"} 5
twice{b="2",a="1"} 6
stamped 7 TIME_000
stamped 8 TIME_250
# TYPE h histogram
h_bucket{le="0.50"} 1
h_bucket{le="+Inf"} 2
h_sum 0.7
h_count 2
# TYPE s summary
s{quantile="0.99"} NaN
s_count 0""".replace("<TAB>", "\t")

ODD_OPEN_METRICS = r"""# TYPE sent_bytes counter
# UNIT sent_bytes bytes
# HELP sent_bytes With \"quotes\".
sent_bytes_total{a="#"} 1.0 # {trace_id="}"} 0.5 1.5
sent_bytes_created{a="#"} 1.6e9
# TYPE build info
build_info{version="1"} 1
# TYPE door stateset
door{door="open"} 0
# TYPE wait gaugehistogram
wait_bucket{le="+Inf"} 2
wait_gcount 2
wait_gsum 3
stamped 7 TIME_.25
# EOF
"""


def distinct_values(samples, own_times_before):
    """By series: its values, each with its time if that is the body's own."""
    def key(time, bits):
        value = from_bits(bits)
        return (time if time < own_times_before else None, "NaN" if math.isnan(value) else bits)

    return {series: {key(*point) for point in points.items()} for series, points in samples.items()}


def test_stores_the_same_series_and_values_as_prometheus(cluster):
    began = now()
    second = str((began - MINUTE) // 1000)
    netdata = (ROOT / "tests/data/netdata-allmetrics.txt").read_text()
    home = cluster.directory
    with NodeExporter(home / "node") as node, Prometheus(home / "idle") as idle:
        bodies = {
            "node": (gzip.compress(node.get("/metrics")), {"Content-Encoding": "gzip"}),
            "prometheus": (idle.get("/metrics"), {}),
            "netdata": (re.sub(r" \d{10}(\d{3})\n", rf" {second}\1\n", netdata).encode(),
                        {"Content-Type": "text/plain; version=0.0.4"}),
            "odd": (ODD_TEXT.replace("TIME_", second).encode(), {"Content-Type": "text/html"}),
            "open": (ODD_OPEN_METRICS.replace("TIME_", second).encode(), OPEN_METRICS)}
    with contextlib.ExitStack() as stack:
        targets = {job: stack.enter_context(Target()) for job in bodies}
        for job, target in targets.items():
            target.serve(*bodies[job])
        config = scrape_config(**{job: target.address for job, target in targets.items()})
        prometheus = stack.enter_context(Prometheus(home / "prometheus", config))
        child = cluster.child(scrape=[f"{job}={target.url}" for job, target in targets.items()])
        wait_until(lambda: len(prometheus.query("up == 1")) == len(child.export(["up"])) == 5,
                   "both to scrape every target")
        # Prometheus's report has two more series, and a scrape of its may time out under load.
        selector = '{job!="",__name__!~"up|scrape_.*"}'
        expected = distinct_values(prometheus.query(f"{selector}[1h]"), began)
        assert len(expected) > 300
        assert distinct_values(child.export([selector]), began) == expected
        for report in ("up", "scrape_samples_scraped"):
            assert (distinct_values(child.export([report]), began) == distinct_values(
                prometheus.query(f"last_over_time({report}[1h])"), began))
        assert not child.metrics().labels("gapless_scrape_error_info")


def test_the_recipe_takes_node_exporter_to_a_parent_with_type_and_help(cluster):
    with NodeExporter(cluster.directory / "node") as node:
        child = child_from_recipe(cluster, "off --scrape", node)
        wait_until(lambda: len(values(child, "node_load1")) >= 2, "two scrapes")
        page = child.metrics()
        child.restart(scrape=None)
    samples = child.export()
    assert all(time % 1000 == 0 for time in
               samples[f'node_load1{{instance="{node.address}",job="node"}}'])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)
    charts = {chart.name: chart for chart in parent.admin.list("charts", child="edge")}
    assert charts["node_load1"].help == "1m load average."
    assert enum_name(charts["go_gc_duration_seconds_sum"], "type") == "METRIC_TYPE_SUMMARY"
    assert page.get("gapless_scrape_up", scrape_job="node") == 1
    subprocess.run(["promtool", "check", "metrics"], input=page.text, text=True, check=True)


def test_keep_and_drop_apply_to_every_way_in(cluster, program):
    with NodeExporter(cluster.directory / "node") as node:
        child = child_from_recipe(cluster, "--keep '", node)
        stored = wait_until(lambda: names(child.export()), "a scrape")
    assert "node_load1" in stored and not any(name.startswith("go_") for name in stored)

    program("grpcurl")
    for block in (recipe("backup_size", {"localhost:7411": child.http_address}, "importing.md"),
                  recipe("Ingest/Write", {"localhost:7410": child.address}, "admin.md")):
        subprocess.run(["bash", "-ec", block], env=clean_environment(), check=True)
    assert not child.export(["backup_size_bytes", "queue_depth"])
    for origin in ("import", "write"):
        assert child.metrics().get("gapless_ingest_dropped_samples_total", origin=origin) == 1

    child.environment["GAPLESS_DROP"] = '{job="node",__name__!~"node_load(1{1,2}|5)"},node_load5'
    child.restart(host_metrics="on", drop=None, scrape=None)
    assert wait_until(lambda: names(child.export(['{instance="edge"}'])), "a row") == {"node_load1"}


def test_reads_quoted_names_and_a_tables_own_settings(cluster):
    with Target() as target:
        target.serve('{"größe.m","a b"="c",job="own"} 1 5\n# EOF\n'.encode(), OPEN_METRICS)
        config = cluster.directory / "child.toml"
        config.write_text(f'[[scrape]]\njob = "table"\ninstance = "i"\nurl = "{target.url}"\n'
                          'interval = "70ms"\nhonor_labels = true\nhonor_timestamps = false')
        child = cluster.child(config=config, scrape=f"flag={target.url}", interval="100ms")
        wait_for_error(child, "looks like seconds")
        ((series, points),) = wait_until(lambda: child.export(['{"größe.m"}']), "a scrape").items()
    assert series == 'größe.m{a b="c",instance="i",job="own"}'
    assert all(time % 70 == 0 for time in points)
    assert "escaping=allow-utf-8" in target.requests[0]["Accept"]
    assert target.requests[0]["X-Prometheus-Scrape-Timeout-Seconds"] == "10"


@pytest.fixture
def tls(authority):
    """A server's context."""
    issued = authority.issue("target")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(issued.cert, issued.key)
    return context


def test_the_https_recipe_follows_a_rotated_token(cluster, authority, tls):
    home = cluster.directory
    with Target(tls) as target:
        (home / "child.toml").write_text(recipe("[[scrape]]", {
            "localhost:8443": target.address, "/etc/gapless/ca.pem": authority.file,
            "/etc/gapless": home}))
        child = cluster.child(config=home / "child.toml")
        wait_for_error(child, "cannot read bearer_token_file")
        for token in ("first", "second"):
            (home / "api.token").write_text(token + "\n")
            wait_until(lambda: any(seen["Authorization"] == f"Bearer {token}"
                                   for seen in target.requests), "the token")
        assert target.requests[0]["X-Tenant"] == "shop"
        wait_until(lambda: values(child, 'm{job="api"}'), "a stored scrape")


def test_each_side_checks_the_others_certificate(cluster, authority, tls):
    home = cluster.directory
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(authority.file)
    issued = authority.issue("edge")
    trust = f'ca_file = "{authority.file}"\n'
    identity = f'cert_file = "{issued.cert}"\nkey_file = "{issued.key}"\n'
    with Target(tls) as target:
        url = f'url = "{target.url}"\n'
        tables = {"mutual": url + trust + identity, "anonymous": url + trust,
                  "distrustful": url + identity,
                  "misnamed": url.replace("127.0.0.1", "localhost") + trust + identity,
                  "careless": url + identity + "insecure_skip_verify = true\n"}
        (home / "child.toml").write_text(
            "".join(f'[[scrape]]\njob = "{job}"\n{keys}' for job, keys in tables.items()))
        child = cluster.child(config=home / "child.toml")
        wait_until(lambda: len(child.export(["up"])) == len(tables), "a scrape of each")
        scraped = {parse_series(series)["job"] for series in child.export(["m"])}
        assert scraped == {"mutual", "careless"}
        wait_for_error(child, "self-signed certificate")


def test_sends_basic_credentials_past_a_proxy_and_shows_no_secret(cluster):
    home = cluster.directory
    with Target() as target, Target() as proxy:
        target.serve(b"wrong password hunter2", status=401)
        (home / "password").write_text("hunter2\n")
        (home / "child.toml").write_text(f'[[scrape]]\njob = "file"\nurl = "{target.url}"\n'
                                         f'username = "ann"\npassword_file = "{home}/password"')
        child = cluster.child(start=False, config=home / "child.toml", log_level="debug",
                              scrape=f"url=http://bob:hunter2@{target.address}/m?key=hunter2")
        child.environment["http_proxy"] = f"http://{proxy.address}"
        child.start()
        wait_until(lambda: len(child.export(["up"])) == 2, "a scrape of each")
        wait_for_error(child, "HTTP 401")
        assert not proxy.requests
        assert {seen["Authorization"] for seen in target.requests} == {
            "Basic " + base64.b64encode(user + b":hunter2").decode() for user in (b"ann", b"bob")}
    assert "HTTP 401" in child.log()
    assert "hunter2" not in f"{child.log()}{child.metrics().text}{child.status()}{child.export()}"


@pytest.mark.parametrize("flags, cause", [
    ({"scrape": "http://u:hunter2@127.0.0.1:1/?a=b"}, "expected JOB=URL"),
    ({"scrape": "a=u:hunter2@127.0.0.1:1"}, "http:// or https://"),
    ({"scrape": "a=file:///hunter2"}, "http:// or https://"),
    ({"scrape": ["a=http://127.0.0.1:1/x", "a=http://127.0.0.1:1/y"]}, "set instance"),
    ({"scrape": [f"j{n}=http://127.0.0.1:1" for n in range(129)]}, "limit is 128"),
    ({"keep": "{a=}"}, "--keep on the command line")])
def test_a_bad_flag_gets_one_line(tmp_path, flags, cause):
    result = run(command_line("child", flags), cwd=tmp_path)
    line = only_line(result)
    assert result.returncode == 2 and cause in line and "hunter2" not in line
