"""What native histograms take on disk."""

import contextlib

from bench.client import WRITE_PATH, metric_total, post_each
from bench.probes import file_bytes
from bench.scenarios import Figures
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair, peers_release
from bench.trial import Trial
from harness.cluster import Cluster
from harness.peers import Prometheus
from harness.prometheus.histograms import contents, latencies, read_series, time_series, write_body
from harness.prometheus.prompb import labels_of
from harness.timing import HOUR, SECOND, now

SERIES = 200
ROWS = 480  # Two hours, which is one block of Prometheus's.
INTERVAL = 15 * SECOND


def histogram_disk(system: type[Pair], trial: Trial, observations: float) -> Figures:
    """Each sample adds about so many observations."""
    rows = trial.scaled(ROWS)
    start = (now() // (2 * HOUR) - 1) * 2 * HOUR
    times = range(start, start + rows * INTERVAL, INTERVAL)
    all_series = [time_series({"__name__": "request_duration_seconds", "job": "api",
                               "instance": f"host-{number // 20}", "path": f"/{number % 20}"},
                              histograms=latencies(times, number, observations))
                  for number in range(SERIES)]
    bodies = (write_body([time_series(labels_of(series), histograms=[series.histograms[row]])
                          for series in all_series]) for row in range(rows))
    if system is Gapless:
        cluster = trial.enter_context(contextlib.closing(Cluster(trial.new_path().parent)))
        child = cluster.child()
        post_each(child.http_address, WRITE_PATH, bodies)
        child.restart()
        if contents(read_series(child.http_address)) != contents(all_series):
            raise AssertionError("the histograms that are read are not those that were written")
        child.stop()
        return {"disk": child.disk_bytes() / SERIES / rows}
    server = trial.enter_context(Prometheus(
        trial.new_path(), flags=["--web.enable-admin-api", "--enable-feature=native-histograms"],
        release=peers_release()))
    post_each(server.address, WRITE_PATH, bodies)
    if metric_total(server.address, "prometheus_tsdb_head_samples_appended_total") != SERIES * rows:
        raise AssertionError("Prometheus has not stored each histogram")
    post_each(server.address, "/api/v1/admin/tsdb/snapshot", [b""])
    return {"disk": file_bytes(server.home / "data/snapshots") / SERIES / rows}
