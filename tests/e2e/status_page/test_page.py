"""The status page as a whole, in headless Chromium: an outage, old figures, credentials, routes.

With SCREENSHOTS=DIR the page's tests leave pictures there.
"""

import json
import math
import urllib.parse
from types import SimpleNamespace

import pytest
from selenium.webdriver import Keys

from harness.caller import Caller
from harness.cluster import wait_complete
from harness.faults import FaultyDisk
from harness.samples import from_bits, series_name, to_bits
from harness.timing import now, past, wait_until
from harness.writer import Writer

NAME = '<img src=x onerror="document.title=1">&child=#%41+é'
SITE = "<script>document.title=2</script>"
JOB = '"><b>job</b>&instance=?'
SENSOR = "</bdi><i>hot</i>"
MARKUP = "main img, main script, main b, main i"
ROW = "#children tbody tr"

pytestmark = pytest.mark.xdist_group("browser")


def temperatures(times):
    series = series_name({"__name__": "temperature", "job": JOB, "sensor": SENSOR})
    return {series: dict(zip(times, to_bits(20 + math.sin(time / 600_000) for time in times)))}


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
    browser.look("outage")

    parent.kill()
    browser.wait_for("#outage", "The parent is not answering.* These figures are from")
    browser.look("silent")
    parent.start(max_backfill_rate="8KiB")
    link.come_up()
    browser.wait_for(f"{ROW}:first-child", r"Catching up [1-9]\d?% \d+ (s|min)")
    assert not browser.texts("#outage")
    browser.wait_for("#fleet-left", "done at about")
    parent.admin("Pause", child=NAME)
    browser.look("fleet")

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
    assert browser.place()["query"] == series_name({"__name__": "temperature", "job": JOB})
    assert not browser.texts(MARKUP)
    browser.look("child")
    pending, held = (browser.share_of_timeline(kind) for kind in ("pending", "held"))
    assert pending > 0.1 and held > 0.3

    parent.admin("Resume", child=NAME)
    wait_until(lambda: 0 < browser.share_of_timeline("pending") < pending, "the timeline to fill")
    parent.restart(max_backfill_rate=0)
    browser.wait_for("#child .state", "Up to date")
    wait_until(lambda: browser.share_of_timeline("held") > 0.95, "the timeline to be whole")
    wait_until(lambda: not browser.texts("#gaps li, #plot .gap"), "the gaps to go")
    assert browser.runs_of_lines() == 1
    assert NAME in browser.driver.title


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


def test_a_slow_answer_is_marked_and_does_not_delay_the_next(cluster, child, browser):
    parent = cluster.parent(child)
    way = cluster.relay(SimpleNamespace(address=parent.http_address))
    browser.open(SimpleNamespace(http_address=way.address))
    browser.wait_for("h1", "up to date")
    way.delay_seconds = 9
    child.kill()
    browser.wait_for("#outage", "The parent is slow to answer. These figures are from", timeout=20)
    way.delay_seconds = 0
    browser.wait_for("h1", "The one child is behind", timeout=20)
    wait_until(lambda: not browser.texts("#outage"), "a fresh answer", timeout=20)


def test_the_last_figures_stay_while_the_parent_is_down(cluster, browser):
    children = [cluster.child(name, label=f"site={name}") for name in ("north", "south")]
    for child in children:
        Writer(child).write(past(100))
    parent = cluster.parent(*children)
    browser.open(parent)
    browser.wait_for("h1", "All 2 children are up to date. No loss")
    browser.open(parent, child="south", query="load")
    browser.wait_for("#legend li")
    parent.kill()
    browser.wait_for("#outage", "not answering")
    assert len(browser.texts("#legend li")) == 4
    browser.wait_for("#plot .age", "^As of ")

    browser.find("#back").click()
    browser.wait_for("h1", "All 2 children are up to date")
    browser.find(f"{ROW} a").click()
    browser.wait_for("h1", "^north$")
    assert browser.texts("#child .state, #child .labels") == ["Up to date", "site=north"]
    assert browser.texts("#child-progress dd")[0] == "100%"
    assert "These figures are from" in browser.texts("#outage")[0]
    assert not browser.texts("#timeline, #plot"), "those are the other child's"
    browser.look("recalled")
    parent.start()
    browser.wait_for("#chart-list", "load")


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
    browser.look("sign-in")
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
        query = {"fleet": "", "plot": f"child={child}&query=load"}.get(route, f"child={child}")
        return parent.request("GET", f"/status/{route}?{query}",
                              headers=Caller(token).headers())

    for route in ("child", "coverage", "charts", "plot"):
        cases = [("mine", None), ("mine", tokens["writer"]), ("mine", tokens["one"]),
                 ("theirs", tokens["one"]), ("nobody", tokens["one"])]
        assert [answer(route, *case).status for case in cases] == [401, 403, 200, 403, 403]
    for query in ("load", "-load"):
        plots = [parent.request("GET", f"/status/plot?query={query}&start={now() / 1000 - 300}"
                                f"&end={now() / 1000}", headers=Caller(tokens[name]).headers())
                 for name in ("all", "one")]
        assert [json.loads(plot.text)["matches"] for plot in plots] == [8, 4]
        assert "theirs" not in plots[1].text
    fleet = answer("fleet", "", tokens["one"]).text
    assert "mine" in fleet
    assert "theirs" not in fleet and children[1].address not in fleet


def test_the_routes_refuse_bad_input_by_name(cluster, child, writer):
    writer.write(past(10))
    parent = cluster.parent(child)
    wait_complete(parent, child)
    good = {"child": child.name, "query": "load"}
    for route, bad, status, cause in [
            ("fleet", {"limit": 1001}, 400, "limit is"), ("fleet", {"only": "x"}, 400, "only is"),
            ("fleet", {"search": "x" * 3000}, 400, "search is longer"),
            ("child", {"columns": 0}, 400, "columns is"), ("child", {"start": "x"}, 400, "start"),
            ("child", {"start": 9, "end": 8}, 400, "before start"),
            ("child", {"end": -5}, 400, "outside"), ("charts", {"child": ""}, 400, "required"),
            ("charts", {"child": "x"}, 404, "no child"), ("plot", {"query": ""}, 400, "required"),
            ("plot", {"query": b'{a="\xff"}'}, 400, "UTF-8"),
            ("plot", {"query": "load +"}, 400, "parse error"),
            ("plot", {"query": "load + on () load", "start": now() // 1000 - 60,
                      "end": now() // 1000}, 422, "duplicate series"),
            ("plot", {"view": "x"}, 400, "view is"), ("charts", {"reason": 99}, 400, "reason is"),
            ("charts", {"page": 0}, 400, "page is"), ("coverage", {"child": "x"}, 404, "no child"),
            ("charts", {"search": 'a=~"("'}, 400, "regular expression")]:
        answer = parent.request("GET", f"/status/{route}?{urllib.parse.urlencode(good | bad)}")
        assert answer.status == status and cause in answer.text, (route, bad, answer)

    plot = parent.request("GET", f"/status/plot?{urllib.parse.urlencode(good)}&columns=1").text
    assert [line["highs"] for line in json.loads(plot)["lines"]] == [
        [max(map(from_bits, points.values()))] for points in writer.confirmed.values()]
    assert parent.request("POST", "/status/fleet").status == 405
