"""The data directories of a child and its parent, packed with a record of what they hold."""

import json
import lzma
import shutil
import tarfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness.paths import ROOT
from harness.prometheus.receiver import Receiver
from harness.rpc import enum_name
from harness.samples import Samples, series_name, to_bits
from harness.service import Service
from harness.timing import millis

ENDINGS = ["stopped", "killed"]
# Progress is kept by URL, so the URL cannot have a free port in it. The receiver is its proxy.
FORWARD_URL = "http://receiver.test/api/v1/write"


@dataclass
class Record:
    """It is record.json in each archive. Series have the label child."""

    # By role: what was written to the service, or has reached it.
    samples: dict[str, Samples]
    # By role: what the release answered just before the end. See describe().
    descriptions: dict[str, dict[str, Any]]
    # The child has these, and the parent was told to go without them.
    skipped: Samples
    # The receiver has answered these with 200, and those with 400.
    forwarded: Samples
    refused: Samples


def archive_of(ending: str) -> Path:
    return ROOT / f"tests/data/release-0.1.0/{ending}.tar.xz"


def pack(ending: str, record: Record, child: Service, parent: Service) -> None:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    record_file = child.home / "record.json"
    record_file.write_text(json.dumps(asdict(record), indent=1))
    archive_of(ending).parent.mkdir(exist_ok=True)
    with (lzma.open(archive_of(ending), "wb", preset=9 | lzma.PRESET_EXTREME) as packed,
          tarfile.open(fileobj=packed, mode="w") as archive):
        archive.add(record_file, record_file.name, filter=without_owner)
        for service in (child, parent):
            archive.add(service.data_dir, service.role, filter=without_owner)


def unpack(ending: str, directory: Path) -> Record:
    """Leaves the data directories `child` and `parent` in `directory`."""
    shutil.unpack_archive(archive_of(ending), directory)
    # JSON has turned the times, which are keys, into text.
    return Record(**json.loads((directory / "record.json").read_text(), object_hook=lambda fields: {
        int(key) if key.isdigit() else key: value for key, value in fields.items()}))


def forward_to(receiver: Receiver, parent: Service) -> None:
    parent.flags["forward"] = FORWARD_URL
    parent.environment["http_proxy"] = f"http://127.0.0.1:{receiver.server_port}"


def held_by(service: Service) -> Samples:
    """Through Query, since an export has no stale markers and no payloads of NaNs."""
    samples: Samples = {}
    for page in service.admin.pages("Query"):
        for series in page.series:
            points = samples.setdefault(series_name(series.labels), {})
            for sample in series.samples:
                assert millis(sample.time) not in points
                (points[millis(sample.time)],) = to_bits([sample.value])
    return samples


def gaps_of(service: Service) -> list[list[Any]]:
    return sorted([gap.child, gap.chart, millis(gap.after), millis(gap.before),
                   enum_name(gap, "state"), enum_name(gap, "reason")]
                  for gap in service.admin.list("gaps"))


def describe(service: Service) -> dict[str, Any]:
    """All but the samples that a service keeps across a restart, in the types of JSON."""
    status = service.status()
    return {
        "store": status.store.id,
        "children": {child.name: dict(child.labels) for child in service.admin.list("children")},
        "paused": sorted(child.child for child in status.children if child.paused),
        "parents": sorted({parent.peer for parent in status.parents}),
        "charts": sorted([chart.child, chart.name, chart.job, chart.instance,
                          enum_name(chart, "type"), chart.help, chart.series]
                         for chart in service.admin.list("charts")),
        "gaps": gaps_of(service),
        "refused_samples": [forward.refused_samples for forward in status.forwards],
        "refusals": sorted([refusal.series, millis(refusal.first_time), millis(refusal.last_time),
                            refusal.samples, refusal.reason]
                           for forward in status.forwards for refusal in forward.refusals),
    }
