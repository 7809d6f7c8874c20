"""How ./run bench measures lag, judges and publishes figures, and guards against Netdata."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest

from bench import __main__ as bench, live_lag
from bench.catalog import SCENARIOS, SYSTEMS, Scenario
from bench.lag_probe import CHILD_NAME
from bench.publish import BEGIN, END, publish
from bench.queries import answers, scenario as query_scenario, workload
from bench.results import Measured, Results
from bench.systems.gapless import Gapless
from bench.systems.netdata_agent import NetdataAgent
from bench.table import comparison, table
from bench.trial import Settings, Trial
from harness.cluster import Cluster, wait_complete
from harness.paths import ROOT, binary
from harness.peers import Peer
from harness.samples import count
from harness.timing import wait_until


def results_of(scenario, figure, scale=1, **systems):
    return Results({scenario: {
        system: Measured("1.0.0", "a machine", scale, [{figure: value} for value in values])
        for system, values in systems.items()}})


def last_line(results):
    return [cell.strip() for cell in table(results).splitlines()[-1].split("|")[2:-1]]


@pytest.mark.parametrize("results, cells", [
    (results_of("import", "rate", gapless=[50, 66, 60], netdata=[1, 1, 9], victoria=[2, 2.5, 2]),
     ["60.0 (50.0–66.0)", "1.00 (1.00–9.00)", "2.00 (2.00–2.50)", "30.0× (20.0–33.0)", "1×: met"]),
    (results_of("catch-up", "cpu", gapless=[1], netdata=[19], victoria=[40]),
     ["1.00", "19.0", "40.0", "19.0×", "20×: **missed**"]),
    (results_of("disk", "disk", gapless=[0.2], netdata=[0.1], victoria=[0.24]),
     ["0.200", "0.100", "0.240", "1.20× VictoriaMetrics", "≤ 0.25, 1×: met"]),
    (results_of("disk", "disk", gapless=[0.2]), ["0.200", "", "≤ 0.25, 1×"]),
    (results_of("fleet", "hurried_cpu_rate", gapless=[2.9]), ["2.90", "", "≥ 3: **missed**"]),
], ids=["more is better", "less is better", "a named rival", "no rival, no verdict", "a bound"])
def test_a_row_is_judged_by_the_medians(results, cells):
    assert last_line(results) == cells


@pytest.mark.parametrize("figure, before, after, cells", [
    ("rate", [100], [89], ["100", "89.0", "0.89", "**worse**"]),
    ("rate", [100], [150], ["100", "150", "1.50", ""]),
    ("cpu", [1], [1.09], ["1.00", "1.09", "1.09", ""]),
    ("cpu", [1], [1.11], ["1.00", "1.11", "1.11", "**worse**"]),
    ("cpu", [1, 1, 3], [2], ["1.00 (1.00–3.00)", "2.00", "2.00", "worse, but the ranges overlap"]),
    ("cpu", [0], [0], ["0", "0", "1.00", ""]),
])
def test_a_figure_is_compared_with_the_baselines(figure, before, after, cells):
    text = comparison(*(results_of("catch-up", figure, gapless=runs) for runs in (before, after)))
    assert [cell.strip() for cell in text.splitlines()[-1].split("|")[2:-1]] == cells


def test_two_builds_take_turns(tmp_path, monkeypatch, capsys):
    def run(system, trial):
        turns.append(binary("child").parent.name)
        return {"rate": {"old": 10, "new": 8}[turns[-1]]}

    turns = []
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "gapless-child").symlink_to(binary("child"))
    backlog = SCENARIOS["backlog"]
    monkeypatch.setitem(SCENARIOS, "backlog",
                        Scenario("", run, backlog.systems, backlog.rows, is_timed=False))
    monkeypatch.setattr(bench, "prove_comparison", lambda: None)
    monkeypatch.setenv("GAPLESS_BIN_DIR", str(tmp_path / "new"))
    monkeypatch.setattr("sys.argv", ["bench", "--only=backlog", f"--baseline={tmp_path}/old",
                                     f"--dir={tmp_path}"])
    assert bench.main() == 0
    assert turns == ["old", "new", "new", "old", "old", "new"]
    assert "| 0.80  | **worse**" in capsys.readouterr().out
    saved = json.loads((tmp_path / "results-baseline.json").read_text())
    assert saved["backlog"]["gapless"]["runs"] == [{"rate": 10}] * 3


def test_the_lag_scenario_gives_each_of_its_figures(tmp_path):
    with Trial("live-lag", Settings(tmp_path, scale=0.001)) as trial:
        figures = live_lag.live_lag(Gapless, trial)
    assert figures.keys() >= {row.figure for row in SCENARIOS["live-lag"].rows}


def test_the_query_scenario_checks_and_times_each_system(tmp_path, monkeypatch):
    def run(system):
        with Trial("queries", Settings(tmp_path, scale=0.02)) as trial:
            return query_scenario.queries(SYSTEMS[system], trial)

    for system in SCENARIOS["queries"].systems:
        figures = run(system)
        assert all(figures[row.figure] > 0 for row in SCENARIOS["queries"].rows)
        # The one query's answer has a point each 15 s for an hour, for each of four nodes.
        assert 15 < figures["fleet_bytes"] / (4 * 241) < 40

    recorded, = tmp_path.glob("cache/answers-*/data")
    expected = json.loads(recorded.read_text())
    next(iter(expected[-1].values()))[7][1] *= 1.000001
    recorded.write_text(json.dumps(expected))
    with pytest.raises(AssertionError, match="is not Prometheus's: .* 3495 s before the end"):
        run("gapless")


def test_the_queries_have_grafanas_steps():
    groups = workload.Workload(200, week_hours=7 * 24, day_hours=24).queries()
    assert {name: (group[0].step, group[0].text.partition("[")[2].partition("]")[0])
            for name, group in groups.items()} == {
        "hour": (15_000, "60s"), "week": (600_000, "615s"), "fleet": (60_000, "5m")}


@pytest.mark.parametrize("answer, strictly, loosely", [
    ({"a": [[15, 1], [0, 2 + 1e-12]]}, "", ""),
    ({"a": [[15, 1.1], [0, 2]]}, "a is 1.1 and not 1, 15 s before the end", ""),
    ({"a": [[15, 2], [0, 4]]}, "a is 2 and not 1", "the values add up to 6.0 and not 3.0"),
    ({"a": [[0, 3]]}, "other times", "other times"),
    ({"b": [[15, 1], [0, 2]]}, "only one of the two", "only one of the two"),
])
def test_an_answer_is_compared_with_prometheuss(answer, strictly, loosely):
    for is_loose, words in ((False, strictly), (True, loosely)):
        found = answers.difference(answer, {"a": [[15, 1], [0, 2]]}, is_loose)
        assert words in found and bool(found) == bool(words)


def test_a_row_may_be_judged_by_another_figure_of_another_scenario():
    results = results_of("fleet", "paced_cpu_rate", gapless=[6])
    results.by_scenario |= results_of("remote-write", "cpu_rate", victoria=[1.5]).by_scenario
    assert "| 6.00    | 1.50            | 4.00×        | ≥ 3, 5×: **missed** |" in table(results)


def test_the_lag_probe_writes_on_through_a_stall_and_reports_it(tmp_path):
    def stall():
        os.kill(parent.pid, signal.SIGSTOP)
        before = written()
        wait_until(lambda: written() > before + 20, "samples that the parent cannot have")
        time.sleep(0.5)
        os.kill(parent.pid, signal.SIGCONT)

    def written():
        return count(child.export())

    with contextlib.closing(Cluster(tmp_path)) as cluster:
        child = cluster.child(CHILD_NAME)
        parent = cluster.parent(child)
        wait_complete(parent, child)
        figures = live_lag.lag_during(stall, 0.1, child, parent)
    assert figures["samples"] > 20 and figures["max"] >= 500


def test_lag_is_summed_up_by_rank():
    assert live_lag.summary(range(200, 0, -1)) == {
        "median": 100.5, "p99": 198, "max": 200, "samples": 200}


def test_files_merge_and_the_later_one_wins(tmp_path):
    files = [tmp_path / f"{number}.json" for number in range(4)]
    results_of("catch-up", "rate", netdata=[9], victoria=[2]).write(files[0])
    results_of("catch-up", "rate", netdata=[4]).write(files[1])
    results_of("catch-up-100ms", "rate", gapless=[48]).write(files[2])
    results_of("catch-up-100ms", "rate", scale=0.5, gapless=[48]).write(files[3])
    assert last_line(Results.read(files[:3])) == ["48.0", "4.00", "2.00", "12.0×", "10×: met"]
    assert last_line(Results.read(files)) == ["48.0", "", "", "", "10×"]


def test_only_whole_and_sound_results_are_published(tmp_path):
    page = tmp_path / "performance.md"
    pages = {scenario.page for scenario in SCENARIOS.values()}
    for name in pages:
        shutil.copy(ROOT / "docs" / name, tmp_path)
    before = page.read_text()
    results = Results({name: {
        system: Measured("1.0.0", "a machine", 1, [{row.figure: 7 for row in scenario.rows}])
        for system in scenario.systems} for name, scenario in SCENARIOS.items()})

    disk = results.by_scenario["disk"].pop("netdata")
    with pytest.raises(ValueError, match="not measured: disk for netdata"):
        publish(results, tmp_path)
    results.put("disk", "netdata", Measured("1.0.0", "", 1, disk.runs, ["the machine was busy"]))
    with pytest.raises(ValueError, match="the machine was busy: disk"):
        publish(results, tmp_path)
    assert page.read_text() == before and len(list(tmp_path.iterdir())) == len(pages)

    results.put("disk", "netdata", disk)
    publish(results, tmp_path)
    head, _, rest = page.read_text().partition(BEGIN)
    assert before.startswith(head) and before.endswith(rest.partition(END)[2])
    every = "".join((tmp_path / name).read_text() for name in pages)
    assert [every.count(f"** (`{name}`)") for name in SCENARIOS] == [1] * len(SCENARIOS)
    assert "7.00" in rest and "a machine" in rest and "** (`thin`)" not in rest
    assert "7.00" in ElementTree.parse(tmp_path / "performance.svg").getroot().itertext()


def test_the_manual_describes_every_scenario():
    method = (ROOT / "docs/performance.md").read_text().partition(END)[2]
    assert [name for name in SCENARIOS if f"`{name}`" not in method] == []


@pytest.mark.parametrize("fault", ["none", "another script", "another directory", "no script"])
def test_netdata_starts_only_with_our_own_script(tmp_path, monkeypatch, fault):
    started = []
    # A real Netdata would take over /tmp/netdata-ipc, which all on the machine share.
    monkeypatch.setattr(Peer, "start", lambda peer: started.append(peer))
    agent = NetdataAgent(tmp_path, "edge", {})
    plugins = agent.directories["plugins"]
    if fault == "another script":
        (plugins / "system-info.sh").write_text("#!/bin/sh\n")
    elif fault == "another directory":
        agent.config.write_text(agent.config.read_text().replace(str(plugins), str(tmp_path)))
    elif fault == "no script":
        (plugins / "system-info.sh").unlink()
    refusal = pytest.raises(AssertionError, match="Netdata is not started")
    with contextlib.nullcontext() if fault == "none" else refusal, agent:
        facts = subprocess.check_output([plugins / "system-info.sh"], text=True)
        assert "NETDATA_HOST_OS_NAME=unknown" in facts.splitlines()
    assert started == ([agent] if fault == "none" else [])
