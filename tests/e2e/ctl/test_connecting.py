"""TLS, tokens, and what is said when they are wrong. Each is tried over gRPC and over HTTP."""

from types import SimpleNamespace

import pytest

from harness.cluster import Cluster
from harness.credentials import ROOT_TOKEN, SECRET, Authority, save, secured, token_lines
from harness.ctl import DENIED, FINE, UNREACHABLE, USAGE, ctl
from harness.manual import recipe

both_ways = pytest.mark.parametrize("command", ["children", "reload"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ctl-tls")
    cluster, authority = Cluster(directory), Authority(directory)
    try:
        lines = ["cert:operator rights=read,admin", f"{SECRET}-weak rights=write"]
        service = secured(cluster, authority, "child", "edge", lines)
        operator = authority.issue("operator")
        yield SimpleNamespace(service=service, files={
            "CA": authority.file, "OTHER_CA": Authority(directory, "other").file,
            "CERT": operator.cert, "KEY": operator.key, "OTHER_KEY": authority.issue("x").key,
            "TOKEN": save(directory, f"\ufeff{ROOT_TOKEN}\r\n"),
            "WEAK": save(directory, f"{SECRET}-weak"), "LIST": save(directory, token_lines([]))})
    finally:
        cluster.close()


@both_ways
@pytest.mark.parametrize("flags, code, error", [
    ("--tls-ca CA --token-file TOKEN", FINE, ""),
    ("--tls-ca CA --tls-cert CERT --tls-key KEY", FINE, ""),
    ("--tls-ca CA --token-file TOKEN --tls-server-name edge", FINE, ""),
    ("--tls-ca CA --token-file TOKEN --tls-server-name hub", UNREACHABLE, "for another name"),
    ("--tls-ca OTHER_CA --token-file TOKEN", UNREACHABLE, "from an authority in --tls-ca"),
    ("--tls-ca CA", DENIED, "Give gaplessctl yours with --token-file"),
    ("--tls-ca CA --token-file WEAK", DENIED, "lacks the right"),
    ("--tls-ca CA --token-file LIST", USAGE, "expected one token"),
    (f"--tls-ca CA --token-file {ROOT_TOKEN}", USAGE, "No such file"),
    (f"--tls-ca CA --token {ROOT_TOKEN}", USAGE, "give --token-file"),
    ("--tls-ca CA --tls-cert CERT --tls-key OTHER_KEY", USAGE, "--tls-key"),
    ("--tls-cert CERT --tls-key KEY", USAGE, "need --tls-ca"),
    ("--tls-ca TOKEN", USAGE, "--tls-ca"),
    ("", UNREACHABLE, "give --tls-ca")])
def test_credentials(site, command, flags, code, error):
    words = [site.files.get(word, word) for word in flags.split()]
    outcome = ctl(site.service, command, *words, code=code)
    assert error in outcome.err and outcome.err.count("\n") == (code != FINE)
    assert SECRET not in outcome.out + outcome.err


def test_the_config_file_of_the_manual_works_and_is_for_its_server_alone(site, fleet, tmp_path):
    (directory := tmp_path / "gapless").mkdir()
    (directory / "ctl.toml").write_text(recipe("gaplessctl.md", "tls-ca = ").replace(
        "hub.example.com:7420", site.service.address))
    (directory / "ca.crt").symlink_to(site.files["CA"])
    (directory / "operator.token").symlink_to(site.files["TOKEN"])
    own = {"XDG_CONFIG_HOME": str(tmp_path), "GAPLESSCTL_CONFIG": ""}
    assert ctl(site.service, "children", environment=own).rows[0]["CHILD"] == "edge"
    ctl(fleet.parent, "children", environment=own)
    other_name = site.service.address.replace("127.0.0.1", "localhost")
    refusal = ctl(site.service, "children", "--server", other_name, environment=own,
                  code=UNREACHABLE)
    assert "ctl.toml\" were not used" in refusal.err


@both_ways
def test_a_token_goes_in_clear_only_to_loopback_or_with_insecure(cluster, command):
    token = save(cluster.directory, ROOT_TOKEN)
    child = cluster.child(token_file=token)
    ctl(child, command, "--token-file", token)
    # This leads to the same sockets, and is not spelled as loopback.
    elsewhere = [word.replace("127.0.0.1", "[::ffff:127.0.0.1]") for word in (
        "--server", child.address, "--http-server", child.http_address, "--token-file", str(token))]
    assert "in clear" in ctl(child, command, *elsewhere, code=USAGE).err
    ctl(child, command, *elsewhere, "--insecure")


@both_ways
def test_a_service_that_is_down_or_has_no_tls(cluster, site, fleet, command):
    down = cluster.child(start=False)
    assert "nothing listens there" in ctl(down, command, code=UNREACHABLE).err
    plain = ctl(fleet.edge, command, "--tls-ca", site.files["CA"], code=UNREACHABLE)
    assert "TLS" in plain.err


def test_the_wrong_port_is_told(fleet):
    wrong = ctl(fleet.edge, "children", "--server", fleet.edge.http_address, code=UNREACHABLE)
    assert "port" in wrong.err
