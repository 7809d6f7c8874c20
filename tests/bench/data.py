"""The data sets, which bench-tool generates, and the check of a copy against one."""

import contextlib
import json
import subprocess
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Iterable, Iterator, Self

from harness.paths import ROOT, binary, clean_environment
from harness.processes import spawn
from harness.timing import DAY, HOUR, MINUTE, SECOND, now


def tool_path() -> Path:
    """The one beside the services, since it must speak their protocol, or else this checkout's."""
    beside = binary("child").with_name("bench-tool")
    return beside if beside.exists() else ROOT / "build/bin/bench-tool"


class Tool:
    """A running bench-tool."""

    def __init__(self, *arguments: object) -> None:
        self._process = spawn([str(tool_path()), *map(str, arguments)], env=clean_environment(),
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self.input, self.output = self._process.stdin, self._process.stdout

    def ask(self, command: str) -> list[int]:
        self.input.write(f"{command}\n".encode())
        self.input.flush()
        if not (answer := self.output.readline()):
            raise AssertionError(f"bench-tool ended with {self._process.wait()}")
        return [int(word) for word in answer.split()]

    def finish(self) -> bytes:
        """Ends its input, and returns the rest of its output."""
        self.input.close()
        rest = self.output.read()
        if code := self._process.wait():
            raise AssertionError(f"bench-tool ended with {code}")
        return rest

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


@dataclass(frozen=True)
class DataSet:
    """As in tool/data_set.h."""

    kind: str
    series: int
    rows: int
    interval: int = 1
    end: int = 0
    first_rows: int = 0
    squeeze: int = 1

    @property
    def samples(self) -> int:
        return self.series * (self.first_rows or self.rows)

    @property
    def days(self) -> int:
        return self.rows * self.interval * SECOND // DAY

    @property
    def key(self) -> str:
        return f"{self.kind}-{self.series}x{self.rows}-{self.interval}s"

    def ending(self, end: int) -> Self:
        return replace(self, end=end)

    def in_the_past(self) -> Self:
        """Ends at an odd hour, so that every run meets the stores' two-hour edges alike."""
        return self.ending((now() - HOUR - 10 * MINUTE) // (2 * HOUR) * (2 * HOUR) + HOUR)

    def command(self, *arguments: object) -> list[str]:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in asdict(self).items()]
        return [str(tool_path()), *flags, *map(str, arguments)]

    def tool(self, *arguments: object) -> Tool:
        return Tool(*self.command(*arguments)[1:])

    def names(self) -> list[str]:
        return self.tool("names").finish().decode().splitlines()

    def bodies(self, form: str, rows_each: int = 1) -> Iterator[bytes]:
        """`form` is text, shuffled, page, write or write-by-series."""
        return self.printed_bodies("bodies", form, rows_each)

    def printed_bodies(self, *arguments: object) -> Iterator[bytes]:
        with contextlib.closing(self.tool(*arguments)) as tool:
            while length := tool.output.readline():
                yield tool.output.read(int(length))
            tool.finish()

    def compare(self, copy: Iterable[bytes], by_order: bool = False) -> dict[str, int]:
        """`copy` is text in the form, and the result has the counts, that tool/check.h gives."""
        with contextlib.closing(self.tool("check", *["--by-order"] * by_order)) as tool:
            tool.input.writelines(copy)
            return dict(json.loads(tool.finish()))


def prove_comparison() -> None:
    """Every verdict rests on DataSet.compare, so it must first find each fault in a spoilt copy."""
    data = DataSet("noisy", series=2, rows=4)
    lines = b"".join(data.bodies("text")).splitlines(keepends=True)

    def times(line: bytes, factor: float) -> bytes:
        series, value, time = line.split(b" ")
        return b"%s %r %s" % (series, float(value) * factor, time)

    counts = data.compare([times(lines[1], 2), times(lines[2], 1 + 1e-15), *lines[3:], lines[3],
                           b"other_" + lines[4]])
    if counts != {"samples": 8, "exact": 5, "rounded": 1, "wrong": 1, "missing": 1,
                  "missing_nans": 0, "repeated": 1, "unexpected": 1}:
        raise AssertionError(f"the comparison misjudges a spoilt copy: {counts}")
