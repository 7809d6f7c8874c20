"""The recipe of docs/rules.md, with a real vmalert."""

import datetime
import json
import os
import shlex
import subprocess

import pytest

from harness.cluster import wait_complete, wait_connected
from harness.credentials import ROOT_TOKEN, save, secured
from harness.manual import recipe
from harness.paths import ROOT, clean_environment
from harness.peers import INSTALLED, Vmalert
from harness.prometheus.alertmanager import Alertmanager
from harness.samples import from_bits, to_bits
from harness.timing import DAY, HOUR, MINUTE, SECOND, now, wait_until
from harness.writer import repeating

SCRIPT = ROOT / "common/packaging/gapless-rules.sh"
COLD, WARM = -20.0, -5.0
SPAN = 5 * MINUTE


def text_of(time):
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=time)
    return moment.isoformat("T", "seconds") + "Z"


def measure(child, times, warm=(), series="freezer_celsius"):
    values = to_bits(WARM if time in warm else COLD for time in times)
    child.import_samples({series: dict(zip(times, values))})


def minutes(first, end):
    return range(first, end, MINUTE)


def run_script(words, directory, release, **environment):
    path = os.pathsep.join(filter(None, [str(release.directory or ""), os.environ["PATH"]]))
    return subprocess.run([SCRIPT, *words], cwd=directory, text=True, capture_output=True,
                          env=clean_environment() | {"PATH": path} | environment, timeout=120)


class Site:
    """A parent, and what the page runs beside it."""

    def __init__(self, cluster, alertmanager, release, *sources):
        self.alertmanager = alertmanager
        self.release = release
        self.directory = cluster.directory
        self.parent = cluster.parent(*sources)
        self.results = cluster.child("rules", start=False)
        (self.directory / "rules.yml").write_text(recipe("rules.md", "groups:"))
        words = self.command("gapless-child")
        flags = {}
        for flag, value in zip(words[::2], words[1::2]):
            flags.setdefault(flag[2:].replace("-", "_"), []).append(value)
        self.results.start(**flags | {"name": flags["name"][0]})

    def addressed(self, text):
        return (text.replace("localhost:7420", self.parent.address)
                .replace("localhost:7421", self.parent.http_address)
                .replace("localhost:7411", self.results.http_address)
                .replace("localhost:9093", self.alertmanager.address))

    def command(self, program):
        text = recipe("rules.md", f"{program} -").replace("\\\n", "")
        return shlex.split(self.addressed(text))[1:]

    def replay(self, *words, code=0):
        """Returns the labels and summaries of what Alertmanager got of it."""
        known = len(self.alertmanager.alerts)
        ran = run_script([*self.command("gapless-rules"), "--once", *words], self.directory,
                         self.release)
        assert ran.returncode == code, ran.stdout + ran.stderr
        return [(alert["labels"], alert["annotations"]["summary"])
                for alert in self.alertmanager.alerts[known:] if "missed" in alert["labels"]]

    def replayed(self, name, child):
        selector = f'{name}{{replay="true",exported_child="{child}"}}'
        return {time: from_bits(bits) for points in self.results.export([selector]).values()
                for time, bits in points.items()}


@pytest.fixture
def alertmanager():
    with Alertmanager() as server:
        yield server


def missed(child, first, last):
    return ({"alertname": "FreezerTooWarm", "alertgroup": "freezers", "child": child,
             "missed": "true"},
            f"FreezerTooWarm fired unseen between {text_of(first)} and {text_of(last)}")


def test_a_condition_that_held_only_during_an_outage_is_an_alert_afterwards(
        cluster, alertmanager, peers, shell):
    end = now() // SPAN * SPAN
    start, cut = end - 2 * DAY, end - 30 * HOUR
    edge, steady = cluster.child(), cluster.child("steady & co")
    link = cluster.relay(edge)
    # It begins before the outage, and has held for ten minutes only during it.
    warm = minutes(cut - 4 * MINUTE, cut + 9 * MINUTE)
    too_short = minutes(end - 3 * HOUR, end - 3 * HOUR + 9 * MINUTE)
    measure(edge, minutes(start, cut + 1), warm)
    measure(steady, minutes(start, end))
    site = Site(cluster, alertmanager, peers, link, steady)
    for child in (edge, steady):
        wait_complete(site.parent, child)
    link.go_down()
    wait_connected(site.parent, edge, False)
    measure(edge, minutes(cut + MINUTE, end), {*warm, *too_short})

    assert site.replay("--from", text_of(start), "--delay", "0s") == []
    assert max(site.replayed("child:freezer_celsius:max", "edge")) == cut
    assert max(site.replayed("child:freezer_celsius:max", steady.name)) >= end - SPAN

    site.parent.admin("Pause", child="edge")
    link.come_up()
    wait_connected(site.parent, edge)
    assert site.replay() == []
    site.parent.admin("Resume", child="edge")
    wait_complete(site.parent, edge)

    alertmanager.is_down = True
    site.replay(code=1)
    alertmanager.is_down = False
    assert site.replay() == [missed("edge", cut + SPAN, cut + 2 * SPAN)]
    assert site.replay() == []
    assert list(site.replayed("ALERTS", "edge")) == list(warm[10:])
    recorded = site.replayed("child:freezer_celsius:max", "edge")
    assert all(recorded[time] == (WARM if time in warm or time in too_short else COLD)
               for time in minutes(start, end - 2 * SPAN))

    wait_until(lambda: site.parent.export(["ALERTS"]), "the results to reach the parent")
    listing = site.addressed(recipe("rules.md", "count_over_time")).replace("[1d]", "[2d]")
    [alert] = json.loads(shell(listing))["data"]["result"]
    assert (alert["metric"]["exported_child"], alert["value"][1]) == ("edge", "3")


def test_a_late_write_is_replayed_on_request_and_blocks_nothing(cluster, alertmanager, peers):
    end = now() // SPAN * SPAN
    start = end - HOUR
    edge = cluster.child()
    measure(edge, minutes(start, end))
    site = Site(cluster, alertmanager, peers, edge)
    wait_complete(site.parent, edge)
    assert site.replay("--from", text_of(start), "--delay", "20m") == []

    # It contradicts what was recorded, within the next replay's overlap.
    warm = minutes(start + MINUTE, start + 16 * MINUTE)
    measure(edge, minutes(start, end), warm, 'freezer_celsius{shelf="2"}')
    wait_until(lambda: site.parent.export(['{shelf="2"}']), "the import")
    wait_complete(site.parent, edge)
    assert site.replay() == []
    [(labels, _)] = site.replay("--from", text_of(start), "--state", "again.state")
    assert labels["shelf"] == "2"


def test_rules_over_the_fleet_wait_for_each_child_that_is_not_retired(
        cluster, alertmanager, current):
    end = now() // SPAN * SPAN
    start, cut = end - 2 * HOUR, end - HOUR
    gone, steady = cluster.child("gone"), cluster.child("steady")
    measure(gone, minutes(start, cut + 1))
    measure(steady, minutes(start, end))
    site = Site(cluster, alertmanager, current, gone, steady)
    (site.directory / "rules.yml").write_text(
        "groups: [{name: all, rules: [{record: freezers, expr: count(freezer_celsius)}]}]")
    for child in (gone, steady):
        wait_complete(site.parent, child)
    gone.stop()
    wait_connected(site.parent, gone, False)

    site.replay("--fleet", "--from", text_of(start), "--delay", "0s")
    assert site.replayed("freezers", "") == dict.fromkeys(minutes(start, cut + 1), 2)
    site.parent.admin("Retire", child="gone")
    site.replay("--fleet")
    assert site.replayed("freezers", "")[cut + 30 * MINUTE] == 1


def test_the_live_vmalert_fires_at_once_and_only_what_it_missed_is_reported(
        cluster, alertmanager, current):
    edge = cluster.child()
    link = cluster.relay(edge)
    site = Site(cluster, alertmanager, current, link)
    rules = site.directory / "rules.yml"
    rules.write_text(rules.read_text().replace("interval: 1m", "interval: 1s")
                     .replace("for: 10m", "for: 1s"))
    flags = [flag.replace("rules.yml", str(rules)) for flag in site.command("vmalert")
             if not flag.startswith("-httpListenAddr")]
    celsius = {"seen": WARM, "unseen": COLD}
    start = now()

    def collect():
        edge.import_samples({f'freezer_celsius{{shelf="{shelf}"}}': {now(): to_bits([value])[0]}
                             for shelf, value in celsius.items()})

    def collect_for(duration):
        until = now() + duration
        wait_until(lambda: now() > until, "time to pass")

    with (repeating(collect, 0.2),
          Vmalert(site.directory / "vmalert", [*flags, "-rule.evalDelay=0s"], current)):
        wait_until(lambda: alertmanager.alerts, "the live alert")
        link.go_down()
        wait_connected(site.parent, edge, False)
        celsius["unseen"] = WARM
        collect()
        collect_for(3 * SECOND)
        celsius["unseen"] = COLD
        collect()
        collect_for(SECOND)
        link.come_up()
        wait_complete(site.parent, edge)
        collect_for(5 * SECOND)
    assert {(one["labels"]["shelf"], one["labels"]["child"])
            for one in alertmanager.alerts} == {("seen", "edge")}
    # The replay starts where the live vmalert was already firing.
    [fired] = site.results.export(['ALERTS{alertstate="firing"}']).values()
    assert min(fired) > start
    reported = site.replay("--from", text_of(min(fired)), "--span", "5s", "--overlap", "5s",
                           "--delay", "0s")
    assert {labels["shelf"] for labels, _ in reported} == {"unseen"}


def test_the_script_presents_its_token_over_tls(cluster, authority, current):
    end = now() // SPAN * SPAN
    warm = minutes(end - HOUR, end - 30 * MINUTE)
    edge, results = (secured(cluster, authority, "child", name) for name in ("edge", "rules"))
    measure(edge, minutes(end - HOUR, end), warm)
    (cluster.directory / "rules.yml").write_text(recipe("rules.md", "groups:"))
    words = ["--rules", "rules.yml", "--state", "state", "--once", "--from", text_of(end - HOUR),
             "--parent", f"https://{edge.http_address}",
             "--results", f"https://{results.http_address}"]
    trust = dict.fromkeys(("CURL_CA_BUNDLE", "SSL_CERT_FILE"), str(authority.file))
    assert run_script(words, cluster.directory, current, **trust).returncode == 1
    ran = run_script([*words, "--token-file", save(cluster.directory, ROOT_TOKEN + "\n")],
                     cluster.directory, current, **trust)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["labels"]["child"] == "edge"


@pytest.mark.parametrize("words, fault", [
    (["--span", "5"], "expected a duration"), (["--span", "0s"], "over 0"),
    (["--from", "soonish"], "no time"), (["--rule", "x"], "unknown option"),
    (["--parent"], "needs a value"), (["--token-file", "absent"], "cannot read"),
    (["--state", "rules.yml"], "no state file")])
def test_the_script_names_a_fault_of_its_options(tmp_path, words, fault):
    (tmp_path / "rules.yml").write_text("groups: []")
    nowhere = ["--parent", "file:///nowhere", "--once"]
    ran = run_script(["--rules", "rules.yml", "--state", "state", *nowhere, *words], tmp_path,
                     INSTALLED)
    assert ran.returncode == 2 and fault in ran.stderr
