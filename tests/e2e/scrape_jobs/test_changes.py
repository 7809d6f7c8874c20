"""Targets that stay, change, move and go while the child runs, or across a restart."""

import json
import signal

from harness.prometheus.scraping import current_values, stale_markers, times, values, wait_for_rows
from harness.samples import parse_series
from harness.timing import SECOND, wait_until

from .sites import Scraping, job

REPORT = 5


def labelled(site, **labels):
    return [{"targets": [site.address], "labels": labels}]


def ended(child, selector):
    return sorted(series for series, _ in stale_markers(child, selector))


def test_reloads_neither_miss_nor_double_a_scrape(cluster, site):
    def jobs(turn):
        return [job("same", site), job(f"passing{turn}", site),
                job("timeout", site, scrape_timeout=f"{999 - turn % 50}ms"),
                job("labels", site, static_configs=labelled(site, turn=str(turn))),
                job("params", site, params={"turn": [str(turn)]})]

    names = ("same", "timeout", "labels", "params")
    scraping = Scraping(cluster, *jobs(0))
    child = scraping.child
    scraping.wait_up(*names)
    turn, enough = 0, len(site.seen("/same")) + 4
    while len(site.seen("/same")) < enough:
        turn += 1
        scraping.reload(*jobs(turn))
    for name in names:
        wait_for_rows(child, f'm{{job="{name}"}}')
    page = child.metrics()
    child.stop()
    child.start(scrape_config=None)
    for name in names:
        stamps = times(child, f'up{{job="{name}"}}')
        assert {stamp % SECOND for stamp in stamps} == {stamps[0] % SECOND}
        # Only a machine that is too busy makes it skip one.
        missed = (stamps[-1] - stamps[0]) // SECOND + 1 - len(stamps)
        assert missed <= page.get("gapless_scrape_job_skipped_total", scrape_job=name)
        assert len(site.seen(f"/{name}")) <= len(stamps) + 1
        for stamp in stamps:
            assert len(current_values(child, f'up{{job="{name}"}}', stamp)) == 1
    if set(values(child, 'up{job=~"same|timeout|labels"}')) == {1}:
        for name in names[:3]:
            assert len({request.port for request in site.seen(f"/{name}")}) == 1
    assert sum(values(child, 'scrape_series_added{job="same"}')) == 1
    assert site.seen("/params")[-1].path == f"/params?turn={turn}"


def test_a_scrape_under_way_outlasts_a_reload_unless_its_target_goes(cluster, site):
    slow = {"scrape_interval": "3s", "scrape_timeout": "3s"}
    scraping = Scraping(cluster, job("slow-kept", site, **slow), job("slow-gone", site, **slow))
    wait_until(lambda: site.seen("/slow-kept") and site.seen("/slow-gone"), "both calls")
    calls = len(site.seen("/slow-kept"))
    scraping.reload(job("slow-kept", site, **slow, static_configs=labelled(site, new="1")))
    wait_until(lambda: not scraping.target("slow-gone"), "the removal")
    site.gate.set()
    wait_until(lambda: values(scraping.child, 'up{new="1"}'), "a scrape under the new labels")
    assert len(values(scraping.child, 'up{job="slow-kept",new=""}')) >= calls
    assert len(ended(scraping.child, 'up{job="slow-kept",new=""}')) == 1
    assert not values(scraping.child, 'm{job="slow-gone"}')


def test_only_series_that_no_target_takes_over_end(cluster, site):
    shared = labelled(site, job="shared")
    site.serve("/old", b"m 1\nold 1\n")
    twins = [job(name, site, static_configs=labelled(site, job="twin")) for name in ("t1", "t2")]
    scraping = Scraping(cluster, job("gone", site), job("old", site, static_configs=shared), *twins,
                        every="2s")
    child = scraping.child
    scraping.wait_up("gone", "old", "t1", "t2")
    scraping.reload(job("new", site, static_configs=shared), twins[0])
    scraping.wait_up("new")
    wait_until(lambda: ended(child, "old") and ended(child, 'm{job="gone"}'), "the markers")
    wait_for_rows(child, 'm{job="shared"}', 1)
    assert len(ended(child, '{job="gone"}')) == 1 + REPORT
    assert [parse_series(one)["__name__"] for one in ended(child, '{job!="gone",job!=""}')] == [
        "old"]
    ((_, end),) = stale_markers(child, 'm{job="gone"}')
    assert end > times(child, 'm{job="gone"}')[-1]
    wait_until(lambda: site.seen("/gone")[-1].port in site.closed_ports, "its connection to close")


def test_after_a_kill_the_markers_wait_for_discovery(cluster, site):
    def find(*names):
        groups = [labelled(site, name=name)[0] for name in names]
        site.serve("/slow-list", json.dumps(groups).encode(), {"Content-Type": "application/json"})

    find("stays", "goes")
    site.gate.set()
    scraping = Scraping(cluster, job("fixed", site), job(
        "found", site, static_configs=[],
        http_sd_configs=[{"url": f"http://{site.address}/slow-list"}]), every="2s")
    child = scraping.child
    wait_until(lambda: len(child.export(['m{job="found"}'])) == 2, "both targets")
    site.gate.clear()
    find("stays")
    child.restart(signal.SIGKILL)
    wait_for_rows(child, 'm{job="fixed"}', 1)
    assert not ended(child, '{job!=""}')
    site.gate.set()
    wait_for_rows(child, 'm{name="stays"}')
    assert len(ended(child, '{job!=""}')) == len(ended(child, '{name="goes"}')) == 1 + REPORT
