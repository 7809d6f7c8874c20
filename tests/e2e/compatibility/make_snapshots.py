"""Made the archives of tests/data/release-0.1.0. Only that release's programs may make them again:

    GAPLESS_BIN_DIR=DIR /usr/bin/python3 -m pytest tests/e2e/compatibility/make_snapshots.py
"""

import signal

import pytest

from harness.cluster import wait_complete
from harness.data.shapes import write_every_shape, write_noise
from harness.data.snapshot import ENDINGS, Record, describe, forward_to, gaps_of, held_by, pack
from harness.prometheus.receiver import Receiver
from harness.replication.gaps import kinds_of_gaps
from harness.samples import assert_same, merged, without
from harness.timing import DAY, HOUR, SECOND, now, past, wait_until

# Older than any default retention, so the tests meet today what they will meet in ten years.
OLD = 400 * DAY


def wait_announced(parent, chart):
    wait_until(lambda: any(gap[1] == chart for gap in gaps_of(parent)), f"a gap in {chart}")


def wait_holds(parent, samples):
    wait_until(lambda: held_by(parent) == samples, "the copy")


def lose_a_span_to_a_wipe(child, parent):
    """Returns what the parent alone has afterwards."""
    copied = write_noise(child, "before_the_wipe", past(50, ending=OLD + 30 * DAY))
    wait_until(lambda: not without(copied, held_by(parent)), "the copy")
    parent.admin("Pause", child=child.name)
    write_noise(child, "before_the_wipe", past(50, ending=OLD + 29 * DAY))
    wait_announced(parent, "before_the_wipe")
    child.stop()
    parent.admin("Resume", child=child.name)
    parent.stop()
    child.replace_data(None)
    child.start()
    return copied


def lose_a_span_to_retention(child):
    write_noise(child, "expired", past(50, ending=2 * OLD))
    child.restart(retention="600d")
    wait_until(lambda: not held_by(child), "retention")
    child.restart(retention=0)


def skip_a_span(child, parent):
    parent.admin("Pause", child=child.name)
    skipped = write_noise(child, "skipped", past(50, ending=OLD))
    wait_announced(parent, "skipped")
    parent.admin("Skip", child=child.name)
    parent.admin("Resume", child=child.name)
    return skipped


@pytest.mark.parametrize("ending", ENDINGS)
def test_make(cluster, ending):
    by = signal.SIGKILL if ending == "killed" else signal.SIGTERM
    child = cluster.child(retention=0, label="site=north")
    gone = cluster.child("gone", retention=0)
    parent = cluster.parent(child, gone, retention=0)

    only_on_parent = write_noise(gone, "noise", past(300, ending=OLD))
    wait_holds(parent, only_on_parent)
    gone.stop()
    only_on_parent |= lose_a_span_to_a_wipe(child, parent)
    lose_a_span_to_retention(child)

    # The restart seals these into blocks. Each hole in `late` gets a late write further down.
    times = past(1000, ending=OLD)
    holes = [times[first:first + 20] for first in (200, 500, 800)]
    refused = write_noise(child, "banned", past(30, ending=OLD))
    copied = merged(refused, write_every_shape(child, now() - OLD, rows=1100),
                    write_noise(child, "late", sorted(set(times).difference(*holes))))
    child.restart()

    with Receiver() as receiver:
        receiver.judge = lambda samples, _: (
            (400, "no such metric") if samples.keys() & refused.keys() else None)
        forward_to(receiver, parent)
        parent.start(child=child.address)
        wait_complete(parent, child)
        skipped = skip_a_span(child, parent)
        parent.restart()
        wait_complete(parent, child)

        # From here on, a kill leaves each write in the logs.
        copied = merged(copied, write_noise(child, "late", holes[0]),
                        write_every_shape(child, now(), rows=20))
        forwarded = without(merged(copied, only_on_parent), refused)
        wait_until(lambda: merged(*receiver.taken) == forwarded
                   and parent.metrics().forward("completion_ratio") == 1, "forwarding")

        receiver.judge = lambda *_: (503, "down")
        copied = merged(copied, write_noise(child, "unforwarded", past(100, ending=OLD)),
                        write_noise(child, "noise", [now() + SECOND]))
        wait_holds(parent, merged(copied, only_on_parent))

        parent.admin("Pause", child=child.name)
        pending = merged(write_noise(child, "late", holes[1]),
                         write_noise(child, "pending", past(200, ending=HOUR)))
        wait_announced(parent, "late")
        wait_announced(parent, "pending")
        assert kinds_of_gaps(parent) == {("PENDING", "BACKLOG"), ("SKIPPED", "OPERATOR"),
                                         ("LOST", "SOURCE_WIPED"), ("LOST", "EXPIRED_AT_SOURCE")}
        descriptions = {"parent": describe(parent)}
        parent.stop(by)
        assert_same(merged(*receiver.taken), forwarded)

    unannounced = merged(write_noise(child, "late", holes[2]),
                         write_noise(child, "noise", [now() + 2 * SECOND]),
                         write_noise(child, "unannounced", past(100)))
    samples = {"child": merged(copied, skipped, pending, unannounced),
               "parent": merged(copied, only_on_parent)}
    assert_same(held_by(child), samples["child"])
    descriptions["child"] = describe(child)
    child.stop(by)
    pack(ending, Record(samples, descriptions, skipped, forwarded, refused), child, parent)
