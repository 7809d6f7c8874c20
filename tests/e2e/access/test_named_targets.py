"""An address that comes with a child's name, and the token file's word `dialled`."""

from harness.cluster import wait_connected
from harness.credentials import save, secured, wait_for_denial, wait_for_dial_error

SHARED = "cert:pods rights=supply dialled"


def pod(cluster, authority, name, **flags):
    return secured(cluster, authority, "child", name, ["cert:hub rights=pull"],
                   **authority.issue("pods").flags, **flags)


def test_a_named_address_is_confined_even_without_credentials(cluster):
    child = cluster.child("edge")
    file = save(cluster.directory, f"{child.address} db\n")
    parent = cluster.parent(children_file=file)
    wait_for_denial(parent, 'bound to the child "db" and cannot supply "edge"')
    assert not parent.admin.list("children")

    file.write_text(f"{child.address} edge\n")
    wait_connected(parent, child)
    file.write_text(f"{child.address} db\n")
    wait_connected(parent, child, False)


def test_children_that_share_a_certificate_supply_only_where_they_are_named(cluster, authority):
    honest, renamed, unnamed = (pod(cluster, authority, name) for name in ("a", "c", "d"))
    file = save(cluster.directory, f"{honest.address} a\n{renamed.address} b\n{unnamed.address}\n")
    parent = secured(cluster, authority, "parent", "hub", [SHARED], children_file=file)
    wait_connected(parent, honest)
    wait_for_denial(parent, 'bound to the child "b" and cannot supply "c"')
    wait_for_dial_error(parent, 'line 2 of --token-file ends in "dialled"')

    caller = pod(cluster, authority, "e", parent=parent.address)
    wait_for_dial_error(caller, 'ends in "dialled"')
    assert [child.name for child in parent.admin.list("children")] == ["a"]

    bundle = honest.request("GET", "/api/v1/bundle?parent=hub").body
    parent.call_as(authority.caller(None, authority.issue("pods")))
    answer = parent.request("POST", "/api/v1/bundle", bundle)
    assert (answer.status, "dialled" in answer.text) == (403, True)


def test_a_credential_and_an_address_must_agree_on_the_child(cluster, authority):
    child = pod(cluster, authority, "a")
    parent = secured(cluster, authority, "parent", "hub", ["cert:pods rights=supply child=b"],
                     children_file=save(cluster.directory, f"{child.address} a\n"))
    wait_for_dial_error(parent, 'bound to the child "b", and its address to "a"')
    assert not parent.admin.list("children")
