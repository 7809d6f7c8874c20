"""The status page's view of one child, in headless Chromium: its timeline, gaps and charts."""

import pytest
from selenium.webdriver import Keys

from harness.cluster import wait_complete, wait_for_copy
from harness.rpc import enum_name
from harness.samples import merged, ones
from harness.timing import DAY, MINUTE, SECOND, past, timestamp, wait_until
from harness.writer import Writer, chart_names

ROW = "#children tbody tr"
CHART = "#chart-list bdi"

pytestmark = pytest.mark.xdist_group("browser")


def timeline_at(browser, percent):
    frame = browser.find("#timeline .frame")
    frame.send_keys(Keys.HOME, Keys.SHIFT, Keys.RIGHT * (percent // 10))
    return frame.get_attribute("aria-valuetext").split(": ")[1]


def test_a_loss_shows_though_nothing_is_pending_and_the_parent_restarts(cluster, browser):
    child = cluster.child()
    writer = Writer(child)
    times = past(3600)
    writer.write(times[:1200], chart_names(3))
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.admin("Pause", child=child.name)
    writer.write(times[1200:2400], chart_names(2))
    wait_until(lambda: len(parent.admin.list("gaps")) == 2, "the announcements")
    child.stop()
    child.replace_data(None)
    child.start()
    wait_until(lambda: len(parent.admin.list("gaps")) == 3, "the span that the child ran unheard")
    parent.admin("CloseGaps", child=child.name, start=timestamp(times[2399] + 1))
    writer.write(times[2400:], chart_names(3))
    wait_until(lambda: len(parent.admin.list("gaps", start=timestamp(times[-1]))) == 3,
               "the new announcements")
    parent.admin("Skip", child=child.name, start=timestamp(times[2400]), end=timestamp(times[3000]))
    parent.admin("Resume", child=child.name)
    wait_until(lambda: parent.export(start=times[-1] / SECOND), "the newest samples")
    wait_complete(parent, child)
    parent.restart()

    browser.open(parent)
    browser.wait_for("h1", "The one child is up to date. Some data from 1 child is lost.")
    browser.wait_for(ROW, "Up to date 100% .* 20 min$")
    browser.open(parent, child=child.name, query="chart_0", last="all")
    browser.wait_for("#legend li")
    lost, skipped = browser.texts("#gaps li")
    assert lost.startswith("20 min lost in 2 charts: the source's data directory was wiped")
    assert skipped.startswith("10 min skipped in 3 charts: given up by Skip")
    browser.wait_for_texts("#chart-list .losses", ["20 min lost"] * 2)
    assert browser.share_of_timeline("lost") > browser.share_of_timeline("skipped") > 0
    assert browser.runs_of_lines() == 2 * 4
    browser.look("loss")


def test_the_timeline_says_when_nothing_was_collected(cluster, child, browser):
    hour = past(3600)
    off = hour[1500:2160]
    on = [time for time in hour if time not in off]
    samples = merged(ones("host", on), ones("minutely", on[::60]),
                     ones("target", [time for time in on if time not in hour[2700:3000]]))
    child.import_samples(samples)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)
    browser.open(parent, child=child.name, **{"from": hour[0], "to": hour[-1]})
    browser.wait_for("#chart-list", "host")
    browser.wait_for_texts("#timeline .frame .unchecked", [])
    assert [timeline_at(browser, percent) for percent in (10, 50, 80)] == [
        "3 charts held", "3 charts not collected", "2 charts held, 1 chart not collected"]
    assert browser.share_of_timeline("silent") == pytest.approx((11 + 5 / 3) / 60, abs=0.03)
    browser.look("not-collected")

    child.import_samples(ones("host", off))
    wait_until(lambda: timeline_at(browser, 50) == "1 chart held, 2 charts not collected",
               "the late samples")


def test_eleven_minutes_show_in_a_month(cluster, browser):
    child = cluster.child(retention="40d")
    month = past(30 * 24 * 60, step=MINUTE)
    samples = ones("host", [*month[:20_000], *month[20_011:]])
    child.import_samples(samples)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)
    browser.open(parent, child=child.name, last="30d")
    browser.wait_for("#timeline .frame .silent")
    left, width = browser.run("""
        const box = (kind) => document.querySelector(`#timeline .frame .${kind}`).getBBox();
        return [box("silent").x, box("silent").width].map((size) => size / box("track").width)""")
    assert left == pytest.approx((month[20_000] - month[0]) / (30 * DAY), abs=0.01)
    assert width < 0.01


def test_each_span_leads_to_its_charts(cluster, child, writer, browser):
    charts, times = sorted(chart_names(411)), past(60, step=10 * SECOND)
    writer.write(times[:10], charts, [0])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    parent.admin("Pause", child=child.name)

    def announce(some_times, some_charts):
        writer.write(some_times, some_charts, [0])

        def pending():
            gaps = parent.admin.list("gaps", start=timestamp(some_times[-2]))
            return [gap for gap in gaps if enum_name(gap, "state") == "GAP_STATE_PENDING"]

        wait_until(lambda: len(pending()) == len(some_charts), "the announcements")

    announce(times[10:20], charts[:-2])
    child.stop()
    child.replace_data(None)
    child.start()
    announce(times[30:], charts[-2:])
    for first in range(31, 51, 2):
        chart = charts[-1] if first < 49 else charts[-2]
        parent.admin("Skip", child=child.name, match=[chart], start=timestamp(times[first]),
                     end=timestamp(times[first + 1]))
    parent.admin("Resume", child=child.name)
    wait_complete(parent, child)

    lost, skipped = "#gaps li:has(.lost)", "#gaps li:has(.skipped)"
    browser.open(parent, child=child.name)
    browser.wait_for(lost, "in 409 charts")
    browser.find(f"{skipped} .reason a").click()
    browser.wait_for_texts(CHART, charts[-2:])
    assert browser.has_focus("#charts-title") and browser.is_in_view("#chart-search")
    browser.find(f"{skipped} .links a:last-child").click()
    browser.wait_for_texts(CHART, [charts[-2]])
    assert "given up by Skip" in browser.texts("#gap-filter")[0]
    browser.find(f"{skipped} button").click()
    assert len(browser.texts(f"{skipped} .links a")) == 10
    browser.find(f"{skipped} .links a").click()
    browser.wait_for_texts(CHART, [charts[-1]])
    browser.look("span")

    browser.find(f"{lost} .reason a").click()
    seen = []
    for page in ("1 to 200", "201 to 400", "401 to 409"):
        if seen:
            browser.find("#next-charts").click()
        browser.wait_for("#chart-count", f"^{page} of 409 charts$")
        seen += browser.texts(CHART)
    assert seen == charts[:-2]
    browser.find("#gap-filter button").click()
    browser.wait_for("#chart-count", "^1 to 200 of 411 charts$")


def test_a_chosen_chart_comes_into_view_and_is_next_for_the_keyboard(cluster, child, writer,
                                                                     browser):
    charts = sorted(chart_names(120))
    writer.write(past(10), charts, [0, 1])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    browser.emulate(360, 640)
    browser.open(parent, child=child.name)
    browser.wait_for("#chart-count", "^120 charts$")
    browser.find("#chart-list a").click()
    browser.wait_for("#legend li")
    assert browser.is_in_view("#plot-title") and browser.is_in_view("#plot .frame")
    browser.picture("chosen-phone")

    browser.find("#chart-search").send_keys(Keys.TAB)
    browser.press(Keys.DOWN)
    browser.press(Keys.DOWN)
    browser.press(Keys.ENTER)
    browser.wait_for("#plot-help", f"^{charts[2]}{{")
    browser.wait_for("#legend li")
    assert browser.has_focus("#plot-title") and browser.is_in_view("#plot .frame")
    browser.press(Keys.SHIFT, Keys.TAB)
    assert browser.has_focus('#chart-list [aria-current="true"]')
    browser.press(Keys.TAB)
    assert browser.has_focus("#plot *")
