import pytest

from harness.kubernetes.node import cluster


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    """Most machines cannot run it, so its tests are skipped there even under CI=true."""
    if lacking := cluster.obstacle():
        pytest.skip(f"a real kubelet needs {lacking}")
    with cluster.Cluster() as kubernetes:
        kubernetes.start(tmp_path_factory.mktemp("node"))
        yield kubernetes


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when != "teardown" and "kubernetes" in item.funcargs:
        report.sections.append(("the cluster", item.funcargs["kubernetes"].describe()))


def pytest_collection_modifyitems(items):
    """They take minutes in one worker, so they start first, and the other tests run beside them."""
    items.sort(key=lambda item: "kubernetes" not in item.fixturenames)
