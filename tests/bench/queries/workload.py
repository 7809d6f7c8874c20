"""The nodes that the stores hold, and the queries that they are asked."""

from dataclasses import dataclass
from typing import Iterator, NamedTuple, Self
from urllib.parse import urlencode

from bench.data import DataSet
from bench.trial import Trial
from harness.timing import HOUR, MINUTE, SECOND

NODES = 200
NODE_SERIES = 500
CPU_SERIES = 16
INTERVAL = 15 * SECOND
# Two, so that the dashboard's node is not alone in any span of a store.
WHOLE_NODES = 2
RECENT_HOURS = 2
PANEL_POINTS = 1000
# Grafana rounds a panel's step to the nearest of these, and takes none below the scrape interval.
_STEPS = (15 * SECOND, 20 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE)

# Published dashboards know nothing of `child`, and choose their node by these labels.
NODE = 'instance="node-1:9100",job="node"'
_CORES = "scalar(count(count by (cpu) (node_cpu_seconds_total{$node})))"
_DISKS = 'device=~"[a-z]+|nvme[0-9]+n[0-9]+|mmcblk[0-9]+"'
_MOUNTS = 'fstype!~"tmpfs|rootfs"'
DASHBOARD = (
    '100 * (1 - avg(rate(node_cpu_seconds_total{$node,mode="idle"}[$rate])))',
    *(f'sum by (instance) (irate(node_cpu_seconds_total{{$node,{modes}}}[$rate])) / {_CORES}'
      for modes in ('mode="system"', 'mode="user"', 'mode="iowait"', 'mode=~".*irq"')),
    "sum by (mode) (rate(node_cpu_seconds_total{$node}[$rate]))",
    'sum by (cpu) (rate(node_cpu_seconds_total{$node,mode!="idle"}[$rate]))',
    "node_load1{$node}",
    f"node_load5{{$node}} / {_CORES}",
    "rate(node_pressure_cpu_waiting_seconds_total{$node}[$rate])",
    "rate(node_context_switches_total{$node}[$rate])",
    "node_memory_MemTotal_bytes{$node}",
    "node_memory_MemTotal_bytes{$node} - node_memory_MemFree_bytes{$node}"
    " - (node_memory_Cached_bytes{$node} + node_memory_Buffers_bytes{$node}"
    " + node_memory_SReclaimable_bytes{$node})",
    "100 * (1 - node_memory_MemAvailable_bytes{$node} / node_memory_MemTotal_bytes{$node})",
    "node_memory_SwapTotal_bytes{$node} - node_memory_SwapFree_bytes{$node}",
    "rate(node_vmstat_pgmajfault{$node}[$rate])",
    f"100 - 100 * node_filesystem_avail_bytes{{$node,{_MOUNTS}}}"
    f" / node_filesystem_size_bytes{{$node,{_MOUNTS}}}",
    f"rate(node_disk_read_bytes_total{{$node,{_DISKS}}}[$rate])",
    f"rate(node_disk_written_bytes_total{{$node,{_DISKS}}}[$rate])",
    "irate(node_disk_writes_completed_total{$node}[$rate])",
    "rate(node_disk_io_time_seconds_total{$node}[$rate])",
    'rate(node_network_receive_bytes_total{$node,device!="lo"}[$rate]) * 8',
    'rate(node_network_transmit_bytes_total{$node,device!="lo"}[$rate]) * 8',
    "rate(node_netstat_Tcp_RetransSegs{$node}[$rate])"
    " / rate(node_netstat_Tcp_OutSegs{$node}[$rate])",
    "max_over_time(node_sockstat_TCP_inuse{$node}[$rate])",
    "node_filefd_allocated{$node} * on (instance) group_left (nodename) node_uname_info{$node}",
)
FLEET = "sum by (child) (rate(node_cpu_seconds_total[5m]))"


class Query(NamedTuple):
    text: str
    span: int
    step: int

    def form(self, end: int) -> str:
        """Grafana puts both ends on multiples of the step."""
        return urlencode({"query": self.text, "step": self.step // SECOND,
                          "start": (end - self.span) // self.step * self.step // SECOND,
                          "end": end // self.step * self.step // SECOND})


def _panel(text: str, span: int) -> Query:
    step = min(_STEPS, key=lambda step: abs(step - span / PANEL_POINTS))
    rate_interval = max(step + INTERVAL, 4 * INTERVAL)
    return Query(text.replace("$node", NODE).replace("$rate", f"{rate_interval // SECOND}s"),
                 span, step)


def _rows(hours: int) -> int:
    return hours * HOUR // INTERVAL


@dataclass(frozen=True)
class Workload:
    """As in tool/nodes.h. The samples begin an hour before the queries, to fill their windows."""

    nodes: int
    week_hours: int
    day_hours: int

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(trial.scaled(NODES, WHOLE_NODES), trial.scaled(7 * 24), trial.scaled(24))

    @property
    def data(self) -> DataSet:
        return DataSet("backlog", self.nodes * NODE_SERIES, _rows(self.week_hours + 1),
                       INTERVAL // SECOND)

    def samples(self, node: int) -> int:
        if node < WHOLE_NODES:
            return NODE_SERIES * self.data.rows
        return (CPU_SERIES * _rows(self.day_hours + 1)
                + (NODE_SERIES - CPU_SERIES) * _rows(RECENT_HOURS))

    @property
    def all_samples(self) -> int:
        return sum(map(self.samples, range(self.nodes)))

    def bodies(self, data: DataSet, together: bool) -> Iterator[bytes]:
        """Unless they come `together`, an empty body ends each node."""
        return data.printed_bodies("nodes", self.nodes, WHOLE_NODES, _rows(self.day_hours + 1),
                                   _rows(RECENT_HOURS), *["--together"] * together)

    def queries(self) -> dict[str, list[Query]]:
        """By the figure that they are timed for."""
        return {"hour": [_panel(text, HOUR) for text in DASHBOARD],
                "week": [_panel(text, self.week_hours * HOUR) for text in DASHBOARD],
                "fleet": [_panel(FLEET, self.day_hours * HOUR)]}
