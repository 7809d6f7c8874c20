"""The recorded trace: half an hour of node_exporter and Prometheus, scraped each second."""

import csv
import lzma

from harness.paths import ROOT
from harness.samples import Samples, parse_series, series_name, to_bits


def load_trace(end: int) -> Samples:
    """Shifted so that its last row is at `end`."""
    with lzma.open(ROOT / "tests/data/host-1s.csv.xz", "rt", newline="") as file:
        (_, *recorded_times), *columns = zip(*csv.reader(file))
    shift = end - int(recorded_times[-1])
    times = [int(time) + shift for time in recorded_times]
    return {series_name(parse_series(heading)): dict(zip(times, to_bits(map(float, cells))))
            for heading, *cells in columns}
