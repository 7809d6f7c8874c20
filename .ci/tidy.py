"""Runs clang-tidy on the files given, and remembers those that were clean.

A result is keyed by the preprocessed source, the flags, the config and clang-tidy's version, so
it holds across checkouts. Sources are checked in the groups in which they are compiled, and a
header on its own only when no source given includes it.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gapless" / "tidy"
CACHE_SECONDS = 30 * 24 * 3600
# From version 22 on, the checks pass over system headers, which took most of their time.
TIDY = ["clang-tidy-22", "--quiet", "-p", "build", "--extra-arg=-Wno-error",
        "--extra-arg=-Wthread-safety"]


@dataclass
class Result:
    clean: bool
    headers: set[str]


def compile_commands(build: Path) -> dict[Path, list[str]]:
    """Each source's compiler and flags, without its input and output."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        commands[Path(entry["file"]).resolve()] = [
            word for word in words[:words.index("-o")] if word != "-Werror"]
    return commands


def members(unit: Path) -> set[Path]:
    """The sources of a unity build's file, or else the file itself."""
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())}


def run_tidy(file: str) -> bool:
    done = subprocess.run([*TIDY, file], cwd=ROOT, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    if done.returncode != 0:
        print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stdout), end="", flush=True)
    return done.returncode == 0


def check_source(file: str, command: list[str], setup: bytes) -> Result:
    # Comments and macro definitions stay, since checks and their suppressions read them.
    expanded = subprocess.run([*command, "-E", "-CC", "-dD", str(ROOT / file)], cwd=BUILD,
                              capture_output=True)
    if expanded.returncode != 0:
        return Result(run_tidy(file), set())
    text = (shlex.join(command).encode() + expanded.stdout).replace(bytes(ROOT) + b"/", b"@")
    key = hashlib.sha256(setup + text.replace(bytes(ROOT), b"@")).hexdigest()
    clean = (CACHE / key).exists() or run_tidy(file)
    if clean:
        (CACHE / key).touch()
    return Result(clean, {name.decode() for name in re.findall(rb'\n# 1 "@([^"]+)"', text)})


def main(files: list[str]) -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    commands = compile_commands(BUILD)
    version = subprocess.check_output([TIDY[0], "--version"])
    setup = version + shlex.join(TIDY).encode() + (ROOT / ".clang-tidy").read_bytes()
    given = {ROOT / file for file in files}
    sources = [str(unit.relative_to(ROOT)) for unit in commands if members(unit) & given]
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or 2)
    with ThreadPoolExecutor(jobs) as pool:
        results = list(
            pool.map(lambda file: check_source(file, commands[ROOT / file], setup), sources))
        rest = set(files).difference(sources, *(result.headers for result in results))
        clean = [*pool.map(run_tidy, sorted(rest)), *(result.clean for result in results)]
    for mark in CACHE.iterdir():
        if mark.stat().st_mtime < time.time() - CACHE_SECONDS:
            mark.unlink(missing_ok=True)
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
