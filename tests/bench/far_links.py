"""What a link costs and carries, with real TCP between two network namespaces."""

import contextlib
import time
from urllib.parse import urlencode

from bench.client import WRITE_PATH, metric_total
from bench.data import DataSet
from bench.exporter import Exporter
from bench.probes import seconds_until
from bench.scenarios import TRACE, Figures, shortened
from bench.systems.gapless import Gapless
from bench.systems.pair import OWN_SERIES, SCRAPE_JOB, Pair, peers_release, scrape_config
from bench.trial import Trial
from harness.cluster import Cluster
from harness.credentials import SECRET
from harness.far_link import KBIT, FarLink
from harness.far_pair import PORT, FarPair
from harness.peers import VictoriaMetrics, Vmagent
from harness.timing import wait_until

NOISY_HOURS = DataSet("noisy", series=40, rows=7200)
WARM_UP_MINUTES = 3
QUIET_MINUTES = 20
SEND_MINUTES = 15
SEND_ROUNDS = 2
MINUTES_A_MONTH = 30 * 24 * 60


def _far_link(trial: Trial) -> FarLink:
    return trial.enter_context(contextlib.closing(FarLink()))


def _cluster(trial: Trial) -> Cluster:
    return trial.enter_context(contextlib.closing(Cluster(trial.new_path().parent)))


def _sensors(trial: Trial, link: FarLink, series: int, minutes: int) -> Exporter:
    data = DataSet("noisy", series, rows=minutes + 2, interval=60)
    with link.site.entered():
        return trial.enter_context(contextlib.closing(Exporter(data.bodies("page"))))


def _bytes_in(link: FarLink, seconds: float) -> tuple[int, int]:
    """With the headers of TCP and IP, and without."""
    before = link.bytes, link.payload_bytes
    time.sleep(seconds)
    return link.bytes - before[0], link.payload_bytes - before[1]


def _demand(is_met: bool, fault: str) -> None:
    if not is_met:
        raise AssertionError(fault)


def quiet(system: type[Pair], trial: Trial) -> Figures:
    """Five series a minute, without TLS."""
    series, minutes = 5, trial.scaled(QUIET_MINUTES)
    link = _far_link(trial)
    sensors = _sensors(trial, link, series, WARM_UP_MINUTES + minutes)
    address = f"{link.centre.host}:{PORT}"
    if system is Gapless:
        cluster = _cluster(trial)
        with link.centre.entered():
            parent = cluster.parent(grpc_listen=address, insecure=True)
        with link.site.entered():
            cluster.child(parent=address, interval="1m",
                          scrape=f"{SCRAPE_JOB}=http://{sensors.address}/metrics")
        counter = parent.http_address, "gapless_replication_samples_total"
    else:
        with link.centre.entered():
            store = trial.enter_context(VictoriaMetrics(
                trial.new_path(), [f"-httpListenAddr={address}"], stock=True,
                release=peers_release()))
        with link.site.entered():
            trial.enter_context(Vmagent(
                trial.new_path(), scrape_config(sensors, "1m"),
                [f"-remoteWrite.url=http://{address}{WRITE_PATH}"], stock=True,
                release=peers_release()))
        counter = store.address, "vm_rows_inserted_total"

    def received() -> float:
        with link.centre.entered():
            return metric_total(*counter)

    wait_until(lambda: sensors.served >= WARM_UP_MINUTES, "the first rows", 120 * WARM_UP_MINUTES)
    time.sleep(30)  # Both ends of the measurement lie between two rows.
    before = received()
    on_link, payload = _bytes_in(link, 60 * minutes)
    _demand(received() - before >= series * minutes, "some rows did not arrive")
    per_hour = 60 / minutes / 1000
    return {"on_link": on_link * per_hour, "payload": payload * per_hour}


def satellite(_: type[Pair], trial: Trial) -> Figures:
    """Twenty priority series a minute. The host's metrics are held back."""
    series, send_minutes = 20, trial.scaled(SEND_MINUTES, least=2)
    minutes = SEND_ROUNDS * send_minutes
    link = _far_link(trial)
    link.delay_seconds = 0.3
    sensors = _sensors(trial, link, series, 2 * send_minutes + minutes)
    pair = FarPair(_cluster(trial), link, host_metrics="on", interval="1m", metered="on",
                   scrape=f"{SCRAPE_JOB}=http://{sensors.address}/metrics",
                   priority=f'{{job="{SCRAPE_JOB}",__name__!~"up|scrape_.*"}}',
                   send_interval=f"{send_minutes}m", link_budget="50MB/30d")
    link.is_up = True
    time.sleep(60 * (send_minutes + 1))  # The first round has the names.
    before = pair.copied()
    on_link, _payload = _bytes_in(link, 60 * minutes)
    arrived = pair.copied() - before
    _demand(abs(arrived - series * minutes) <= series, f"{arrived} samples arrived")
    return {"month": on_link * MINUTES_A_MONTH / minutes / 1e6}


def refused(_: type[Pair], trial: Trial) -> Figures:
    """The first hour of a child with a wrong token, which is its dearest."""
    link = _far_link(trial)
    pair = FarPair(_cluster(trial), link, token=f"{SECRET}-wrong")
    link.is_up = True
    on_link, _payload = _bytes_in(link, trial.scaled(3600))
    _demand("the peer says" in pair.child.log(), "the child was never refused")
    return {"hour": on_link / 1000}


def _share_of_thin_link(trial: Trial, data: DataSet, loss: float = 0) -> float:
    """A bundle has each sample and each name once, and nothing that a link adds."""
    source = Gapless(trial)
    data = source.start_behind(shortened(trial, data))
    needed_bytes = len(source.child.request("GET", "/api/v1/bundle?parent=nobody").body)
    source.child.stop()
    link = _far_link(trial)
    link.bytes_per_second, link.delay_seconds, link.loss = 9.6 * KBIT, 0.3, loss
    pair = FarPair(_cluster(trial), link)
    with link.site.entered():
        pair.child.stop()
        pair.child.replace_data(source.child.data_dir)
        pair.child.start()
    link.is_up = True
    seconds = seconds_until(lambda: pair.at_parent("completion_ratio") == 1, time.monotonic(),
                            pause=0.1)
    with link.centre.entered():
        copy = pair.parent.request("GET", f"/api/v1/export?{urlencode({'match[]': OWN_SERIES})}")
    counts = data.compare([copy.body])
    _demand(source.is_good(counts), f"the copy differs: {counts}")
    return 100 * needed_bytes / link.bytes_per_second / seconds


def thin(_: type[Pair], trial: Trial) -> Figures:
    return {"noisy": _share_of_thin_link(trial, NOISY_HOURS),
            "lossy": _share_of_thin_link(trial, NOISY_HOURS, loss=0.02),
            "trace": _share_of_thin_link(trial, TRACE)}
