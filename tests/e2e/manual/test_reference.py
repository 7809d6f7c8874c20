"""The manual against the binaries, and against itself."""

import contextlib
import re
import socket
import subprocess

import pytest

from harness.credentials import Authority
from harness.manual import FENCED, PAGES, anchors, code_spans, page_text, table_rows
from harness.netdata.mock_agent import MockAgent, listening_child
from harness.paths import ROOT, binary, clean_environment
from harness.replication.unhealthy_fleet import unhealthy_fleet
from harness.sites import Centre
from harness.timing import DAY, past, wait_until
from harness.writer import Writer

ROLES = ("child", "parent")


def flags_in_help(role):
    """The default of each flag, as the reference spells it, by its name and placeholder."""
    usage = subprocess.run([binary(role), "--help"], env=clean_environment(), text=True,
                           capture_output=True, check=True).stdout
    flags = {}
    for flag, notes in re.findall(r"^  (--.*?)(?:  \[(.*)\])?$", usage, re.M):
        if flag == "--help, --version":
            continue
        *default, variable = notes.split("; ")
        assert variable == "GAPLESS_" + flag.split()[0][2:].upper().replace("-", "_")
        flags[flag] = re.sub(r"^default: (.*)", r"`\1`", default[0]) if default else "unset"
    assert flags["--name NAME"] == f"`{socket.gethostname()}`"
    return flags | {"--name NAME": "the host name"}


@pytest.mark.parametrize("role", ROLES)
def test_the_reference_has_exactly_the_flags_and_defaults(role):
    rows = table_rows("configuration.md", "Flag")
    assert len({row[0] for row in rows}) == len(rows) and all(row[1] or row[2] for row in rows)
    column = 1 + ROLES.index(role)
    assert {row[0].strip("`"): row[column] for row in rows if row[column]} == flags_in_help(role)


@pytest.mark.parametrize("role", ROLES)
def test_the_manual_starts_a_service_only_with_flags_that_it_has(role):
    manual = "".join(map(page_text, PAGES)).replace("\\\n", "")
    used = {flag for command in re.findall(rf"gapless-{role} (--[^`\n]*)", manual)
            for flag in re.findall(r"(?<!\S)--[\w-]+", command)}
    assert used and used <= {"--help", *(flag.split()[0] for flag in flags_in_help(role))}


def documented_metrics():
    return {(role, name, frozenset(code_spans(labels)))
            for names, on, labels, _ in table_rows("metrics.md", "Metric")
            for name in code_spans(names) for role in (ROLES if on == "both" else [on])}


def exported_metrics(service):
    found = set()
    for labels, _ in service.metrics().series:
        name = labels["__name__"]
        implied = {"__name__"}
        if name.startswith("gapless_replication_"):
            implied.add("parent" if service.role == "child" else "child")
        assert implied <= labels.keys()
        found.add((service.role, name, frozenset(labels.keys() - implied)))
    return found


def test_the_reference_has_exactly_the_metrics_and_labels(cluster):
    documented = documented_metrics()
    authority = Authority(cluster.directory)
    secured = [getattr(cluster, role)(name="secured", start=False) for role in ROLES]
    for service in secured:
        config = service.home / "config"
        config.touch()
        service.call_as(authority.caller())
        service.start(config=config, **authority.issue(service.name).flags)
        config.write_text("max-series = 1")
        service.request("POST", "/-/reload")
    (jobs := cluster.directory / "prometheus.yml").write_text("scrape_configs: [{job_name: none}]")
    lowered = cluster.child("lowered", scrape_config=jobs)
    Writer(lowered).write(past(10, ending=DAY))
    lowered.restart(retention="1h", scrub_interval="1s")
    scrubbed = cluster.parent(lowered, name="scrubbed", scrub_interval="1s")
    wait_until(lambda: scrubbed.status().store.scrub.HasField("last_finished"), "a scrub")

    centre = Centre(cluster)
    centre.enroll("waiting")

    streamed_to = listening_child(cluster, name="streamed-to")
    with MockAgent() as agent:
        agent.connect(streamed_to)
        exported = exported_metrics(scrubbed) | exported_metrics(streamed_to)
    exported |= exported_metrics(centre.hub)
    with unhealthy_fleet(cluster) as fleet, contextlib.suppress(TimeoutError):
        def has_shown_all():
            exported.update(*map(exported_metrics,
                                 (fleet.child, fleet.parent, fleet.ship, lowered, *secured)))
            return documented <= exported

        wait_until(has_shown_all, "every metric")
    assert exported == documented


def test_no_metric_of_the_sources_is_missing_from_the_reference():
    """One that shows only in a state that no test brings about would be missed otherwise."""
    sources = [path for part in ("common", "child-svc", "parent-svc")
               for path in (ROOT / part).rglob("*.cc")]
    named = {name for path in sources
             for name in re.findall(r'"((?:gapless|process)_\w+)"', path.read_text())}
    assert named == {name for _, name, _ in documented_metrics()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_has_no_dead_link_and_names_no_unknown_metric(page):
    for target in re.findall(r"\]\(([^)]+)\)", FENCED.sub("", page_text(page))):
        if target.startswith("https://"):
            continue
        path, _, anchor = target.partition("#")
        linked = (page.parent / path).resolve() if path else page
        assert linked.exists() and linked.is_relative_to(ROOT), target
        assert not anchor or anchor in anchors(linked), target
    named = re.findall(r"(?<![\w/])gapless_[a-z][a-z_]+\b", page_text(page))
    assert set(named) <= {name for _, name, _ in documented_metrics()}


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"](docs/{page.name})" not in page_text(readme)] == []
