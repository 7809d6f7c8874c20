"""A file on a stick, for a site with no link."""

from harness.cluster import wait_for_copy
from harness.credentials import SECRET, secured
from harness.samples import count
from harness.timing import HOUR, now, past
from harness.writer import Writer, chart_names


def make(child, parent="hub"):
    response = child.request("GET", f"/api/v1/bundle?parent={parent}")
    assert response.status == 200, response.text
    return response.body


def take(parent, bundle):
    response = parent.request("POST", "/api/v1/bundle", bundle)
    assert response.status == 200, response.text
    return response.body


def test_bundles_and_a_link_alternate(cluster, child, writer):
    parent = cluster.parent()
    writer.write(past(3000, ending=5 * HOUR), chart_names(20))
    child.restart()
    first = make(child)
    assert child.request("POST", "/api/v1/receipt", take(parent, first)).status == 204
    assert parent.export() == writer.confirmed
    assert child.replication("completion_ratio", parent="hub") == 1

    writer.write(past(10, ending=4 * HOUR), chart_names(20))
    second = make(child)
    assert len(second) < len(first) / 20
    writer.write(past(10, ending=3 * HOUR), chart_names(20))
    parent.restart(child=child.address)
    wait_for_copy(parent, child, writer.confirmed)
    take(parent, second)
    assert parent.admin("Verify", child="edge").identical

    parent.restart(child=None)
    writer.write(past(10, ending=2 * HOUR), ["new"])
    take(parent, make(child))
    assert parent.export() == writer.confirmed
    assert not parent.admin.list("gaps")


def test_a_cut_bundle_is_refused_and_what_it_lacks_is_pending(cluster, child, writer):
    parent = cluster.parent()
    writer.write(past(3000), chart_names(20))
    bundle = make(child)
    response = parent.request("POST", "/api/v1/bundle", bundle[:len(bundle) // 2])
    assert (response.status, response.text) == (
        400, f"the bundle is cut off after {len(bundle) // 2} bytes\n")
    copy = parent.export()
    assert 0 < count(copy) < count(writer.confirmed)
    assert all(points.items() <= writer.confirmed[name].items() for name, points in copy.items())
    assert parent.admin.list("gaps")
    take(parent, bundle)
    assert parent.export() == writer.confirmed and not parent.admin.list("gaps")


def test_a_bundle_needs_the_rights_of_a_stream(cluster, authority):
    reader, puller, other, own = (f"{SECRET}-{name}" for name in ("r", "p", "other", "own"))
    child = secured(cluster, authority, "child", "edge",
                    [f"{reader} rights=read", f"{puller} rights=pull"])
    parent = secured(cluster, authority, "parent", "hub",
                     [f"{other} rights=supply child=other", f"{own} rights=supply child=edge"])
    Writer(child).write([now()])
    child.call_as(authority.caller(reader))
    assert child.request("GET", "/api/v1/bundle?parent=hub").status == 403
    child.call_as(authority.caller(puller))
    bundle = make(child)
    parent.call_as(authority.caller(other))
    assert parent.request("POST", "/api/v1/bundle", bundle).status == 403
    parent.call_as(authority.caller(own))
    take(parent, bundle)
