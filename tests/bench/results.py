"""The figures of every run, as JSON, and how they stand against the peers and the targets."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Optional, Self

from bench.catalog import Row


@dataclass
class Measured:
    """The runs of one scenario for one system."""

    version: str
    machine: str
    scale: float
    runs: list[dict[str, float]] = field(default_factory=list)
    # Why these figures are not fit to publish.
    caveats: list[str] = field(default_factory=list)


@dataclass
class Results:
    by_scenario: dict[str, dict[str, Measured]] = field(default_factory=dict)

    @classmethod
    def read(cls, paths: list[Path]) -> Self:
        """A later file's runs of a scenario and system replace an earlier one's."""
        results = cls()
        for path in paths:
            for scenario, systems in json.loads(path.read_text(encoding="utf-8-sig")).items():
                for system, measured in systems.items():
                    results.put(scenario, system, Measured(**measured))
        return results

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)["by_scenario"], indent=1) + "\n")

    def put(self, scenario: str, system: str, measured: Measured) -> None:
        self.by_scenario.setdefault(scenario, {})[system] = measured

    def all(self) -> list[tuple[str, str, Measured]]:
        return [(scenario, system, measured) for scenario, systems in self.by_scenario.items()
                for system, measured in systems.items()]

    def values(self, scenario: str, row: Row) -> dict[str, list[float]]:
        """Each run's figure, by system. Peers count only at the scale of Gapless's runs."""
        ours = self.by_scenario.get(scenario, {}).get("gapless")
        systems = self.by_scenario.get(row.rival_scenario or scenario, {}).items()
        chosen = {name: measured for name, measured in systems
                  if name != "gapless" and (not ours or measured.scale == ours.scale)}
        figure = dict.fromkeys(chosen, row.rival_figure or row.figure) | {"gapless": row.figure}
        values = {name: [run[figure[name]] for run in measured.runs if figure[name] in run]
                  for name, measured in ({"gapless": ours} | chosen).items() if measured}
        return {name: figures for name, figures in values.items() if figures}


def ratios(row: Row, values: dict[str, list[float]]) -> Optional[tuple[float, float, float]]:
    """Of the medians; of our worst run and the rival's best; and of our best and its worst."""
    rivals = [figures for name, figures in values.items()
              if name != "gapless" and row.rival in ("", name)]
    if "gapless" not in values or not rivals:
        return None
    rival = (max if row.more_is_better else min)(rivals, key=statistics.median)
    over, under = (values["gapless"], rival) if row.more_is_better else (rival, values["gapless"])
    return (statistics.median(over) / statistics.median(under),
            min(over) / max(under), max(over) / min(under))


def is_met(row: Row, values: dict[str, list[float]]) -> Optional[bool]:
    """By the medians. None without a target, or without the figures that would tell."""
    verdicts: list[Optional[bool]] = []
    if row.bound is not None and "gapless" in values:
        ours = statistics.median(values["gapless"])
        verdicts.append(ours >= row.bound if row.more_is_better else ours <= row.bound)
    if row.times is not None:
        found = ratios(row, values)
        verdicts.append(found[0] >= row.times if found else None)
    if False in verdicts:
        return False
    return True if verdicts and None not in verdicts else None
