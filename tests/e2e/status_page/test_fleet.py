"""The status page's view of the fleet, in headless Chromium."""

import re
import time

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.replication.mock_peer import MockFleet
from harness.timing import DAY, SECOND, millis, past, wait_until
from harness.writer import Writer, chart_names

ROW = "#children tbody tr"

pytestmark = pytest.mark.xdist_group("browser")


def test_an_ephemeral_child_that_has_ended_is_no_fault_but_its_backlog_is_lost(cluster, browser):
    pod, done = (cluster.child(name, ephemeral=True) for name in ("pod", "done"))
    steady = cluster.child("steady")
    Writer(done).write(past(10))
    parent = cluster.parent(pod, done, steady)
    for child in (pod, done, steady):
        wait_complete(parent, child)
    done.kill()
    browser.open(parent)
    browser.wait_for(ROW, "done.*Ended")
    browser.wait_for("h1", "^All 2 children are up to date. No loss is on record.$")

    parent.admin("Pause", child="pod")
    Writer(pod).write(past(121, step=60 * SECOND))
    wait_until(lambda: parent.replication("pending_chart_seconds", child="pod"), "a backlog")
    pod.kill()
    browser.wait_for(ROW, "pod.*Ended.*2 h not fetched")
    assert browser.texts("h1") == ["1 child is up to date. Some data from 1 child is lost."]
    assert browser.texts("#fleet-lost dd") == ["From 1 child", "1 ended before all was fetched"]
    browser.look("ended")
    browser.find("#filters button:last-child").click()
    browser.wait_for_texts(f"{ROW} a", ["pod"])
    browser.find(f"{ROW} a").click()
    browser.wait_for("#child-lost", "2 h not fetched before it ended")


def test_the_headline_counts_addresses_that_have_never_answered(cluster, child, browser):
    late, never = (cluster.child(name, start=False) for name in ("late", "never"))
    parent = cluster.parent(child, late, never)
    browser.open(parent)
    browser.wait_for("h1", "^1 child is up to date. 2 addresses have not answered.")
    assert browser.texts("#fleet-behind dd")[0] == "not known"
    browser.look("unanswered")
    late.start()
    browser.wait_for("h1", "^2 children are up to date. 1 address has not answered.")
    late.kill()
    browser.wait_for("h1", "^1 of 2 children is behind. 1 address has not answered.")


def test_an_unheard_sibling_keeps_the_page_from_claiming_all(cluster, child, browser):
    twin = cluster.parent(name="twin", start=False)
    browser.open(cluster.parent(child, sibling=twin.address))
    browser.wait_for("h1", "^1 child is up to date. .*A sibling has yet to tell what it holds.")
    assert browser.texts("#fleet-lost dd")[0] == "Nothing so far"
    twin.start()
    browser.wait_for("h1", "^The one child is up to date. No loss")


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
def test_a_dead_childs_last_contact_address_and_error_last(cluster, child, browser, restarts):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    child.kill()
    wait_until(lambda: parent.status().children[0].fault, "the error")
    if restarts:
        parent.restart()
    browser.open(parent)
    browser.wait_for(ROW, "Disconnected")
    assert re.fullmatch(rf"Last seen at {child.address} · \w.+", browser.texts(f"{ROW} .fault")[0])
    assert browser.texts(f"{ROW} .contact")[0].endswith("s ago")
    assert "not answered" not in browser.texts("h1")[0]
    browser.open(parent, child=child.name)
    browser.wait_for("#child-about", f"{child.address} · last contact .*s ago")
    assert browser.texts("#child-fault") == [parent.status().children[0].fault]


def test_a_coming_removal_and_a_read_only_store_are_announced(cluster, child, writer, browser):
    writer.write(past(1000, ending=DAY))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    parent.restart(retention="90m")
    browser.open(parent)
    browser.wait_for("#problems p", r"will remove about [1-9][\d,]+ samples .* at .*Admin.Purge")
    parent.restart(read_only=True, child=None, retention=None)
    browser.wait_for("h1", "^This parent is read-only")


def test_the_time_left_foresees_that_children_give_up_their_shares(cluster, browser, figure):
    children = [cluster.child(name) for name in ("small", "medium", "large")]
    for child, charts in zip(children, (12, 16, 72)):
        Writer(child).write(past(600), chart_names(charts))
    parent = cluster.parent(*children, max_backfill_rate="64KiB")
    browser.open(parent)

    def all_are_under_way():
        entries = parent.status().children
        return len(entries) == 3 and all(
            entry.completion > 0.05 and entry.HasField("time_left") for entry in entries)

    wait_until(all_are_under_way, "three estimates")
    # When the large child will be done, by each account.
    (large,) = (entry for entry in parent.status().children if entry.child == "large")
    began = time.monotonic()
    ends = {"GetStatus": began + millis(large.time_left) / SECOND}
    ends["/metrics"] = parent.replication("time_left_seconds", child="large") + time.monotonic()
    updated = browser.texts("#updated")
    wait_until(lambda: browser.texts("#updated") != updated, "the page to renew itself")
    shown = browser.wait_for("#fleet-left dd", r"^\d+ (s|min)")
    minutes, seconds = re.fullmatch(r"(?:(\d+) min)? ?(?:(\d+) s)?", shown).groups("0")
    ends["the page"] = 60 * int(minutes) + int(seconds) + time.monotonic()

    wait_complete(parent, children[-1])
    took = time.monotonic() - began
    ratios = {account: (end - began) / took for account, end in ends.items()}
    figure(f"of {took:.0f} s: " + ", ".join(f"{name} {it:.2f}" for name, it in ratios.items()))
    assert ratios == pytest.approx(dict.fromkeys(ends, 1), abs=1 / 3)


def test_a_matcher_finds_children_exactly(cluster, browser):
    racks = ("1", "10", "12")
    parent = cluster.parent(*(cluster.child(f"edge-{n}", label=f"rack={n}") for n in racks))
    browser.open(parent)
    browser.wait_for("#fleet-count", "^3 children$")
    for search, found in [('rack="1"', ["1"]), ('{rack=~"1."}', ["10", "12"]), ("rack=1", racks),
                          ('EDGE rack!="10" rack!="1"', ["12"])]:
        browser.retype("#fleet-search", search)
        browser.wait_for_texts(f"{ROW} a", [f"edge-{rack}" for rack in found])


def test_a_thousand_children(cluster, browser, figure):
    with MockFleet(children=1000, charts=10) as fleet:
        parent = cluster.parent(fleet)
        browser.open(parent)
        browser.wait_for("#filters", "Catching up 1,000")
        browser.wait_for("h1", "1,000 of 1,000 children are behind. No loss is on record.")
        assert len(browser.texts(ROW)) == 100
        browser.find("#fleet-search").send_keys("RACK=7 child-09")
        browser.wait_for("#fleet-count", "^10 children$")
        browser.retype("#fleet-search", "")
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
