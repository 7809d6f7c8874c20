"""Usage: alone.py BUILD_DIRECTORY FILE...

Compiles each C++ file by itself. The presets compile a directory's sources together, which hides a
missing include whenever an earlier source has it.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidy import compile_commands, members

CCACHE = ["ccache"] if shutil.which("ccache") else []


def first_include(source: Path) -> Path:
    found = re.search(r'(?m)^#include ["<]([^">]+)', source.read_text(encoding="utf-8"))
    return Path(found[1]).resolve() if found else source


def main(build: Path, files: list[Path]) -> int:
    commands = {source: command for unit, command in compile_commands(build).items()
                for source in members(unit)}

    def compiles(file: Path) -> bool:
        # A header has no command of its own, and borrows that of the nearest source.
        nearest = file if file in commands else max(commands, key=lambda source: (
            len(os.path.commonpath([source, file])), -len(source.parts)))
        done = subprocess.run(
            [*CCACHE, *commands[nearest], "-fsyntax-only", "-w", "-x", "c++", "-c", str(file)],
            cwd=build, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            print(f"{os.path.relpath(file)} does not compile alone:\n{done.stderr}", flush=True)
        return done.returncode == 0

    # A source that begins by including a header has tried that header alone.
    tried = {first_include(file) for file in files if file.suffix == ".cc"}
    rest = [file for file in files if file.suffix == ".cc" or file not in tried]
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or 2)) as pool:
        return 0 if all(list(pool.map(compiles, rest))) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]]))
