"""vmagent, which queues on its disk for VictoriaMetrics."""

import json
import re
import shutil
import time
from pathlib import Path
from typing import Callable, Iterator
from urllib.parse import urlencode

from bench.client import WRITE_PATH, metric_total, opened, post_each
from bench.data import DataSet
from bench.probes import file_bytes, seconds_until, wait_quiet
from bench.systems.pair import OWN_SERIES, Intake, peers_release, retention_days, scrape_config
from harness.peers import VictoriaMetrics, Vmagent
from harness.samples import series_name
from harness.timing import wait_until

_EXPORTED = re.compile(rb'\{"metric":(.*\}),"values":\[([^]]*)\],"timestamps":\[([^]]*)\]')


def program(name: str) -> Path:
    return Path(shutil.which(peers_release().program(name)) or name)


class Victoria(Intake):
    title = "VictoriaMetrics"
    import_path = "/api/v1/import/prometheus"
    child: Vmagent
    parent: VictoriaMetrics

    @staticmethod
    def version() -> str:
        return peers_release().version("victoria-metrics")

    def start_behind(self, data: DataSet) -> DataSet:
        data, queue = self.trial.prepared("victoria", data, program("vmagent"), self._prepare)
        self.link.target = self.start_store(retention_days(data))
        self._start_agent()
        self.child.stop()
        shutil.copytree(queue, self._queue(), dirs_exist_ok=True)
        self.child.start()
        return data

    def has_all(self, data: DataSet) -> bool:
        if metric_total(self.parent.address, "vm_rows_inserted_total") < data.samples:
            return False
        self.parent.flush()
        return True

    def start_collecting(self, data: DataSet) -> Callable[[], int]:
        exporter = self.serve(data)
        self.link.target = self.start_store()
        self._start_agent(scrape_config(exporter))
        self.link.hold()
        self.link.open()
        return lambda: exporter.served

    def start_store(self, days: int = 0) -> str:
        flags = [f"-retentionPeriod={days}d"] if days else []
        self.parent = self.trial.enter_context(
            VictoriaMetrics(self.trial.new_path(), flags, stock=True, release=peers_release()))
        return self.parent.address

    def finish_writes(self, data: DataSet) -> None:
        seconds_until(lambda: self.has_all(data), time.monotonic(), pause=0.005)

    def load_store(self, data: DataSet) -> DataSet:
        data = data.in_the_past()
        self._import(self.start_store(retention_days(data)), data)
        self.finish_writes(data)
        return data

    def bytes_at_rest(self) -> int:
        """Merged as far as it goes, and without its caches."""
        self.parent.stop()
        self.parent.start()
        self.parent.get("/internal/force_merge")
        wait_quiet(self.parent)
        self.parent.stop()
        return file_bytes(self.parent.home / "data/data", self.parent.home / "data/indexdb")

    def copy(self, data: DataSet) -> Iterator[bytes]:
        self.parent.flush()
        with opened(self.parent.address,
                    f"/api/v1/export?{urlencode({'match[]': OWN_SERIES})}") as response:
            for line in response:
                found = _EXPORTED.match(line)
                assert found, line[:200]
                series = series_name(json.loads(found[1])).encode()
                yield b"%s %s %s\n" % (series, found[2].replace(b"null", b"nan"), found[3])

    def _start_agent(self, config: str = "") -> None:
        flags = [f"-remoteWrite.url=http://{self.link.address}{WRITE_PATH}"]
        self.child = self.trial.enter_context(
            Vmagent(self.trial.new_path(), config, flags, stock=True, release=peers_release()))

    def _queue(self) -> Path:
        """Its name is a hash of the URL."""
        queue, = (self.child.home / "data/persistent-queue").iterdir()
        return queue

    def _import(self, address: str, data: DataSet) -> None:
        """A row at a time, so that the queue holds what scrapes would have left there."""
        post_each(address, self.import_path, data.bodies("text", max(1, 200_000 // data.series)))

    def _prepare(self, data: DataSet, directory: Path) -> None:
        self._start_agent()
        self._import(self.child.address, data)
        queued = "vmagent_remotewrite_block_size_rows_sum"
        wait_until(lambda: metric_total(self.child.address, queued) >= data.samples,
                   "vmagent to queue it all")
        self.child.stop()
        shutil.move(self._queue(), directory)
