"""Debian's Netdata, against what its own API says that it has stored."""

import configparser
import contextlib
import json
import shutil
import sys
import time

import pytest

from bench.systems.netdata_agent import NetdataAgent, is_another_running
from harness.credentials import assert_no_secret, save
from harness.manual import recipe
from harness.netdata import plugin
from harness.netdata.mock_agent import KEY, listening_child, seconds_now
from harness.samples import between, count, difference, parse_series, series_name, to_bits
from harness.timing import SECOND, wait_until

# An agent that is cut off in its handshake waits for a minute.
PATIENCE = 150


@pytest.fixture(autouse=True)
def no_other_netdata(needs):
    if is_another_running():
        needs("a machine that runs no Netdata, since a second takes over /tmp/netdata-ipc")


def make_agent(cluster, child, name="web", stream=None, **options):
    home = cluster.directory / f"netdata-{name}"
    home.mkdir()
    manual = configparser.ConfigParser()
    manual.read_string(recipe("moving.md", "[stream]"))
    agent = NetdataAgent(home, name, {"stream": {
        **manual["stream"], "destination": child.flags["netdata_listen"], "api key": KEY,
        "reconnect delay seconds": 1, **(stream or {})}}, **options)
    agent.add_plugin([sys.executable, plugin.__file__, str(agent.home)])
    return agent


def exported_names(agent):
    """By chart and dimension, the series of the agent's Prometheus export that have values now."""
    # A server that it has not seen gets the last few seconds.
    page = agent.get("/api/v1/allmetrics", format="prometheus_all_hosts", server=time.time_ns())
    series = [parse_series(line.rsplit(" ", 2)[0]) for line in page.decode().splitlines()
              if line.startswith("netdata_") and "_average{" in line]
    return {(one["chart"], one["dimension"]): series_name(one) for one in series}


def stored_by(agent, names, last):
    """Every value of those series up to the second `last`."""
    samples = {}
    for chart in {chart for chart, _ in names}:
        about = json.loads(agent.get("/api/v1/chart", chart=chart))
        # The API has a row for each point only if it is asked for whole intervals.
        step = about["update_every"]
        table = json.loads(agent.get(
            "/api/v1/data", chart=chart, after=(about["first_entry"] // step - 2) * step,
            before=about["last_entry"], options="seconds,unaligned", tier=0,
            dimensions="*"))
        for second, *values in table["data"]:
            for dimension, value in zip(table["labels"][1:], values):
                if value is not None and second <= last and (chart, dimension) in names:
                    points = samples.setdefault(names[chart, dimension], {})
                    points[second * SECOND] = to_bits([value + 0.0])[0]
    return samples


def wait_for_values(service, expected, last):
    def account():
        # Some charts of /proc appear only with activity, so the agent may not have listed them.
        held = {series: points
                for series, points in between(service.export(), last=last * SECOND).items()
                if series in expected or series.startswith("netdata_test_")}
        return difference(held, expected)

    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not account(), "the agent's values", PATIENCE)
    assert not account()


def wait_for_rows(service, chart, after):
    wait_until(lambda: service.export([f'{{chart="{chart}"}}'], start=after),
               f"{service.name} to have rows of {chart}", PATIENCE)


def names_of_all(agent):
    def complete():
        names = exported_names(agent)
        return len({chart for chart, _ in names if chart.startswith("test.")}) == 6 and names

    return wait_until(complete, "the agent to export every chart")


def test_a_parent_has_every_value_after_the_child_was_down_for_a_minute(cluster, figure):
    child = listening_child(cluster)
    parent = cluster.parent(child)
    with make_agent(cluster, child, reads_proc=True) as agent:
        wait_for_rows(parent, "test.slow", seconds_now())
        child.kill()
        killed = seconds_now()

        def pass_time(seconds):
            wait_until(lambda: seconds_now() >= killed + seconds, "the outage", PATIENCE)

        # The agent's own history gets a gap in one chart, and then in all.
        pass_time(5)
        (agent.home / "quiet").touch()
        pass_time(12)
        (agent.home / "quiet").unlink()
        pass_time(20)
        agent.stop()
        agent.start()
        pass_time(60)
        child.start()
        wait_for_rows(parent, "test.brief", killed + 60)
        last = seconds_now()
        wait_for_rows(parent, "test.slow", last + 1)

        names = names_of_all(agent)
        expected = stored_by(agent, names, last)
        patchy = expected[names["test.patchy", "some"]]
        assert 30 < len(patchy) < (max(patchy) - min(patchy)) // SECOND - 5
        assert names["system.cpu", "user"] in expected
        wait_for_values(parent, expected, last)
    metrics = child.metrics()
    assert metrics.get("gapless_ingest_refused_samples_total", origin="netdata") == 0
    assert_no_secret(child)
    figure(f"{count(expected)} values of {len(expected)} series, all equal")


def test_an_agent_streams_over_tls_and_retires_a_chart(cluster, authority):
    child = listening_child(cluster, start=False, **authority.issue("edge").flags)
    child.call_as(authority.caller())
    child.start()
    stream = {"destination": f"{child.flags['netdata_listen']}:SSL", "CAfile": authority.file}
    with make_agent(cluster, child, stream=stream, database="ram") as agent:
        wait_for_rows(child, "test.slow", seconds_now())
        names = names_of_all(agent)
        assert child.metrics().get("gapless_netdata_charts", agent="web") == 6
        (agent.home / "retire").touch()
        wait_until(lambda: child.metrics().get("gapless_netdata_charts") == 5, "the retirement")
        last = seconds_now()
        wait_for_rows(child, "test.slow", last + 1)
        wait_for_values(child, stored_by(agent, names, last), last)
    assert child.log().count("has connected") == 1


def test_hours_of_history_with_a_long_gap_are_fetched(cluster):
    child = listening_child(cluster)
    agent = make_agent(cluster, child)
    start = seconds_now() - 20_000
    # Like an agent's own after a restart, the row that ends the gap has no value.
    rows = {start + offset: None if offset in (100, 101, 10_000) else offset
            for offset in (*range(3000), *range(10_000, 19_000))}
    chart = "CHART old.chart '' Old things old old.chart line 1 1"
    (agent.home / "history").write_text("".join([
        f"{chart}\nDIMENSION x '' absolute 1 1\nRBEGIN old.chart\n",
        *(f"RBEGIN '' {second - 1} {second}\nRSET x {'NAN E' if value is None else value} ''\n"
          for second, value in rows.items()),
        f"REND 1 {start} {max(rows)} true 0 0\n"]))
    child.stop()
    with agent:
        names_of_all(agent)
        child.start()
        # An agent defines a chart to its parent when it next collects it, or retires it.
        wait_until(lambda: child.metrics().get("gapless_netdata_charts"), "the agent", PATIENCE)
        save(agent.home, f"{chart} obsolete\n").replace(agent.home / "retire")
        expected = {second * SECOND: to_bits([value])[0]
                    for second, value in rows.items() if value is not None}
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: count(child.export(['{chart="old.chart"}'])) >= len(expected),
                       "the history", PATIENCE)
        (held,) = child.export(['{chart="old.chart"}']).values()
        assert not difference({"x": held}, {"x": expected})


def test_an_agent_without_a_database_is_reported(cluster):
    child = listening_child(cluster)
    with make_agent(cluster, child, database="none"):
        wait_until(lambda: "set `mode = ram`" in child.log(), "the cause", PATIENCE)
    assert child.metrics().get("gapless_ingest_refused_samples_total", origin="netdata") > 0


def test_a_clone_is_refused_and_the_original_goes_on(cluster):
    child = listening_child(cluster)
    with make_agent(cluster, child) as agent:
        wait_for_rows(child, "test.brief", seconds_now())
        clone = make_agent(cluster, child, "clone")
        shutil.copytree(*(one.directories["lib"] / "registry" for one in (agent, clone)))
        with clone:
            wait_until(lambda: "already streamed" in clone.log(), "the clone to be told")
        assert "the same machine GUID" in child.log()
        wait_for_rows(child, "test.brief", seconds_now())
    assert not child.export(['{instance="clone"}'])
