"""The commands that change something, by their effect on real services."""

import signal

from harness.ctl import FAILED, NO, USAGE, OnTerminal, ctl
from harness.prometheus.receiver import Receiver
from harness.samples import count
from harness.timing import DAY, past, wait_until
from harness.writer import chart_names


def test_skip_and_forget(paused, child):
    [gap] = ctl(paused, "gaps", code=NO).rows
    assert (gap["CHART"], gap["STATE"]) == ("late", "pending")
    assert "1 gap would no longer be fetched" in ctl(paused, "skip", "edge", "--dry-run").out
    assert ctl(paused, "skip", "edge", "--dry-run", "--end", "2d ago", "--json").json == {}
    assert ctl(paused, "skip", "edge", "-y", "--json").json["skipped_chart_seconds"] > 99
    assert ctl(paused, "gaps", code=NO).rows[0]["STATE"] == "skipped"

    assert "may be the only copy" in ctl(paused, "forget", "edge", "--dry-run").out
    assert ctl(paused, "forget", "edge", "--yes").out == "Forgot edge, 40 samples in 8 series.\n"
    wait_until(lambda: not paused.export(), "the copy to go")
    paused.stop()
    wait_until(lambda: not any(one.connected for one in child.status().parents), "the parent to go")
    ctl(child, "forget", "--parent", "hub", "--yes")
    wait_until(lambda: not child.status().parents, "the parent to be forgotten")


def test_resend(cluster, child, writer):
    writer.write(past(10))
    with Receiver() as receiver:
        parent = cluster.parent(child, forward=receiver.url)
        wait_until(lambda: count(receiver.held()) == 40, "the samples to be forwarded")
        ctl(parent, "forward-gaps")
        again = []
        receiver.judge = lambda samples, _: again.extend(samples)
        assert ctl(parent, "resend", "edge", "--match", '{d="2"}').out.startswith("1 series")
        assert all('d="2"' in series for series in wait_until(lambda: again, "the samples"))


def test_the_upkeep_of_a_child(cluster, tmp_path):
    (config := tmp_path / "child.toml").touch()
    child = cluster.child(config=config)
    child.import_samples({"old": dict.fromkeys(past(10, ending=2 * DAY), 0)})
    for word, is_metered in (("on", True), ("free", False), ("on", True), ("off", False)):
        ctl(child, "set-metered", word)
        wait_until(lambda: child.status().metered == is_metered, f"metered {word}")

    assert int(ctl(child, "backup", tmp_path / "copy", "--json").json["bytes"]) > 0
    assert (tmp_path / "copy/FORMAT").exists()
    assert "exists already" in ctl(child, "backup", tmp_path / "copy", code=FAILED).err

    config.write_text('retention = "1d"')
    assert "retention" in ctl(child, "reload").out
    config.write_text('retention = "soon"')
    assert '"soon"' in ctl(child, "reload", code=FAILED).err

    config.write_text('retention = "1d"')
    child.restart()
    wait_until(lambda: child.status().store.pending_removal.samples, "the removal to wait")
    assert "about 10 samples" in ctl(child, "purge", "--dry-run").out
    assert child.export()
    assert ctl(child, "purge", "--yes").out == "Removed 10 samples.\n"


def test_a_bundle_goes_there_and_its_receipt_back(cluster, child, writer, tmp_path):
    writer.write(past(2000), chart_names(20))
    parent = cluster.parent(name="the hub & co")
    (stick := tmp_path / "stick").mkdir()
    bundle = stick / "edge.bundle"
    ctl(child, "bundle", "make", parent.name, bundle)
    whole = bundle.read_bytes()

    (cut := stick / "cut.bundle").write_bytes(whole[:len(whole) // 2])
    assert "bundle" in ctl(parent, "bundle", "load", cut, code=FAILED).err
    cut.write_bytes(b"no bundle" * 3_000_000)
    assert "HTTP 400" in ctl(parent, "bundle", "load", cut, code=FAILED).err
    ctl(child, "bundle", "make", parent.name, cut, code=USAGE)
    ctl(parent, "bundle", "load", bundle, "--receipt", bundle, code=USAGE)
    assert "a parent loads bundles" in ctl(child, "bundle", "load", bundle, code=FAILED).err
    assert "No such file" in ctl(parent, "bundle", "load", stick / "absent", code=FAILED).err
    assert sorted(stick.iterdir()) == [cut, bundle]

    receipt = ctl(parent, "bundle", "load", bundle, "--json").json["receipt"]
    assert parent.export() == writer.confirmed
    ctl(child, "bundle", "receipt", receipt)
    ctl(child, "bundle", "make", parent.name, "edge.bundle", cwd=stick)
    assert bundle.stat().st_size < len(whole) / 2


def test_ctrl_c_leaves_no_part_of_a_bundle(child, silent_address, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    with OnTerminal(child, "gaplessctl", "bundle", "make", "hub", "edge.bundle", "--http-server",
                    silent_address, cwd=stick) as terminal:
        terminal.wait_for("Written 0 B")
        terminal.type("\x03")
        assert terminal.finish() == -signal.SIGINT
    assert not list(stick.iterdir())
