"""Tests run what the docs give, and hold their tables against the binaries."""

import contextlib
import re
from pathlib import Path
from typing import Callable, Iterator, Optional

from harness.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.M | re.S)
PATHS = ("laptop.md", "machines.md", "kubernetes.md", "ship.md", "moving.md", "audit.md",
         "upgrading.md")
# The blocks that tests/e2e/manual does not run, by their page and some of their text.
RUN_ELSEWHERE = {
    ("laptop.md", "./run build"): "it compiles, as ./run test has done already",
    ("machines.md", "apt-get"): "it changes the system: tests/packaging/installed.sh",
    ("upgrading.md", "apt-get"): "it changes the system: tests/packaging/installed.sh",
    ("moving.md", "vmctl"): "it needs a snapshot of Prometheus: e2e/collecting/test_history.py",
    ("kubernetes.md", ""): "it needs a cluster, in which e2e/helm tests the chart",
    ("gaplessctl.md", ""): "e2e/ctl/test_manual.py runs them, and checks their results",
}


def page_text(page: str | Path) -> str:
    """`page` is a name under docs/, or a whole path."""
    return (ROOT / "docs" / page).read_text()


def recipe(page: str | Path, marker: str) -> str:
    """The one fenced block of a page that contains `marker`."""
    [block] = [block for _, block in FENCED.findall(page_text(page)) if marker in block]
    return str(block)


def has_curl(text: str) -> bool:
    """Whether `text` has a curl or grpcurl command, rather than just the name of one."""
    return bool(re.search(r"""\b(grp)?curl +(\\\n|[-"'$]|\S*[:/])""", text))


def commands(page: str | Path) -> list[str]:
    """Each shell block of a path, and each block of another page that calls a service."""
    return [block for language, block in FENCED.findall(page_text(page))
            if has_curl(block) or re.search(r"\bgaplessctl +[\w-]", block)
            or (language == "sh" and Path(page).name in PATHS)]


def to_run(page: str | Path) -> list[str]:
    markers = [marker for name, marker in RUN_ELSEWHERE if name == Path(page).name]
    return [block for block in commands(page) if not any(marker in block for marker in markers)]


def shown_answer(page: str | Path, block: str) -> Optional[str]:
    """The JSON block that comes next, if there is one."""
    blocks = FENCED.findall(page_text(page))
    return next((str(answer) for (_, text), (language, answer) in zip(blocks, blocks[1:])
                 if text == block and language == "json"), None)


@contextlib.contextmanager
def following(page: str | Path) -> Iterator[Callable[[str], str]]:
    """Gives the page's blocks as `recipe` does, and fails at the end if one was left out."""
    taken = []

    def take(marker: str) -> str:
        taken.append(recipe(page, marker))
        return taken[-1]

    yield take
    left = [block for block in to_run(page) if block not in taken]
    assert not left, f"no test runs this of {page}, and RUN_ELSEWHERE lacks it: {left}"


def table_rows(page: str | Path, first_heading: str) -> list[list[str]]:
    """The cells of each row, in all tables of a page whose first column has that heading."""
    tables = re.findall(rf"^\| {first_heading} \|.*\n\|-.*\n((?:\|.*\n)+)", page_text(page), re.M)
    return [[cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]
            for table in tables for row in table.splitlines()]


def code_spans(text: str) -> list[str]:
    return re.findall(r"`([^`]+)`", text)


def anchors(page: str | Path) -> set[str]:
    """Those that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page_text(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
