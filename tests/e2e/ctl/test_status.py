"""The verdict, and following it."""

import contextlib
import os
import signal

from harness.cluster import wait_connected
from harness.ctl import FAILED, FINE, NO, UNREACHABLE, OnTerminal, ctl
from harness.replication.unhealthy_fleet import unhealthy_fleet
from harness.timing import past, wait_until

WAIT = ("status", "--wait", "--interval", "50ms")


def until_timeout(service, *words, code=FINE):
    """On a loaded machine, a short time-out may pass before the first answer."""
    for timeout in ("1s", "10s"):
        with contextlib.suppress(AssertionError):
            return ctl(service, *words, "--timeout", timeout, code=code)
    return ctl(service, *words, "--timeout", "1m", code=code)


def test_a_fleet_that_is_whole(fleet):
    assert "\nWhole: " in ctl(fleet.parent, *WAIT).out
    assert "Parents: 1 up to date" in ctl(fleet.edge, *WAIT).out
    assert ctl(fleet.parent, "status", "--json").json["name"] == "hub"
    ctl(fleet.parent, "status", "nobody", code=FAILED)


def test_every_kind_of_trouble_shows(cluster):
    with unhealthy_fleet(cluster) as fleet:
        assert fleet.parent.request("POST", "/-/reload", headers={"Origin": "x"}).status == 403
        wait_until(lambda: fleet.parent.admin("ListForwardGaps").gaps, "a refusal")
        shown = ctl(fleet.parent, "status", code=NO).out
        for words in ("Not known to be whole: edge has a fault; gone is disconnected; ship is away",
                      "spans of edge are lost", "edge: duplicate name", "Siblings:", "twin",
                      "Forwards:", "Discovery:", "Denials:", "another origin", "`purge`"):
            assert words in shown
        assert "HTTP 404" in ctl(fleet.child, "targets", code=NO).out
        assert 'HTTP 400 "no"' in ctl(fleet.parent, "forward-gaps", code=NO).out
        assert "set_aside" in ctl(fleet.parent, "skip", "edge", "--dry-run", "--receiver",
                                  fleet.parent.flags["forward"]).out
        assert "Differs: " in ctl(fleet.parent, "verify", "edge", code=NO).out
        verified = ctl(fleet.parent, "verify", code=NO).out
        results = [line.split()[:2] for line in verified.splitlines()]
        assert ["edge", "differs"] in results and ["gone", "unproven"] in results
        # The service answers UNAVAILABLE, and yet it was reached.
        ctl(fleet.parent, "verify", "gone", code=FAILED)

        closing = ("close-gaps", "edge", "--match", "doomed")
        assert "1 gap would" in ctl(fleet.parent, *closing, "--dry-run").out
        ctl(fleet.parent, *closing, "--yes")
        lost = ctl(fleet.parent, "gaps", "--state", "lost", code=NO).rows
        assert {row["CHART"] for row in lost} == {"(any)"}


def test_what_is_not_known_is_not_whole(cluster, child, writer):
    writer.write(past(10))
    later = cluster.child("later", start=False)
    parent, twin = cluster.siblings(child, later)
    assert "\nWhole: " in ctl(parent, *WAIT, "edge").out
    assert "1 address has not answered" in ctl(parent, "status", code=NO).out
    later.start()
    ctl(parent, *WAIT)
    child.stop()
    wait_connected(parent, child, False)
    assert "edge is disconnected" in until_timeout(parent, *WAIT, code=NO).out
    ctl(parent, "retire", "edge")
    ctl(parent, *WAIT)
    ctl(parent, "retire", "edge", "--undo")
    wait_until(lambda: not any(one.retired for one in parent.status().children), "the undo")
    ctl(parent, "status", code=NO)
    twin.stop()
    wait_until(lambda: not parent.status().siblings[0].connected, "the sibling to go")
    assert "sibling hub-1 is disconnected" in ctl(parent, "status", "later", code=NO).out
    ctl(twin, *WAIT, "--timeout", "300ms", code=UNREACHABLE)


def test_waiting_ends_when_nothing_more_is_to_come(paused):
    ctl(paused, "skip", "edge", "--yes")
    assert "Not whole: spans of edge are lost or skipped" in ctl(paused, *WAIT, code=NO).out
    ctl(paused, "resume", "edge")
    ctl(paused, "resync", "edge")
    wait_until(lambda: paused.export(["late"]), "the skipped samples")
    ctl(paused, *WAIT)


def test_watching_redraws_outlasts_a_restart_and_follows_the_catch_up(paused):
    with OnTerminal(paused, "gaplessctl", *WAIT, "--watch", columns=60, lines=16) as watch:
        watch.wait_for("Behind: edge is paused.")
        paused.stop()
        watch.wait_for("Not known to be whole: cannot reach")
        paused.start()
        ctl(paused, "resume", "edge")
        assert watch.finish() == FINE
        screen = watch.screen()
    assert len(screen) <= 16 and max(map(len, screen)) <= 60
    assert "Whole: nothing is pending, lost or skipped." in screen
    assert not any("paused" in line or "reach" in line for line in screen)


def test_watching_fits_a_low_window_and_ends_with_ctrl_c(fleet):
    with OnTerminal(fleet.parent, "gaplessctl", "status", "--watch", lines=7) as watch:
        watch.wait_for("taller window")
        assert len(watch.screen()) <= 7
        watch.resize(80, 24)
        watch.wait_for("up to date  100%")
        watch.type("\x03")
        assert watch.finish() == -signal.SIGINT
        assert "cancelled" not in watch.text()


def test_watching_a_service_that_hangs_does_not_end_with_its_old_verdict(cluster, child, writer):
    writer.write(past(3))
    parent = cluster.parent(child)
    ctl(parent, *WAIT)
    with OnTerminal(parent, "gaplessctl", "status", "--watch", "--timeout", "12s") as watch:
        watch.wait_for("Whole")
        os.kill(parent.pid, signal.SIGSTOP)
        try:
            assert watch.finish() == UNREACHABLE
        finally:
            os.kill(parent.pid, signal.SIGCONT)


def test_watching_without_a_terminal_prints_each_change_once(fleet):
    ctl(fleet.parent, *WAIT)
    watched = until_timeout(fleet.parent, "status", "--watch", "--interval", "50ms").out
    assert watched.endswith(" UTC  Whole: nothing is pending, lost or skipped.\n")
    assert watched.count("\n") == 1
