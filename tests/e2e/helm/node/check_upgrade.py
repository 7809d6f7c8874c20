"""An upgrade from the chart and image of release 0.1.0, for `./run test-packaging cluster`."""

import json
import os

import pytest

from harness.kubernetes.node.cluster import IMAGE, NODE
from harness.kubernetes.node.installation import TIMEOUT, Installation
from harness.kubernetes.release import CHART, NAME
from harness.timing import wait_until

EVERYTHING = '{__name__=~".%2B"}'


def holds(now, before):
    return all(samples.items() <= now.get(child, {}).get(series, {}).items()
               for child in before for series, samples in before[child].items())


def test_an_upgrade_with_the_former_values_keeps_every_sample(kubernetes, figure):
    release = Installation(kubernetes, "privileged")
    release.helm("install", NAME, os.environ["GAPLESS_RELEASED_CHART"], "-f", "-",
                 text=json.dumps({"image": IMAGE | {"tag": "released"}}))
    parents, [child] = release.settle()
    written = {NODE: release.write(child, "before")}

    # A child from outside, which is gone by the upgrade. So the parents cannot fetch it again.
    release.add_secret("outside", {"ca.crt": release.secrets()["gapless-parent-tls"]["ca.crt"],
                                   "token": release.secrets()["gapless-tokens"]["parent-supply"]})
    outside = ["gapless-child", "--tls-ca=/secret/ca.crt", "--peer-token-file=/secret/token",
               f"--tls-server-name=gapless-parent.{release.namespace}.svc"]

    def start_outside(name):
        release.start_pod(name, [*outside, f"--name={name}",
                                 *(f"--parent={pod.address}:7420" for pod in parents)],
                          secret="outside", image=f"{IMAGE['repository']}:released")
        for pod in parents:
            wait_until(lambda: name in release.client("parent-read").export(pod, "node_load1"),
                       f"{name} at {pod.name}", TIMEOUT)
        release.kubectl("delete", "pod", name)

    start_outside("gone")
    release.wait_for_copies(parents, "before", written)
    readers = {"parent": release.client("parent-read"), "child": release.client("child-admin")}
    before = [readers[pod.role].export(pod, EVERYTHING) for pod in (*parents, child)]
    tokens = release.secrets()["gapless-tokens"]

    with pytest.raises(AssertionError, match="gapless-check"):
        release.helm("upgrade", NAME, CHART, "--reuse-values")
    assert "image.tag" in release.kubectl("logs", "job/gapless-check", "--all-containers")
    assert release.settle() == [parents, [child]]

    release.helm("upgrade", NAME, CHART, "--reuse-values", "--set", f"image.tag={IMAGE['tag']}")
    old = {pod.uid for pod in (*parents, child)}
    parents, [child] = release.settle()
    assert old.isdisjoint(pod.uid for pod in (*parents, child))
    assert release.secrets()["gapless-tokens"] == tokens
    for pod, held in zip((*parents, child), before):
        assert holds(readers[pod.role].export(pod, EVERYTHING), held), pod.name
    figure("samples kept by each pod: " + ", ".join(
        str(sum(len(samples) for one in held.values() for samples in one.values()))
        for held in before))

    release.wait_for_copies(parents, "after", {NODE: release.write(child, "after")})
    release.wait_until_identical(parents)
    start_outside("older")
    release.kubectl("annotate", "pod", child.name, "prometheus.io/scrape=true",
                    "prometheus.io/scheme=https", "prometheus.io/port=7411")
    for pod in parents:
        wait_until(lambda: release.query(pod, 'up{job="kubernetes-pods"} == 1')["data"]["result"],
                   "today's defaults to scrape a pod", TIMEOUT)
    release.helm("test", NAME)
