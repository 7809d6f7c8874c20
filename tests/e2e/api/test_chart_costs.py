"""ListCharts says what costs what."""

import random

import pytest

from harness.cluster import wait_for_copy
from harness.samples import to_bits
from harness.timing import past


def charts_of(service, **request):
    return [chart for page in service.admin.pages("ListCharts", **request) for chart in page.charts]


def chart(name, series, rows, value):
    times = past(rows)
    return {f'{name}{{n="{n}"}}': dict(zip(times, to_bits(value() for _ in times)))
            for n in range(series)}


@pytest.mark.parametrize("role", ["child", "parent"])
def test_charts_have_their_samples_and_bytes_and_sort_by_them(cluster, child, role):
    noise = random.Random(1).random
    samples = (chart("wide", 150, 2, float) | chart("long", 1, 9000, float)
               | chart("noisy", 2, 1000, noise))
    for tie in range(5):
        samples |= chart(f"tie{tie}", 1, 1, float)
    child.import_samples(samples)
    child.restart()
    service = child
    if role == "parent":
        service = cluster.parent(child)
        wait_for_copy(service, child, samples)

    charts = {chart.name: chart for chart in charts_of(service)}
    assert [charts[name].samples for name in ("wide", "long", "noisy")] == [300, 9000, 2000]
    assert 6.5 * 2000 < charts["noisy"].bytes < 8.5 * 2000 and 0 < charts["long"].bytes < 200
    for order, first in (("SAMPLES", "long"), ("BYTES", "noisy"), ("SERIES", "wide")):
        listed = charts_of(service, order_by=f"CHART_ORDER_{order}", page_size=3)
        sizes = [getattr(chart, order.lower()) for chart in listed]
        assert listed[0].name == first and sizes == sorted(sizes, reverse=True)
        assert sorted(chart.name for chart in listed) == sorted(charts)
    chosen = charts_of(service, order_by="CHART_ORDER_BYTES", match=['{__name__=~"long|wide"}'])
    assert {chart.name for chart in chosen} == {"long", "wide"}
