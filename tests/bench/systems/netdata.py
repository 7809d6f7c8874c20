"""A Netdata child that streams to a Netdata parent, both with dbengine."""

import json
import subprocess
import uuid
from functools import partial
from typing import Callable, Iterator, Optional

from bench.data import DataSet
from bench.probes import file_bytes
from bench.systems.netdata_agent import PROGRAM, Config, NetdataAgent
from bench.systems.pair import Pair
from bench.trial import Trial
from harness.timing import SECOND, now, wait_until

HOST = "/host/edge/api/v1"
CHART_WIDTH = 10  # As in tool/netdata_plugin.cc.


class Netdata(Pair):
    title = "Netdata"
    poll_seconds = 0.2
    child: NetdataAgent
    parent: NetdataAgent

    def __init__(self, trial: Trial, round_trip_ms: int = 0) -> None:
        super().__init__(trial, round_trip_ms)
        self._progress = trial.home / "progress"
        self._live_since = 0

    @staticmethod
    def version() -> str:
        return subprocess.check_output([PROGRAM, "-v"], text=True)

    def start_behind(self, data: DataSet) -> DataSet:
        return self._load(data, self._start_parent())

    def has_all(self, data: DataSet) -> bool:
        if "edge" not in json.loads(self.parent.get("/api/v1/info"))["mirrored_hosts"]:
            return False
        return self._holds(self.parent, data)

    def start_collecting(self, data: DataSet) -> Callable[[], int]:
        self._live_since = now()
        self._start_child(data, self._start_parent())
        self.link.hold()
        self.link.open()
        return self._collected

    def load_store(self, data: DataSet) -> DataSet:
        data = self._load(data, {})
        self.parent = self.child
        return data

    def bytes_at_rest(self) -> int:
        """The samples' own tier, without the two coarser ones and the names."""
        self.parent.stop()
        return file_bytes(self.parent.directories["cache"] / "dbengine")

    def copy(self, data: DataSet) -> Iterator[bytes]:
        names = data.names()
        last = data.end // SECOND
        first = last - (data.rows - 1) * data.interval
        if self._live_since:
            first = min(chart["first_entry"] for chart in self._charts(self.parent)) + 1
            last = first + data.rows - 3
        for chart in range(self._count_charts(data)):
            table = wait_until(partial(self._table, chart, first - data.interval, last),
                               f"Netdata to answer for chart {chart}", timeout=10)
            heading, *lines = table.replace(b"null", b"nan").split()
            rows = [row for line in lines if first <= int((row := line.split(b","))[0]) <= last]
            times, *columns = map(b",".join, zip(*rows))
            for dimension, values in zip(heading.split(b",")[1:], columns):
                yield b"%s %s %s\n" % (names[int(dimension.strip(b'"d'))].encode(), values, times)

    def check(self, data: DataSet, by_order: bool = False) -> dict[str, float]:
        """Netdata has no milliseconds, so only the order of its rows can be compared."""
        return super().check(data, by_order=True)

    def is_good(self, counts: dict[str, int]) -> bool:
        """What Netdata collects it interpolates, so only steady values come back as they were."""
        if self._live_since:
            return counts["exact"] + counts["rounded"] > counts["samples"] / 2
        return super().is_good(counts)

    def _table(self, chart: int, after: int, before: int) -> Optional[bytes]:
        """A parent lists a chart some time before its queries find it."""
        try:
            return self.parent.get(f"{HOST}/data", chart=f"bench.c{chart}", after=after,
                                   before=before, format="csv", options="seconds,flip,unaligned")
        except AssertionError as fault:
            if "No metrics" not in str(fault):
                raise
            return None

    def _start_parent(self) -> Config:
        """Returns the stream.conf of its child."""
        key = str(uuid.uuid4())
        self.parent = self.trial.enter_context(
            NetdataAgent(self.trial.new_path().parent, "hub", {key: {"enabled": "yes"}}))
        self.link.target = self.parent.address
        return {"stream": {"enabled": "yes", "destination": self.link.address, "api key": key}}

    def _start_child(self, data: DataSet, stream: Config, *flags: str) -> None:
        self.child = NetdataAgent(self.trial.new_path().parent, "edge", stream)
        self.child.add_plugin(data.command("netdata-plugin", self._progress, *flags))
        self.trial.enter_context(self.child)

    def _load(self, data: DataSet, stream: Config) -> DataSet:
        """Anew for each run, since a parent asks only for the last day."""
        step = data.interval * SECOND
        data = data.ending(now() // step * step - step)
        self._start_child(data, stream, "--history")
        wait_until(lambda: self._collected() > 2, "Netdata to load", timeout=1800)
        wait_until(lambda: self._holds(self.child, data), "Netdata to show what it loaded")
        return data

    def _collected(self) -> int:
        return self._progress.stat().st_size if self._progress.exists() else 0

    def _holds(self, agent: NetdataAgent, data: DataSet) -> bool:
        ends = [chart["last_entry"] * SECOND for chart in self._charts(agent)]
        return len(ends) == self._count_charts(data) and min(ends) >= data.end

    @staticmethod
    def _charts(agent: NetdataAgent) -> list[dict[str, int]]:
        charts = json.loads(agent.get(f"{HOST}/charts"))["charts"]
        return [chart for name, chart in charts.items() if name.startswith("bench.")]

    @staticmethod
    def _count_charts(data: DataSet) -> int:
        return -(-data.series // CHART_WIDTH)
