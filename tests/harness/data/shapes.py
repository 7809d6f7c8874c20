"""Charts of every shape that a store and the wire encode in a way of its own."""

import random
from typing import Sequence

from harness.samples import STALE_MARKER, Samples, from_bits, series_name, to_bits
from harness.service import Service
from harness.timing import DAY, MINUTE, SECOND, timestamp

ODD_VALUES = [from_bits(bits) for bits in (
    STALE_MARKER, 0x7FF8000000000001, 0xFFF8DEADBEEF0001, 0x7FF0000000000000, 0xFFF0000000000000,
    0x7FEFFFFFFFFFFFFF, 1 << 63, 0, 1)]

# The labels of a dimension, and its values by time.
Column = tuple[dict[str, str], dict[int, float]]


def write(child: Service, name: str, columns: Sequence[Column], **chart: str) -> Samples:
    """Returns the samples, with the label child."""
    rows = []
    for time in sorted({time for _, points in columns for time in points}):
        present = {at: points[time] for at, (_, points) in enumerate(columns) if time in points}
        rows.append({"time": timestamp(time), "dimensions": list(present),
                     "values": list(present.values())})
    child.ingest("Write", charts=[{"name": name, "rows": rows, **chart,
                                   "dimensions": [{"labels": labels} for labels, _ in columns]}])
    shared = {"__name__": name, "child": child.name, "job": chart.get("job", ""),
              "instance": chart.get("instance", "")}
    return {series_name(shared | labels): dict(zip(points, to_bits(points.values())))
            for labels, points in columns}


def write_noise(child: Service, name: str, times: Sequence[int]) -> Samples:
    dice = random.Random(times[0])
    return write(child, name, [({"d": d}, {time: dice.random() for time in times}) for d in "01"])


def write_every_shape(child: Service, end: int, rows: int) -> Samples:
    """The longer charts get `rows` rows. None is later than `end`, or 5 days before it."""
    dice = random.Random(end)

    def times(step: int, number: int = rows) -> range:
        return range(end - (number - 1) * step, end + 1, step)

    jittered = [time - dice.randrange(20) for time in times(15 * SECOND)]
    return {
        **write(child, "requests_total",
                [({"code": "200"}, {time: float(time // 700) for time in times(SECOND)}),
                 ({"code": "500"}, dict.fromkeys(times(SECOND), 3.0))],
                job="web", instance="web-1:8080", type="METRIC_TYPE_COUNTER", help="Requests."),
        **write(child, "celsius",
                [({"room": 'Küche "1"\\\n'}, {time: dice.randrange(1800, 2400) / 100
                                              for time in jittered}),
                 ({"room": "冷蔵"}, {time: -dice.randrange(50) / 10 for time in jittered[::7]})],
                type="METRIC_TYPE_GAUGE", help="Degrees, in °C."),
        **write(child, "wide", [({"n": str(n)}, {time: float(n + dice.randrange(3))
                                                 for time in times(MINUTE, 5)})
                                for n in range(70)]),
        **write(child, "odd", [({}, dict(zip(times(1, len(ODD_VALUES)), ODD_VALUES)))]),
        **write(child, "daily", [({}, {time: dice.random() for time in times(DAY, 5)})]),
        **write_noise(child, "noise", times(SECOND)),
    }
