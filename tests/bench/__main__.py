"""Measures Gapless beside its peers, and prints a table of figures, ratios and targets."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Collection

from bench.catalog import SCENARIOS, SYSTEMS
from bench.chart import chart
from bench.data import prove_comparison
from bench.probes import machine_load
from bench.publish import publish
from bench.results import Measured, Results
from bench.table import caveats, comparison, conditions, number, table
from bench.trial import Settings, Trial, say
from harness.paths import ROOT, binary

BUSY_SHARE = 0.15


@dataclass
class Build:
    """One set of Gapless's binaries, and what is measured with it."""

    bin_dir: Path
    settings: Settings
    results: Results
    saved: Path


def names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(known)}")
        return text.split(",")

    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter,
        epilog="scenarios:\n" + "\n".join(f"  {name:16}{scenario.title}"
                                          for name, scenario in SCENARIOS.items()))
    add = parser.add_argument
    add("--only", type=names_from(SCENARIOS), default=list(SCENARIOS), metavar="A,B",
        help="these scenarios")
    add("--systems", type=names_from(SYSTEMS), default=list(SYSTEMS), metavar="A,B",
        help=f"of {', '.join(SYSTEMS)}")
    add("--runs", type=int, default=3, help="of each; with 0, only --merge is shown (default: 3)")
    add("--scale", type=float, default=1, help="a share of the rows, children or charts")
    add("--no-check", action="store_true", help="do not read the copies back")
    add("--reuse", action="store_true", help="keep data that another build prepared")
    add("--bin-dir", type=Path, help="where the services are (default: build/bin)")
    add("--baseline", type=Path, metavar="BIN_DIR",
        help="run Gapless alone, by turns with this other build, and print each figure's ratio")
    add("--dir", type=Path, default=ROOT / "build/bench",
        help="for the data, on the disk to be measured (default: build/bench)")
    add("--perf", nargs="?", const="", metavar="ARGUMENTS",
        help="perf record each timed part, into DIR/SCENARIO-SYSTEM.perf; as in --perf=-g")
    add("--merge", type=Path, nargs="+", default=[], metavar="JSON",
        help="earlier results, which those of this run replace or add to")
    add("--save", type=Path, metavar="JSON",
        help="with the chart beside it (default: DIR/results.json)")
    add("--publish", action="store_true", help="write the tables and the chart into docs/")
    arguments = parser.parse_args()
    if arguments.runs < 0 or not 0 < arguments.scale <= 1:
        parser.error("--runs must be at least 0, and --scale above 0 and at most 1")
    if arguments.baseline:
        if not (arguments.baseline / "gapless-child").exists():
            parser.error(f"--baseline: there is no gapless-child in {arguments.baseline}")
        if arguments.merge:
            parser.error("--baseline compares within one run, and takes no --merge")
        arguments.systems = ["gapless"]
    try:
        arguments.results = Results.read(arguments.merge)
    except (OSError, ValueError, TypeError, AttributeError) as fault:
        parser.error(f"--merge takes files that --save wrote: {fault}")
    return arguments


def describe_machine(directory: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    files = subprocess.check_output(["findmnt", "-nfo", "FSTYPE", "-T", directory], text=True)
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}, "
            f"{memory:.0f} GiB, {files.strip()}, Linux {os.uname().release.split('-')[0]}")


def version_of(system: str) -> str:
    return str(re.findall(r"\d+\.\d+\.\d+", SYSTEMS[system].version())[0])


def measure_once(scenario: str, system: str, settings: Settings, measured: Measured) -> None:
    # A second look, since the last run's files may still be going.
    is_busy = SCENARIOS[scenario].is_timed and all(machine_load() > BUSY_SHARE for _ in range(4))
    began = time.monotonic()
    with Trial(f"{scenario}-{system}", settings) as trial:
        figures = SCENARIOS[scenario].run(SYSTEMS[system], trial)
    say("  " + " ".join(f"{name}={number(value)}" for name, value in figures.items())
        + f" ({time.monotonic() - began:.0f} s in all)")
    measured.runs.append(figures)
    doubts = {"the machine was busy": is_busy, "scaled down": settings.scale != 1,
              "copies not checked": not settings.check, "profiled": settings.perf is not None,
              "data prepared by another build": trial.used_old_data}
    measured.caveats += [doubt for doubt, applies in doubts.items()
                         if applies and doubt not in measured.caveats]


def measure(scenario: str, system: str, runs: int, builds: list[Build]) -> None:
    """The builds take turns at going first, so that a drift of the machine favours neither."""
    runs = min(runs, SCENARIOS[scenario].max_runs or runs)
    for run in range(runs):
        for build in builds[::-1] if run % 2 else builds:
            os.environ["GAPLESS_BIN_DIR"] = str(build.bin_dir)
            say(f"{scenario}, {system}, run {run + 1} of {runs}"
                + f", {build.bin_dir}" * (len(builds) > 1))
            if run == 0:
                build.results.put(scenario, system, Measured(
                    version_of(system), describe_machine(build.settings.directory),
                    build.settings.scale))
            measure_once(scenario, system, build.settings,
                         build.results.by_scenario[scenario][system])


def measure_all(arguments: argparse.Namespace, builds: list[Build]) -> list[str]:
    """Saves as it goes, and returns what failed."""
    prove_comparison()
    failed = []
    for scenario in arguments.only:
        for system in SCENARIOS[scenario].systems:
            if system not in arguments.systems:
                continue
            try:
                measure(scenario, system, arguments.runs, builds)
            except Exception:  # One failure must not cost the hours of all the others.
                traceback.print_exc()
                for build in builds:
                    build.results.by_scenario.get(scenario, {}).pop(system, None)
                failed.append(f"{scenario} for {system} failed")
            for build in builds:
                build.results.write(build.saved)
    return failed


def builds_of(arguments: argparse.Namespace) -> list[Build]:
    """The baseline, if there is one, and then the build to be judged."""
    settings = Settings(arguments.dir.resolve(), arguments.scale, not arguments.no_check,
                        arguments.reuse, arguments.perf)
    saved = arguments.save or arguments.dir / "results.json"
    builds = [Build(binary("child").parent, settings, arguments.results, saved)]
    if arguments.baseline:
        # In one directory, each build would discard the data that the other had prepared.
        if not arguments.reuse:
            settings = replace(settings, directory=settings.directory / "baseline")
        builds.insert(0, Build(arguments.baseline.resolve(), settings, Results(),
                               saved.with_stem(f"{saved.stem}-baseline")))
    return builds


def main() -> int:
    arguments = parse_arguments()
    if arguments.bin_dir:
        os.environ["GAPLESS_BIN_DIR"] = str(arguments.bin_dir)
    builds = builds_of(arguments)
    for build in builds:
        for directory in (build.settings.directory, build.saved.parent):
            directory.mkdir(parents=True, exist_ok=True)
    results, saved = builds[-1].results, builds[-1].saved
    faults = measure_all(arguments, builds) if arguments.runs else []
    if results.all():
        results.write(saved)
        saved.with_suffix(".svg").write_text(chart(results))
        print(f"\n{table(results)}")
        if arguments.baseline:
            print(comparison(builds[0].results, results))
        print(conditions(results))
        for caveat in sorted({caveat for build in builds for caveat in caveats(build.results)}):
            print(f"Note: {caveat}")
        print(f"Saved in {saved} and {saved.with_suffix('.svg')}")
    else:
        faults.append("there is nothing to show")
    if arguments.publish:
        try:
            publish(results, ROOT / "docs")
        except ValueError as fault:
            faults.append(f"not published: {fault}")
    for text in faults:
        say(f"Error: {text}")
    return 1 if faults else 0


if __name__ == "__main__":
    # So that either signal ends what was started, and removes its files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
