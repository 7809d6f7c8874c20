"""Replication over TLS, whichever side dials, and how a refusal shows."""

import grpc
import pytest

from harness.caller import Caller
from harness.cluster import wait_connected, wait_for_copy
from harness.credentials import (ROOT_TOKEN, SECRET, Authority, assert_no_secret, save, secured,
                                 token_lines, wait_for_denial, wait_for_dial_error)
from harness.replication.mock_peer import MockChild
from harness.rpc import RpcError
from harness.timing import past, wait_until
from harness.writer import Writer

OF_CHILD, OF_PARENT = f"{SECRET}-child", f"{SECRET}-parent"
SUPPLIES, PULLS = f"{OF_CHILD} rights=supply child=edge", f"{OF_PARENT} rights=pull"

either_dials = pytest.mark.parametrize("dialler", ["parent", "child"])


class Pair:
    """`child` and `parent` are the arguments of secured()."""

    def __init__(self, cluster, authority, dialler, child, parent):
        sides = {"child": ("edge", child), "parent": ("hub", parent)}
        [answerer] = sides.keys() - {dialler}
        name, flags = sides[answerer]
        self.answerer = secured(cluster, authority, answerer, name, **flags)
        name, flags = sides[dialler]
        self.dialler = secured(cluster, authority, dialler, name, **flags,
                               **{answerer: self.answerer.address})
        self.child, self.parent = sorted((self.dialler, self.answerer), key=lambda one: one.role)
        self._writer = Writer(self.child)
        self._times = iter(past(100))

    def write(self):
        self._writer.write([next(self._times)])

    def check_copy(self):
        self.write()
        wait_for_copy(self.parent, self.child, self._writer.confirmed)


def with_tokens(cluster, authority, dialler, at_child=PULLS, at_parent=SUPPLIES):
    return Pair(cluster, authority, dialler, {"lines": [at_child], "token": OF_CHILD},
                {"lines": [at_parent], "token": OF_PARENT})


@either_dials
def test_mutual_tls_needs_no_token(cluster, authority, dialler):
    pair = Pair(cluster, authority, dialler,
                {"lines": ["cert:hub rights=pull"], "tls_client_auth": "require"},
                {"lines": ["cert:edge rights=supply child=edge"], "tls_client_auth": "require"})
    for service in cluster.services:
        with pytest.raises(RpcError, match="UNAUTHENTICATED: no certificate was shown"):
            service.status()
        service.call_as(authority.caller(ROOT_TOKEN, authority.issue("operator")))
    pair.check_copy()
    assert pair.parent.admin("Verify", child="edge").identical


def test_one_bare_token_serves_a_pair_on_loopback(cluster):
    file = save(cluster.directory, f"{SECRET}\r\n")
    child = cluster.child(token_file=file)
    parent = cluster.parent(child, token_file=file)
    assert parent.request("GET", "/api/v1/export").status == 401
    wait_connected(parent, child)


def test_a_child_behind_nat_needs_only_the_authority_and_a_token(cluster, authority, tmp_path):
    parent = secured(cluster, authority, "parent", "hub", [SUPPLIES], tls_ca=None)
    child = cluster.child(parent=parent.address, tls_ca=authority.file,
                          peer_token_file=save(cluster.directory, OF_CHILD))
    wait_connected(parent, child)
    parent.call_as(Caller(ROOT_TOKEN, save(tmp_path, authority.file.read_bytes())))
    Authority(tmp_path, "successor").file.replace(authority.file)
    wait_connected(parent, child, False)


@either_dials
@pytest.mark.parametrize("refuser", ["child", "parent"])
def test_a_revoked_peer_is_cut_off_and_catches_up_when_it_is_let_back(cluster, authority, dialler,
                                                                      refuser):
    pair = with_tokens(cluster, authority, dialler)
    pair.check_copy()
    file = getattr(pair, refuser).flags["token_file"]
    accepted = file.read_text()
    right, token = ("pull", OF_PARENT) if refuser == "child" else ("supply", OF_CHILD)
    file.write_text(token_lines([f"{token} rights=read"]))
    for service in cluster.services:
        wait_until(lambda: service.replication("disconnects_total", reason="refused"), "the end")
    held = pair.parent.export()
    pair.write()

    remedy = f"lacks the right {right}: show another, or add the right to line 2"
    wait_until(lambda: wait_for_denial(pair.answerer, remedy).count >= 2, "two more tries")
    wait_for_dial_error(pair.dialler, remedy)
    assert pair.parent.export() == held
    assert pair.answerer.log().count("access denied") == 1
    for service in cluster.services:
        assert 1 <= service.log().count(remedy) <= 3
        assert_no_secret(service)

    file.write_text(accepted)
    pair.check_copy()


@either_dials
def test_a_peer_token_is_changed_without_a_restart(cluster, authority, dialler):
    pair = with_tokens(cluster, authority, dialler)
    pair.check_copy()
    pair.child.flags["peer_token_file"].write_text(f"{SECRET}-next")
    pair.parent.flags["token_file"].write_text(token_lines([f"{SECRET}-next rights=supply"]))
    wait_until(lambda: pair.parent.replication("disconnects_total"), "the old token to end")
    pair.check_copy()


@either_dials
def test_a_typo_in_the_edit_that_revokes_a_peer_does_not_keep_it_in(cluster, authority, dialler):
    pair = with_tokens(cluster, authority, dialler)
    pair.check_copy()
    file = pair.parent.flags["token_file"]
    file.write_text(token_lines([SUPPLIES.replace("child=", "chld=")]))
    wait_until(lambda: pair.parent.status().access.faults, "the fault")
    pair.check_copy()
    assert not pair.parent.replication("disconnects_total")

    file.write_text(token_lines([f"{SECRET}-new rights=raed"]))
    wait_until(lambda: pair.parent.replication("disconnects_total", reason="refused"), "the end")


@either_dials
@pytest.mark.parametrize("sends_chain", [True, False], ids=["with its chain", "alone"])
def test_an_intermediate_authority_is_trusted_and_its_sibling_is_not(cluster, authority, tmp_path,
                                                                     dialler, sends_chain):
    ours, sibling = (Authority(tmp_path, name, issuer=authority) for name in ("ours", "sibling"))

    def issue(name):
        issued = ours.issue(name)
        if not sends_chain:
            issued.cert.write_bytes(issued.cert.read_bytes().removesuffix(ours.file.read_bytes()))
        return issued

    def side(name, *lines):
        return {"lines": lines, "tls_ca": ours.file, **issue(name).flags}

    # The test's own clients need the whole chain.
    authority.file.write_bytes(authority.file.read_bytes() + ours.file.read_bytes())
    pair = Pair(cluster, authority, dialler, side("edge", "cert:hub rights=pull"),
                side("hub", "cert:edge rights=supply", "cert:reader rights=read"))
    pair.check_copy()

    for issued, code in [(issue("reader"), 200), (sibling.issue("reader"), 401),
                         (authority.issue("reader"), 401)]:
        pair.parent.call_as(authority.caller(issued=issued))
        assert pair.parent.request("GET", "/api/v1/export").status == code

    stranger = secured(cluster, authority, "child", "other", **sibling.issue("other").flags)
    wary = cluster.parent(stranger, name="wary", tls_ca=ours.file)
    wait_until(lambda: "certificate verify failed" in wary.log(), "the handshake to fail")
    assert not wary.admin.list("children")


def test_a_peer_token_with_rights_at_home_is_warned_of(cluster, authority):
    parent = secured(cluster, authority, "parent", "hub", [PULLS], token=OF_PARENT)
    assert "every peer is shown a token that has rights here" in parent.log()


@either_dials
def test_a_bound_credential_cannot_supply_another_name(cluster, authority, dialler):
    pair = with_tokens(cluster, authority, dialler, at_parent=f"{OF_CHILD} rights=supply child=db")
    pair.write()
    words = 'bound to the child "db" and cannot supply "edge"'
    wait_for_denial(pair.parent, words)
    wait_until(lambda: any(words in one.fault for one in pair.child.status().parents), "the fault")
    assert all("cannot supply" in service.log() for service in cluster.services)
    assert not pair.parent.admin.list("children")


def test_a_dialled_peer_that_proves_nothing_supplies_nothing(cluster):
    with MockChild(lambda batch, incoming: [{"batch": batch}]) as stranger:
        parent = cluster.parent(stranger, token_file=save(cluster.directory, token_lines([])))
        parent.call_as(Caller(ROOT_TOKEN))
        wait_for_dial_error(parent, "no token was shown")
        assert not parent.admin.list("children")


def test_a_token_is_shown_only_to_a_caller_that_has_proved_itself(cluster):
    def shown(service, token=None):
        with Caller().channel(service.address) as channel:
            call = channel.stream_stream("/gapless.v1.Replication/Replicate")(
                iter([]), 30, [*Caller(token).headers().items()])
            with pytest.raises(grpc.RpcError):
                list(call)
            return str([*call.initial_metadata(), *call.trailing_metadata(), call.details()])

    own = save(cluster.directory, OF_CHILD)
    guarded = cluster.child(peer_token_file=own, token_file=save(
        cluster.directory, f"{PULLS}\nreader rights=read"))
    assert OF_CHILD in shown(guarded, OF_PARENT)
    assert not any(OF_CHILD in shown(guarded, token) for token in (None, "wrong", "reader"))
    assert OF_CHILD not in shown(cluster.child(peer_token_file=own), OF_PARENT)


def test_no_token_is_sent_in_clear_off_loopback_unless_insecure(cluster):
    file = save(cluster.directory, SECRET)
    child = cluster.child(token_file=file)
    # It leads to loopback, but is not spelt so.
    address = child.address.replace("127.0.0.1", "[::ffff:127.0.0.1]")
    parent = cluster.parent(child=address, token_file=file)
    parent.call_as(Caller(SECRET))
    wait_for_dial_error(parent, "the token would travel in clear: give --tls-ca")
    assert child.replication("connected") is None
    parent.restart(insecure=True)
    wait_connected(parent, child)


def test_a_failed_handshake_gives_the_remedy(cluster, authority, tmp_path):
    in_clear = cluster.child(name="plain")
    foreign = secured(cluster, Authority(tmp_path, "other"), "child", "foreign")
    pod = cluster.child(start=False, **authority.issue("pods", on_loopback=False).flags)
    pod.launch()
    parent = cluster.parent(in_clear, foreign, pod, tls_ca=authority.file)
    without_tls = cluster.parent(foreign, name="other")

    def errors():
        return {target.address: target.last_error for target in parent.status().targets}

    wait_for_dial_error(parent, "give --tls-server-name")
    for child in (in_clear, foreign):
        wait_until(lambda: "from an authority in --tls-ca" in errors()[child.address], "a remedy")
    wait_for_dial_error(without_tls, "if the peer has --tls-cert, give --tls-ca here")
    assert "certificate verify failed" in parent.log()
    wait_until(lambda: "TLS failed on a gRPC connection" in foreign.log(), "the child to tell")
    parent.restart(tls_server_name="pods")
    wait_connected(parent, pod)


@either_dials
def test_a_pair_moves_to_a_new_authority_without_a_restart(cluster, authority, tmp_path, dialler):
    trusted = {role: save(tmp_path, authority.file.read_bytes()) for role in ("child", "parent")}
    pair = Pair(cluster, authority, dialler,
                {"lines": ["cert:hub rights=pull"], "tls_ca": trusted["child"]},
                {"lines": ["cert:edge rights=supply"], "tls_ca": trusted["parent"]})
    pair.check_copy()
    successor = Authority(tmp_path, "successor")
    trusted["parent"].write_bytes(successor.file.read_bytes())
    wait_connected(pair.parent, pair.child, False)
    assert "does not vouch for the certificate" in pair.parent.log()

    trusted["child"].write_bytes(successor.file.read_bytes())
    for service in cluster.services:
        for flag, file in successor.issue(service.name).flags.items():
            file.replace(service.flags[flag])
    for service in cluster.services:
        wait_until(lambda: "flag=--tls-cert" in service.log(), "the new certificate")
        service.call_as(successor.caller(ROOT_TOKEN))
    pair.check_copy()
