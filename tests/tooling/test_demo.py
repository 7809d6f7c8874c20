"""tests/demo/demo.py, which ./run demo starts."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bench.client import download
from harness.paths import ROOT, clean_environment

VERDICT = "The copies are identical, bit for bit."


@pytest.fixture
def start_demo(tmp_path):
    """Afterwards, no file and no process may be left."""
    demos = []

    def start(*arguments, stdout=subprocess.PIPE):
        demos.append(subprocess.Popen([sys.executable, ROOT / "tests/demo/demo.py", *arguments],
                                      env=os.environ | {"TMPDIR": str(tmp_path)}, text=True,
                                      stdout=stdout, stderr=subprocess.STDOUT))
        return demos[-1]

    yield start
    for demo in demos:
        demo.kill()
        demo.wait()
    assert not list(tmp_path.iterdir())
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            assert bytes(tmp_path) not in command.read_bytes()


def read_through(demo, words):
    lines = []
    for line in demo.stdout:
        lines.append(line)
        if words in line:
            return lines
    pytest.fail("".join(lines))


def test_on_a_terminal_it_draws_a_bar_and_ends_by_itself(start_demo):
    terminal, demos_end = pty.openpty()
    demo = start_demo(stdout=demos_end)
    os.close(demos_end)
    output = b""
    with contextlib.suppress(OSError), open(terminal, "rb", 0) as screen:
        while piece := screen.read(4096):
            output += piece
    assert demo.wait() == 0, output.decode()
    assert VERDICT in output.decode() and output.count(b"\r  [#") > 3


def test_with_keep_the_printed_lines_work(start_demo):
    demo = start_demo("--keep")
    story = "".join(read_through(demo, "Try:"))
    assert VERDICT in story and "100%" in story and "\033" not in story
    address, = re.findall(r"Grafana.* http://(\S+)\n", story)
    answer = json.loads(b"".join(download(address, "/api/v1/query?query=node_load1")))
    assert [series["metric"]["child"] for series in answer["data"]["result"]] == ["edge"]
    for line in read_through(demo, "/api/v1/import"):
        subprocess.run(["bash", "-o", "pipefail", "-c", line], env=clean_environment(), check=True)
    demo.send_signal(signal.SIGINT)
    assert demo.wait(timeout=30) == 0


@pytest.mark.parametrize("by", [signal.SIGINT, signal.SIGTERM], ids=lambda by: by.name)
def test_an_interrupted_demo_cleans_up(start_demo, by):
    demo = start_demo()
    read_through(demo, "3. ")
    demo.send_signal(by)
    assert "Traceback" not in demo.communicate(timeout=30)[0]
    assert demo.returncode == 130
