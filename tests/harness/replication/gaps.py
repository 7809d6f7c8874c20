"""Reads a service's gap ledger."""

import bisect

from harness.rpc import Message, enum_name
from harness.samples import Samples
from harness.service import Service
from harness.timing import millis


def kinds_of_gaps(service: Service, **request: object) -> set[tuple[str, str]]:
    """Such as {("LOST", "EVICTED_AT_SOURCE")}."""
    return {(enum_name(gap, "state").removeprefix("GAP_STATE_"),
             enum_name(gap, "reason").removeprefix("GAP_REASON_"))
            for gap in service.admin.list("gaps", **request)}


def span_of(gap: Message) -> tuple[int, int]:
    return millis(gap.after), millis(gap.before)


def assert_gaps_cover(service: Service, missing: Samples, **request: object) -> None:
    """Every sample of `missing` lies in a gap of its chart, or in one that names no chart."""
    gaps = service.admin.list("gaps", **request)
    for series, points in missing.items():
        chart = series.partition("{")[0]
        spans = [span_of(gap) for gap in gaps if gap.chart.partition("{")[0] in (chart, "")]
        outside = sorted(points)
        for after, before in spans:
            del outside[bisect.bisect(outside, after):bisect.bisect(outside, before)]
        assert not outside, f"{len(outside)} missing samples of {series} lie outside {spans}"
