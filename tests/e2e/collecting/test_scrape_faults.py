"""Targets that are untidy, wrong, slow or too large."""

import gzip
import time

import pytest

from harness.prometheus.scraping import (OPEN_METRICS, Target, names, stale_markers, values,
                                         wait_for_error)
from harness.timing import DAY, HOUR, now, wait_until

LARGE = b"m 9\n" + b"# padding\n" * 200_000
CHUNKED = {"Transfer-Encoding": "chunked"}
GZIPPED = {"Content-Encoding": "gzip"}


@pytest.fixture
def target():
    with Target() as target:
        yield target


@pytest.fixture
def scraping(cluster, target):
    def start(keys="", **flags):
        config = cluster.directory / "child.toml"
        config.write_text(f'[[scrape]]\njob = "j"\nurl = "{target.url}"\n{keys}')
        child = cluster.child(config=config, interval="100ms", **flags)
        wait_until(lambda: child.metrics().get("gapless_scrape_attempts_total"), "a scrape")
        return child

    return start


def test_untidy_text_gives_the_same_samples(target, scraping):
    target.serve(b'\xef\xbb\xbf# TYPE a gauge\r\na\t1 \r\n\r\n  b{x="y"}\t\t25  \r\nc 3')
    child = scraping()
    assert [set(values(child, name)) for name in ("a", 'b{x="y"}', "c")] == [{1}, {25}, {3}]
    assert not child.metrics().labels("gapless_scrape_error_info")


@pytest.mark.parametrize("line, cause", [
    (b'bad{a="\xe9"} 1', "not valid UTF-8"),
    (b"bad 1,5", "decimal comma"),
    (b'bad{a="%s"} 1' % (b"x" * 16384), "limit is 16384"),
    (b"bad{%s} 1" % b",".join(b'l%d="x"' % n for n in range(200)), "limit of 128")],
    ids=["encoding", "comma", "label size", "label count"])
def test_a_bad_line_costs_only_itself_and_is_logged_once(target, scraping, line, cause):
    target.serve(b"a 1\n" + line + b"\nb 2\n")
    child = scraping()
    wait_for_error(child, cause)
    wait_until(lambda: child.metrics().get("gapless_ingest_refused_samples_total", origin="scrape",
                                           cause="malformed") >= 3, "three scrapes")
    assert names(child.export(["a", "b", "bad"])) == {"a", "b"}
    assert set(values(child, "up")) == {1}
    (logged,) = [entry for entry in child.log().splitlines() if cause in entry]
    assert "line 2" in logged and target.url in logged


def test_an_error_page_is_not_repeated_and_no_metric_quotes_a_body(target, scraping):
    target.serve(b'{"error": "bad key", "path": "/metrics?key=hush"}\n')
    child = scraping()
    wait_for_error(child, "the body has no metrics; line 1")
    assert "hush" not in child.log() + child.metrics().text
    target.serve(b'm 1\nbad{user="private} 1\n')
    wait_for_error(child, "1 bad lines; line 2")
    assert "private" not in child.metrics().text


@pytest.mark.parametrize("body, headers, cause", [
    (b"m 9", {"Content-Length": 6}, "cut short"),
    (b"3\r\nm 9\r\n", CHUNKED, "cut short"),
    (gzip.compress(b"m 9\n")[:-8], GZIPPED, "gzip"),
    (b"m 9", OPEN_METRICS, "# EOF"),
    (LARGE, {}, "limit of 1MiB"),
    (b"%x\r\n%s\r\n0\r\n\r\n" % (len(LARGE), LARGE), CHUNKED, "limit of 1MiB"),
    (gzip.compress(LARGE), GZIPPED, "limit of 1MiB"),
    (b"m 9\na 9\nb 9\n", {}, "max_samples of 2")],
    ids=["cut", "cut chunked", "cut gzip", "no EOF", "large", "chunked", "gzip", "many"])
def test_a_failed_scrape_stores_nothing_and_ends_its_series(target, scraping, body, headers, cause):
    child = scraping('max_body_size = "1MiB"\nmax_samples = 2')
    target.serve(body, headers)
    wait_for_error(child, cause)
    assert child.metrics().get("gapless_scrape_up") == 0
    assert values(child, "up")[-1] == 0
    target.serve(b"m 2\n")
    wait_until(lambda: child.metrics().get("gapless_scrape_up") == 1, "the recovery")
    assert set(values(child, '{__name__=~"m|a|b"}')) == {1, 2}
    assert len(stale_markers(child, '{job="j"}')) == 1
    assert not child.metrics().labels("gapless_scrape_error_info")


@pytest.mark.parametrize("stamp, cause", [
    (lambda: now() // 1000, "looks like seconds"),
    (lambda: now() - 15 * DAY, "older than --retention"),
    (lambda: now() + HOUR, "10 minutes ahead")], ids=["seconds", "old", "ahead"])
def test_a_wrong_timestamp_is_refused_with_its_likely_cause(target, scraping, stamp, cause):
    target.serve(b"bad 1 %d\ngood 1\n" % stamp())
    child = scraping()
    wait_for_error(child, cause)
    assert names(child.export(["bad", "good"])) == {"good"}


def test_the_first_of_two_wins_and_a_series_that_disappears_ends(target, scraping):
    target.serve(b"m 1\ngone 1\nm 2\n")
    child = scraping()
    assert child.metrics().get("gapless_ingest_dropped_samples_total", cause="repeated") >= 1
    target.serve(b"m 1\n")
    ((series, ended),) = wait_until(lambda: stale_markers(child, '{job="j"}'), "a stale marker")
    assert max(child.export(["gone"])[series]) < ended
    assert set(values(child, "m")) == {1}


def test_the_series_limit_names_the_target(target, scraping):
    child = scraping(max_series=5)
    target.serve(b"m 1\na 1\nb 1\n")
    wait_for_error(child, "--max-series")
    assert names(child.export(["m", "a", "b"])) == {"m", "a"}
    page = child.metrics()
    assert page.get("gapless_ingest_active_series") == page.get("gapless_ingest_max_series") == 5
    child.restart(max_series=0)
    assert child.metrics().get("gapless_ingest_max_series") is None


def test_scrapes_that_a_slow_target_costs_are_counted(target, scraping):
    child = scraping()
    target.gate.clear()
    time.sleep(1)
    target.gate.set()
    wait_until(lambda: child.metrics().get("gapless_scrape_skipped_total") >= 8, "the count")


def test_a_slow_target_delays_neither_another_nor_the_stop(cluster, target):
    with Target() as slow:
        slow.gate.clear()
        config = cluster.directory / "child.toml"
        config.write_text("".join(
            f'[[scrape]]\njob = "{timeout}"\nurl = "{slow.url}"\ntimeout = "{timeout}"\n'
            for timeout in ("1h", "200ms")))
        child = cluster.child(config=config, scrape=f"quick={target.url}", interval="100ms")
        wait_for_error(child, "time-out of 200ms")
        wait_until(lambda: len(values(child, 'm{job="quick"}')) >= 10, "the quick target's scrapes")
        assert child.metrics().get("gapless_scrape_up", scrape_job="1h") is None
        assert child.stop() < 5
    child.start(config=None)
    assert not values(child, 'up{job="1h"}')
