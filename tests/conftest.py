import os
import shutil
import subprocess

import pytest

from harness.cluster import Cluster
from harness.credentials import Authority
from harness.far_link import FarLink
from harness.paths import clean_environment
from harness.peers import CURRENT, INSTALLED
from harness.writer import Writer

LOG_TAIL_BYTES = 6000
MAX_LOGS_SHOWN = 8


@pytest.fixture
def cluster(tmp_path, request):
    cluster = Cluster(tmp_path)
    yield cluster
    deaths = [service.death() for service in cluster.services if service.death()]
    cluster.close()
    assert not deaths, "\n".join([*deaths, *map(log_tail, cluster.services[:MAX_LOGS_SHOWN])])
    if not getattr(request.node, "has_failed", False):
        shutil.rmtree(tmp_path)


@pytest.fixture
def child(cluster):
    return cluster.child()


@pytest.fixture
def writer(child):
    return Writer(child)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def far_link(needs):
    try:
        link = FarLink()
    except OSError as fault:
        needs(f"network namespaces and /dev/net/tun: {fault}")
    yield link
    link.close()


@pytest.fixture
def figure(record_property):
    """Takes a measurement in words, for the summary at the end of the run."""
    return lambda text: record_property("figure", text)


@pytest.fixture(scope="session")
def needs():
    """Ends a test for which the machine lacks something. In CI a skip would go unnoticed."""
    end = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return lambda what: end(f"needs {what}")


@pytest.fixture(scope="session")
def program(needs):
    """Finds a program that Debian lacks."""
    return lambda name: shutil.which(name) or needs(name)


@pytest.fixture(scope="session")
def current():
    """Debian unstable's peers. One day they will not start on this system, which is no failure."""
    if fault := CURRENT.fault():
        pytest.skip(f"needs the current Prometheus and VictoriaMetrics: {fault}")
    return CURRENT


@pytest.fixture(params=[INSTALLED, CURRENT], ids=lambda release: release.name)
def peers(request):
    """Runs a test against the system's own peers, and against the current ones."""
    return request.getfixturevalue("current") if request.param == CURRENT else INSTALLED


@pytest.fixture
def shell(program, tmp_path):
    """Runs a script that may use grpcurl, and returns what it printed."""
    program("grpcurl")

    def run(script):
        result = subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, text=True,
                                env=clean_environment(), capture_output=True, timeout=60)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout

    return run


def log_tail(service):
    return service.log()[-LOG_TAIL_BYTES:]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and (cluster := item.funcargs.get("cluster")):
        item.has_failed = True
        for service in cluster.services[:MAX_LOGS_SHOWN]:
            report.sections.append((f"log of {service.name} in {service.home}", log_tail(service)))


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    figures = [f"{report.head_line}: {text}" for report in reports
               for name, text in report.user_properties if name == "figure"]
    if figures:
        terminalreporter.section("measured")
        terminalreporter.line("\n".join(sorted(figures)))
