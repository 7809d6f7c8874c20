"""Puts the results into the pages of the manual."""

from pathlib import Path

from bench.catalog import SCENARIOS
from bench.chart import chart
from bench.results import Results
from bench.table import caveats, conditions, table

BEGIN = "<!-- From here ./run bench --publish writes. -->\n"
END = "<!-- To here. -->\n"


def _files_of(page: Path, results: Results) -> dict[Path, str]:
    scenarios = {name: one for name, one in SCENARIOS.items() if one.page == page.name}
    absent = [f"{name} for {system}" for name, scenario in scenarios.items()
              for system in scenario.systems if system not in results.by_scenario.get(name, {})]
    if faults := caveats(results) + [f"not measured: {', '.join(absent)}"] * bool(absent):
        raise ValueError("; ".join(faults))
    text = page.read_text()
    if not 0 <= text.find(BEGIN) < text.find(END):
        raise ValueError(f"{page} lacks the lines {BEGIN!r} and {END!r}")
    own = Results({name: results.by_scenario[name] for name in scenarios})
    files, figures = {}, f"{table(own)}\n{conditions(own)}"
    if any(row.in_chart for scenario in scenarios.values() for row in scenario.rows):
        picture = page.with_suffix(".svg")
        files[picture] = chart(own)
        figures = f"![Bar charts of the main figures]({picture.name})\n\n{figures}"
    return files | {page: f"{text[:text.find(BEGIN)]}{BEGIN}\n{figures}\n{text[text.find(END):]}"}


def publish(results: Results, docs: Path) -> None:
    """Rewrites each page that the results have figures for.

    Raises ValueError, and writes nothing, unless those are whole and beyond doubt.
    """
    files: dict[Path, str] = {}
    for page in sorted({SCENARIOS[name].page for name, _, _ in results.all()}):
        files |= _files_of(docs / page, results)
    for path, text in files.items():
        path.write_text(text)
