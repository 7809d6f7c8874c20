"""PromQL in the status page's plot, and the shades for what an answer lacks."""

import pytest
from selenium.webdriver import Keys

from harness.cluster import wait_complete, wait_for_copy
from harness.prometheus.histograms import histogram, time_series, write
from harness.samples import merged, to_bits
from harness.timing import MINUTE, SECOND, past, timestamp, wait_until

pytestmark = pytest.mark.xdist_group("browser")

ODD_NAME = "<b>south</b>"


def counter(name, times, per_second):
    return {name: dict(zip(times, to_bits(time % 10**9 / SECOND * per_second for time in times)))}


def shaded(browser, kind):
    """Each shade's two ends, as shares of the plot's width."""
    return browser.run("""
        const width = document.querySelector("#plot .frame").clientWidth;
        return [...document.querySelectorAll(`#plot .gap.${arguments[0]}`)].flatMap((shade) => {
          const box = shade.getBBox();
          return [box.x / width, (box.x + box.width) / width];
        })""", kind)


def test_a_query_of_the_fleet_by_keyboard(cluster, browser):
    children = [cluster.child(name) for name in ("north", ODD_NAME)]
    parent = cluster.parent(*children)
    for pace, child in enumerate(children, 1):
        samples = merged(*(counter(f'sent_total{{to="{to}"}}', past(600, ending=0), pace)
                           for to in range(8)))
        child.import_samples(samples)
        wait_until(lambda: len(parent.export([f'{{child="{child.name}"}}'])) == 8, "the series")
        wait_complete(parent, child)
    browser.open(parent, last="5m")
    browser.wait_for("#plot-title")
    assert not browser.texts("#range"), "it has nothing to move yet"

    query = "sum by (child) (\nirate(sent_total[5m]))"
    browser.find("#query").send_keys(query.replace("\n", Keys.SHIFT + Keys.ENTER + Keys.NULL),
                                     Keys.ENTER)
    legend = [f'{{child="{ODD_NAME}"}} 16', '{child="north"} 8']
    browser.wait_for_texts("#legend li", legend)
    assert browser.place() == {"query": query, "last": "5m"} and browser.has_focus("#query")
    assert browser.texts("#plot .readout") == ["Evaluated every 500 ms"]
    assert not browser.texts("#plot-lacks li, #plot .gap, #rate, #percentile, main b")
    browser.press(Keys.TAB, Keys.TAB)
    assert browser.has_focus("#plot .frame")
    browser.look("fleet-query")

    browser.retype("#query", f'sum(sent_total) "{ODD_NAME}"' + Keys.ENTER)
    assert "parse error" in browser.wait_for("#query-error", ODD_NAME)
    assert browser.find("#query").get_attribute("aria-invalid") == "true"
    assert not browser.texts("#legend li, main b")
    browser.look("query-error")
    for text, cause in (("sent_total[5m]", "range vector"),
                        ("mad_over_time(a[1m])", "experimental"),
                        ("sent_total / on () sent_total", "duplicate series")):
        browser.open(parent, query=text, last="5m")
        browser.wait_for("#query-error", cause)
    browser.open(parent, query="a+" * 3000 + "a")
    browser.wait_for("#query-error", "too long")

    browser.open(parent, query=query, last="5m")
    browser.driver.refresh()
    browser.wait_for_texts("#legend li", legend)
    assert browser.find("#query").get_attribute("value") == query
    browser.find('#children a[href$="north"]').click()
    browser.wait_for("#chart-list a", "^sent_total")
    assert not browser.texts("#legend li") and not browser.find("#query").get_attribute("value")
    browser.find("#chart-list a").click()
    browser.wait_for("#plot-help", '^sent_total{child="north"}$')
    assert browser.find("#query").get_attribute("value") == "sent_total"
    browser.retype("#query", "count(sent_total)" + Keys.ENTER)
    browser.wait_for_texts("#legend .value", ["8"])
    browser.find("#back").click()
    browser.wait_for_texts("#legend li", legend)

    browser.retype("#query", "sent_total" + Keys.ENTER)
    browser.wait_for("#plot .readout", "The first 10 of 16 series")
    browser.retype("#query", "quantile(2, sent_total)" + Keys.ENTER)
    browser.wait_for("#plot-notes li", "between 0 and 1")
    browser.retype("#query", Keys.ENTER)
    wait_until(lambda: not browser.texts("#plot-body, #range"), "the plot to go")


def test_what_an_answer_lacks_is_shaded_with_its_reason(cluster, browser):
    north, south = children = [cluster.child(name) for name in ("north", ODD_NAME)]
    times = past(3600)
    parent = cluster.parent(*children)
    for child in children:
        samples = counter("sent_total", times[:1800], 1)
        child.import_samples(samples)
        wait_until(lambda: parent.export([f'{{child="{child.name}"}}']), "the series")
        wait_complete(parent, child)
    north.import_samples(counter("sent_total", times[1800:], 1))
    wait_for_copy(parent, north, counter("sent_total", times, 1))
    parent.admin("Pause", child=south.name)
    south.import_samples(counter("sent_total", times[1800:], 1))
    wait_until(lambda: parent.admin.list("gaps", child=south.name), "the announcement")
    parent.admin("Skip", child=south.name, end=timestamp(times[2159]))
    whole = {"from": times[0], "to": times[-1]}

    browser.open(parent, query="sum(rate(sent_total[3m]))", **whole)
    wait_until(lambda: len(browser.texts("#plot-lacks li")) == 2, "both reasons, and no other")
    skipped, pending = browser.texts("#plot-lacks li")
    assert skipped.startswith(f"6 min skipped at {ODD_NAME}: given up by Skip")
    assert f"pending at {ODD_NAME}: yet to be fetched" in pending
    assert shaded(browser, "skipped") == pytest.approx([0.5, 0.65], abs=0.01)
    assert shaded(browser, "pending") == pytest.approx([0.6, 1], abs=0.01)
    frame = browser.find("#plot .frame")
    frame.send_keys(Keys.HOME, Keys.SHIFT, Keys.RIGHT * 4)
    assert "incomplete" not in frame.get_attribute("aria-valuetext")
    frame.send_keys(Keys.SHIFT, Keys.RIGHT * 4)
    assert frame.get_attribute("aria-valuetext").endswith("incomplete (pending): {} 1")
    browser.look("lacks")

    browser.open(parent, query='sent_total{child="north"}', **whole)
    browser.wait_for("#plot .readout", "The least and greatest")
    assert not browser.texts("#plot-lacks li, #plot .gap")

    north.stop()
    browser.open(parent, child=north.name, query="sent_total", last="5m")
    browser.wait_for("#plot-lacks li", "unknown not connected")
    assert shaded(browser, "unknown")[-1] == pytest.approx(1, abs=0.01)
    browser.look("away")
    parent.admin("Resume", child=south.name)
    browser.open(parent, child=south.name, query="sent_total", **whole)
    wait_until(lambda: [text[:13] for text in browser.texts("#plot-lacks li")] == ["6 min skipped"],
               "the pending span to go")
    assert shaded(browser, "skipped") == pytest.approx([0.5, 0.6], abs=0.01)
    browser.find("#plot-lacks a").click()
    assert int(browser.place()["to"]) == pytest.approx(times[2159] + 1.5 * MINUTE, abs=2 * SECOND)


def test_a_histogram_is_drawn_as_its_count_and_offers_its_percentile(cluster, child, browser):
    times = past(40, step=15 * SECOND)
    classic = merged(*(counter(f'classic_bucket{{le="{le}"}}', times, pace)
                       for le, pace in (("1", 0), ("2", 4), ("+Inf", 4))))
    child.import_samples(classic)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, classic)
    # All observations are in the bucket (1, 2].
    native = [histogram(time, {1: 30 * (row + 1)}, schema=0) for row, time in enumerate(times)]
    assert write(child, [time_series({"__name__": "native"}, histograms=native)]).status == 204
    whole = {"child": child.name, "from": times[0] - 1, "to": times[-1]}

    browser.open(parent, query="native", **whole)
    browser.wait_for_texts("#legend li", ["native 1200"])
    assert "A histogram is drawn as its count" in browser.texts("#plot .readout")[0]
    browser.look("histogram")
    browser.open(parent, query="irate(native[1m])", **whole)
    browser.wait_for_texts("#legend .value", ["2"])
    for name, expected in (("native", 2 ** 0.95), ("classic_bucket", 1.95)):
        browser.open(parent, query=name, **whole)
        browser.wait_for("#percentile")
        browser.find("#percentile").click()
        browser.wait_for("#plot .readout", "Evaluated")
        assert browser.place()["query"] == f"histogram_quantile(0.95, rate({name}[5m]))"
        assert list(map(float, browser.texts("#legend .value"))) == pytest.approx([expected])
