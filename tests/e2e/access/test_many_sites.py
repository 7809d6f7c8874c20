"""A fleet is enrolled, cut off and brought back. SITES=300 gives the full size."""

import os
import re
import time

from harness.manual import page_text
from harness.sites import Centre, states
from harness.timing import past, wait_until
from harness.writer import Writer, chart_names

SITES = int(os.environ.get("SITES", "12"))
CHARTS, DIMENSIONS = chart_names(25), range(8)
OUTAGE_ROWS = 300
BACKFILL_BUDGET_MIB = 64
KIB, MIB = 1 << 10, 1 << 20


def predicted_bytes(series, children):
    """By the sizing page's formula, without the buffers, which fill only in a stall."""
    [formula] = re.findall(
        r"a parent +(\d+) MiB \+ (\d+) KiB × active series \+ (\d+) KiB × children"
        r" \+ --backfill-budget", page_text("sizing.md"))
    fixed, of_series, of_child = map(int, formula)
    return (fixed + BACKFILL_BUDGET_MIB) * MIB + (of_series * series + of_child * children) * KIB


def test_every_copy_verifies_within_the_predicted_memory(cluster, figure):
    centre = Centre(cluster)
    hub, link = centre.hub, cluster.relay(centre.hub)
    at_rest = hub.proc_status("VmRSS") * KIB
    names = [f"shop-{number}" for number in range(SITES)]
    files = [centre.enroll(name, parents=[link]) for name in names]
    assert states(hub) == dict.fromkeys(names, "waiting")

    def count(holds):
        return sum(map(holds, hub.status().children))

    writers = [Writer(centre.site(name, file), seed)
               for seed, (name, file) in enumerate(zip(names, files))]
    for writer in writers:
        writer.write(past(1, ending=2 * OUTAGE_ROWS * 1000), CHARTS, DIMENSIONS)
    wait_until(lambda: count(lambda one: one.connected and one.completion == 1) == SITES,
               "all to join", 300)
    assert states(hub) == dict.fromkeys(names, "joined")
    joined = hub.proc_status("VmRSS") * KIB

    link.go_down()
    wait_until(lambda: count(lambda one: one.connected) == 0, "all to be cut off", 300)
    rows = past(OUTAGE_ROWS)
    for writer in writers:
        writer.write(rows, CHARTS, DIMENSIONS)
        writer.confirmed.clear()
    link.come_up()
    began = time.monotonic()
    wait_until(lambda: count(lambda one: one.connected and one.completion == 1) == SITES
               and all(one.last_time.ToMilliseconds() == rows[-1]
                       for one in hub.admin.list("children")), "all to catch up", 600)
    seconds = time.monotonic() - began

    series = SITES * len(CHARTS) * len(DIMENSIONS)
    samples = series * (1 + OUTAGE_ROWS)
    for name in names:
        verified = hub.admin("Verify", child=name)
        assert (verified.identical, verified.samples) == (True, samples / SITES), name
    assert centre.ctl("verify", "--json").json["identical_child_count"] == str(SITES)
    peak, predicted = hub.proc_status("VmHWM") * KIB, predicted_bytes(series, SITES)
    figure(f"{SITES} sites and {samples:,} samples, back in {seconds:.1f} s. MiB: "
           f"{at_rest / MIB:.0f} at rest, {joined / MIB:.0f} once joined, {peak / MIB:.0f} at the "
           f"peak, {predicted / MIB:.0f} predicted")
    assert peak <= predicted
