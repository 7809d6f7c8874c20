"""The recipe of docs/audit.md, on a month whose child has gone."""

import csv
import datetime
import json

import pytest

from harness.cluster import wait_connected, wait_for_copy
from harness.ctl import NO
from harness.faults import flip_stored_byte, spoil_value
from harness.machine import Machine
from harness.manual import following
from harness.replication.gaps import kinds_of_gaps
from harness.timing import DAY, HOUR, MINUTE, now, timestamp, wait_until
from harness.writer import Writer

CHARTS = ["load", "temperature"]
SERIES = range(2)
COLUMNS = ("chart", "state", "after_utc", "before_utc", "samples")


@pytest.fixture
def step():
    with following("audit.md") as take:
        yield take


def text_of(time, separator="T"):
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=time)
    return moment.isoformat(separator, "milliseconds")


def lose(lost, child, parents):
    """The parents hear of the hour and get its seal, but the child expires it before they ask."""
    for parent in parents:
        parent.admin("Pause", child=child.name)
    Writer(child).write(lost, CHARTS, SERIES)

    def is_sealed(parent):
        verdict = parent.admin("Verify", end=timestamp(lost[-1]))
        return verdict.missing == 240 and not verdict.samples

    for parent in parents:
        wait_until(lambda: is_sealed(parent), "the seal that counts the hour")
        parent.stop()
    child.restart(retention="1d")
    for parent in parents:
        child.admin("Forget", parent=parent.name)
    child.admin("Purge")
    for parent in parents:
        parent.start()
        parent.admin("Resume", child=child.name)
    for parent in parents:
        wait_until(lambda: kinds_of_gaps(parent) == {("LOST", "EXPIRED_AT_SOURCE")}, "the loss")


def test_an_audit_shows_the_silent_days_and_the_lost_hour_and_damage_is_mended(cluster, step):
    first = now() // DAY * DAY - 31 * DAY
    end = first + 30 * DAY - 1
    silent = [range(first + day * DAY, first + (day + 1) * DAY, MINUTE) for day in (3, 11, 20)]
    lost = range(first + 25 * DAY + 8 * HOUR, first + 25 * DAY + 9 * HOUR, MINUTE)
    held = [time for time in range(first, now() - 5 * MINUTE, MINUTE)
            if not any(time in span for span in (lost, *silent))]
    child = cluster.child(retention="40d")
    writer = Writer(child)
    writer.write(held, CHARTS, SERIES)
    parent, twin = parents = cluster.siblings(child)
    for one in parents:
        wait_for_copy(one, child, writer.confirmed)
    wait_until(lambda: not parent.status().has_unheard_sibling, "word from the twin")
    lose(lost, child, parents)
    child.stop()
    child.replace_data(None)
    wait_connected(parent, child, False)

    hub = Machine(cluster, "auditor", parent=parent)

    def audit():
        block = step("> coverage.csv").replace(
            "--during 2026-01", f"--start {text_of(first)} --end {text_of(end)}")
        hub.run(block, codes=[NO, NO])
        with (hub.home / "coverage.csv").open(encoding="utf-8-sig") as file:
            rows = [tuple(row[column] for column in COLUMNS) for row in csv.DictReader(file)]
        return rows, json.loads((hub.home / "verify.json").read_text())

    def rows_of(chart):
        samples = len(SERIES) * sum(time <= end for time in held)
        spans = [("total", first - 1, end, samples),
                 *(("silent", day[0] - MINUTE, day[-1] + MINUTE - 1, "") for day in silent),
                 ("lost", lost[0] - 1, lost[-1], "")]
        return [(chart, state, text_of(after, " "), text_of(before, " "), str(count))
                for state, after, before, count in spans]

    sound = rows, verdict = audit()
    assert rows == rows_of("load") + rows_of("temperature")
    [entry] = verdict["children"]
    assert entry.keys() == {"child", "identical", "missing", "sealed_samples", "after", "before"}
    assert (entry["missing"], entry["sealed_samples"]) == ("240", str(27 * 24 * 60 * 4))

    # Only the seal can tell this one.
    parent.stop()
    spoil_value(parent, child.name, "temperature")
    parent.start()
    assert audit()[1]["conflicting"] == "1"
    wait_until(lambda: any(one.children for one in parent.status().siblings), "the sibling")
    details = json.loads(hub.run(step("--repair").rstrip() + " --json", codes=[NO]))
    assert [(one["chart"], one.get("conflicting"), one.get("missing"))
            for one in details["differences"] if one["chart"] == "temperature"] == [
                ("temperature", "1", None), ("temperature", None, "120")]
    assert details["corrected"] == "1"
    wait_until(lambda: audit() == sound, "the audit to be as before")

    # The scrub finds both kinds unasked.
    parent.stop()
    spoil_value(parent, child.name, "load")
    parent.start(scrub_interval="1s")
    wait_until(lambda: parent.status().store.scrub.corrected_samples == 1, "the correction")
    parent.stop()
    flip_stored_byte(parent)
    parent.start()
    wait_until(lambda: parent.status().store.last_repair, "the scrub to meet the byte")
    wait_until(lambda: parent.export() == writer.confirmed, "the sibling's samples")
    wait_until(lambda: audit() == sound, "the audit to be as before")
    assert twin.export() == writer.confirmed
