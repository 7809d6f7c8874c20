"""Fails on an include that goes against the layers of the sources.

Every target has the repository's root on its include path, so the compiler would accept any
include. The arguments are C++ files of the services, by their paths from that root.
"""

import posixpath
import re
import sys
from pathlib import Path
from typing import Iterable, Iterator, Optional

# From the bottom. A file may include from its own folder and from lower layers, but not from
# another folder of its own layer. A subfolder counts as part of the folder that it is in.
LAYERS = [
    ["common/base"],
    ["common/process", "common/flags", "common/model"],
    ["common/http"],
    ["common/access", "common/codec", "common/kubernetes", "common/promql"],
    ["common/tables"],
    ["common/rocks", "common/store"],
    ["common/maintenance", "common/query", "common/replication"],
    ["common/seals"],
    ["common/coverage", "common/verify"],
    ["common/query_api", "common/scrub", "common/transport"],
    ["common/runtime"],
    ["common/metrics"],
    ["common/admin"],
    ["common/server"],
    ["child-svc", "parent-svc", "common/ctl"],
]
# The protocol's two halves know each other only by their messages.
HALVES = ["common/replication/send", "common/replication/receive"]

HEIGHTS = {folder: height for height, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
# Any other include is of a library, or is generated from protos/.
OUR_HEADER = re.compile(r"(common|[^/]+-svc|tests)/")


def folder_of(path: str, folders: Iterable[str]) -> Optional[str]:
    return next((folder for folder in folders if path.startswith(f"{folder}/")), None)


def objection(file: str, own: str, header: str) -> Optional[str]:
    """Why `file`, which is in the folder `own`, may not include `header`."""
    if header != posixpath.normpath(header) or header.startswith("../"):
        return "name it by its path from the repository's root"
    if not OUR_HEADER.match(header):
        return None
    other = folder_of(header, HEIGHTS)
    if other is None:
        return "its folder is in no layer"
    if HEIGHTS[other] > HEIGHTS[own]:
        return f"{other} is above {own}"
    if HEIGHTS[other] == HEIGHTS[own] and other != own:
        return f"{other} is in the same layer as {own}"
    if {folder_of(file, HALVES), folder_of(header, HALVES)} == set(HALVES):
        return "neither half of replication may include the other"
    return None


def faults_of(file: str) -> Iterator[str]:
    own = folder_of(file, HEIGHTS)
    if own is None:
        yield f"{file}: its folder is in no layer"
        return
    for number, line in enumerate(Path(file).read_text(encoding="utf-8").splitlines(), 1):
        if (found := INCLUDE.match(line)) and (reason := objection(file, own, found[1])):
            yield f"{file}:{number}: includes {found[1]}: {reason}"


def main(files: list[str]) -> int:
    faults = [fault for file in files for fault in faults_of(file)]
    if faults:
        print(*faults, "The layers are in .ci/layers.py.", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
