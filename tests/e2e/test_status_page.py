"""The status page, in one headless Chromium. With SCREENSHOTS=DIR it leaves pictures there."""

import json
import math
import os
import time
import urllib.parse
from datetime import datetime
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys

from harness.browser import Browser
from harness.caller import Caller
from harness.cluster import wait_complete
from harness.faults import FaultyDisk
from harness.samples import STALE_MARKER, from_bits, series_name, to_bits
from harness.timing import HOUR, SECOND, now, past, timestamp, wait_until
from harness.writer import Writer, chart_names

from mock_peer import MockFleet

NAME = '<img src=x onerror="document.title=1">&child=#%41+é'
SITE = "<script>document.title=2</script>"
JOB = '"><b>job</b>&instance=?'
SENSOR = "</bdi><i>hot</i>"
MARKUP = "main img, main script, main b, main i"
ROW = "#children tbody tr"

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.emulate()
    yield chromium
    complaints = chromium.complaints()
    chromium.driver.get("about:blank")
    assert not complaints


def look(browser, name):
    """Nothing may stick out sideways, whatever the width."""
    for variant, width, scheme in (("phone", 360, "light"), ("dark", 1280, "dark"),
                                   ("light", 1280, "light")):
        browser.emulate(width, 1900 if variant == "phone" else 1100, scheme)
        wait_until(lambda: browser.run("return document.documentElement.scrollWidth") <= width,
                   f"the page to fit {width} pixels", timeout=10)
        if directory := os.environ.get("SCREENSHOTS"):
            browser.driver.save_screenshot(str(Path(directory) / f"{name}-{variant}.png"))


def temperatures(times):
    series = series_name({"__name__": "temperature", "job": JOB, "sensor": SENSOR})
    return {series: dict(zip(times, to_bits(20 + math.sin(time / 600_000) for time in times)))}


def runs_of_lines(browser):
    return browser.run("return [...document.querySelectorAll('#plot .line')]"
                       ".flatMap((line) => line.getAttribute('d').match(/M/g)).length")


def share_of_timeline(browser, kind):
    """How much of the drawing has this fill, by a grid of points."""
    return browser.run("""
        const path = document.querySelector(`#timeline .frame .${arguments[0]}`);
        const {width, height} = document.querySelector("#timeline .frame .track").getBBox();
        let hits = 0;
        for (let i = 0; i < 1000; ++i) {
          const point = new DOMPoint((i % 100 + 0.37) / 100 * width, (i + 0.5) / 1000 * height);
          hits += path?.isPointInFill(point) ?? 0;
        }
        return hits / 1000""", kind)


def test_an_outage_and_its_catch_up(cluster, browser):
    child, steady = cluster.child(NAME, label=f"site={SITE}"), cluster.child("steady")
    link = cluster.relay(child)
    times = past(3 * 3600, ending=0)
    before, outage = times[:3600], times[3600:]
    child.import_samples(temperatures(before))
    Writer(child).write(before)
    Writer(steady).write([now()])
    parent = cluster.parent(link, steady, replication_step="10m")
    browser.open(parent)
    browser.wait_for("h1", "All 2 children are up to date. No loss is on record.")

    link.go_down()
    child.import_samples(temperatures(outage))
    Writer(child).write(outage)
    browser.wait_for("h1", "1 of 2 children is behind")
    assert browser.texts(f"{ROW} a") == [NAME, "steady"]
    assert browser.texts(f"{ROW} .state") == ["Disconnected", "Up to date"]
    assert browser.texts(f"{ROW} .labels bdi") == [f"site={SITE}"]
    assert browser.texts(f"{ROW} .fault")[0]
    assert browser.texts("#fleet-lag dd")[0].startswith("2 h")
    browser.wait_for("#unreachable summary", "1 address cannot be reached")
    browser.find("#unreachable summary").click()
    browser.wait_for("#unreachable li", link.address)
    assert not browser.texts(MARKUP)
    look(browser, "outage")

    parent.kill()
    browser.wait_for("#outage", "The parent is not answering.* These figures are from")
    look(browser, "silent")
    parent.start(max_backfill_rate="8KiB")
    link.come_up()
    browser.wait_for(f"{ROW}:first-child", r"Catching up [1-9]\d?% \d+ (s|min)")
    assert not browser.texts("#outage")
    browser.wait_for("#fleet-left", "done at about")
    parent.admin("Pause", child=NAME)
    look(browser, "fleet")

    browser.find(f"{ROW} a").send_keys(Keys.ENTER)
    browser.wait_for("#child .state", "Paused")
    assert browser.texts("h1") == [NAME] and browser.place() == {"child": NAME}
    assert browser.driver.switch_to.active_element.tag_name == "h1"
    browser.wait_for("#gaps li", r"pending.*in [12] charts?: yet to be fetched")
    browser.find("#chart-search").send_keys("<B>JOB")
    browser.wait_for("#chart-count", "^1 chart$")
    browser.find("#chart-list a").click()
    browser.wait_for("#legend bdi")
    assert browser.texts("#legend bdi") == [f'{{sensor="{SENSOR}"}}']
    assert browser.place()["job"] == JOB and not browser.texts(MARKUP)
    look(browser, "child")
    pending, held = (share_of_timeline(browser, kind) for kind in ("pending", "held"))
    assert pending > 0.1 and held > 0.3

    parent.admin("Resume", child=NAME)
    wait_until(lambda: 0 < share_of_timeline(browser, "pending") < pending, "the timeline to fill")
    parent.restart(max_backfill_rate=0)
    browser.wait_for("#child .state", "Up to date")
    wait_until(lambda: share_of_timeline(browser, "held") > 0.95, "the timeline to be whole")
    wait_until(lambda: not browser.texts("#gaps li, #plot .gap"), "the gaps to go")
    assert runs_of_lines(browser) == 1
    assert NAME in browser.driver.title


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
    browser.open(parent, child=child.name, chart="chart_0", last="all")
    browser.wait_for("#legend li")
    lost, skipped = browser.texts("#gaps li")
    assert lost.startswith("20 min lost in 2 charts: the source's data directory was wiped")
    assert skipped.startswith("10 min skipped in 3 charts: given up by Skip")
    assert browser.texts("#chart-list .losses") == ["20 min lost"] * 2
    assert share_of_timeline(browser, "lost") > share_of_timeline(browser, "skipped") > 0
    assert runs_of_lines(browser) == 2 * 4
    look(browser, "loss")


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

    browser.open(parent, chart="odd", **whole)
    browser.wait_for("#plot .readout", r"\+Inf.*-Inf.*NaN")
    assert runs_of_lines(browser) == 6
    assert browser.find("#plot .marks").get_attribute("d").count("M") == 3
    assert "1k" in browser.texts("#plot .value-label"), "the one high sample sets the scale"
    frame = browser.find("#plot .frame")
    frame.send_keys(Keys.HOME, Keys.RIGHT * 25)
    assert frame.get_attribute("aria-valuetext").endswith("odd absent")
    frame.send_keys(Keys.RIGHT * 15)
    assert browser.texts("#legend li") == ["odd 5"]
    look(browser, "odd")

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
    assert browser.place() == {"child": child.name, "chart": "odd", "last": "all"}

    browser.open(parent, chart="huge", **whole)
    browser.wait_for("#plot .value-label", r"^-1e\+308$")
    browser.open(parent, chart="wide", **whole)
    browser.wait_for("#plot .readout", "The first 10 of 70 series")
    look(browser, "wide")
    browser.find("#series-search").send_keys('d="69"')
    wait_until(lambda: browser.texts("#legend bdi") == ['{d="69"}'], "the one series")
    browser.open(parent, chart="none", child=child.name, to="x", last="<b>")
    browser.wait_for("#plot .error", 'has no chart "none"')
    browser.open(parent, child="nobody")
    browser.wait_for("#child-error", "no child of this name")


def test_old_figures_are_marked_while_the_disk_stalls(cluster, child, writer, browser):
    parent = cluster.parent(child, start=False)
    disk = FaultyDisk(parent)
    parent.start()
    browser.open(parent)
    browser.wait_for("h1", "up to date")
    disk.delay_syncs(10)
    writer.write([now()])
    browser.wait_for("#outage", "store is slow to answer. These figures are from")
    disk.delay_syncs(0)
    wait_until(lambda: not browser.texts("#outage"), "fresh figures")


def test_credentials(cluster, browser, tmp_path):
    children = [cluster.child(name) for name in ("mine", "theirs")]
    for child in children:
        Writer(child).write(past(10))
    parent = cluster.parent(*children)
    for child in children:
        wait_complete(parent, child)
    tokens = {name: f"{name}-0123456789abcdef0123456789" for name in ("all", "one", "writer")}
    file = tmp_path / "tokens"
    file.write_text(f"{tokens['all']} rights=read\n{tokens['one']} rights=read child=mine\n"
                    f"{tokens['writer']} rights=write\n")
    parent.restart(token_file=file)

    def sign_in(token):
        browser.find("#sign-in input").send_keys(token, Keys.ENTER)

    browser.open(parent)
    browser.wait_for("h1", "^Sign in$")
    look(browser, "sign-in")
    sign_in("wrong-ü")
    browser.wait_for("h1", "Unknown token")
    sign_in(tokens["writer"])
    browser.wait_for("h1", "Not allowed")
    sign_in(tokens["one"])
    browser.wait_for("#fleet-about", "^This credential shows only mine$")
    assert browser.texts(f"{ROW} a") == ["mine"]
    browser.open(parent, child="theirs")
    browser.wait_for("#sign-in p", 'bound to the child "mine"')
    assert not browser.texts("main")
    sign_in(tokens["all"])
    browser.wait_for("#chart-list", "load")
    browser.driver.refresh()
    browser.wait_for("#chart-list", "load")
    browser.find("#sign-out").click()
    browser.wait_for("h1", "^Sign in$")

    def answer(route, child, token):
        query = {"fleet": "", "plot": f"child={child}&chart=load"}.get(route, f"child={child}")
        return parent.request("GET", f"/status/{route}?{query}",
                              headers=Caller(token).headers())

    for route in ("child", "charts", "plot"):
        cases = [("mine", None), ("mine", tokens["writer"]), ("mine", tokens["one"]),
                 ("theirs", tokens["one"]), ("nobody", tokens["one"])]
        assert [answer(route, *case).status for case in cases] == [401, 403, 200, 403, 403]
    fleet = answer("fleet", "", tokens["one"]).text
    assert "mine" in fleet
    assert "theirs" not in fleet and children[1].address not in fleet


def test_an_ephemeral_child_that_has_ended_is_no_fault(cluster, browser):
    pod, steady = cluster.child("pod", ephemeral=True), cluster.child("steady")
    parent = cluster.parent(pod, steady)
    for child in (pod, steady):
        wait_complete(parent, child)
    parent.admin("Pause", child="pod")
    Writer(pod).write(past(601))
    wait_until(lambda: parent.replication("pending_chart_seconds", child="pod"), "a backlog")
    pod.kill()
    browser.open(parent)
    browser.wait_for(f"{ROW}:last-child", "pod.*Ended.*10 min not fetched")
    assert browser.texts("h1")[0].startswith("The one child is up to date.")
    browser.find(f"{ROW}:last-child a").click()
    browser.wait_for("#child-lost", "10 min not fetched before it ended")


def test_a_thousand_children(cluster, browser, figure):
    with MockFleet(children=1000, charts=10) as fleet:
        parent = cluster.parent(fleet)
        browser.open(parent)
        browser.wait_for("#filters", "Catching up 1,000")
        browser.wait_for("h1", "1,000 of 1,000 children are behind. No loss is on record.")
        assert len(browser.texts(ROW)) == 100
        browser.find("#fleet-search").send_keys("RACK=7 child-09")
        browser.wait_for("#fleet-count", "^10 children$")
        browser.find("#fleet-search").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE)
        browser.wait_for("#fleet-count", "The worst 100 of 1,000")
        browser.find("#fleet-more").click()
        browser.wait_for("#fleet-count", "^1,000 children$")

        # The row in use moves from the middle to the top.
        link = browser.find(f"{ROW}:nth-child(500) a")
        name = link.text
        scroll = browser.run("arguments[0].focus(); getSelection().selectAllChildren(arguments[0]);"
                             "return scrollY", link)
        parent.admin("Pause", child=name)
        browser.wait_for(f"{ROW}:first-child", f"{name}.*Paused")
        assert scroll > 1000 and browser.driver.switch_to.active_element == link
        assert browser.run("return String(getSelection())") == name
        assert browser.run("return scrollY") == pytest.approx(scroll, abs=50)

        for limit in (100, 1000):
            began = time.monotonic()
            size = len(parent.request("GET", f"/status/fleet?limit={limit}").text)
            figure(f"{limit} rows are {size // 1024} KiB, in {time.monotonic() - began:.3f} s")

    browser.run("""
        performance.clearResourceTimings();
        window.seen = [];
        document.addEventListener("visibilitychange", () => seen.push(
            performance.getEntriesByType("resource").map((entry) => entry.startTime),
            performance.now()))""")
    page = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    time.sleep(5)  # Long enough for two polls, if there were any.
    browser.driver.close()
    browser.driver.switch_to.window(page)
    _, hidden_at, request_times, _ = browser.run("return seen")
    assert not [start for start in request_times if start > hidden_at]
    browser.wait_for("#filters", "Disconnected 1,000")


def test_the_routes_refuse_bad_input_by_name(cluster, child, writer):
    writer.write(past(10))
    parent = cluster.parent(child)
    wait_complete(parent, child)
    good = {"child": child.name, "chart": "load"}
    for route, bad, status, cause in [
            ("fleet", {"limit": 1001}, 400, "limit is"), ("fleet", {"only": "x"}, 400, "only is"),
            ("fleet", {"search": "x" * 3000}, 400, "search is longer"),
            ("child", {"columns": 0}, 400, "columns is"), ("child", {"start": "x"}, 400, "start"),
            ("child", {"start": 9, "end": 8}, 400, "before start"),
            ("child", {"end": -5}, 400, "outside"), ("charts", {"child": ""}, 400, "required"),
            ("charts", {"child": "x"}, 404, "no child"), ("plot", {"job": "x"}, 404, "no chart"),
            ("plot", {"chart": b"\xff"}, 400, "UTF-8"), ("plot", {"resume": "x"}, 400, "resume")]:
        answer = parent.request("GET", f"/status/{route}?{urllib.parse.urlencode(good | bad)}")
        assert answer.status == status and cause in answer.text, (route, bad, answer)

    plot = parent.request("GET", f"/status/plot?{urllib.parse.urlencode(good)}&columns=1").text
    assert [line["highs"] for line in json.loads(plot)["lines"]] == [
        [max(map(from_bits, points.values()))] for points in writer.confirmed.values()]
    assert parent.request("POST", "/status/fleet").status == 405
