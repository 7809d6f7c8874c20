"""Every curl and grpcurl example of the manual, against real services."""

import json
import re
import shlex

import pytest
import yaml

from harness.caller import Caller
from harness.cluster import wait_complete
from harness.manual import FENCED, PAGES, calls_a_service, examples, page_text, recipe
from harness.peers import Prometheus
from harness.prometheus.receiver import Receiver
from harness.rpc import method_names
from harness.timing import past, wait_until

# These need more than an open pair. Each has a test below, which runs all of its examples too.
OWN_SETUP = ("security.md", "install.md")
WITH_OPEN_PAIR = [page for page in PAGES if examples(page) and page.name not in OWN_SETUP]
STRICT_CURL = 'curl() { command curl --fail-with-body --show-error "$@"; }\n'


def field_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in field_paths(item, prefix)}
    if isinstance(value, dict):
        return {path for key in value for path in field_paths(value[key], f"{prefix}.{key}")}
    return {prefix}


def addressed(text, child, parent):
    """The text with the pair's addresses. One that names another is not run."""
    real = {"7410": child.address, "7411": child.http_address,
            "7420": parent.address, "7421": parent.http_address}
    text = re.sub(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(74[12][01])\b",
                  lambda match: real[match[1]], text)
    hosts = re.findall(r"(?<=://)[^/\s]+|[\w.-]+:\d{3,}\b(?!\.\d)", text)
    assert set(hosts) <= set(real.values()), text
    return text


def run_examples(page, shell, adapted):
    """Returns what they printed."""
    printed = ""
    for commands, shown in examples(page):
        answer = shell(STRICT_CURL + adapted(commands))
        if shown:
            assert field_paths(json.loads(shown)) <= field_paths(json.loads(answer)), commands
        printed += answer
    return printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_stands_where_it_would_not_be_run(page):
    assert not calls_a_service(FENCED.sub("", page_text(page)))


def test_each_admin_call_has_an_example():
    shown = "".join(commands for commands, _ in examples("admin.md"))
    assert set(re.findall(r"gapless\.v1\.Admin/(\w+)", shown)) == set(method_names("Admin"))


@pytest.mark.parametrize("page", WITH_OPEN_PAIR, ids=lambda page: page.name)
def test_the_examples_run_and_answer_as_shown(cluster, child, writer, shell, page):
    writer.write(past(10), ["node_load1"])
    with Receiver() as receiver:
        parent = cluster.parent(child, forward=receiver.url)
        wait_complete(parent, child)
        assert run_examples(page, shell, lambda text: addressed(text, child, parent).replace(
            "/var/backups", str(cluster.directory)))


def test_the_page_on_security_works_as_written(cluster, tmp_path, shell):
    child, parent = cluster.child(start=False), cluster.parent(start=False)

    def adapted(marker):
        return addressed(recipe("security.md", marker), child, parent)

    shell(adapted("openssl req"))
    commands = adapted("gapless-child").replace("\\\n", "").splitlines()
    for service, command in zip((child, parent), commands, strict=True):
        _, *words, _ = shlex.split(command)
        service.call_as(Caller((tmp_path / "operator.token").read_text().strip(),
                               tmp_path / "ca.crt"))
        service.start(**{flag[2:].replace("-", "_"): tmp_path / value if flag.startswith("--t")
                         else value for flag, value in zip(words[::2], words[1::2])})
    wait_complete(parent, child)

    printed = run_examples("security.md", shell, lambda text: addressed(text, child, parent))
    exported, status = printed.split("\n", 1)
    assert exported.startswith('backup_ok{child="edge"} 1 ')
    assert json.loads(status)["children"][0]["connected"]
    anonymous = f"grpcurl -cacert ca.crt {parent.address}"
    assert "gapless.v1.Admin" in shell(f"{anonymous} list")
    assert "SERVING" in shell(f"{anonymous} grpc.health.v1.Health/Check")
    assert "Unauthenticated" in shell(f"! {anonymous} gapless.v1.Admin/GetStatus 2>&1")

    config = yaml.safe_load(adapted("scrape_configs").replace("_file: ", f"_file: {tmp_path}/"))
    plain = addressed(recipe("prometheus.md", "remote_read:"), child, parent)
    for section, [entry] in yaml.safe_load(plain.replace("http://", "https://")).items():
        config[section][0].update(entry)
    config["global"] = {"scrape_interval": "1s", "external_labels": {"site": "a"}}
    with Prometheus(tmp_path / "prometheus", yaml.safe_dump(config)) as server:
        wait_until(lambda: server.query('backup_ok{child="edge"}'), "remote read")
        wait_until(lambda: server.query("gapless_tls_expiry_timestamp_seconds"), "a scrape")
        wait_until(lambda: parent.export(["up"]), "remote write")
        assert len(server.query("up")) == 1


def test_the_start_on_two_machines_works_on_one(cluster, tmp_path, shell):
    """Without the package's users and units, which ./run test-packaging has."""
    child = cluster.child(start=False, host_metrics=None, config=tmp_path / "child.toml")
    parent = cluster.parent(start=False, config=tmp_path / "parent.toml")

    def adapted(text):
        text = text.replace("DNS:", "IP:").replace("hub.example.com", "127.0.0.1")
        return addressed(text, child, parent).replace("/etc/gapless", str(tmp_path))

    for marker in ("cat >> parent.toml", "cat >> child.toml"):
        shell("chgrp() { :; }; systemctl() { :; }\n" + adapted(recipe("install.md", marker)))
    parent.call_as(Caller((tmp_path / "admin.token").read_text().strip(), tmp_path / "hub.crt"))
    parent.start()
    child.start()
    wait_until(lambda: parent.export(["node_load1"]), "the edge's samples")
    assert run_examples("install.md", shell, adapted).startswith('node_load1{child="edge"')
