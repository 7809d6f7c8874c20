"""The protocol of Netdata 2, faults of the child, and the listener's rules."""

import contextlib
import random
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.credentials import SECRET, assert_no_secret, save, wait_for_denial
from harness.failed_start import refusal, run
from harness.faults import FaultyDisk
from harness.netdata.mock_agent import (KEY, WELCOME, Chart, MockAgent, connect, listening_child,
                                        seconds_now)
from harness.samples import count, difference
from harness.service import command_line
from harness.timing import SECOND, holds_for, millis, wait_until


@pytest.fixture
def child(cluster):
    return listening_child(cluster)


@pytest.fixture
def agent():
    with MockAgent() as agent:
        agent.charts["app.load"] = Chart(["a", "b"], {"mount": "/", "_collect_plugin": "mock"})
        yield agent


def collect(agent, times):
    dice = random.Random(times[0])
    for time in times:
        for name, chart in agent.charts.items():
            agent.collect(name, time, **{
                one: dice.choice([dice.randrange(-99, 99), dice.random() * 10 ** dice.randrange(7)])
                for one in chart.dimensions})


def wait_for_all(child, *agents):
    expected = {series: points for one in agents for series, points in one.samples().items()}
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: child.export() == expected, "the agent's values")
    assert not difference(child.export(), expected)


def markers(child):
    """The times of the stale markers."""
    return sorted(millis(sample.time) for page in child.admin.pages("Query")
                  for series in page.series for sample in series.samples if sample.stale)


def refused(child, cause):
    return child.metrics().get("gapless_netdata_refused_connections_total", cause=cause)


def test_history_comes_in_steps_and_live_rows_are_rounded_as_the_agent_does(child, agent):
    start = seconds_now() - 9000
    agent.charts |= {f"app.c{number}": Chart(["x"]) for number in range(3)}
    collect(agent, range(start, start + 8000))
    assert agent.connect(child) == f"{WELCOME}{1 << 6 | 1 << 9 | 1 << 12 | 1 << 14 | 1 << 15}"
    agent.wait_streaming()
    assert max(before - after for _, after, before in agent.requests) < 2100
    asked = len(agent.requests)
    collect(agent, range(start + 8000, start + 8900))
    wait_for_all(child, agent)
    assert len(agent.requests) == asked
    figures = {"agents": 1, "charts": 4, "backlog_seconds": 0}
    wait_until(lambda: all(child.metrics().get(f"gapless_netdata_{name}") == value
                           for name, value in figures.items()), "the agent's figures")


@pytest.mark.parametrize(
    "flags", [{}, {"external_label": "site=north"}, {"drop": '{dimension="a"}'}],
    ids=["plain", "external label", "drop"])
def test_a_killed_child_goes_on_from_what_it_has_stored(cluster, agent, flags):
    child = listening_child(cluster, **flags)
    start = seconds_now() - 5000
    collect(agent, range(start, start + 3000))
    agent.connect(child)
    kept = 1 if "drop" in flags else 2
    wait_until(lambda: count(child.export()) == 3000 * kept, "the history")
    collect(agent, range(start + 3000, start + 3100))
    child.restart(signal.SIGKILL)
    collect(agent, range(start + 3100, start + 4000))
    agent.requests.clear()
    agent.connect(child)
    wait_until(lambda: count(child.export()) == 4000 * kept, "the rest")
    assert agent.requests[0][1] >= start + 2999
    assert not child.metrics().get("gapless_ingest_duplicate_samples_total", origin="netdata")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_full_disk_leaves_no_hole(cluster, agent, is_killed):
    child = listening_child(cluster, start=False)
    disk = FaultyDisk(child)
    child.start()
    start = seconds_now() - 1000
    collect(agent, range(start, start + 100))
    agent.connect(child)
    wait_for_all(child, agent)
    disk.fill()
    collect(agent, range(start + 100, start + 200))
    wait_until(lambda: "values wait" in child.log(), "the write to fail")
    collect(agent, range(start + 200, start + 300))
    if is_killed:
        child.kill()
    disk.free()
    if is_killed:
        child.start()
        agent.connect(child)
    wait_for_all(child, agent)


def test_gaps_and_obsolete_charts_end_their_series(child, agent):
    start = seconds_now() - 1000
    collect(agent, [*range(start, start + 10), *range(start + 20, start + 30)])
    agent.connect(child)
    agent.wait_streaming()
    agent.collect("app.load", start + 30, a=1)
    agent.define("app.load", "obsolete")
    ends = [(start + last) * SECOND + 999 for last in (9, 9, 29, 30)]
    wait_until(lambda: markers(child) == ends, "the stale markers")
    wait_for_all(child, agent)


def test_a_bad_line_costs_only_itself(child, agent):
    start = seconds_now() - 1000
    collect(agent, range(start, start + 10))
    agent.connect(child)
    agent.wait_streaming()
    agent.send("NONSENSE\nBEGIN2 'no.chart' 1 5 #\n" + "x" * 100_000 + "\n")
    collect(agent, range(start + 10, start + 20))
    wait_for_all(child, agent)
    assert child.metrics().get("gapless_ingest_refused_samples_total", origin="netdata",
                               cause="malformed") == 3
    for cause in ("the keyword is unknown", "is not defined", "16384 bytes in a line"):
        assert cause in child.log()


def test_a_second_agent_with_the_same_name_is_refused(child, agent):
    collect(agent, [seconds_now() - 10])
    agent.connect(child)
    with MockAgent() as namesake, MockAgent("other") as other:
        assert namesake.connect(child) == "This GUID is already streaming to this server"
        assert other.connect(child).startswith(WELCOME)
    assert "the same host name" in child.log() and refused(child, "duplicate") == 1
    assert agent.is_connected


def test_a_clone_cannot_take_over_while_the_disk_is_full(cluster, agent):
    child = listening_child(cluster, start=False)
    disk = FaultyDisk(child)
    child.start()
    agent.connect(child)
    agent.wait_streaming()
    disk.fill()
    start = seconds_now() - 20
    collect(agent, range(start, start + 5))
    wait_until(lambda: "values wait" in child.log(), "the write to fail")
    with MockAgent("clone", agent.guid) as clone, ThreadPoolExecutor() as pool:
        answer = pool.submit(clone.connect, child)
        holds_for(lambda: agent.is_connected, "the first agent stays", 6)
        disk.free()
        assert not answer.result().startswith(WELCOME)
    wait_for_all(child, agent)


def test_an_agent_takes_over_from_its_own_dead_connection(child, agent):
    collect(agent, [seconds_now() - 10])
    agent.connect(child)
    agent.wait_streaming()
    agent.is_mute = True
    with MockAgent(guid=agent.guid) as again:
        assert again.connect(child).startswith(WELCOME)
        wait_until(lambda: not agent.is_connected, "the dead connection to be closed")
        assert again.connect(child).startswith(WELCOME)


def test_only_listed_keys_get_in_and_a_removed_one_ends_its_stream(child, agent):
    with MockAgent(key=f"{SECRET}-new") as stranger:
        assert "not permitted" in stranger.connect(child)
        wait_for_denial(child, "--netdata-key-file")
        assert refused(child, "key") == 1
        agent.connect(child)
        save(child.home, f"{stranger.key}\r\napi key = {KEY}").replace(
            child.flags["netdata_key_file"])
        wait_until(lambda: not agent.is_connected, "the stream to end")
        assert stranger.connect(child).startswith(WELCOME)
    wait_until(lambda: child.metrics().get("gapless_netdata_key_file_ok") == 0, "the file's fault")
    assert "line 2" in child.log()
    assert_no_secret(child)


def test_other_callers_are_told_what_is_wrong(child, agent):
    assert "not permitted" in agent.connect(child, capabilities=5)
    assert "Netdata 1.37 or later" in child.log()
    with connect(child) as link:
        link.sendall(b"GET /api/v3/stream_info?machine_guid=1 HTTP/1.1\r\n\r\n")
        head, body = link.makefile("rb").read().split(b"\r\n\r\n")
    assert b" 404 " in head and b"Content-Length: %d\r\n" % len(body) in head
    with connect(child) as link:
        link.sendall(f"STREAM key={KEY}".encode().ljust(17_000, b"x"))
        wait_until(lambda: "longer than 16384 bytes" in child.log(), "the refusal")
    assert_no_secret(child)


def test_silent_connections_keep_no_agent_out(child, agent):
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(connect(child)) for _ in range(300)]
        assert agent.connect(child).startswith(WELCOME)
        assert silent[0].recv(100) == b""
    assert refused(child, "limit") > 0


def test_with_a_certificate_it_speaks_only_tls(cluster, authority, agent):
    child = listening_child(cluster, start=False, **authority.issue("edge").flags)
    child.call_as(authority.caller())
    child.start()
    assert "not permitted" in agent.connect(child)
    assert "add :SSL" in child.log()
    trusting = ssl.create_default_context(cafile=authority.file)
    trusting.wrap_socket(connect(child), server_hostname="127.0.0.1").close()
    wait_until(lambda: "check `CAfile`" in child.log(), "a hint for an agent that hangs up")
    assert agent.connect(child, trusting).startswith(WELCOME)


def test_wrong_settings_stop_the_start(cluster):
    child = listening_child(cluster, start=False)
    assert "go together" in refusal(child, netdata_key_file=None)
    assert "go together" in refusal(child, netdata_listen=None)
    bad = save(cluster.directory, f"[{KEY}]\n")
    assert "line 1" in (line := refusal(child, netdata_key_file=bad)) and SECRET not in line
    assert SECRET not in refusal(child, netdata_key_file=KEY)
    check = child.flags | {"check": True}
    assert run(command_line("child", check)).returncode == 0
    failed = run(command_line("child", check | {"netdata_key_file": bad}))
    assert failed.returncode > 0 and "line 1" in failed.stdout + failed.stderr
    exposed = check | {"netdata_listen": "0.0.0.0:0"}
    failed = run(command_line("child", exposed))
    assert failed.returncode > 0 and "keys would travel in clear" in failed.stdout + failed.stderr
    assert run(command_line("child", exposed | {"insecure": True})).returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--netdata-listen: cannot listen" in refusal(
            child, netdata_listen=f"127.0.0.1:{taken.getsockname()[1]}")


def test_a_read_only_child_does_not_listen(child):
    child.restart(read_only=True)
    with pytest.raises(ConnectionRefusedError):
        connect(child)
