"""The commands of the Job that checks the config, run as plain processes."""

import os

import pytest

from harness.kubernetes.release import expanded, parse, run
from harness.paths import bin_directory


@pytest.fixture
def check(render, tmp_path):
    """Returns what the containers print. Each path of the pod lies in `tmp_path`."""
    def check(values):
        job = parse(render(values))["Job", "gapless-check"]
        (tmp_path / "etc/gapless/config").mkdir(parents=True, exist_ok=True)
        said = ""
        for container in job["spec"]["template"]["spec"]["containers"]:
            variables = {entry["name"]: entry.get("value", "node-a") for entry in container["env"]}
            words = [expanded(word, variables).replace("=/", f"={tmp_path}/")
                     if word.startswith("--") else expanded(word, {})
                     for word in container["command"] + container["args"]]
            said += run([f"{tmp_path}{word}" if word.startswith("/") and str(tmp_path) not in word
                         else word for word in words],
                        variables | {"PATH": f"{bin_directory()}:{os.defpath}"})
        return said

    return check


@pytest.mark.parametrize("values, halves", [
    ({}, 2), ({"insecure": True}, 2), ({"child": {"kind": "StatefulSet"}}, 2),
    ({"parent": {"config": {"tls-client-auth": "require"}}, "child": {"enabled": False}}, 1),
    ({"parent": {"enabled": False},
      "child": {"kind": "StatefulSet", "enrolmentSecret": "shop"}}, 1),
    ({"parent": {"enabled": False}, "child": {"upstream": {
        "addresses": ["hub:7420"], "name": "hub", "ca": "-----BEGIN CERTIFICATE-----",
        "tokenSecret": "supply"}}}, 1)])
def test_good_values_pass_without_any_secret(check, values, halves):
    assert check(values).count("the configuration is valid") == halves


@pytest.mark.parametrize("values, cause", [
    ({"parent": {"config": {"retension": "30d"}}}, "retension"),
    ({"child": {"config": {"retention": "a fortnight"}}}, "a fortnight"),
    ({"child": {"scrape": {"jobs": [{"job_name": "db", "scrape_intervall": "1s"}]}}}, "intervall"),
    ({"child": {"scrape": {"pods": {"relabelConfigs": [{"action": "kepe"}]}}}}, "kepe")])
def test_a_mistake_is_the_only_fault_that_is_shown(check, values, cause):
    with pytest.raises(AssertionError, match=cause) as failure:
        check(values)
    assert str(failure.value).strip().count("\n") == 0


def test_a_missing_file_counts_unless_its_whole_volume_is_missing(check, tmp_path):
    def with_list(path):
        return {"child": {"enabled": False}, "parent": {
            "config": {"children-file": f"{tmp_path}/{path}"},
            "volumes": [{"name": "lists", "configMap": {"name": "lists"}}],
            "volumeMounts": [{"name": "lists", "mountPath": f"{tmp_path}/lists/"}]}}

    (tmp_path / "lists").mkdir()
    assert "is valid" in check(with_list("lists/children"))
    with pytest.raises(AssertionError, match="lists2/children"):
        check(with_list("lists2/children"))
    (tmp_path / "lists/children").write_text("edge:7410\n")
    assert "is valid" in check(with_list("lists/children"))
    with pytest.raises(AssertionError, match="lists/childern"):
        check(with_list("lists/childern"))


@pytest.mark.parametrize("setting", ["config", "env"])
def test_so_does_that_of_a_credential_whose_fault_has_no_path(check, tmp_path, setting):
    def with_token(path):
        given = {"config": {"peer_token_file": f"{tmp_path}/{path}"},
                 "env": [{"name": "GAPLESS_PEER_TOKEN_FILE", "value": f"{tmp_path}/{path}"}]}
        return {"child": {"enabled": False}, "parent": {
            setting: given[setting],
            "volumes": [{"name": "peer", "secret": {"secretName": "peer"}}],
            "volumeMounts": [{"name": "peer", "mountPath": f"{tmp_path}/peer"}]}}

    assert "is valid" in check(with_token("peer/token"))
    with pytest.raises(AssertionError, match="cannot read --peer-token-file"):
        check(with_token("pear/token"))
