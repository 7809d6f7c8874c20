"""--external-label, for every way in."""

import signal

import pytest
import snappy

from harness.cluster import wait_for_copy
from harness.prometheus.prompb import post, prompb
from harness.prometheus.scraping import Target, current_values, stale_markers, times, wait_for_rows
from harness.samples import ones, parse_series, series_name
from harness.timing import now, wait_until


@pytest.fixture
def target():
    with Target() as target:
        yield target


def test_each_series_that_lacks_a_label_gets_it(cluster, target):
    target.serve(b'scraped 1\nown{site="mine"} 1\n')
    child = cluster.child(host_metrics="on", interval="200ms", scrape=f"j={target.url}",
                          external_label=["site=Zürich 1", "job=fallback"])
    child.import_samples(ones("imported", [now()]))
    child.ingest("Write", charts=[{"name": "written", "rows": [{"values": [1]}]}])
    request = prompb("WriteRequest")(timeseries=[{
        "labels": [{"name": b"__name__", "value": b"remote"}],
        "samples": [{"timestamp": now(), "value": 1}]}])
    assert post(child.http_address, "/api/v1/write",
                snappy.compress(request.SerializeToString()))[0] == 204
    for collected in ("scraped", "node_load1"):
        wait_for_rows(child, collected, 1)

    found = {labels["__name__"]: (labels.get("site"), labels.get("job"))
             for labels in map(parse_series, child.export())}
    assert found.pop("own") == ("mine", "j")
    assert {site for site, _ in found.values()} == {"Zürich 1"}
    assert {found[name][1] for name in ("imported", "written", "remote")} == {"fallback"}
    assert (found["scrape_samples_scraped"][1], found["node_load1"][1]) == ("j", "node")


def test_a_series_at_the_limit_is_kept_without_the_label_and_reaches_the_parent(cluster):
    def wide(name, count, **more):
        return series_name({"__name__": name, **{f"l{n}": "v" for n in range(count)}, **more})

    child, time = cluster.child(external_label="site=a"), now()
    child.import_samples(ones(wide("fits", 126), [time]) | ones(wide("full", 127), [time]))
    wait_for_copy(cluster.parent(child), child,
                  ones(wide("fits", 126, site="a"), [time]) | ones(wide("full", 127), [time]))
    assert "no room for --external-label" in child.log() and "metric=full" in child.log()


@pytest.mark.parametrize("change", ["reload", "kill"])
def test_collected_series_end_under_their_former_labels(cluster, target, tmp_path, change):
    config = tmp_path / "config.toml"
    config.touch()
    child = cluster.child(host_metrics="on", interval="100ms", sync_interval="100ms",
                          scrape=f"j={target.url}", config=config, keep=["m", "node_load1"])
    child.import_samples(ones('m{job="sent"}', [now()]))
    for site in ("", "a", "a", "b", ""):
        config.write_text(f'external-label = ["site={site}"]' if site else "")
        if change == "kill":
            child.restart(signal.SIGKILL)
        else:
            assert child.request("POST", "/-/reload").text == "reloaded\n"
        for metric in ("m", "node_load1"):
            wait_for_rows(child, f'{metric}{{site="{site}"}}')

    for selector in ('m{job="j"}', "node_load1"):
        wait_until(lambda: len(stale_markers(child, selector)) == 3, "a marker for each change")
        for time in times(child, selector):
            assert len(current_values(child, selector, time)) == 1
    assert not stale_markers(child, '{job="sent"}')


def test_a_reload_that_ends_series_counts_none_as_dropped(cluster, target, tmp_path):
    config = tmp_path / "config.toml"
    config.touch()
    child = cluster.child(host_metrics="on", interval="100ms", scrape=f"j={target.url}",
                          config=config)
    wait_for_rows(child, "node_load1")
    config.write_text('external-label = ["site=a"]')
    assert child.request("POST", "/-/reload").status == 200
    for metric in ("m", "node_load1"):
        wait_for_rows(child, metric + '{site="a"}')
    for origin in ("host", "scrape"):
        assert not child.metrics().get("gapless_ingest_dropped_samples_total", origin=origin)
