"""docs/gaplessctl.md against the program."""

import json
import re
import subprocess

from harness.cluster import wait_for_copy
from harness.ctl import NO, ctl, ctl_environment
from harness.manual import FENCED, code_spans, page_text, recipe, table_rows
from harness.timing import DAY, MINUTE, now

PAGE = "gaplessctl.md"


def test_the_page_has_every_command_with_its_operands_and_flags(fleet):
    overview = ctl(fleet.parent, "--help").out
    names = re.findall(r"^  ([a-z][a-z-]*(?: [a-z]+)?)  ", overview, re.M)
    usages = [ctl(fleet.parent, "help", *name.split()).out for name in names]
    rows = table_rows(PAGE, "Command")
    assert [row[0].strip("`") for row in rows] == [
        re.match(r"Usage: gaplessctl (.*) \[FLAGS\]", usage)[1] for usage in usages]
    for (_, _, call), usage in zip(rows, usages):
        assert not call or ctl(fleet.parent, "help", call.strip("`")).out == usage
    flags = set(re.findall(r"^  (--[\w-]+)", "".join(usages), re.M))
    assert set(re.findall(r"--[a-z][\w-]+", page_text(PAGE))) - {"--forward"} == flags


def test_each_date_of_the_page_is_read(fleet):
    dates = [date for typed, _ in table_rows(PAGE, "Typed") for date in code_spans(typed)]
    assert dates
    for date in dates:
        assert ctl(fleet.parent, "gaps", "--start", date).err.startswith("From ")


def test_the_examples_run(cluster, child, writer, tmp_path):
    writer.write(range(now() - 3 * DAY, now(), MINUTE), ["node_load1"], [0, 1])
    writer.write([now()], ["node_load1"], [0, 1])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    # The pair has other ports than the standard ones, and so takes the place of the defaults.
    script = f"""gaplessctl() {{
      case "$*" in
        "--server child"* | "bundle make"* | "bundle receipt"*)
          command gaplessctl "$@" --server {child.address} --http-server {child.http_address} ;;
        *) command gaplessctl "$@" ;;
      esac
    }}
    """
    script += "".join(block for language, block in FENCED.findall(page_text(PAGE))
                      if language == "sh")
    ctl(parent, "status", "--wait")
    result = subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, text=True,
                            env=ctl_environment(parent), capture_output=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr

    def shape(text):
        return [line.split()[:2] for line in text.splitlines()[2:]]

    shown = recipe(PAGE, "Whole: ")
    assert shape(result.stdout)[:len(shape(shown))] == shape(shown)
    assert ",2880,total" in (tmp_path / "coverage.csv").read_text()
    assert json.loads((tmp_path / "verify.json").read_text())["identical"]
    ctl(parent, "query", 'node_load1{d="1"}', code=NO)
