"""GET /api/v1/export?format=csv."""

import csv
import io
import math

from harness.cluster import wait_for_copy
from harness.samples import merged, ones, parse_series, series_name, to_bits
from harness.spreadsheet import csv_rows, csv_time
from harness.timing import past

CSV = "/api/v1/export?format=csv"


def test_every_sample_reads_back_from_both_services(cluster, child):
    values = [-1.5, -0.0, 0.1, -1e-320, 1.7976931348623157e308, 2.0**53, math.inf, -math.inf]
    name = series_name({"__name__": "load", "job": "größe, ☃", "instance": 'a"b', "x": "1\n2"})
    samples = {name: dict(zip(past(len(values), step=1001), to_bits(values)))}
    child.import_samples(samples)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, samples)
    for service in (child, parent):
        answer = service.request("GET", CSV)
        assert answer.headers["Content-Type"].startswith("text/csv; charset=utf-8")
        assert answer.headers["Content-Disposition"] == 'attachment; filename="gapless-export.csv"'
        read = {}
        for row in csv_rows(answer.body):
            assert row["child"] == child.name
            labels = parse_series(row["metric"] + row["labels"])
            series = series_name(labels | {"job": row["job"], "instance": row["instance"]})
            value = -math.inf if row["value"] == "'-Inf" else float(row["value"])
            read.setdefault(series, {})[csv_time(row["time_utc"])] = to_bits([value])[0]
        assert read == samples


def test_no_name_or_label_becomes_a_formula_wherever_a_row_is_split(child):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", "a;=1+1", "a\t=1+1", r"a\n=1+1"]
    lines = "".join(f'{{"{text}",job="{text}",instance="{text}","{text}"="{text}"}} NaN\n'
                    for text in formulas)
    assert child.request("POST", "/api/v1/import", lines.encode()).status == 204
    for path in (CSV, "/api/v1/coverage?format=csv"):
        body = child.request("GET", path).body
        assert len(csv_rows(body)) == len(formulas)
        for separator in ",;\t":
            rows = csv.reader(io.StringIO(body.decode(), newline=""), delimiter=separator)
            assert not [cell for row in rows for cell in row
                        if cell.lstrip().startswith(tuple("=+-@"))]
    assert "'=1+1" in [row["metric"] for row in csv_rows(child.request("GET", CSV).body)]


def test_a_long_export_takes_little_memory(child, figure):
    times = past(40_000)
    names = [f'load{{text="{"x" * 100}{n}"}}' for n in range(20)]
    child.import_samples(merged(*(ones(name, times) for name in names)))
    child.restart()
    before = child.proc_status("VmHWM")
    body = child.request("GET", CSV).body
    grown = (child.proc_status("VmHWM") - before) / 1024
    assert body.count(b"\r\n") == 1 + 20 * len(times) and len(body) > 100 << 20
    assert grown < 16
    figure(f"{len(body) >> 20} MiB of CSV raised the peak memory by {grown:.1f} MiB")


def test_the_format_is_checked_and_an_empty_export_has_its_header(child):
    assert child.request("GET", CSV).body == (
        "\ufefftime_utc,child,metric,job,instance,labels,value\r\n".encode())
    assert child.request("GET", "/api/v1/export?format=text").body == b""
    refusal = child.request("GET", "/api/v1/export?format=xlsx")
    assert refusal.status == 400 and "expected text or csv" in refusal.text
