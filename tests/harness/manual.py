"""Tests run what the docs give, and hold their tables against the binaries."""

import re
from pathlib import Path
from typing import Optional

from harness.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.M | re.S)


def page_text(page: str | Path) -> str:
    """`page` is a name under docs/, or a whole path."""
    return (ROOT / "docs" / page).read_text()


def recipe(page: str | Path, marker: str) -> str:
    """The one fenced block of a page that contains `marker`."""
    [block] = [block for _, block in FENCED.findall(page_text(page)) if marker in block]
    return str(block)


def calls_a_service(text: str) -> bool:
    """Whether `text` has a curl or grpcurl command, rather than just the name of one."""
    return bool(re.search(r"""\b(grp)?curl +(\\\n|[-"'$]|\S*[:/])""", text))


def examples(page: str | Path) -> list[tuple[str, Optional[str]]]:
    """Each block of a page that calls a service, with the JSON block after it, if there is one."""
    blocks = FENCED.findall(page_text(page))
    return [(block, following if language == "json" else None)
            for (_, block), (language, following) in zip(blocks, [*blocks[1:], ("", "")])
            if calls_a_service(block)]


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
