"""--children-dns and --children-file, and children that have several addresses."""

import os
import socket

import pytest

from harness.cluster import wait_connected, wait_for_copy
from harness.faults import FakeDns
from harness.ports import Port
from harness.replication.fleet import faults, start_children, warnings
from harness.rpc import Client
from harness.timing import holds_for, now, past, wait_until
from harness.writer import Writer


@pytest.fixture
def port():
    port = Port()
    yield port.number
    port.release()


def start_at(child, address):
    child.address, child.admin, child.ingest = (
        address, Client(address, "Admin"), Client(address, "Ingest"))
    child.start(grpc_listen=address)


def parent_with_dns(cluster, port, *hosts):
    parent = cluster.parent(start=False, children_dns=f"{FakeDns.name}:{port}",
                            children_dns_interval="100ms")
    return parent, FakeDns(parent, *hosts)


def wait_for_targets(parent, *peers):
    expected = {peer.address: True for peer in peers}
    wait_until(lambda: {one.address: one.connected for one in parent.status().targets} == expected,
               f"the targets {list(expected)}")


def wait_for_fault(parent, words):
    wait_until(lambda: words in parent.status().discovery[0].fault, f"the fault {words!r}")
    assert parent.metrics().get("gapless_discovery_up") == 0


def assert_flows(parent, writer):
    writer.write([now()])
    wait_for_copy(parent, writer.child, writer.confirmed)


def test_children_come_go_and_change_address_in_dns(cluster, port):
    first, second = (Writer(cluster.child(name, start=False)) for name in ("first", "second"))
    for writer, host in ((first, "127.0.0.2"), (second, "127.0.0.3")):
        start_at(writer.child, f"{host}:{port}")
        writer.write(past(20))
    parent, dns = parent_with_dns(cluster, port, "127.0.0.2")
    parent.start()
    assert_flows(parent, first)
    dns.answer("127.0.0.2", "127.0.0.3")
    assert_flows(parent, second)
    assert parent.metrics().get("gapless_discovery_addresses",
                                source=f"dns:children.test:{port}") == 2

    dns.answer("127.0.0.3")
    wait_for_targets(parent, second.child)
    wait_connected(parent, first.child, False)
    assert parent.export_all()["first"] == first.confirmed
    assert parent.replication("disconnects_total", child="second") == 0

    # One takes the other's address, as pods do.
    for writer, host in ((second, "127.0.0.4"), (first, "127.0.0.3")):
        writer.child.kill()
        start_at(writer.child, f"{host}:{port}")
    dns.answer("127.0.0.3", "127.0.0.4")
    for writer in (first, second):
        assert_flows(parent, writer)
    assert not faults(parent)
    assert parent.replication("lost_ranges_total") == 0


def test_a_lookup_that_fails_or_hangs_keeps_its_answer_and_blocks_nothing(cluster, child, writer):
    parent, dns = parent_with_dns(cluster, child.address.split(":")[1], "127.0.0.1")
    dns.down.touch()
    parent.start()
    wait_for_fault(parent, "failure in name resolution")
    dns.down.unlink()
    assert_flows(parent, writer)
    assert parent.metrics().get("gapless_discovery_up") == 1

    for control, words in ((dns.down, "failure in name resolution"), (dns.slow, "no answer")):
        control.touch()
        wait_for_fault(parent, words)
        assert_flows(parent, writer)
    assert parent.replication("disconnects_total") == 0
    assert len(warnings(parent)) == 1
    parent.stop()
    parent.start(child=[child.address])
    assert_flows(parent, writer)


def assert_one_way_is_used_and_the_other_stands_by(parent, writer, caller):
    child = writer.child
    wait_until(lambda: [one.connected for one in caller.status().targets] == [True, True], "both")
    assert_flows(parent, writer)
    holds_for(lambda: child.replication("connected") == parent.replication("connected") == 1,
              "the pair stays connected", seconds=2)
    assert not faults(parent, child)
    for suffix in ("disconnects_total", "duplicate_name"):
        assert parent.replication(suffix) == 0
    assert child.replication("disconnects_total") == 0


def test_the_a_and_aaaa_records_of_one_child_are_no_clone(cluster):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs ::1")
    writer = Writer(cluster.child(start=False))
    # The relay stands for the child's IPv4 address, so that nothing listens off loopback.
    relay = cluster.relay(writer.child)
    port = relay.address.split(":")[1]
    relay.target = f"[::1]:{port}"
    start_at(writer.child, relay.target)
    parent, dns = parent_with_dns(cluster, port, "127.0.0.1", "::1")
    parent.start()
    assert_one_way_is_used_and_the_other_stands_by(parent, writer, parent)
    assert not warnings(parent) + warnings(writer.child)

    dns.answer("::1" if parent.status().children[0].address == relay.address else "127.0.0.1")
    wait_until(lambda: len(parent.status().targets) == 1, "the used address to go")
    assert_flows(parent, writer)


@pytest.mark.parametrize("side", ["parent", "child"])
def test_a_second_address_stands_by_and_takes_over_from_a_silent_one(cluster, side):
    child, parent = cluster.child(start=False), cluster.parent(start=False)
    caller, called = (parent, child) if side == "parent" else (child, parent)
    used, spare = cluster.relay(called), cluster.relay(called)
    spare.go_down()
    called.start()
    caller.start(**{called.role: [used.address, spare.address]})
    writer = Writer(child)
    assert_flows(parent, writer)
    spare.come_up()
    assert_one_way_is_used_and_the_other_stands_by(parent, writer, caller)

    used.stall()
    assert_flows(parent, writer)
    assert parent.replication("disconnects_total") == 1
    assert not faults(parent, child)


def test_the_file_is_followed_however_it_is_replaced(cluster, tmp_path):
    writers = start_children(cluster, 3)
    fixed, first, second = (writer.child for writer in writers)
    path = tmp_path / "children"

    def swap_as_kubernetes_does(version, text):
        (tmp_path / version).mkdir()
        (tmp_path / version / "children").write_bytes(text.encode())
        os.symlink(version, tmp_path / "..data_tmp")
        os.replace(tmp_path / "..data_tmp", tmp_path / "..data")

    swap_as_kubernetes_does("..1", f"\ufeff{first.address}  # Zürich\r\n\r\n{fixed.address}")
    path.symlink_to("..data/children")
    parent = cluster.parent(fixed, children_file=path)
    wait_for_targets(parent, fixed, first)
    swap_as_kubernetes_does("..2", f"{first.address}\n{second.address}\n")
    wait_for_targets(parent, fixed, first, second)
    for writer in writers:
        assert_flows(parent, writer)

    path.unlink()
    wait_for_fault(parent, "No such file")
    assert_flows(parent, writers[1])

    (tmp_path / "draft").write_text(f"# One is gone.\nedge-9\n{second.address}\n")
    os.replace(tmp_path / "draft", path)
    wait_for_fault(parent, "line 2: expected HOST:PORT")
    wait_for_targets(parent, fixed, second)
    assert "edge-9" in parent.status().discovery[0].fault and "edge-9" in parent.log()

    path.write_text(f"{second.address}\n{first.address}\n")
    assert_flows(parent, writers[1])
    metrics = parent.metrics()
    assert metrics.get("gapless_discovery_up", source=f"file:{path}") == 1
    assert [metrics.replication("disconnects_total", child=child.name)
            for child in (fixed, first, second)] == [0, 1, 0]
