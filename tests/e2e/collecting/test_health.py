"""A child's own health, as series that reach its parents."""

import pytest
import yaml

from harness.manual import code_spans, recipe, table_rows
from harness.paths import ROOT
from harness.peers import Prometheus
from harness.prometheus.scraping import names, stale_markers, values, wait_for_rows
from harness.samples import parse_series
from harness.timing import now, wait_until

HEALTH = '{job="gapless-health"}'
MIB = 2**20


def test_the_parent_has_the_figures_of_a_site_that_dials_out_on_a_metered_link(cluster, tmp_path):
    group, = yaml.safe_load((ROOT / "helm/gapless/files/alerts.yml").read_text())["groups"]
    rule, = (one for one in group["rules"] if one["alert"] == "GaplessSiteRunningOutOfRoom")
    assert f"--metered on --priority '{HEALTH}'" in recipe("site-health.md", "--metered")
    with Prometheus(tmp_path / "prometheus") as server:
        parent = cluster.parent(forward=server.write_url)
        child = cluster.child(host_metrics=None, parent=parent.address, max_disk="64MiB",
                              metered="on", priority=HEALTH, external_label="site=a")
        # The site has room. The rule must find it all the same, but for its threshold.
        [found] = wait_until(lambda: server.query(rule["expr"].replace("< 6 * 3600", "> 6 * 3600")),
                             "the forwarded figure")
        assert not server.query(rule["expr"])
    assert parse_series(found).items() >= {"child": "edge", "instance": "edge", "site": "a"}.items()

    # It knows its parent from the second start on.
    child.restart()
    documented = {name for _, series in table_rows("site-health.md", "About")
                  for name in code_spans(series) if "_" in name}
    # As in /metrics, these begin with the first write and the first stream.
    later = {"gapless_ingest_refused_samples_total",
             "gapless_replication_oldest_unacked_age_seconds"}
    wait_until(lambda: names(parent.export()) | later == documented, "each figure", timeout=120)
    assert len(parent.export()) <= 30

    def latest(name):
        return values(parent, name)[-1]

    page = child.metrics()
    assert latest("gapless_store_max_disk_bytes") == 64 * MIB
    assert 0 < latest("gapless_store_disk_bytes") < 64 * MIB
    assert latest("gapless_store_free_bytes") == pytest.approx(
        page.get("gapless_store_free_bytes"), rel=0.5)
    assert latest("gapless_store_writable") == latest("gapless_config_last_reload_successful") == 1


def test_it_follows_the_host_metrics_unless_it_is_told(cluster):
    alone = cluster.child("alone", health_metrics="on")
    without = cluster.child("without", host_metrics="on", health_metrics="off", interval="100ms")
    silent = cluster.child("silent")
    wait_for_rows(without, "node_load1")
    wait_until(lambda: alone.export([HEALTH]), "the figures")
    assert not without.export([HEALTH]) and not silent.export()

    stopped = now()
    alone.restart(health_metrics=None)
    wait_until(lambda: {series for series, time in stale_markers(alone, HEALTH) if time >= stopped}
               == set(alone.export()), "a marker for each series")
