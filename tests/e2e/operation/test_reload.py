"""--check, and reloading by SIGHUP and by POST /-/reload."""

import os
import signal
import subprocess

import pytest

from harness.caller import Caller
from harness.credentials import DAY, SECRET
from harness.paths import clean_environment
from harness.samples import ones
from harness.service import command_line
from harness.timing import now, wait_until

SUCCESSFUL = "gapless_config_last_reload_successful"
SUCCEEDED_AT = "gapless_config_last_reload_success_timestamp_seconds"
PENDING = "gapless_config_restart_pending"
both_roles = pytest.mark.parametrize("role", ["child", "parent"])


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.toml").touch()
    return tmp_path / "config.toml"


def check(service, *words, **flags):
    return subprocess.run(
        [*command_line(service.role, {**service.flags, **flags, "check": True}), *words],
        env=clean_environment(), cwd=service.home, text=True, capture_output=True, timeout=60)


def assert_faults(result, *faults):
    """Each has a line of its own, and there is no other."""
    lines = [line for line in result.stderr.splitlines() if line.startswith("gapless-")]
    assert (result.returncode, result.stdout, len(lines)) == (1, "", len(faults)), result.stderr
    for fault in faults:
        assert sum(fault in line for line in lines) == 1, f"{fault} in {result.stderr}"


def reload(service):
    return service.request("POST", "/-/reload")


@both_roles
def test_check_opens_neither_a_port_nor_a_store(cluster, authority, tmp_path, role):
    running = getattr(cluster, role)()
    (tmp_path / "tokens").write_text(f"{SECRET} rights=all\n")
    for directory in (running.data_dir, tmp_path / "new"):
        result = check(running, data_dir=directory, token_file=tmp_path / "tokens",
                       **authority.issue("edge").flags)
        assert (result.returncode, result.stderr) == (0, "")
        assert result.stdout == f"gapless-{role}: the configuration is valid\n"
    assert not (tmp_path / "new").exists()


@both_roles
def test_check_prints_every_fault_and_no_secret(cluster, authority, config, tmp_path, role):
    table = {"child": '[[scrape]]\njob = "j"', "parent": "[[forward]]"}[role]
    (tmp_path / "two-lines").write_text(f"{SECRET}\n{SECRET}\n")
    (tmp_path / "tokens").write_text(f"{SECRET} rihgts=all\n")
    (tmp_path / "words.pem").write_text("no certificate")
    config.write_text(f"""
        retension = "1d"
        max-disk = "much"
        {table}
        url = "https://127.0.0.1:1/"
        bearer_token_file = "{tmp_path}/two-lines"
        ca_file = "{tmp_path}/words.pem"
        cert_file = "{tmp_path}/lost.crt"
        key_file = "{tmp_path}/lost.key"
        headers = "X"
        """)
    expired = authority.issue("old", start=-2 * DAY, end=-DAY).flags
    result = check(getattr(cluster, role)(start=False), "--colour", SECRET, "--max-series",
                   config=config, log_level="loud", token_file=tmp_path / "tokens",
                   peer_token_file=tmp_path / "lost.token", tls_client_auth="require",
                   tls_cert=expired["tls_cert"], tls_key=expired["tls_key"])
    assert_faults(result, "--colour", "--max-series", '"retension"', '"much"', '"loud"',
                  '"headers"', "require needs", "--tls-cert:", "--token-file", "lost.token",
                  "bearer_token_file", "ca_file", "lost.crt")
    assert SECRET not in result.stderr


def test_check_reads_what_only_one_role_has(cluster, tmp_path):
    (tmp_path / "children").write_text("127.0.0.1:7410\nno port\n")
    assert_faults(check(cluster.parent(start=False), children_file=tmp_path / "children"), "line 2")
    assert_faults(check(cluster.child(start=False), label=["a=1", "a=2"], drop=["{", "up"],
                        external_label=["child=x", "site=", "__name__=x", "b=1", "b=2"]),
                  "--label:", "--drop", "--name sets", '"site="', "reserved", '"b" is repeated')


@both_roles
def test_a_reload_names_its_faults_and_what_takes_a_restart(cluster, config, role):
    service = getattr(cluster, role)(config=config)
    started = service.metrics().get(SUCCEEDED_AT)
    assert service.metrics().get(SUCCESSFUL) == 1 and started <= now() / 1000

    config.write_text('retention = "long"\nmax-serie = 1\n')
    answer = reload(service)
    assert answer.status == 500 and '"long"' in answer.text and '"max-serie"' in answer.text
    assert [service.metrics().get(name) for name in (SUCCESSFUL, SUCCEEDED_AT)] == [0, started]

    # The command line overrides the name, and the format is the default.
    config.write_text('max-series = 7\nretention = "3d"\nname = "other"\ncompression = "auto"\n'
                      'log-format = "json"\n')
    for _ in range(2):
        answer = reload(service)
        assert answer.status == 200
        assert answer.text == "reloaded\nthese take a restart: max-series, retention\n"
    metrics = service.metrics()
    assert metrics.get(SUCCESSFUL) == 1 and metrics.get(SUCCEEDED_AT) > started
    assert {labels["setting"] for labels in metrics.labels(PENDING)} == {"max-series", "retention"}
    assert '"max-series,retention"' in service.log().splitlines()[-1]

    config.write_text("")
    assert reload(service).text == "reloaded\n" and not service.metrics().labels(PENDING)


def test_a_changed_table_takes_a_restart(cluster, config):
    parent = cluster.parent(start=False, config=config)
    table = f'[[forward]]\nurl = "http://{parent.http_address}/nowhere"\n'
    config.write_text(table)
    parent.start()
    assert reload(parent).text == "reloaded\n"
    config.write_text(table + f'headers = {{ X-Key = "{SECRET}" }}\n')
    assert reload(parent).text == "reloaded\nthese take a restart: forward\n"


def test_sighup_applies_a_good_file_whole_and_a_bad_one_not_at_all(cluster, config):
    config.write_text('external-label = ["site=a"]\ndrop = ["noise"]\n')
    child = cluster.child(config=config)

    def stored_after(text, is_successful):
        config.write_text(text)
        os.kill(child.pid, signal.SIGHUP)
        wait_until(lambda: child.metrics().get(SUCCESSFUL) == is_successful, "the reload")
        time = now()
        child.import_samples(ones("signal", [time]) | ones("noise", [time]))
        return {series for series, points in child.export().items() if time in points}

    assert stored_after('external-label = ["site=b"]\ndrop = ["{"]\n', False) == {
        'signal{site="a"}'}
    assert stored_after('external-label = ["site=b"]\ndrop = ["signal"]\n', True) == {
        'noise{site="b"}'}


def test_a_bad_config_file_keeps_no_revoked_token_in_force(cluster, config, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"{SECRET}-a rights=all\n{SECRET}-b rights=all\n")
    child = cluster.child(config=config, token_file=tokens)
    child.call_as(Caller(token=f"{SECRET}-a"))
    config.write_text("no toml")
    tokens.write_text(f"{SECRET}-a rights=all\nshort\n")
    answer = reload(child)
    assert answer.status == 500 and "bad TOML" in answer.text and "--token-file" in answer.text
    child.call_as(Caller(token=f"{SECRET}-b"))
    assert reload(child).status == 401


def test_a_config_from_a_pipe_stays_as_it_was_read(cluster, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    child = cluster.child(start=False)
    child.launch(config=tmp_path / "pipe")
    (tmp_path / "pipe").write_text('external-label = ["site=a"]\n')
    child.wait_ready()
    assert reload(child).text == "reloaded\n"
    child.import_samples(ones("m", [now()]))
    assert set(child.export()) == {'m{site="a"}'}


def test_a_request_with_an_unknown_parameter_reloads_nothing(cluster, config):
    child = cluster.child(config=config)
    config.write_text("no toml")
    assert child.request("POST", "/-/reload?dry_run=1").status == 400
    assert child.metrics().get(SUCCESSFUL) == 1
