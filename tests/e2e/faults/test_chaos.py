"""Three children and two sibling parents under continuous writes, queries and random faults.

CHAOS_SECONDS sets the length. CHAOS_SEED picks the faults, though not how they meet the writes.
"""

import collections
import contextlib
import http.client
import json
import math
import os
import random
import signal
import time

from harness.cluster import wait_for_copy
from harness.prometheus import api, histograms
from harness.samples import assert_same, between, count, series_name, to_bits, without
from harness.timing import DAY, HOUR, MINUTE, SECOND, now, wait_until
from harness.writer import Writer, chart_names, repeating

SECONDS = float(os.environ.get("CHAOS_SECONDS", 30))
SEED = int(os.environ.get("CHAOS_SEED", 1))
FAULTS_PER_SECOND = 1

CHARTS = chart_names(12)
HISTOGRAMS = chart_names(2, "latency")
PRIORITY = '{__name__=~"chart_[0-3]|latency_0"}'
AWAY = "not connected, and has not delivered"
# What a request to a process that is down, or dies meanwhile, can end with.
OUTAGES = (ConnectionError, http.client.HTTPException)


class Site:
    """Writes to one child. Each fresh row is later than all that was written before it."""

    def __init__(self, child, seed):
        self.child = child
        self.writer = Writer(child, seed)
        self.histograms = {name: {} for name in HISTOGRAMS}  # By time, the sum and the buckets.
        self.fresh_times = []  # Of confirmed rows.
        self.late_writes = []  # Each with the time of the fresh row before it.
        self._chance = random.Random(seed)

    def write_something(self):
        """Mostly fresh rows; now and then late ones, history, or new charts and dimensions."""
        chance = self._chance
        charts, kind = chance.sample(CHARTS, 3), chance.random()
        if kind < 0.87 or not self.fresh_times:
            at = max([now(), *(last + 1 for last in self.fresh_times[-1:])])
            if kind < 0.15:
                self._write_histogram(chance.choice(HISTOGRAMS), at)
            else:
                self.writer.insist([at], [f"brief_{chance.randrange(1000)}"] if kind < 0.17
                                   else charts)
            self.fresh_times.append(at)
            return
        last, dimensions = self.fresh_times[-1], range(4)
        if kind < 0.94:
            times, dimensions = [last - chance.randrange(1, 30_000)], range(chance.randrange(1, 80))
        else:
            first = (last - chance.randrange(HOUR, 50 * HOUR)) // 1000 * 1000
            times = range(first, first + chance.randrange(1, 100_000), 1000)
        self.late_writes.append((last, charts, times))
        self.writer.insist(times, charts, dimensions)

    def _write_histogram(self, name, at):
        chance = self._chance
        counts = {index: chance.randrange(1, 1000)
                  for index in chance.sample(range(-20, 20), chance.randrange(1, 12))}
        total = chance.random()
        series = histograms.time_series({"__name__": name}, histograms=[
            histograms.histogram(at, counts, schema=0, sum=total, reset_hint=3)])

        def attempt():
            with contextlib.suppress(*OUTAGES):
                response = histograms.write(self.child, [series])
                assert response.status in (204, 503), response
                return response.status == 204

        wait_until(attempt, f"{self.child.name} to confirm a histogram")
        self.histograms[name][at] = (total, {2.0**index: n for index, n in counts.items()})

    def record(self, metric, first, last):
        """Of one metric. Without what was written after the fresh row at `last`."""
        if metric in HISTOGRAMS:
            return between({metric: self.histograms[metric].copy()}, first, last)
        samples = between({series: points.copy()
                           for series, points in self.writer.confirmed.copy().items()
                           if series.startswith(metric + "{")}, first, last)
        later = {at for after, charts, times in self.late_writes.copy()
                 if after >= last and metric in charts for at in times}
        return between({series: {at: bits for at, bits in points.items() if at not in later}
                        for series, points in samples.items()})


def ask(parent, query, at):
    """The result and the warnings. A parent that is starting or stopping counts as down."""
    status, answer = api.call(parent, "query", query=query, time=f"{at / 1000:.3f}")
    if status == 503:
        raise ConnectionError(answer)
    assert status == 200, answer
    return answer["data"]["result"], answer.get("warnings", [])


def samples_of(matrix):
    """In the form of Site.record."""
    samples = {}
    for series in matrix:
        points = samples[series_name({**series["metric"], "child": ""})] = {}
        for at, value in series.get("values", []):
            points[round(at * 1000)] = to_bits([float(value)])[0]
        for at, value in series.get("histograms", []):
            buckets = {float(upper): float(n) for _, _, upper, n in value["buckets"]}
            points[round(at * 1000)] = (float(value["sum"]), buckets)
    return samples


class Reader:
    """Asks one parent about one child, and holds each answer without warnings to the record.

    docs/incomplete-answers.md lists what no parent can warn of: rows on their way, a link that has
    died unnoticed, and late writes that it has not heard of. So a query ends at a fresh row that
    the parent must know of, and its answer must have all that was written before that row.
    """

    def __init__(self, parent, site, relay):
        self.parent, self.site, self.relay = parent, site, relay
        self.surplus = []  # Samples of later writes, which the record must have in the end.

    def check(self, chance, faults, answers):
        try:
            answers[self._check(chance, faults)] += 1
        except (*OUTAGES, json.JSONDecodeError):
            answers["down"] += 1

    def _horizon(self, faults):
        confirmed, asked = max(self.site.fresh_times[-1:], default=0), now()
        selector = f'{{__name__=~"chart_[04]",d="0",child="{self.site.child.name}"}}'
        result, warnings = ask(self.parent, f"{selector}[1m]", asked)
        if any(AWAY in warning for warning in warnings):
            return confirmed
        newest = max((max(points) for points in samples_of(result).values()), default=0)
        # A sibling's rows may overtake those that are on their way from the child.
        return min(confirmed, newest - 1, min(asked, faults.stalled_since(self.relay)) - SECOND)

    def _check(self, chance, faults):
        horizon = self._horizon(faults)
        ends = [at for at in self.site.fresh_times[-500:] if at <= horizon]
        if not ends:
            return "too early"
        end = chance.choice([ends[-1], chance.choice(ends)])
        [window] = chance.choices([3 * SECOND, MINUTE, 3 * DAY], [8, 8, 1])
        metric = chance.choice(CHARTS + 2 * HISTOGRAMS)
        query = f'{metric}{{child="{self.site.child.name}"}}[{window}ms]'
        is_counted = metric in HISTOGRAMS and chance.random() < 0.3
        result, warnings = ask(self.parent, f"count_over_time({query})" if is_counted else query,
                               end)
        if warnings:
            assert all(warning.startswith("incomplete: ") for warning in warnings), warnings
            return "warned"
        expected = self.site.record(metric, end - window + 1, end)
        what = f"{self.parent.name} gave no warning at {now()} for {query} at {end}"
        if is_counted:
            assert sum(int(one["value"][1]) for one in result) == count(expected), what
            return "exact"
        answer = samples_of(result)
        assert not (missing := without(expected, answer)), f"{what}, and lacks {missing}"[:2000]
        if surplus := without(answer, expected):
            self.surplus.append(surplus)
        return "exact"

    def check_at_the_end(self):
        record = self.site.writer.confirmed | self.site.histograms
        for surplus in self.surplus:
            assert not without(surplus, record)
        answers = {}
        for metric in (*CHARTS, *HISTOGRAMS, "brief_.*"):
            query = f'{{__name__=~"{metric}",child="{self.site.child.name}"}}[3d]'

            def whole_answer():
                result, warnings = ask(self.parent, query, now())
                return not warnings and [samples_of(result)]

            answers |= wait_until(whole_answer, f"{self.parent.name} to answer all of {query}")[0]
        assert_same(answers, between(record))


class Faults:
    """Each of `kinds` starts a fault, and returns what ends it."""

    def __init__(self, children, parents, relays, chance):
        self._children, self._parents = children, parents
        self._relays, self._chance = relays, chance
        self._stalls = {}  # By relay, when it began and by when the parent knows of its end.
        self._metered = {}  # What each child is yet to be told.
        self.kinds = [self.kill] * 4 + [self.stop, self.wipe_parent] + 2 * [
            self.cut, self.cut_mid_message, self.stall, self.meter]

    def kill(self):
        return self._end_process(signal.SIGKILL)

    def stop(self):
        return self._end_process(signal.SIGTERM)

    def wipe_parent(self):
        """The children keep all, so nothing is lost."""
        running = [parent for parent in self._parents if parent.is_running]
        if not running:
            return lambda: None
        parent = self._chance.choice(running)
        parent.kill()
        parent.replace_data(None)
        return parent.start

    def meter(self):
        child = self._chance.choice(self._children)
        self._set_metered({child: True})
        return lambda: self._set_metered({child: False})

    def cut(self):
        relay = self._chance.choice(self._relays)
        relay.go_down()
        return relay.come_up

    def cut_mid_message(self):
        relay = self._chance.choice(self._relays)
        relay.cut_after_bytes = self._chance.randrange(1, 3000)
        relay.cut()
        return lambda: setattr(relay, "cut_after_bytes", None)

    def stall(self):
        relay = self._chance.choice(self._relays)
        began = min(now(), self.stalled_since(relay))
        self._stalls[relay] = (began, math.inf)
        relay.stall()

        def end():
            relay.cut()
            relay.come_up()
            self._stalls[relay] = (began, now() + 2 * SECOND)

        return end

    def stalled_since(self, relay):
        began, noticed = self._stalls.get(relay, (0, 0))
        return began if now() < noticed else math.inf

    def _set_metered(self, wishes):
        self._metered |= wishes
        for child in [child for child in self._metered if child.is_running]:
            child.admin("SetMetered", metered=self._metered.pop(child))

    def _end_process(self, by):
        service = self._chance.choice(
            [one for one in self._children + self._parents if one.is_running])
        service.stop(by)
        return lambda: (service.start(), self._set_metered({}))


def demand_whole(readers, parents):
    for reader in readers:
        wait_for_copy(reader.parent, reader.site.child, reader.site.writer.confirmed)
        reader.check_at_the_end()
        assert reader.parent.admin("Verify", child=reader.site.child.name).identical
    for parent in parents:
        wait_until(lambda: not parent.admin.list("gaps"), f"{parent.name} to list no gap")


def test_every_export_and_every_answer_without_warnings_equals_the_writers_record(cluster, figure):
    chance = random.Random(SEED)
    children = [cluster.child("edge-0", priority=PRIORITY),
                cluster.child("edge-1", priority=PRIORITY, drain_timeout="500ms"),
                cluster.child("edge-2")]
    sites = [Site(child, chance.randrange(2**32)) for child in children]
    parents = [cluster.parent(name=order, catch_up=order, start=False)
               for order in ("live-first", "in-order")]
    readers = [Reader(parent, site, cluster.relay(site.child))
               for parent in parents for site in sites]
    relays = [reader.relay for reader in readers]
    for parent, sibling in zip(parents, reversed(parents)):
        relays.append(cluster.relay(sibling))
        parent.start(sibling=relays[-1].address,
                     child=[one.relay.address for one in readers if one.parent is parent])
    for relay in relays[::2]:
        relay.delay_seconds = 0.03
    faults = Faults(children, parents, relays, chance)
    done, answers = collections.Counter(), collections.Counter()

    with contextlib.ExitStack() as stack:
        for site in sites:
            stack.enter_context(repeating(site.write_something, 0.02))
        own = random.Random(chance.random())
        stack.enter_context(
            repeating(lambda: own.choice(readers).check(own, faults, answers), 0.03))
        ends = []
        for _ in range(int(SECONDS * FAULTS_PER_SECOND)):
            due = time.monotonic() + chance.uniform(0, 2 / FAULTS_PER_SECOND)
            fault = chance.choice(faults.kinds)
            ends.append(fault())
            done[fault.__name__] += 1
            time.sleep(max(0, due - time.monotonic()))
            while len(ends) > chance.randrange(3):
                ends.pop(chance.randrange(len(ends)))()
        for end in ends:
            end()

    for site in sites:
        assert_same(site.child.export(), site.writer.confirmed)
    demand_whole(readers, parents)
    # So that every run has a wipe, whatever the seed picks.
    parents[0].wipe()
    demand_whole([reader for reader in readers if reader.parent is parents[0]], parents)
    for service in cluster.services:
        assert "protocol: " not in service.log()
    assert answers["exact"] and answers["warned"]
    figure(f"seed {SEED}, {done.total()} faults {dict(done)}, "
           f"at most {done['wipe_parent'] + 1} disks wiped, "
           f"{sum(count(site.writer.confirmed) for site in sites):,} floats, "
           f"{sum(count(site.histograms) for site in sites):,} histograms, "
           f"{answers.total()} queries {dict(answers)}")
