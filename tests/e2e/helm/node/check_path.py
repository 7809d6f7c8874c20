"""The manual's path for Kubernetes as it is typed, for `./run test-packaging cluster`."""

import functools

from harness.kubernetes.node.cluster import IMAGE, NODE
from harness.manual import recipe
from harness.paths import ROOT


def test_the_path_installs_changes_and_scales(kubernetes):
    def shell(commands):
        return kubernetes.run(["bash", "-ec", f'cd "$0"; {commands}', ROOT])

    def rolled_out():
        shell("kubectl -n gapless rollout status statefulset/gapless-parent --timeout=5m")

    block = functools.partial(recipe, "kubernetes.md")
    # The node has the image already, and no registry.
    _, install = block("docker build").split("\n", 1)
    assert "Succeeded" in shell(install.replace("YOUR-REGISTRY/gapless", IMAGE["repository"])
                                .replace("image.tag=1", f"image.tag={IMAGE['tag']}"))
    assert NODE in shell(block("-- gaplessctl status").strip() + " --wait")
    assert len(shell(block("{.data.parent-read}"))) >= 32

    shell(block("retention=180d"))
    rolled_out()
    assert "180d" in shell("kubectl -n gapless get configmaps,statefulsets -o yaml")

    shell(block("replicas=3"))
    rolled_out()
    parents = shell("kubectl -n gapless get pods -l app.kubernetes.io/component=parent -o name")
    assert len(parents.split()) == 3
    assert "Succeeded" in shell("helm test gapless -n gapless")
