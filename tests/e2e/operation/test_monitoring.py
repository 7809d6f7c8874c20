"""The alert rules and the dashboard."""

import contextlib
import datetime
import json
import re
import subprocess

import yaml

from harness.caller import Caller
from harness.credentials import SECRET, Authority
from harness.faults import FaultyDisk
from harness.manual import anchors, page_text, recipe
from harness.paths import ROOT
from harness.peers import Prometheus
from harness.prometheus.receiver import Receiver
from harness.replication.unhealthy_fleet import unhealthy_fleet
from harness.samples import parse_series
from harness.sites import Centre
from harness.timing import DAY, MINUTE, now, past, wait_until
from harness.writer import chart_names

FILES = ROOT / "helm/gapless/files"
RULE_TESTS = ROOT / "tests/alerts/alerts_test.yml"
RULES = [rule for group in yaml.safe_load((FILES / "alerts.yml").read_text())["groups"]
         for rule in group["rules"]]
OF_SITES = [rule for rule in RULES if "gapless-health" in rule["expr"]]  # See test_health.py.
OF_ENROLMENT = [rule for rule in RULES if "gapless_site" in rule["expr"]]
OF_CHILDREN = [rule for rule in RULES if "$labels.child" in rule["annotations"]["summary"]
               and rule not in OF_SITES + OF_ENROLMENT]
OF_PEERS = [rule for rule in RULES if re.search("Sibling|Deletion", rule["alert"])]
OF_SERVICES = [rule for rule in RULES
               if rule not in OF_CHILDREN + OF_PEERS + OF_SITES + OF_ENROLMENT]
DASHBOARD = json.loads((FILES / "dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


def test_promtool_sees_each_alert_fire_and_keep_quiet():
    subprocess.run(["promtool", "test", "rules", RULE_TESTS], check=True)
    covered = {(case["alertname"], bool(case.get("exp_alerts")))
               for test in yaml.safe_load(RULE_TESTS.read_text())["tests"]
               for case in test["alert_rule_test"]}
    assert covered == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_each_alert_names_its_subject_and_has_its_entry_in_the_runbook():
    for rule in RULES:
        name, annotations = rule["alert"], rule["annotations"]
        assert re.search(r"{{ \$labels\.(child|instance) }}", annotations["summary"])
        assert annotations["runbook_url"] == f"docs/runbook.md#{name.lower()}"
        assert f"## {name}\n\n{rule['labels']['severity'].title()}: " in page_text("runbook.md")
    assert {anchor for anchor in anchors("runbook.md") if anchor.startswith("gapless")} == {
        rule["alert"].lower() for rule in RULES}


def test_the_panels_neither_overlap_nor_share_an_id():
    panels = DASHBOARD["panels"]
    cells = [(x, y) for place in (panel["gridPos"] for panel in panels)
             for x in range(place["x"], place["x"] + place["w"])
             for y in range(place["y"], place["y"] + place["h"])]
    assert len(set(cells)) == len(cells) and max(cells)[0] < 24
    assert len({panel["id"] for panel in panels}) == len(panels)


def selectors(expression):
    return set(re.findall(r"gapless_\w+(?:\{[^}]*\})?", expression))


def children_in(server, expression):
    """The values of `child` in what the expression has given so far. "" is a series without one."""
    result = server.query_range(expression, now() - 2 * MINUTE, now(), step=200)
    return {parse_series(series).get("child", "") for series in result}


def demand_data(server, expressions):
    waiting = set(expressions)

    def all_have_data():
        waiting.difference_update([one for one in waiting if children_in(server, one)])
        return not waiting

    with contextlib.suppress(TimeoutError):
        wait_until(all_have_data, "data")
    assert not waiting


def firing(server, rule):
    """The labels of each series that the rule's expression has given so far."""
    # A rule could still fire with a misspelt exception, so each selector is tried alone too.
    expression = rule["expr"].replace("[5m]", "[500ms]")  # A stall is a pause between batches.
    demand_data(server, [expression, *selectors(rule["expr"])])
    found = list(map(parse_series, server.query_range(expression, now() - 2 * MINUTE, now(), 200)))
    used = set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"]))
    assert all(used <= labels.keys() for labels in found), rule["alert"]
    return found


def check_made_up_labels(server, rules):
    """The made-up series of promtool's tests have the labels of the real ones."""
    names = {rule["alert"] for rule in rules}
    for test in yaml.safe_load(RULE_TESTS.read_text())["tests"]:
        if test["alert_rule_test"][0]["alertname"] not in names:
            continue
        for made_up in (parse_series(entry["series"]) for entry in test["input_series"]):
            real = [series.keys() - {"job"} for series in server.api(
                "series", **{"match[]": made_up["__name__"]})]
            # A parent that serves another has both labels, but the pair has no such parent.
            assert (made_up.keys() - {"child"} if "parent" in made_up else made_up.keys()) in real


def check_rules(server, fleet):
    for rule in OF_CHILDREN:
        troubled = fleet.gone if rule["alert"] == "GaplessChildGone" else fleet.child
        children = {labels["child"] for labels in firing(server, rule)}
        assert children == {troubled.name}, rule["alert"]
    check_made_up_labels(server, OF_CHILDREN)


def check_dashboard(server, fleet):
    values = {"__rate_interval": "2s", "__range": "5m", "__range_s": "300"}

    def interpolated(text):
        return re.sub(r"\$(\w+)", lambda match: values[match[1]], text)

    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        choices = server.api(f"label/{label}/values", **{"match[]": interpolated(selector)})
        values[variable["name"]] = choices[0]
    assert (values["parent"], values["child"]) == (fleet.parent.http_address, fleet.child.name)

    queries = [interpolated(query) for query in QUERIES]
    demand_data(server, [*queries, *(one for query in queries for one in selectors(query))])
    stats = {panel["title"]: server.api("query", query=interpolated(panel["targets"][0]["expr"]))
             for panel in DASHBOARD["panels"] if panel["type"] == "stat"}
    for title in ("Connected", "Gone", "Catching up", "Lost data", "Duplicate names"):
        assert [series["value"][1] for series in stats[title]["result"]] == ["1"], title


def monitor(home, parent, other):
    config = "global: {scrape_interval: 200ms}\n" + recipe("monitoring.md", "rule_files")
    for documented, real in (("alerts.yml", FILES / "alerts.yml"),
                             ("127.0.0.1:7421", parent.http_address),
                             ("127.0.0.1:7411", other.http_address)):
        config = config.replace(documented, str(real))
    return Prometheus(home, config)


def test_rules_and_dashboard_find_the_troubles_of_a_real_pair(cluster, tmp_path):
    with unhealthy_fleet(cluster) as fleet:
        with monitor(tmp_path / "prometheus", fleet.parent, fleet.child) as server:
            assert len(server.api("rules")["groups"][0]["rules"]) == len(RULES)
            check_rules(server, fleet)
            check_dashboard(server, fleet)


def test_rules_find_a_sibling_that_is_down_and_a_peer_that_does_not_delete(cluster, tmp_path):
    tokens, peer_token = tmp_path / "tokens", tmp_path / "peer-token"
    tokens.write_text(f"{SECRET} rights=pull\n")
    peer_token.write_text(SECRET)
    child, sound = cluster.child(token_file=tokens), cluster.parent(name="sound")
    down = cluster.parent(name="down", start=False)
    parent = cluster.parent(child, peer_token_file=peer_token,
                            sibling=[sound.address, down.address])
    wait_until(lambda: parent.status().children, "the child")
    parent.admin("Delete", child=child.name, match=["leaked"])
    with monitor(tmp_path / "prometheus", parent, sound) as server:
        for rule in OF_PEERS:
            assert {labels["instance"] for labels in firing(server, rule)} == {parent.http_address}
        check_made_up_labels(server, OF_PEERS)


def test_rules_find_a_site_that_never_connects_and_a_damaged_list(cluster, tmp_path):
    centre, sound = Centre(cluster), cluster.parent(name="sound")
    centre.enroll("late")
    hub = centre.hub
    hub.stop()
    with (hub.data_dir / "sites").open("ab") as sites:
        sites.write(b"damage")
    hub.call_as(Caller())
    hub.start(tls_cert=None, tls_key=None)
    never_connected, file_bad = OF_ENROLMENT
    with monitor(tmp_path / "prometheus", hub, sound) as server:
        at_once = never_connected | {"expr": never_connected["expr"].replace("3 * 86400", "0")}
        assert [labels["child"] for labels in firing(server, at_once)] == ["late"]
        assert not children_in(server, never_connected["expr"])
        assert {labels["instance"] for labels in firing(server, file_bad)} == {hub.http_address}
        check_made_up_labels(server, OF_ENROLMENT)


def test_rules_find_the_troubles_of_a_parent_itself(cluster, child, writer, tmp_path):
    rules = {rule["alert"].removeprefix("Gapless"): rule for rule in OF_SERVICES}
    tokens, roots = tmp_path / "tokens", tmp_path / "roots.pem"
    tokens.write_text(f"{SECRET} rights=all\n")
    ending = Authority(tmp_path, "ending", end=datetime.timedelta(days=2))
    roots.write_bytes(ending.file.read_bytes())
    sound = cluster.parent(name="sound")
    parent = cluster.parent(start=False, token_file=tokens, tls_ca=roots, max_disk="16MiB")
    disk = FaultyDisk(parent)
    parent.call_as(Caller(token=SECRET))
    peer_token = tmp_path / "peer-token"
    peer_token.write_text(SECRET)
    child.restart(parent=parent.address, peer_token_file=peer_token)

    def expect(*names):
        for name in names:
            instances = {labels["instance"] for labels in firing(server, rules.pop(name))}
            assert instances == {parent.http_address}, name

    with Receiver() as receiver, monitor(tmp_path / "prometheus", parent, sound) as server:
        receiver.judge = lambda samples, _: (400, "no") if "banned" in str(samples) else None
        parent.start(forward=receiver.url)
        writer.write(past(10, ending=2 * DAY), ["banned", "allowed"])
        expect("ForwardingRefused", "CertificateExpiring")
        parent.restart(retention="1d")
        expect("RemovalPending")

        receiver.judge = lambda *_: (503, "down")
        writer.write(past(6000), chart_names(20), range(16))
        expect("ForwardingStalled", "ParentRunningOutOfRoom", "ForwardingLost")

        tokens.write_text(f"{SECRET} rights=all\nshort rihgts=all\n")
        roots.write_text("no certificate")
        disk.fill()
        writer.write([now()])
        assert parent.request("POST", "/-/reload").status == 500
        expect("TokenFileBadLine", "CredentialFileBad", "StoreCannotWrite", "ReloadFailed")
        parent.kill()
        expect("ParentDown")

        # A volume that others share cannot be made to fill.
        demand_data(server, selectors(rules.pop("VolumeFilling")["expr"]))
        # Nor can a scrub be a week late. test_seals.py brings a flaw about.
        for name in ("ScrubOverdue", "SamplesDamaged"):
            demand_data(server, selectors(rules.pop(name)["expr"]))
        assert not rules
        check_made_up_labels(server, OF_SERVICES)
