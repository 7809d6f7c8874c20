"""The commands that change nothing, in pipes."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from harness.ctl import FAILED, NO, USAGE, ctl, ctl_environment
from harness.samples import to_bits


def grpcurl(shell, service, method, request):
    return shell(f"grpcurl -plaintext -d '{json.dumps(request)}' {service.address} "
                 f"gapless.v1.Admin/{method}")


@pytest.mark.parametrize("words, method, request_fields", [
    ("charts edge --match load", "ListCharts", {"child": "edge", "match": ["load"]}),
    ("ListGaps", "ListGaps", {}),
    ("query load", "Query", {"match": ["load"]})])
def test_json_is_what_grpcurl_prints(fleet, shell, words, method, request_fields):
    ours = ctl(fleet.parent, *words.split(), "--json")
    theirs = grpcurl(shell, fleet.parent, method, request_fields)
    assert ours.json == json.loads(theirs)
    # The two write some floats with different digits.
    assert method == "Query" or ours.out == theirs


def test_json_keeps_a_label_exactly_and_has_no_control_character(fleet, shell):
    ours = ctl(fleet.parent, "query", "hostile", "--json")
    assert ours.json == json.loads(grpcurl(shell, fleet.parent, "Query", {"match": ["hostile"]}))
    assert ours.out.replace("\n", "").isprintable()


def test_lists_follow_their_pages(fleet):
    assert fleet.parent.admin("ListCharts").next_page_token
    assert len({row["METRIC"] for row in ctl(fleet.parent, "charts").rows}) == 1102
    listed = ctl(fleet.parent, "charts", "edge", "--json").json
    assert list(listed) == ["charts"] and len(listed["charts"]) == 1101
    assert fleet.parent.admin("Query", match=['{d="0"}']).next_page_token
    assert len(ctl(fleet.parent, "query", '{d="0"}').rows) == 1101 * 12


def test_children_top_and_targets(fleet):
    children = {row["CHILD"]: row for row in ctl(fleet.parent, "children").rows}
    assert children.keys() == {"edge", fleet.odd.name}
    assert (children["edge"]["STATE"], children["edge"]["CHARTS"]) == ("up to date", "1,101")
    sizes = [int(chart["bytes"]) for chart in ctl(fleet.parent, "charts", "--json").json["charts"]]
    top = ctl(fleet.parent, "top", "--limit", 3, "--json").json["charts"]
    assert [int(chart["bytes"]) for chart in top] == sorted(sizes, reverse=True)[:3]
    assert {(row["ADDRESS"], row["STATE"]) for row in ctl(fleet.parent, "targets").rows} == {
        (fleet.edge.address, "connected"), (fleet.odd.address, "connected")}


def test_query_shows_exact_values_and_takes_its_own_times_back(fleet):
    tokyo = ("--time-zone", "Asia/Tokyo")
    rows = ctl(fleet.parent, "query", "load", *tokyo).rows
    assert list(to_bits(float(row["VALUE"]) for row in rows)) == list(
        fleet.writer.confirmed['load{d="0"}'].values())
    local = datetime.fromtimestamp(fleet.times[0] / 1000 + 9 * 3600, UTC)
    assert rows[0]["TIME"] == f"{local:%Y-%m-%d %H:%M:%S} JST"
    part = ctl(fleet.parent, "query", "load", "--start", rows[2]["TIME"], "--end", rows[4]["TIME"],
               environment={"TZ": "Asia/Tokyo"})
    assert part.rows == rows[2:5]
    assert part.err == f"From {rows[2]['TIME']} to {rows[4]['TIME']}.\n"


def test_an_end_that_names_a_day_includes_all_of_it(fleet):
    last = datetime.fromtimestamp(fleet.times[-1] / 1000, UTC)
    whole = ctl(fleet.parent, "query", "load", "--end", f"{last:%Y-%m-%d}")
    assert len(whole.rows) == 12 and "23:59:59.999 UTC" in whole.err
    assert not ctl(fleet.parent, "query", "load", "--during", "2020-02", code=NO).out


def test_coverage_as_csv_is_that_of_the_route(fleet):
    start, end = fleet.times[0] // 1000 - 600, fleet.times[-1] // 1000
    ours = ctl(fleet.parent, "coverage", "--csv", "--start", start, "--end", end, code=NO)
    route = fleet.parent.request("GET", f"/api/v1/coverage?format=csv&start={start}&end={end}")
    assert ours.out == route.text and "not_collected" in ours.out
    whole = ctl(fleet.parent, "coverage", "edge", "--start", start + 600, "--end", end, "--all",
                "--max-interval", "1s500ms")
    assert [row["STATE"] for row in whole.rows] == ["whole"] * 1101
    ctl(fleet.parent, "coverage", "edge", "--match", "absent", code=NO)


def test_verify(fleet):
    assert "Compared 13,212 samples" in ctl(fleet.parent, "verify", "edge").out
    assert ctl(fleet.parent, "verify", "edge", "--chart", "load", "--json").json["samples"] == "12"


@pytest.mark.parametrize("words, code, error", [
    (["gaps", "nobody"], FAILED, "`gaplessctl children` gives the names"),
    (["gaps", "--start", "03/04/2026"], USAGE, "write YEAR-MONTH-DAY"),
    (["gaps", "--start", "today", "--end", "yesterday"], USAGE, "--end is before --start"),
    (["gaps", "--during", "now"], USAGE, "a day or a month"),
    (["gaps", "\udcff"], USAGE, "is not UTF-8"),
    (["query", "up{"], USAGE, "expected"),
    (["backup", "here"], USAGE, "on the service's machine"),
    (["delete", "edge", "--yes"], USAGE, "--match is missing"),
    (["delete", "--match", "load", "--yes"], USAGE, "--all-children"),
    (["set-metered", "on"], FAILED, "only a child")])
def test_an_error_has_its_code_and_its_remedy(fleet, words, code, error):
    outcome = ctl(fleet.parent, *words, code=code)
    assert not outcome.out and outcome.err.count("\n") == 1 and error in outcome.err


def test_output_that_cannot_be_written_is_a_failure(fleet):
    with open("/dev/full", "wb") as full:
        result = subprocess.run(["gaplessctl", "children"], env=ctl_environment(fleet.parent),
                                stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == FAILED and "No space left" in result.stderr
