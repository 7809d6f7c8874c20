"""Every gaplessctl, curl and grpcurl example of the reference, against real services."""

import functools
import json
import re
import subprocess

import pytest
import yaml

from harness.caller import Caller
from harness.cluster import wait_complete, wait_connected
from harness.ctl import ctl, ctl_environment
from harness.machine import Machine
from harness.manual import (FENCED, PAGES, PATHS, RUN_ELSEWHERE, code_spans, commands, following,
                            has_curl, page_text, recipe, shown_answer, to_run)
from harness.paths import ROOT
from harness.peers import Prometheus
from harness.prometheus.receiver import Receiver
from harness.rpc import method_names
from harness.timing import past, wait_until

# These need more than an open pair. Each has a test of its own, which follows the whole page.
OWN_SETUP = ("README.md", "security.md", "enrolment.md", *PATHS)
WITH_OPEN_PAIR = [page for page in PAGES if to_run(page) and page.name not in OWN_SETUP]


def field_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in field_paths(item, prefix)}
    if isinstance(value, dict):
        return {path for key in value for path in field_paths(value[key], f"{prefix}.{key}")}
    return {prefix}


@functools.cache
def help_on(command):
    return subprocess.check_output(["gaplessctl", "help", command], text=True,
                                   env=ctl_environment())


def test_no_curl_example_stands_where_it_would_not_be_run():
    assert [page.name for page in PAGES if has_curl(FENCED.sub("", page_text(page)))] == []


def test_each_block_that_is_said_to_run_elsewhere_exists():
    for page, marker in RUN_ELSEWHERE:
        assert any(marker in block for block in commands(page)), (page, marker)


def test_each_command_within_a_sentence_exists_with_its_flags():
    spans = [span for page in [*PAGES, ROOT / "CHANGELOG.md"]
             for span in code_spans(FENCED.sub("", page_text(page)))
             if re.match(r"gaplessctl (?!help|bundle$)[a-z]", span)]
    assert spans
    for span in spans:
        usage = help_on(span.split()[1])
        assert all(f"  {flag} " in usage for flag in re.findall(r"--[\w-]+", span)), span


def test_each_admin_call_has_an_example():
    shown = "".join(commands("admin.md") + commands("enrolment.md"))
    assert set(re.findall(r"gapless\.v1\.Admin/(\w+)", shown)) == set(method_names("Admin"))


@pytest.mark.parametrize("page", WITH_OPEN_PAIR, ids=lambda page: page.name)
def test_the_examples_run_and_answer_as_shown(cluster, child, writer, program, page):
    program("grpcurl")
    writer.write(past(10), ["node_load1"])
    with Receiver() as receiver:
        parent = cluster.parent(child, forward=receiver.url)
        ctl(parent, "status", "--wait")
        machine, printed = Machine(cluster, "reader", child, parent), ""
        for block in to_run(page):
            answer = machine.run(block)
            if shown := shown_answer(page, block):
                assert field_paths(json.loads(shown)) <= field_paths(json.loads(answer)), block
            printed += answer
        assert printed


def test_the_page_on_security_works_as_written(cluster, program):
    program("grpcurl")
    machine = Machine(cluster, "reader")
    child, parent, home = machine.child, machine.parent, machine.home
    child.flags["host_metrics"] = "off"
    with following("security.md") as step:
        machine.run(step("openssl req"))
        for service in (child, parent):
            service.call_as(Caller((home / "operator.token").read_text().strip(), home / "ca.crt"))
        machine.run(step("gapless-child"))
        wait_complete(parent, child)
        exported, shown, status = re.fullmatch(r"(.*?)\n(.*?)\n(\{.*)", machine.run(step("TOKEN=")),
                                               re.S).groups()
    assert exported.startswith('backup_ok{child="edge"} 1 ')
    assert shown.startswith("hub: parent") and json.loads(status)["children"][0]["connected"]
    anonymous = f"grpcurl -cacert ca.crt {parent.address}"
    assert "gapless.v1.Admin" in machine.run(f"{anonymous} list")
    assert "SERVING" in machine.run(f"{anonymous} grpc.health.v1.Health/Check")
    assert "Unauthenticated" in machine.run(f"! {anonymous} gapless.v1.Admin/GetStatus 2>&1")

    secured = machine.adapted(recipe("security.md", "scrape_configs"))
    config = yaml.safe_load(secured.replace("_file: ", f"_file: {home}/"))
    plain = machine.adapted(recipe("prometheus.md", "remote_read:"))
    for section, [entry] in yaml.safe_load(plain.replace("http://", "https://")).items():
        config[section][0].update(entry)
    config["global"] = {"scrape_interval": "1s", "external_labels": {"site": "a"}}
    with Prometheus(home / "prometheus", yaml.safe_dump(config)) as server:
        wait_until(lambda: server.query('backup_ok{child="edge"}'), "remote read")
        wait_until(lambda: server.query("gapless_tls_expiry_timestamp_seconds"), "a scrape")
        wait_until(lambda: parent.export(["up"]), "remote write")
        assert len(server.query("up")) == 1


def test_the_page_on_enrolment_works_as_written(cluster, hub, program):
    program("grpcurl")
    site = Machine(cluster, "shop-7")
    with following("enrolment.md") as step:
        hub.run(step("gaplessctl enroll"))
        assert re.search(r"^shop-7 +waiting", hub.run(step("gaplessctl sites")), re.M)
        (hub.home / "shop-7.enrolment").rename(site.home / "shop-7.enrolment")
        site.run(step("--enrolment"))
        wait_connected(hub.parent, site.child)
        hub.run(step("gaplessctl revoke"))
        wait_connected(hub.parent, site.child, False)
        listed = hub.run("cd /etc/gapless\n" + step("Admin/Enroll"))
    assert listed.count("SITE_STATE_REVOKED") >= 2 and "shop-8" in listed
