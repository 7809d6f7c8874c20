"""Real TCP between two network namespaces, with every header counted."""

import random
import ssl
import time

from harness.cluster import wait_complete
from harness.credentials import SECRET, secured
from harness.far_link import KBIT
from harness.far_pair import FarPair
from harness.samples import count, to_bits
from harness.timing import now, past, wait_until


def noise(name, times, series=8):
    values = random.Random(name)
    return {f'{name}{{d="{n}"}}': {at: to_bits([values.random()])[0] for at in times}
            for n in range(series)}


def test_2400_bits_a_second_with_a_round_trip_of_two_seconds_and_loss(cluster, far_link, figure):
    pair = FarPair(cluster, far_link)
    pair.write(noise("backlog", past(3600)))
    far_link.bytes_per_second, far_link.delay_seconds, far_link.loss = 2.4 * KBIT, 1, 0.05
    far_link.is_up, began = True, time.monotonic()
    wait_until(lambda: pair.copied("backlog") >= 300, "some of the backlog", timeout=240)
    written = time.monotonic()
    pair.write(noise("fresh", [now()], series=1))
    wait_until(lambda: pair.copied("fresh"), "the fresh row", timeout=120)
    figure(f"300 samples after {written - began:.0f} s, and a fresh row "
           f"{time.monotonic() - written:.0f} s later")
    assert pair.copied("backlog") < 3600


def test_a_link_that_is_up_for_ten_seconds_at_a_time(cluster, far_link):
    pair = FarPair(cluster, far_link)
    backlog = noise("backlog", past(7200))
    pair.write(backlog)
    far_link.bytes_per_second, far_link.delay_seconds = 32 * KBIT, 0.15
    held = [0]
    for _ in range(3):
        far_link.is_up, down_at = True, time.monotonic() + 10
        time.sleep(5)
        # A row from before the stream is backlog, and has to wait its turn.
        wait_until(pair.is_subscribed, "the stream", timeout=down_at - time.monotonic())
        pair.write(noise("fresh", [now()], series=1))
        time.sleep(max(0, down_at - time.monotonic()))
        far_link.is_up = False
        time.sleep(14)
        held.append(pair.copied("backlog"))
        assert pair.copied("fresh") == len(held) - 1
    assert held == sorted(set(held)) and held[-1] < count(backlog)
    far_link.bytes_per_second, far_link.is_up = None, True
    wait_until(lambda: pair.copy("backlog") == backlog, "the whole copy")


def test_the_budget_counts_all_that_crosses(cluster, far_link, figure):
    pair = FarPair(cluster, far_link, link_budget="6400kB/30d", priority="backlog")
    pair.write(noise("backlog", past(7200)))
    far_link.is_up = True
    wait_until(lambda: pair.at_parent("disconnects_total", reason="schedule"), "a spent budget")
    with far_link.site.entered():
        pair.child.restart()
        time.sleep(3)
        left = pair.child.metrics().get("gapless_link_budget_available_bytes")
    figure(f"{far_link.bytes} bytes crossed, and {200_000 - left:.0f} were counted")
    assert 0.9 * (200_000 - left) < far_link.bytes <= min(200_000 - left + 100, 220_000)
    assert pair.at_parent("expected_by_timestamp_seconds") > now() / 1000 + 3600


def test_a_second_call_resumes_its_tls_session(cluster, authority, figure):
    parent = secured(cluster, authority, "parent", "hub", ["cert:edge rights=supply"])
    relay = cluster.relay(parent)
    child = secured(cluster, authority, "child", "edge", ["cert:hub rights=pull"],
                    parent=relay.address)
    wait_complete(parent, child)
    first = relay.bytes_down + relay.bytes_up
    relay.cut()
    wait_until(lambda: parent.replication("disconnects_total"), "the cut")
    wait_complete(parent, child)
    second = relay.bytes_down + relay.bytes_up - first
    figure(f"a first call of {first} bytes, and a second of {second}")
    certificate = len(ssl.PEM_cert_to_DER_cert(child.flags["tls_cert"].read_text()))
    assert second < first - certificate


def test_a_refused_child_tries_again_over_its_connection_and_at_once_with_a_new_token(cluster,
                                                                                      authority):
    parent = secured(cluster, authority, "parent", "hub", [f"{SECRET}-right rights=supply"])
    relay = cluster.relay(parent)
    child = secured(cluster, authority, "child", "edge", ["cert:hub rights=pull"],
                    f"{SECRET}-wrong", parent=relay.address)
    wait_until(lambda: sum(one.count for one in parent.status().access.denials) >= 4, "four tries")
    assert len(relay.call_times) == 1
    child.flags["peer_token_file"].write_text(f"{SECRET}-right")
    # The fifth try would come 14 s after the fourth at the soonest.
    wait_complete(parent, child, timeout=12)
