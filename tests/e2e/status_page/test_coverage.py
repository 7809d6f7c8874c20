"""The coverage of a child and a range on the status page, and its downloads."""

import json

import pytest
from selenium.webdriver import Keys

from harness.cluster import wait_for_copy
from harness.samples import between, count, merged, ones
from harness.spreadsheet import csv_rows
from harness.timing import MINUTE, past, wait_until

SPANS = "#coverage-spans li"

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture
def hour():
    return past(3600)


@pytest.fixture
def samples(hour):
    return merged(ones("whole", hour), ones("broken", [*hour[:1200], *hour[1799:]]))


@pytest.fixture
def parent(cluster, child, samples):
    child.import_samples(samples)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)
    return parent


def test_it_follows_the_range_and_says_what_is_not_known(child, parent, browser, hour, samples):
    browser.open(parent, child=child.name, **{"from": hour[0] - 1, "to": hour[-1]})
    browser.wait_for("#coverage-count", f"^{count(samples):,} samples held in 2 charts.$")
    [silence] = browser.texts(SPANS)
    assert silence.startswith("10 min silent in 1 chart: no sample came")
    browser.find(f"{SPANS} a").click()
    after, before = (int(browser.place()[end]) for end in ("from", "to"))
    assert hour[0] < after < hour[1199] and hour[1799] < before < hour[-1]
    browser.wait_for("#coverage-count", f"^{count(between(samples, after + 1, before)):,} samples")

    browser.open(parent, child=child.name, **{"from": hour[0], "to": hour[600]})
    browser.wait_for("#coverage-count", "^1,200 samples held in 2 charts. This range is whole.$")
    assert not browser.texts(SPANS)

    child.stop()
    browser.open(parent, child=child.name,
                 **{"from": hour[0] - 5 * MINUTE, "to": hour[-1] + MINUTE})
    browser.wait_for(SPANS, "^1 min unknown in 2 charts: the child has not told")
    browser.wait_for(SPANS, "^5 min not collected in 2 charts")
    browser.look("coverage")


@pytest.mark.parametrize("token", ["", "reader-0123456789abcdef0123456789"], ids=["open", "token"])
def test_the_links_save_the_range_as_csv_and_json(child, parent, browser, hour, tmp_path, token):
    if token:
        (tmp_path / "tokens").write_text(f"{token} rights=read\n")
        parent.restart(token_file=tmp_path / "tokens")
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                   {"behavior": "allow", "downloadPath": str(tmp_path)})
    browser.open(parent, child=child.name, **{"from": hour[999], "to": hour[1999]})
    if token:
        browser.wait_for("h1", "^Sign in$")
        browser.find("#sign-in input").send_keys(token, Keys.ENTER)
    browser.wait_for("#coverage-count", "^1,401 samples held")

    def saved(kind):
        browser.find(f"#coverage-{kind}").click()
        path = tmp_path / f"gapless-coverage.{kind}"
        return wait_until(lambda: path.exists() and path.read_bytes(), f"the {kind} file")

    rows = csv_rows(saved("csv"))
    assert sorted((row["chart"], row["state"], row["samples"]) for row in rows) == [
        ("broken", "silent", ""), ("broken", "total", "401"), ("whole", "total", "1000")]
    charts = json.loads(saved("json"))["charts"]
    assert {chart["chart"]: len(chart["spans"]) for chart in charts} == {"broken": 1, "whole": 0}
