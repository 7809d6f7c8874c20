"""The results as Markdown that also reads well in a terminal."""

import math
import statistics

from bench.catalog import SCENARIOS, SYSTEMS, Row
from bench.results import Results, is_met, ratios

# A figure that is worse than the baseline's by more than this share is marked.
TOLERANCE = 0.1


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}" if value >= 0.001 else "0"


def _spread(middle: float, low: float, high: float, unit: str = "") -> str:
    ends = number(low), number(high)
    return number(middle) + unit + (f" ({ends[0]}–{ends[1]})" if ends[0] != ends[1] else "")


def _target(row: Row) -> str:
    parts = []
    if row.bound is not None:
        parts.append(f"{'≥' if row.more_is_better else '≤'} {row.bound:,g}")
    if row.times is not None:
        parts.append(f"{row.times:g}×")
    return ", ".join(parts)


def _cells(row: Row, values: dict[str, list[float]], systems: list[str]) -> list[str]:
    figures = [_spread(statistics.median(runs), min(runs), max(runs))
               if (runs := values.get(system)) else "" for system in systems]
    found = ratios(row, values) if row.figure != "exact" else None
    rival = f" {SYSTEMS[row.rival].title}" if found and row.rival else ""
    verdict = {True: ": met", False: ": **missed**", None: ""}[is_met(row, values)]
    return [row.label, *figures, _spread(*found, unit="×") + rival if found else "",
            _target(row) + verdict]


def table(results: Results) -> str:
    systems = [name for name in SYSTEMS if any(name == system for _, system, _ in results.all())]
    lines = [["", *(SYSTEMS[name].title for name in systems), "Times better", "Target"]]
    for name, scenario in SCENARIOS.items():
        if name not in results.by_scenario:
            continue
        lines.append([f"**{scenario.title}** (`{name}`)", *[""] * (len(systems) + 2)])
        lines += [_cells(row, values, systems) for row in scenario.rows
                  if (values := results.values(name, row))]
    return _markdown(lines)


def _changes(row: Row, before: list[float], after: list[float]) -> list[str]:
    old, new = statistics.median(before), statistics.median(after)
    ratio = new / old if old else math.inf if new else 1
    is_worse = ratio < 1 - TOLERANCE if row.more_is_better else ratio > 1 + TOLERANCE
    # Where the ranges overlap, the difference may be noise.
    overlap = min(before) <= max(after) and min(after) <= max(before)
    verdict = "worse, but the ranges overlap" if overlap else "**worse**"
    return [row.label, _spread(old, min(before), max(before)), _spread(new, min(after), max(after)),
            f"{ratio:.2f}", verdict if is_worse else ""]


def comparison(baseline: Results, results: Results) -> str:
    """Gapless's figures of two builds, side by side."""
    lines = [["", "Baseline", "This build", "Ratio", f"By over {TOLERANCE:.0%}"]]
    for name, scenario in SCENARIOS.items():
        rows = [_changes(row, before, after) for row in scenario.rows
                if (before := baseline.values(name, row).get("gapless"))
                and (after := results.values(name, row).get("gapless"))]
        if rows:
            lines += [[f"**{scenario.title}** (`{name}`)", *[""] * 4], *rows]
    return _markdown(lines)


def _markdown(lines: list[list[str]]) -> str:
    """A scenario's title may be wider than its column."""
    widths = [max(len(cell) for cell in column if not cell.endswith("`)"))
              for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def caveats(results: Results) -> list[str]:
    scenarios: dict[str, set[str]] = {}
    for scenario, _, measured in results.all():
        for caveat in measured.caveats:
            scenarios.setdefault(caveat, set()).add(scenario)
    return [f"{caveat}: {', '.join(sorted(names))}" for caveat, names in scenarios.items()]


def conditions(results: Results) -> str:
    """The hardware, the versions and the number of runs."""
    def listed(items: set[str], joint: str) -> str:
        return joint.join(sorted(items))

    everything = results.all()
    runs = listed({str(len(measured.runs)) for *_, measured in everything}, " or ")
    versions = {f"{SYSTEMS[system].title} {measured.version}" for _, system, measured in everything}
    method = ("of one run" if runs == "1"
              else f"the median of {runs} runs, with the range in brackets")
    return (f"Each figure is {method}.\n"
            f"Machine: {listed({measured.machine for *_, measured in everything}, '; ')}.\n"
            f"Versions: {listed(versions, ', ')}.\n")
