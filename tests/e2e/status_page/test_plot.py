"""The status page's plot, in headless Chromium."""

import math
import re
from datetime import datetime

import pytest
from selenium.webdriver import ActionChains, Keys

from harness.cluster import wait_complete, wait_for_copy
from harness.samples import STALE_MARKER, from_bits, merged, series_name, to_bits
from harness.timing import HOUR, MINUTE, SECOND, past, timestamp, wait_until
from harness.writer import Writer

pytestmark = pytest.mark.xdist_group("browser")


def series(name, values):
    return {name: dict(zip(values, to_bits(values.values())))}


def parent_with(cluster, child, *parts):
    samples = merged(*parts)
    child.import_samples(samples)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)
    return parent


def clock(time):
    return datetime.fromtimestamp(time / SECOND).strftime("%H:%M:%S.%f")[:-3].removesuffix(".000")


def test_a_plot_and_its_range(cluster, browser):
    child = cluster.child()
    times = past(300, ending=HOUR)
    values = dict.fromkeys([*times[:50], *times[100:]], 5.0)
    values.update({times[25]: 1234.5, times[150]: from_bits(STALE_MARKER), times[200]: math.nan,
                   times[225]: math.inf, times[250]: -math.inf})
    child.ingest("Write", charts=[
        {"name": name, "dimensions": [{}],
         "rows": [{"time": timestamp(time), "values": [value]} for time, value in rows.items()]}
        for name, rows in (("odd", values), ("huge", {times[0]: -1.7e308, times[1]: 1.7e308}))])
    Writer(child).write(times[:100], ["wide"], range(70))
    parent = cluster.parent(child)
    wait_until(lambda: len(parent.admin.list("charts")) == 3, "the announcements")
    wait_complete(parent, child)
    whole = {"child": child.name, "from": times[0] - 1, "to": times[-1]}

    browser.open(parent, query="odd", **whole)
    browser.wait_for("#plot .readout", r"\+Inf.*-Inf.*NaN")
    assert browser.runs_of_lines() == 6
    assert browser.find("#plot .marks").get_attribute("d").count("M") == 3
    assert "1k" in browser.texts("#plot .value-label"), "the one high sample sets the scale"
    frame = browser.find("#plot .frame")
    frame.send_keys(Keys.HOME, Keys.RIGHT * 25)
    assert frame.get_attribute("aria-valuetext").endswith("odd absent")
    frame.send_keys(Keys.RIGHT * 15)
    assert browser.texts("#legend li") == ["odd 5"]
    browser.look("odd")

    quarter = frame.size["width"] // 4
    ActionChains(browser.driver, duration=0).click_and_hold(frame).move_by_offset(
        quarter, 0).release().perform()
    zoomed = [int(browser.place()[end]) for end in ("from", "to")]
    assert zoomed == pytest.approx([times[150], times[225]], abs=3 * SECOND)
    browser.driver.back()
    assert browser.place()["to"] == str(times[-1])

    def type_range(*ends):
        for field, end in zip(("#from", "#to"), ends):
            browser.run("arguments[0].value = arguments[1];"
                        "arguments[0].dispatchEvent(new Event('input', {bubbles: true}))",
                        browser.find(field), datetime.fromtimestamp(end / SECOND).isoformat())
        browser.find("#range .typed button").click()

    type_range(times[95], times[55])
    browser.wait_for("#range .error", "The end must be after the start")
    type_range(times[55], times[95])
    browser.driver.refresh()
    browser.wait_for("#plot .readout", "No samples in this range")
    assert browser.place()["to"] == str(times[95])
    browser.find("#presets button:last-child").click()
    browser.wait_for("#plot .readout", "NaN")
    assert browser.place() == {"child": child.name, "query": "odd", "last": "all"}

    browser.open(parent, query="huge", **whole)
    browser.wait_for("#plot .value-label", r"^-1e\+308$")
    browser.open(parent, query="wide", **whole)
    browser.wait_for("#plot .readout", "The first 10 of 70 series")
    browser.look("wide")
    browser.find("#query").send_keys('{d="69"}', Keys.ENTER)
    wait_until(lambda: browser.texts("#legend bdi") == ['{d="69"}'], "the one series")
    browser.open(parent, query="none", child=child.name, to="x", last="<b>")
    browser.wait_for("#plot .readout", "No samples in this range")
    browser.open(parent, child="nobody")
    browser.wait_for("#child-error", "no child of this name")


def test_the_cursor_gives_each_value_its_own_time(cluster, child, browser):
    """Each value is its sample's time, so a value beside another time shows at once."""
    slow, fast = past(21, step=MINUTE), past(12_000, step=100)
    times = {"a": slow, "b": [time + 7_250 for time in slow], "c": fast}
    parent = parent_with(cluster, child, *(
        series(f'clock{{is="{name}"}}', dict(zip(own, own))) for name, own in times.items()))
    browser.open(parent, child=child.name, query="clock", **{"from": slow[1], "to": slow[-2]})
    browser.wait_for("#legend li")
    frame = browser.find("#plot .frame")
    browser.run("arguments[0].scrollIntoView()", frame)
    width = frame.size["width"]
    for place in range(-10, 11):
        ActionChains(browser.driver, duration=0).move_to_element_with_offset(
            frame, place * width // 23, 0).perform()
        rows = browser.run("""
            const text = (selector, root = document) => root.querySelector(selector).textContent;
            return [...document.querySelectorAll("#legend li")].map(
                (row) => [text(".value", row), text(".when", row) || text("#plot-time")])""")
        assert len(rows) == 3
        for value, when in rows:
            assert re.findall(r"\d\d:[\d:.]+", when) == [
                clock(int(end)) for end in value.split(" to ")]
    browser.picture("cursor")


def test_a_counter_has_its_exact_value_and_a_rate(cluster, child, browser):
    times = past(60)
    values = {time: 1234610583 + 3 * i for i, time in enumerate(times)}
    restarted = {time: 2 * (i % 30 + 1) for i, time in enumerate(times)}
    parent = parent_with(cluster, child, series('sent_total{to="a"}', values),
                         series("restarts_total", restarted), series("level", restarted))
    whole = {"child": child.name, "from": times[0] - 1, "to": times[-1]}
    browser.open(parent, query="sent_total", **whole)
    browser.wait_for_texts("#legend .value", ["1234610760"])
    assert "1234610700" in browser.texts("#plot .value-label")
    browser.find("#plot .frame").send_keys(Keys.HOME)
    assert browser.texts("#legend .value") == ["1234610583"]
    browser.look("counter")

    browser.find("#rate").click()
    browser.wait_for_texts("#legend .value", ["3/s"])
    browser.driver.refresh()
    browser.wait_for_texts("#legend .value", ["3/s"])
    browser.look("rate")
    for chart, falls in (("restarts_total", False), ("level", True)):
        browser.open(parent, query=chart, view="rate", **whole)
        browser.wait_for_texts("#legend li", [f"{chart} 2/s"])
        assert browser.texts("#plot .value-label")[0].startswith("-") == falls


def test_a_legends_text_finds_its_series_and_the_url_keeps_those_switched_off(cluster, child,
                                                                              browser):
    names = [series_name({"__name__": "disk", "path": path, "rack": rack})
             for path, rack in (("/", "1"), ("/", "10"), ('C:\\ "a",  b', "12"))]
    parent = parent_with(cluster, child, *(
        series(name, dict.fromkeys(past(10), i)) for i, name in enumerate([*names, "disk"])))
    browser.open(parent, child=child.name, query="disk")
    browser.wait_for("#legend li")
    legend = browser.run("return [...document.querySelectorAll('#legend bdi')]"
                         ".map((name) => name.innerText)")
    values = browser.texts("#legend .value")
    assert sorted(values) == ["0", "1", "2", "3"]
    for query, value in zip(legend, values):
        if query != "disk":
            browser.retype("#query", query + Keys.ENTER)
            browser.wait_for_texts("#legend .value", [value])
    browser.retype("#chart-search", 'disk{rack="2"}')
    browser.wait_for("#chart-count", "No chart matches")
    browser.retype("#chart-search", names[0])
    browser.wait_for("#chart-count", "^1 chart$")

    browser.find("#chart-list a").click()
    browser.wait_for_texts("#legend .value", values)
    for value in "23":
        browser.find(f"#legend li:nth-child({values.index(value) + 1}) button").click()
    wait_until(lambda: browser.runs_of_lines() == 2, "two lines to go")
    shared = browser.driver.current_url
    browser.driver.get("about:blank")
    browser.driver.get(shared)
    browser.wait_for("#legend li")
    assert sorted(browser.texts('#legend [aria-pressed="false"] .value')) == ["2", "3"]
    assert browser.runs_of_lines() == 2
