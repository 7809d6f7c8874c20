"""Prometheus in agent mode, which sends its write-ahead log to a Prometheus server."""

import json
from dataclasses import replace
from typing import Callable, Iterator

from bench.client import WRITE_PATH, metric_total, post_each
from bench.data import DataSet
from bench.probes import file_bytes
from bench.systems.pair import Pair, peers_release, scrape_config
from harness import peers
from harness.samples import series_name
from harness.timing import DAY, SECOND, now

LOAD_ROWS_EACH = 5
SQUEEZE = 10
LEAD = 10 * SECOND


class Prometheus(Pair):
    title = "Prometheus"
    poll_seconds = 0.2
    send_delay_seconds = 8
    child: peers.Prometheus
    parent: peers.Prometheus
    _appended = -1.0

    @staticmethod
    def version() -> str:
        return peers_release().version("prometheus")

    def start_behind(self, data: DataSet) -> DataSet:
        """An agent sends nothing from before its start, and takes nothing over 10 minutes ahead."""
        self._start_both()
        span = data.rows * data.interval * SECOND // SQUEEZE
        data = replace(data, squeeze=SQUEEZE).ending(now() // SECOND * SECOND + LEAD + span)
        post_each(self.child.address, WRITE_PATH, data.bodies("write", LOAD_ROWS_EACH))
        return data

    def has_all(self, data: DataSet) -> bool:
        appended = metric_total(self.parent.address, "prometheus_tsdb_head_samples_appended_total")
        # Only in a pause, since each look costs the server time.
        if appended == self._appended and metric_total(
                self.parent.address, "prometheus_tsdb_out_of_bound_samples_total"):
            raise AssertionError("the server refused samples as too old, so it will never have all")
        self._appended = appended
        return appended >= data.samples

    def start_collecting(self, data: DataSet) -> Callable[[], int]:
        exporter = self.serve(data)
        self._start_both(scrape_config(exporter))
        self.link.hold()
        self.link.open()
        return lambda: exporter.served

    def load_store(self, data: DataSet) -> DataSet:
        data = data.in_the_past()
        self._start_server()
        post_each(self.parent.address, WRITE_PATH, data.bodies("write", LOAD_ROWS_EACH))
        return data

    def bytes_at_rest(self) -> int:
        """A snapshot, which is the block that the samples would become."""
        post_each(self.parent.address, "/api/v1/admin/tsdb/snapshot", [b""])
        return file_bytes(self.parent.home / "data/snapshots")

    def copy(self, data: DataSet) -> Iterator[bytes]:
        end = (data.end or now()) / SECOND
        for name in {series.partition("{")[0] for series in data.names()}:
            answer = self.parent.get("/api/v1/query", query=f"{name}[{2 * DAY}ms]", time=end)
            for series in json.loads(answer)["data"]["result"]:
                times, values = zip(*series["values"])
                millis = ",".join(str(round(time * SECOND)) for time in times)
                yield f"{series_name(series['metric'])} {','.join(values)} {millis}\n".encode()

    def _start_server(self) -> None:
        self.parent = self.trial.enter_context(peers.Prometheus(
            self.trial.new_path(), flags=["--web.enable-admin-api"], release=peers_release()))

    def _start_both(self, config: str = "") -> None:
        self._start_server()
        self.link.target = self.parent.address
        config += f"remote_write: [{{url: 'http://{self.link.address}{WRITE_PATH}'}}]\n"
        self.child = self.trial.enter_context(
            peers.Prometheus(self.trial.new_path(), config, is_agent=True, release=peers_release()))
