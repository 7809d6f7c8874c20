import contextlib

import pytest

from harness.kubernetes.control_plane import ControlPlane, client_environment
from harness.kubernetes.mock_kubelet import Kubelet
from harness.kubernetes.release import Release, template


@pytest.fixture(scope="package")
def plane(program, tmp_path_factory):
    """Its tests are of the xdist_group "helm", which keeps them in one worker with one server."""
    for name in ("helm", "kubectl", "etcd", "kube-apiserver", "kube-controller-manager"):
        program(name)
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        plane.start()
        yield plane


@pytest.fixture
def release(plane):
    return Release(plane, "privileged")


@pytest.fixture
def kubelet_of(tmp_path):
    with contextlib.ExitStack() as kubelets:
        yield lambda release: kubelets.enter_context(Kubelet(release, tmp_path / release.namespace))


@pytest.fixture
def render(program, tmp_path):
    """`helm template`, with no cluster."""
    program("helm")
    return lambda values, **names: template(values, client_environment(tmp_path), **names)
