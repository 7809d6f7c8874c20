"""What a child that collects writes to its disk."""

import contextlib
import subprocess
import time
from pathlib import Path

from bench.data import DataSet
from bench.exporter import Exporter
from bench.probes import written_bytes
from bench.scenarios import SEAL_ROWS, Figures
from bench.systems.pair import Pair
from bench.trial import Trial
from harness.cluster import Cluster

TARGETS = 10
SERIES_EACH = 10
WARM_UP_SECONDS = 60
SECONDS_A_DAY = 24 * 3600


def _card(trial: Trial) -> Path:
    """A file system of its own, on which no other process's sync has pages written twice."""
    place = trial.new_path()
    place.mkdir()
    image = place.with_suffix(".img")
    subprocess.run(["/sbin/mkfs.ext4", "-q", "-b", "4096", image, "512M"], check=True,
                   capture_output=True)
    subprocess.run(["mount", "-o", "loop", image, place], check=True)
    trial.callback(lambda: subprocess.run(["umount", "--lazy", place], check=True))
    return place / "data"


def flash(_: type[Pair], trial: Trial) -> Figures:
    """Two children with a parent each, through two sealings."""
    seconds = trial.scaled(2 * SEAL_ROWS, least=60)
    data = DataSet("backlog", TARGETS * SERIES_EACH, rows=2 * WARM_UP_SECONDS + seconds)
    pages = [[line for line in page.splitlines(keepends=True) if not line.startswith(b"#")]
             for page in data.bodies("page")]
    cluster = trial.enter_context(contextlib.closing(Cluster(trial.new_path().parent)))
    children, exporters = {}, []
    for figure, sync_interval in (("usual", None), ("spaced", "30s")):
        targets = [trial.enter_context(contextlib.closing(
            Exporter(b"".join(lines[first:first + SERIES_EACH]) for lines in pages)))
            for first in range(0, data.series, SERIES_EACH)]
        children[figure] = cluster.child(
            host_metrics=None, sync_interval=sync_interval, data_dir=_card(trial),
            scrape=[f"job{n}=http://{target.address}/metrics" for n, target in enumerate(targets)])
        cluster.parent(children[figure])
        exporters += targets
    time.sleep(WARM_UP_SECONDS)
    before = {figure: written_bytes(child) for figure, child in children.items()}
    time.sleep(seconds)
    if min(exporter.served for exporter in exporters) < seconds:
        raise AssertionError("a target was not scraped each second")
    return {figure: (written_bytes(child) - before[figure]) * SECONDS_A_DAY / seconds / 1e6
            for figure, child in children.items()}
