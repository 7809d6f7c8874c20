"""Seeded series with all that makes queries hard, for a few hours around the end of a leap day."""

import itertools
import math
import random
from dataclasses import dataclass

from harness.prometheus.histograms import CUSTOM_BUCKETS, histogram, spans_and_steps, time_series
from harness.prometheus.prompb import prompb
from harness.samples import STALE_MARKER, from_bits
from harness.timing import MINUTE, SECOND

START = 1_709_245_800_000  # 2024-02-29 22:30 UTC.
END = START + 170 * MINUTE
CHILDREN = ("east", "west")
STALE = from_bits(STALE_MARKER)
GAUGE_HINT = 3


@dataclass
class Series:
    labels: dict
    points: list  # Of (time, a float or a histogram).


def times(rolls, interval, jitter=0, holes=2):
    """Some holes are shorter than the lookback, and some longer."""
    gone = [(first, first + rolls.choice([1, 2, 5, 6, 12]) * MINUTE)
            for first in rolls.sample(range(START, END, MINUTE), holes)]
    phase = rolls.randrange(interval) if jitter else 0
    return [time + rolls.randint(0, jitter) for time in range(START + phase, END - jitter, interval)
            if not any(first < time < last for first, last in gone)]


def with_stale_markers(rolls, points, share):
    def marker(time, value):
        return STALE if isinstance(value, float) else histogram(time, {}, sum=STALE)

    return [(time, marker(time, value) if rolls.random() < share else value)
            for time, value in points]


def counter(rolls):
    total, pace = rolls.choice([0.0, 1e6]), rolls.uniform(1, 50)
    points = []
    for time in times(rolls, 5 * SECOND, jitter=40):
        total = round((0 if rolls.random() < 0.004 else total) + rolls.uniform(0.1, pace), 3)
        points.append((time, total))
    return with_stale_markers(rolls, points, 0.002)


def noise(rolls):
    """On whole seconds, so that samples lie on the edges of windows. No two values are equal."""
    return [(time, rolls.gauss(5, 12)) for time in times(rolls, 15 * SECOND)]


def small_numbers(rolls):
    value, points = 0.0, []
    for time in times(rolls, 10 * SECOND):
        value = float(rolls.randrange(5)) if rolls.random() < 0.3 else value
        points.append((time, value))
    return with_stale_markers(rolls, points, 0.03)


def special_numbers(rolls):
    """With one zero only, as it is open which of the two is the least."""
    value, points = 1.0, []
    for time in times(rolls, 30 * SECOND, jitter=3):
        if rolls.random() < 0.4:
            value = rolls.choice([math.nan, math.inf, -math.inf, -0.0, 0.5, -0.75, 2.0, 3e9])
        points.append((time, value))
    return points


def rare(rolls):
    interval = rolls.choice([4, 5, 7]) * MINUTE
    return [(time, rolls.uniform(1, 900)) for time in times(rolls, interval, holes=1)]


def pods(rolls):
    """Each lives a while. Most end with a stale marker, and the others overlap with the next."""
    edges = [START, *sorted(rolls.sample(range(START, END, MINUTE), 4)), END]
    for number, (first, last) in enumerate(itertools.pairwise(edges)):
        points = [(time, rolls.uniform(1, 99)) for time in range(first + 7, last, 20 * SECOND)]
        yield {"pod": f"p{number}"}, points + [(last, STALE)] * (rolls.random() < 0.7)


def classic_buckets(rolls):
    """Now and then one bucket lacks a sample, or lags behind a lower one. The first lacks none,
    so that the queries can keep their bounds out of it."""
    bounds = ["0.1", "0.5", "1", "2.5e0", "+Inf"]
    counts, columns = [0] * len(bounds), [[] for _ in bounds]
    for time in times(rolls, 30 * SECOND, jitter=20):
        restarts = rolls.random() < 0.01
        counts = [(0 if restarts else count) + rolls.randrange(1, 90) for count in counts]
        for column, total in zip(columns, itertools.accumulate(counts)):
            if rolls.random() > 0.01 or column is columns[0]:
                column.append((time, float(total if rolls.random() > 0.003 else total // 2)))
    return [({"le": bound}, column) for bound, column in zip(bounds, columns)]


def counting_histograms(rolls, moments, is_custom=False):
    """Since 3.6 a histogram's rate is not extended to below a count of zero. These never come near
    that: they start high, and a reset only halves them."""
    counts = {index: rolls.randrange(10**7, 10**8) for index in rolls.sample(range(5), 4)}
    schema, threshold, zeros, total = 3, 2.0**-128, 1000, 1e6
    for time in moments:
        event = rolls.randrange(150)
        if event == 0 or (event == 1 and not is_custom):
            counts = {index: count // 2 for index, count in counts.items()}
            zeros, total = zeros // 2, total / 2
            schema = rolls.randint(0, 3) if event else schema
        elif event in (2, 3) and not is_custom and schema > -1:
            finer, counts, schema = counts, {}, schema - 1
            for index, count in finer.items():
                counts[(index + 1) // 2] = counts.get((index + 1) // 2, 0) + count
        elif event == 4:
            threshold *= 2
        for _ in range(3):
            index = rolls.randrange(5) if is_custom else rolls.randint(-1, 6)
            counts[index] = counts.get(index, 0) + rolls.randint(1, 40)
        zeros, total = zeros + rolls.randrange(3), total + rolls.uniform(1, 90)
        fields = {"schema": CUSTOM_BUCKETS, "custom_values": [0.25, 1, 2, 10]} if is_custom else {
            "schema": schema, "zero_threshold": threshold, "zero_count_int": zeros,
            "count_int": sum(counts.values()) + zeros}
        yield time, histogram(time, counts, sum=total, **fields)


def native(rolls, is_custom=False):
    points = counting_histograms(rolls, times(rolls, 20 * SECOND, jitter=9), is_custom)
    return with_stale_markers(rolls, points, 0.005)


def gauge_histograms(rolls):
    """With fractions as counts, on both sides of zero. A threshold may swallow some buckets,
    but splits none: then a sum would depend on the order of its series."""
    schema, threshold, points = 0, 0.0, []
    # Prometheus gives a sample the empty buckets of its neighbours in a chunk, and an estimate
    # depends on whether there are negative ones. So a series has those always or never.
    sides = ("positive", "negative")[:rolls.choice([1, 2, 2])]
    for time in times(rolls, MINUTE):
        if rolls.random() < 0.1:
            schema, threshold = rolls.randint(-1, 2), rolls.choice([0.0, 0.001, 0.25, 1.0])
        lowest = math.floor(math.log2(threshold or 0.1) * 2**schema) + 2
        zeros = rolls.randrange(40) / 4
        fields, count = {}, zeros
        for side in sides:
            indexes = rolls.sample(range(lowest, lowest + 7), rolls.randint(1, 4))
            fields[f"{side}_spans"] = spans_and_steps(dict.fromkeys(indexes, 0))[0]
            fields[f"{side}_counts"] = [rolls.randrange(1, 4000) / 4 for _ in indexes]
            count += sum(fields[f"{side}_counts"])
        points.append((time, prompb("Histogram")(
            timestamp=time, schema=schema, zero_threshold=threshold, zero_count_float=zeros,
            count_float=count, sum=rolls.uniform(-50, 900), reset_hint=GAUGE_HINT, **fields)))
    return points


def turning(rolls):
    """Floats, then histograms, then floats again."""
    moments = times(rolls, 30 * SECOND, jitter=5)
    first, last = sorted(rolls.sample(range(len(moments)), 2))
    floats = [(time, n * 7 + rolls.random()) for n, time in enumerate(moments)]
    return floats[:first] + list(counting_histograms(rolls, moments[first:last])) + floats[last:]


def awkward_series(seed):
    """Each metric is on the same six targets, which `child` and `instance` tell apart."""
    rolls = random.Random(seed)
    series = []
    for child, instance in itertools.product(CHILDREN, "abc"):
        target = {"child": child, "instance": instance, "job": "db" if instance == "c" else "web",
                  **({"zone": "zürich"} if instance == "a" else {})}
        single = {"requests_total": counter(rolls), "temperature": noise(rolls),
                  "queue_length": small_numbers(rolls), "special": special_numbers(rolls),
                  "backup_size": rare(rolls), "rpc_seconds": native(rolls),
                  "custom_seconds": native(rolls, is_custom=True),
                  "offsets": gauge_histograms(rolls), "turning_total": turning(rolls)}
        several = {"pod_memory": pods(rolls), "latency_bucket": classic_buckets(rolls),
                   **{name: [({}, points)] for name, points in single.items()}}
        series += [Series({"__name__": name, **target, **labels}, points)
                   for name, columns in several.items() for labels, points in columns]
    return series


def requests_for(all_series, is_wanted):
    """Lists of remote write's series. Prometheus takes a request's floats before its histograms, so
    a series that turns from one into the other goes on in the next request."""
    requests = {}
    for series in all_series:
        points = [point for point in series.points if is_wanted(point[0])]
        runs = itertools.groupby(points, lambda point: isinstance(point[1], float))
        for number, (is_float, run) in enumerate(runs):
            fields = ({"samples": [{"timestamp": time, "value": value} for time, value in run]}
                      if is_float else {"histograms": [value for _, value in run]})
            requests.setdefault(number, []).append(time_series(series.labels, **fields))
    return list(requests.values())
