"""What a real child makes of the chart's job, for pods as Kubernetes's discovery describes them."""

import json

import pytest
import yaml

from harness.kubernetes.release import config_files, parse
from harness.prometheus.scraping import Target
from harness.timing import wait_until

META = "__meta_kubernetes_pod_"


@pytest.fixture
def scraping(cluster, render, tmp_path):
    def start(targets, **pods):
        objects = parse(render({"child": {"scrape": {"pods": pods}}}))
        workload = objects["DaemonSet", "gapless-child"]
        [job] = yaml.safe_load(config_files(workload, tmp_path)["prometheus.yml"])["scrape_configs"]
        del job["kubernetes_sd_configs"]
        (tmp_path / "static.yml").write_text(json.dumps({"scrape_configs": [
            job | {"static_configs": targets, "scrape_interval": "2s"}]}))
        return cluster.child(scrape_config=tmp_path / "static.yml")

    return start


def pod(name, ports=({},), ip="127.0.0.1", phase="Running", **annotations):
    """A target for each port. {} stands for a container that declares none."""
    common = {"name": name, "ip": ip, "phase": phase, "node_name": "node-a"} | {
        f"annotation_prometheus_io_{key}": str(value)
        for key, value in ({"scrape": "true"} | annotations).items()}
    return [{"targets": [ip], "labels": {"__meta_kubernetes_namespace": "shop"} | {
        META + key: value for key, value in (common | {"container_init": "false"} | one).items()}}
        for one in ports]


def declared(site, protocol="TCP", init=False):
    return {"container_port_number": str(site.server_port), "container_port_protocol": protocol,
            "container_init": json.dumps(init)}


def test_each_annotated_pod_has_the_targets_that_the_docs_give(scraping):
    with Target() as site, Target() as other:
        port, several = site.server_port, [declared(site), declared(other), {}]
        child = scraping([
            *pod("several", several, port=port),
            *pod("undeclared", port=port, path="stats", scheme="https"),
            *pod("six", ip="::1", port=port, path="/stats"),
            *pod("sidecar", [declared(site, init=True)], port=port),
            *pod("declared", [declared(site), declared(other, "UDP"),
                              declared(other, init=True), {}]),
            *pod("portless"), *pod("unwilling", several, scrape="false"),
            *(target for phase in ("Pending", "Succeeded", "Failed")
              for target in pod(phase, port=port, phase=phase))])
        targets = wait_until(lambda: child.status().scrape_targets, "the targets")
    plain = f"http://{site.address}/metrics"
    assert sorted((one.labels["pod"], one.url) for one in targets) == [
        ("declared", plain), ("several", plain), ("sidecar", plain),
        ("six", f"http://[::1]:{port}/stats"), ("undeclared", f"https://{site.address}/stats")]
    for one in targets:
        assert (one.labels["namespace"], one.labels["node"]) == ("shop", "node-a")


def test_a_pod_that_sends_too_much_or_redirects_fails_alone_and_none_can_pose_as_another(scraping):
    with Target() as many, Target() as long, Target() as moved, Target() as posing:
        many.serve(b"".join(b'm{i="%d"} 1\n' % index for index in range(5001)))
        long.serve(b"# filler\n" * 500_000)
        moved.serve(b"", {"Location": posing.url}, 302)
        posing.serve(b'm{namespace="bank"} 1\ngo_threads 1\n')
        sites = {"many": many, "long": long, "moved": moved, "posing": posing}
        dropping = {"action": "drop", "source_labels": ["__name__"], "regex": "go_.*"}
        child = scraping([pod(name, port=site.server_port)[0] for name, site in sites.items()],
                         metricRelabelConfigs=[dropping])
        causes = {"many": "5000", "long": "4MiB", "moved": "302"}
        wait_until(lambda: {one.labels["pod"] for one in child.status().scrape_targets
                            if causes.get(one.labels["pod"], "?") in one.last_error} == set(causes),
                   "each scrape to fail")
        [series] = wait_until(lambda: child.export(["m", "go_threads"]), "samples")
    assert 'exported_namespace="bank"' in series and ',namespace="shop"' in series
