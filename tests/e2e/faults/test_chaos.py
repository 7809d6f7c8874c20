"""Three children and two parents under continuous writes and random faults.

CHAOS_SECONDS sets the length. CHAOS_SEED picks the faults, though not how they meet the writes.
"""

import collections
import contextlib
import os
import random
import signal
import time

from harness.cluster import wait_for_copy
from harness.samples import assert_same, count
from harness.timing import HOUR, now
from harness.writer import Writer, chart_names, repeating

SECONDS = float(os.environ.get("CHAOS_SECONDS", 30))
SEED = int(os.environ.get("CHAOS_SEED", 1))
FAULTS_PER_SECOND = 1


def write_something(writer, chance):
    """Mostly fresh rows; now and then late ones, history, or new charts and dimensions."""
    charts = chance.sample(chart_names(12), 3)
    kind = chance.random()
    if kind < 0.85:
        writer.insist([now()], charts)
    elif kind < 0.92:
        writer.insist([now() - chance.randrange(30_000)], charts, range(chance.randrange(1, 80)))
    elif kind < 0.98:
        first = (now() - chance.randrange(HOUR, 50 * HOUR)) // 1000 * 1000
        writer.insist(range(first, first + chance.randrange(1, 100_000), 1000), charts)
    else:
        writer.insist([now()], [f"brief_{chance.randrange(1000)}"])


class Faults:
    """Each method starts a fault, and returns what ends it."""

    def __init__(self, cluster, relays, chance):
        self._services, self._relays, self._chance = cluster.services, relays, chance

    def kill(self):
        return self._end_process(signal.SIGKILL)

    def stop(self):
        return self._end_process(signal.SIGTERM)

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
        relay.stall()
        return lambda: (relay.cut(), relay.come_up())

    def _end_process(self, by):
        service = self._chance.choice([one for one in self._services if one.is_running])
        service.stop(by)
        return service.start


def test_every_export_equals_the_writers_record(cluster, figure):
    chance = random.Random(SEED)
    writers = [Writer(cluster.child(f"edge-{index}"), seed=index) for index in range(3)]
    relays = [cluster.relay(writer.child) for _ in range(2) for writer in writers]
    parents = [cluster.parent(*relays[:3], name="live-first"),
               cluster.parent(*relays[3:], name="in-order", catch_up="in-order")]
    for relay in relays[::2]:
        relay.delay_seconds = 0.03
    faults = Faults(cluster, relays, chance)
    kinds = [faults.kill] * 4 + [faults.cut, faults.cut_mid_message, faults.stop, faults.stall]
    done = collections.Counter()

    with contextlib.ExitStack() as stack:
        for writer in writers:
            own = random.Random(chance.random())
            stack.enter_context(repeating(lambda w=writer, c=own: write_something(w, c), 0.02))
        ends = []
        for _ in range(int(SECONDS * FAULTS_PER_SECOND)):
            due = time.monotonic() + chance.uniform(0, 2 / FAULTS_PER_SECOND)
            fault = chance.choice(kinds)
            ends.append(fault())
            done[fault.__name__] += 1
            time.sleep(max(0, due - time.monotonic()))
            while len(ends) > chance.randrange(3):
                ends.pop(chance.randrange(len(ends)))()
        for end in ends:
            end()

    for writer in writers:
        assert_same(writer.child.export(), writer.confirmed)
        for parent in parents:
            wait_for_copy(parent, writer.child, writer.confirmed)
            assert parent.admin("Verify", child=writer.child.name).identical
    for parent in parents:
        assert not parent.admin.list("gaps")
    for service in cluster.services:
        assert "protocol: " not in service.log()
    figure(f"seed {SEED}, {done.total()} faults {dict(done)}, "
           f"{sum(count(writer.confirmed) for writer in writers):,} samples")
