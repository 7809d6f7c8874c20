import pytest

from harness.kubernetes.control_plane import ControlPlane
from harness.prometheus.scraping import Target

from .objects import Namespace


@pytest.fixture(scope="package")
def plane(program, tmp_path_factory):
    """Its tests are of one xdist_group, which keeps them in one worker with one server."""
    for name in ("etcd", "kube-apiserver", "kube-controller-manager"):
        program(name)
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        plane.start()
        yield plane


@pytest.fixture
def namespace(plane, tmp_path):
    return Namespace(plane, tmp_path)


@pytest.fixture
def target():
    with Target() as target:
        yield target
