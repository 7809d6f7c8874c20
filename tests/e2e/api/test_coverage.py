"""Admin.Coverage and GET /api/v1/coverage, on both services."""

import json
import urllib.parse

import pytest
from google.protobuf import json_format

from harness.cluster import wait_connected, wait_for_copy
from harness.prometheus.scraping import Target
from harness.rpc import RpcError, enum_name, message_type
from harness.samples import count, merged, ones
from harness.spreadsheet import csv_rows, csv_time
from harness.timing import DAY, HOUR, MINUTE, SECOND, millis, now, past, timestamp, wait_until


def coverage(service, **fields):
    return [chart for page in service.admin.pages("Coverage", **fields) for chart in page.charts]


def spans_of(chart):
    return [(millis(span.after), millis(span.before),
             enum_name(span, "state").removeprefix("COVERAGE_STATE_"),
             enum_name(span, "gap_reason" if span.gap_reason else "reason").split("_", 2)[2])
            for span in chart.spans]


def by_chart(service, **fields):
    return {chart.chart: spans_of(chart) for chart in coverage(service, **fields)}


def get(service, **parameters):
    return service.request("GET", f"/api/v1/coverage?{urllib.parse.urlencode(parameters)}")


def test_a_month_shows_its_silent_days_and_its_lost_hour_in_every_form(cluster):
    child = cluster.child(retention="40d")
    month = past(30 * 24 * 60, step=MINUTE)
    day = 24 * 60
    lost = month[25 * day:25 * day + 60]
    silent = [month[first * day:(first + 1) * day] for first in (3, 11, 20)]
    held = [time for time in month if not any(time in span for span in (lost, *silent))]
    early, late = (ones("load", [time for time in held if (time < lost[0]) == is_early])
                   for is_early in (True, False))
    child.import_samples(early)
    parent = cluster.parent(child, retention="40d")
    wait_for_copy(parent, child, early)
    parent.admin("Pause", child=child.name)
    child.import_samples(ones("load", lost))
    wait_until(lambda: parent.admin.list("gaps"), "the announcement")
    [pending] = coverage(parent, end=timestamp(lost[-1]))
    assert spans_of(pending)[3:] == [(lost[0] - MINUTE, lost[-1], "PENDING", "BACKLOG")]
    child.stop()
    child.replace_data(None)
    child.start()
    wait_until(lambda: len(parent.admin.list("gaps")) == 2, "the span that the child ran unheard")
    parent.admin("CloseGaps", child=child.name, start=timestamp(lost[-1] + 1))
    child.import_samples(late)
    parent.admin("Resume", child=child.name)
    wait_for_copy(parent, child, merged(early, late))

    expected = [(span[0] - MINUTE, span[-1] + MINUTE - 1, "SILENT", "UNSPECIFIED")
                for span in silent] + [(lost[0] - MINUTE, lost[-1], "LOST", "SOURCE_WIPED")]
    within = {"start": timestamp(month[0]), "end": timestamp(month[-1])}
    for rule in ({"max_interval": {"seconds": 60}}, {}):
        [chart] = coverage(parent, **within, **rule)
        assert (chart.child, chart.chart, chart.samples) == (child.name, "load", len(held))
        assert spans_of(chart) == expected
    assert by_chart(parent, **within, max_interval={"seconds": 2 * 86400}) == {"load": expected[3:]}

    within = {"start": month[0] / SECOND, "end": month[-1] / SECOND}
    answer = get(parent, **within)
    assert answer.headers["Content-Type"] == "application/json"
    parsed = json_format.Parse(answer.text, message_type("CoverageResponse")())
    assert list(parsed.charts) == [chart]
    answer = get(parent, **within, format="csv", max_interval="1m")
    assert answer.headers["Content-Disposition"] == 'attachment; filename="gapless-coverage.csv"'
    total, *rows = csv_rows(answer.body)
    assert (total["child"], total["chart"], total["state"]) == (child.name, "load", "total")
    assert int(total["samples"]) == len(held)
    assert [(csv_time(row["after_utc"]), csv_time(row["before_utc"]), row["state"].upper(),
             row["reason"].upper() or "UNSPECIFIED") for row in rows] == expected
    assert "wiped" in rows[-1]["explanation"]


def test_the_time_since_a_child_went_away_is_unknown(cluster, child):
    times = past(60, ending=DAY, step=MINUTE)
    child.import_samples(ones("load", times))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, ones("load", times))
    end = times[-1] + HOUR
    within = {"start": timestamp(times[0] - HOUR), "end": timestamp(end)}
    before = (times[0] - HOUR - 1, times[0] - 1, "NOT_COLLECTED", "UNSPECIFIED")
    for service in (child, parent):
        assert by_chart(service, **within) == {
            "load": [before, (times[-1], end, "NOT_COLLECTED", "UNSPECIFIED")]}
        [*_, future] = by_chart(service, end=timestamp(now() + DAY))["load"]
        assert future[2:] == ("UNKNOWN", "TOO_RECENT") and future[0] < now()

    child.stop()
    wait_connected(parent, child, False)
    unheard = (times[-1], end, "UNKNOWN", "NOT_HEARD")
    assert millis(parent.status().children[0].complete_until) == times[-1]
    assert by_chart(parent, **within) == {"": [unheard], "load": [before, unheard]}
    parent.restart()
    assert by_chart(parent, **within) == {"": [unheard], "load": [before, unheard]}


def test_a_failed_scrape_explains_a_silence(cluster):
    def scrapes(value):
        exported = child.request("GET", "/api/v1/export?match[]=up").text.splitlines()
        return [int(line.split()[-1]) for line in exported if line.split()[-2] == value]

    with Target() as target:
        child = cluster.child(scrape=f"app={target.url}", interval="250ms")
        wait_until(lambda: len(scrapes("1")) >= 8, "good scrapes")
        target.serve(b"", status=500)
        wait_until(lambda: len(scrapes("0")) >= 8, "failed scrapes")
        target.serve(b"m 1\n")
        wait_until(lambda: scrapes("1")[-8] > scrapes("0")[-1], "good scrapes again")
        failed = scrapes("0")
        back = min(time for time in scrapes("1") if time > failed[-1])
        [chart] = coverage(child, match=["m"], start=timestamp(failed[0]), end=timestamp(back))
    assert spans_of(chart) == [(failed[0], back - 1, "SILENT", "TARGET_DOWN")]
    assert chart.spans[0].explanation == "the target was down"


def test_what_retention_removed_says_so(cluster):
    child = cluster.child(retention="8s")
    times = range(now() - 4 * SECOND, now() + 50 * SECOND, 100)
    child.import_samples(ones("load", times))
    [chart] = wait_until(
        lambda: [chart for chart in coverage(child) if chart.samples < len(times)], "expiry")
    last_removed = times[len(times) - chart.samples - 1]
    assert spans_of(chart) == [(times[0] - 1, last_removed, "REMOVED", "EXPIRED")]


def test_pages_and_the_stream_give_each_chart_of_each_child_once(cluster):
    times = past(10)
    samples = merged(*(ones(f'chart_{chart}{{n="{n}"}}', times)
                       for chart in range(400) for n in range(70 if chart == 5 else 1)))
    children = [cluster.child(name) for name in ("a", "b")]
    parent = cluster.parent(*children)
    for child in children:
        child.import_samples(samples)
        wait_for_copy(parent, child, samples)
    pages = list(parent.admin.pages("Coverage", page_size=150))
    assert [len(page.charts) for page in pages] == [150] * 5 + [50]
    listed = [(chart.child, chart.chart, chart.samples) for page in pages for chart in page.charts]
    assert len(set(listed)) == 800 and sum(entry[2] for entry in listed) == 2 * count(samples)
    assert listed == [(chart["child"], chart["chart"], int(chart["samples"]))
                      for chart in json.loads(get(parent).text)["charts"]]
    [one] = json.loads(get(parent, child="b", **{"match[]": '{n=~"6[0-9]"}'}).text)["charts"]
    assert (one["child"], one["chart"], one["samples"]) == ("b", "chart_5", "100")
    assert json.loads(get(parent, **{"match[]": "nothing"}).text) == {"charts": []}


def test_bad_input_is_refused_by_name(child):
    for parameters, cause in [
            ({"step": "1"}, "step"), ({"format": "xml"}, "expected json or csv"),
            ({"max_interval": "0"}, "max_interval"), ({"max_interval": "soon"}, "max_interval"),
            ({"child": "nobody"}, "no child"), ({"start": 9, "end": 8}, "before start"),
            ({"match[]": "{"}, "selector")]:
        answer = get(child, **parameters)
        assert answer.status == 400 and cause in answer.text, (parameters, answer)
    for fields, code, cause in [
            *(({"max_interval": bad}, "INVALID_ARGUMENT", "max_interval")
              for bad in ({}, {"seconds": -1}, {"nanos": 999_999}, {"seconds": 2**62})),
            ({"page_token": "?"}, "INVALID_ARGUMENT", "page_token"),
            ({"child": "nobody"}, "NOT_FOUND", "no child")]:
        with pytest.raises(RpcError, match=f"{code}: .*{cause}"):
            child.admin("Coverage", **fields)
