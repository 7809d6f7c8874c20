"""Each path of the README, from top to bottom. The audit is in test_audit.py."""

import json
import re
import shutil

import yaml

from harness.cluster import wait_complete, wait_connected
from harness.ctl import NO
from harness.data.snapshot import held_by, unpack
from harness.hubs import enrol, first_hub, start_hub
from harness.machine import Machine
from harness.manual import PATHS, following, page_text, recipe
from harness.netdata.mock_agent import MockAgent
from harness.paths import ROOT
from harness.peers import Prometheus, VictoriaMetrics
from harness.ports import Port
from harness.prometheus.scraping import Target
from harness.samples import assert_same, merged, to_bits, to_text
from harness.timing import HOUR, now, past, wait_until

README = ROOT / "README.md"
WHOLE = "Whole: nothing is pending, lost or skipped."


def rows(series, times):
    return {series: dict(zip(times, to_bits(range(len(times)))))}


def test_the_readme_begins_its_manual_with_the_paths():
    assert tuple(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", page_text(README), re.M)) == PATHS


def test_the_pair_of_the_readme(cluster):
    laptop = Machine(cluster, "laptop")
    with following(README) as step:
        block = step("gaplessctl").replace("./run build\n", "").replace("build/bin/", "")
        assert WHOLE in laptop.run(block)
    wait_until(lambda: laptop.parent.export(["node_load1"]), "the machine's metrics")


def test_on_a_laptop(cluster):
    laptop = Machine(cluster, "thinkpad")
    with following("laptop.md") as step:
        assert WHOLE in laptop.run(step("gapless-child --name"))
        wait_until(lambda: laptop.parent.export(["node_load1"]), "the machine's metrics")
        stored, answer = laptop.run(step("query node_load1")).rstrip().rsplit("\n", 1)
        assert "node_load1" in stored and json.loads(answer)["data"]["result"]
        laptop.run(step("coffee_cups_total 3"))
        assert not laptop.parent.is_running
        printed = laptop.run(step("query coffee_cups_total"))
        assert WHOLE in printed and "coffee_cups_total" in printed
        assert laptop.run(step("gaplessctl verify")).endswith("\nIdentical.\n")
        laptop.run(step("rm -r"))
    assert not laptop.child.is_running and not list(laptop.home.glob("gapless-*"))


def test_a_fleet_of_machines(cluster):
    with following("machines.md") as step:
        hubs = first, second = first_hub(cluster, step), Machine(cluster, "hub-1")
        for name in ("ca.crt", "hub.crt", "hub.key", "credentials", "admin.token"):
            shutil.copy(first.etc / name, second.etc)
        start_hub(second, step)
        for hub in hubs:
            hub.knows("hub-0.example.com", first)
            hub.knows("hub-1.example.com", second)
            hub.run(step("sibling = "))
        enrol(first, Machine(cluster, "shop-7"), step)
        for hub in hubs:
            wait_until(lambda: hub.parent.export(["node_load1"]), "the site's samples")
            printed = hub.run(step("status --wait"))
            assert WHOLE in printed and re.search(r"^shop-7 +joined", printed, re.M)
            assert [sibling.connected for sibling in hub.parent.status().siblings] == [True]
        answer = json.loads(first.run(step("read.token")).splitlines()[-1])
        assert answer["data"]["result"][0]["metric"]["child"] == "shop-7"

    config = yaml.safe_load(first.adapted(
        step("rule_files").replace("ca.crt", "/etc/gapless/ca.crt")
        .replace("alerts.yml", str(ROOT / "helm/gapless/files/alerts.yml"))))
    config["global"] = {"scrape_interval": "1s"}
    with Prometheus(cluster.directory / "prometheus", yaml.safe_dump(config)) as server:
        wait_until(lambda: len(server.query('gapless_replication_connected{child="shop-7"}')) == 2,
                   "a scrape of each hub")
        assert server.api("rules")["groups"]


def test_a_ship(cluster, hub):
    ship = Machine(cluster, "aurora")
    child, parent = ship.child, hub.parent
    child.flags["host_metrics"] = "off"
    enrol(hub, ship, lambda marker: recipe("machines.md", marker))
    engine = rows('rpm{job="engine"}', past(100, ending=HOUR))
    cargo = rows('temperature{job="cargo"}', past(100, ending=HOUR))
    with following("ship.md") as step:
        ship.run(step("link-budget"))
        child.import_samples(merged(engine, cargo))
        # A start begins a round, which would otherwise be due in a quarter of an hour.
        child.restart()
        wait_until(lambda: parent.export() == engine, "the engine's samples")
        wait_until(lambda: parent.admin.list("gaps"), "the cargo's gap")
        printed = hub.run(step("gaplessctl gaps"), codes=[NO, NO])
        assert "priority only" in printed and re.search(r" pending .* metered ", printed)
        assert parent.replication("deferred") == 1 and parent.replication("completion_ratio") < 1

        ship.run(step("set-metered free"))
        assert WHOLE in hub.run(step("--wait"))
        assert parent.export() == merged(engine, cargo) and not parent.admin.list("gaps")

        ship.run(step("set-metered on"))
        later = rows('temperature{job="cargo"}', [now()])
        child.import_samples(later)
        child.restart()
        wait_until(lambda: parent.admin.list("gaps"), "the next voyage's gap")
        assert child.status().metered and parent.export() == merged(engine, cargo)

        child.restart(parent=cluster.parent(start=False).address)
        wait_connected(parent, child, False)
        ship.run(step("bundle make"))
        shutil.move(ship.home / "aurora.bundle", hub.home)
        hub.run(step("bundle load"))
        assert parent.export() == merged(engine, cargo, later)
        shutil.move(hub.home / "aurora.receipt", ship.home)
        ship.run(step("bundle receipt"))
        ship.run(step("bundle make"))
    first, second = ((machine.home / "aurora.bundle").stat().st_size for machine in (hub, ship))
    assert second < first


def test_moving_from_another_agent(cluster):
    machine, netdata_port = Machine(cluster, "edge"), Port()
    child, parent = machine.child, machine.parent
    child.flags["host_metrics"] = "off"
    parent.start(child=child.address)
    history = rows("orders_total", past(100, ending=HOUR))
    with (following("moving.md") as step, Target() as target,
          VictoriaMetrics(cluster.directory / "victoria") as victoria):
        (machine.home / "prometheus.yml").write_text(yaml.safe_dump({
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [{"job_name": "app",
                                "static_configs": [{"targets": [target.address]}]}],
            "remote_write": [{"url": victoria.write_url}]}))
        machine.run(step("--check"))
        wait_until(lambda: parent.export(['m{job="app"}']), "a scrape")
        assert target.address in machine.run(step("gaplessctl targets"))

        machine.addresses |= {"127.0.0.1:19998": netdata_port.address,
                              "localhost:8428": victoria.address}
        machine.run(step("--netdata-listen"))
        with MockAgent(key=(machine.home / "netdata.keys").read_text().strip()) as agent:
            agent.connect(child)
            wait_until(lambda: child.metrics().get("gapless_netdata_agents") == 1, "the agent")

        (machine.home / "history").write_bytes(b"".join(to_text(history)))
        machine.run("curl --data-binary @history localhost:8428/api/v1/import/prometheus")

        def is_stored():
            victoria.flush()
            return b"orders_total" in victoria.get("/api/v1/export", **{"match[]": "orders_total"})

        wait_until(is_stored, "VictoriaMetrics to have the history")
        machine.run(step("max_rows_per_line"))
        wait_until(lambda: parent.export(["orders_total"]) == history, "the history")
        assert "orders_total" in machine.run(step("gaplessctl top"))
    netdata_port.release()


def test_upgrading_the_directories_that_the_release_left(cluster):
    record = unpack("stopped", cluster.directory)
    hub = Machine(cluster, "hub")
    child, parent = cluster.child(start=False, retention=0), hub.parent
    child.replace_data(cluster.directory / "child")
    data = hub.lib / "gapless-parent/gapless-parent-data"
    (hub.etc / "parent.toml").write_text(f'retention = "0"\nchild = ["{child.address}"]\n')

    def files(directory):
        return {path.relative_to(directory): path.read_bytes()
                for path in directory.rglob("*") if path.is_file()}

    released = files(shutil.copytree(cluster.directory / "parent", data))
    with following("upgrading.md") as step:
        # The release itself is not at hand, so its directory is found stopped.
        hub.run(step("cp -a").replace("systemctl stop gapless-parent\n", ""))
        hub.run(step("--check"))
        assert "migrating the store" in parent.log()
        assert_same(held_by(parent), record.samples["parent"])
        assert "disconnected" in hub.run(step("gaplessctl status"), codes=[NO])
        child.start()
        # The release left one child that is gone, and one that is paused and has a skipped span.
        hub.run("gaplessctl forget gone --yes; gaplessctl resume edge; gaplessctl resync edge")
        wait_complete(parent, child)
        assert "1 of 1 child identical" in hub.run(step("gaplessctl verify"))
        hub.run(step("after-upgrade"))
    assert not parent.is_running and files(data) == released
