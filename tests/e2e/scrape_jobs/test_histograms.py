"""The protobuf format, native histograms and exemplars, from the target to a parent."""

from harness.prometheus.histograms import CUSTOM_BUCKETS, read_series
from harness.prometheus.prompb import labels_of
from harness.prometheus.scraping import OPEN_METRICS, wait_for_rows
from harness.samples import series_name, to_bits
from harness.timing import MINUTE, now, wait_until

from .protobuf_pages import PROTOBUF, family, page
from .sites import Scraping, job

STALE_BITS = 0x7ff0000000000002
GAUGE_HINT = 3
SCALARS = {'sent_total{to="a"}': 3, "stamped": 4, "odd": -5, "wait_count": 2, "wait_sum": 1.5,
           'wait{quantile="1.0"}': 0.75}
CLASSIC = {"classic_count": 3, "classic_sum": 9, 'classic_bucket{le="1.0"}': 1,
           'classic_bucket{le="+Inf"}': 3}
BOTH = {"both_count": 10, "both_sum": 20, 'both_bucket{le="1e+06"}': 10,
        'both_bucket{le="+Inf"}': 10}
LEVEL = {"level_count": 2.5, "level_sum": 1, 'level_bucket{le="+Inf"}': 2.5}


def stored(service, name, field):
    """By series of the job, less its report: its samples, histograms or exemplars."""
    return {series_name({**labels, "child": "", "job": "", "instance": ""}): getattr(series, field)
            for series in read_series(service.http_address)
            if (labels := labels_of(series))["job"] == name and getattr(series, field)
            and not labels["__name__"].startswith(("up", "scrape_"))}


def spans(all_spans):
    return [(span.offset, span.length) for span in all_spans]


def test_each_setting_stores_its_forms_of_a_histogram(cluster, site):
    time = now() - MINUTE
    native = {"scrape_native_histograms": True}
    jobs = {
        "usual": ({"sample_limit": 17}, CLASSIC | BOTH | LEVEL, {"both", "level"}),
        "native": (native, CLASSIC, {"both", "level"}),
        "always": (native | {"always_scrape_classic_histograms": True}, CLASSIC | BOTH,
                   {"both", "level"}),
        "never": ({"scrape_native_histograms": False}, CLASSIC | BOTH | LEVEL, set()),
        "custom": (native | {"convert_classic_histograms_to_nhcb": True}, {},
                   {"both", "level", "classic"}),
        "few": (native | {"native_histogram_bucket_limit": 3}, CLASSIC, {"both", "level"}),
        "coarse": (native | {"native_histogram_min_bucket_factor": 1.5}, CLASSIC,
                   {"both", "level"})}
    for name in [*jobs, "tight"]:
        site.serve(f"/{name}", page(time), PROTOBUF)
    scraping = Scraping(cluster, *(job(name, site, **keys) for name, (keys, _, _) in jobs.items()),
                        job("tight", site, **native, native_histogram_bucket_limit=1), every="2s")
    parent = cluster.parent(scraping.child)
    scraping.wait_error("tight", "native_histogram_bucket_limit of 1")
    histograms = {}
    for name, (_, floats, natives) in jobs.items():
        wait_until(lambda: len(stored(parent, name, "samples").get("odd", [])) >= 2, "2 scrapes")
        assert {series: samples[0].value for series, samples
                in stored(parent, name, "samples").items()} == SCALARS | floats, name
        histograms[name] = {series: one[0] for series, one
                            in stored(parent, name, "histograms").items()}
        assert set(histograms[name]) == natives, name
        assert not scraping.target(name).last_error

    both, level = histograms["usual"]["both"], histograms["usual"]["level"]
    assert (both.schema, both.count_int, both.sum, both.zero_count_int, both.zero_threshold) == (
        3, 10, 20, 1, 0.001)
    assert (spans(both.positive_spans), both.positive_deltas) == ([(1, 1), (1, 2)], [2, 1, 0])
    assert (spans(both.negative_spans), both.negative_deltas) == ([(-2, 1)], [1])
    assert (level.reset_hint, level.count_float, level.positive_counts) == (
        GAUGE_HINT, 2.5, [0.5, 2])
    few, coarse = histograms["few"]["both"], histograms["coarse"]["both"]
    assert (few.schema, few.positive_deltas) == (2, [2, 4])
    assert (coarse.schema, coarse.positive_deltas) == (0, [8])
    custom = histograms["custom"]["classic"]
    assert (custom.schema, custom.custom_values, custom.positive_deltas, custom.sum) == (
        CUSTOM_BUCKETS, [1], [1, 1], 9)

    assert {series: [(labels_of(one)["trace"], one.value, one.timestamp == time) for one in all_]
            for series, all_ in stored(parent, "usual", "exemplars").items()} == {
        'sent_total{to="a"}': [("c", 1, False)], 'classic_bucket{le="1.0"}': [("b", 0.5, True)],
        "both": [("n1", 1.1, True), ("n2", 1.3, True)]}
    assert stored(parent, "usual", "samples")["stamped"][0].timestamp == time
    charts = {chart.name: chart.help for chart in parent.admin.list("charts", child="edge")}
    assert (charts["both"], charts["level_sum"]) == ("About both.", "About level.")


def test_a_bad_histogram_costs_only_itself_and_each_way_of_going_ends_one(cluster, site):
    def native(name, count):
        return family(name, "HISTOGRAM", {"histogram": {
            "sample_count": count, "positive_span": [{"length": 1}], "positive_delta": [1]}})

    def ends(name):
        points = stored(child, name, "histograms").get("good", [])
        return sum(bits == STALE_BITS for bits in to_bits(point.sum for point in points))

    names = ("vanishes", "cut", "removed", "restarted")
    for name in names:
        site.serve(f"/{name}", native("bad", 2) + native("good", 1), PROTOBUF)
    jobs = [job(name, site, scrape_native_histograms=True) for name in names]
    scraping = Scraping(cluster, *jobs, every="2s")
    child = scraping.child
    for name in names:
        scraping.wait_error(name, "has the count 2")
        assert set(stored(child, name, "histograms")) == {"good"}
    site.serve("/vanishes", b"", PROTOBUF)
    site.serve("/cut", native("good", 1)[:-1], PROTOBUF)
    scraping.reload(*jobs[:2], jobs[3])
    scraping.wait_error("cut", "cut short")
    wait_until(lambda: [ends(name) for name in names] == [1, 1, 1, 0], "the markers")
    scraping.write()
    child.restart()
    wait_until(lambda: [ends(name) for name in names] == [1] * 4, "the last marker")


def test_the_flag_stores_the_exemplars_of_open_metrics(cluster, site):
    site.serve("/m", b'a_total 1 # {trace="x"} 0.5\n# EOF\n', OPEN_METRICS)
    child = cluster.child(scrape=f"j=http://{site.address}/m", interval="100ms")
    wait_for_rows(child, "a_total", 3)
    (only,) = stored(child, "j", "exemplars")["a_total"]
    assert (labels_of(only), only.value) == ({"trace": "x"}, 0.5)
    assert only.timestamp == stored(child, "j", "samples")["a_total"][0].timestamp
