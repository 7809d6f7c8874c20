"""Width, questions, progress and completion, on a pseudo-terminal."""

import signal
import unicodedata

import pytest

from harness.ctl import FINE, NO, UNREACHABLE, USAGE, OnTerminal, ctl
from harness.timing import now, past, wait_until


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(one) in "WF" else 1 for one in line)


@pytest.mark.parametrize("columns", [25, 50, 80, 200])
def test_everything_fits_and_no_label_is_obeyed(fleet, columns):
    for words in ("status", "children", "charts --match hostile", "query hostile", "help delete",
                  "coverage --match hostile --start -1h", "delete --all-children --match hostile "
                  "--dry-run"):
        with OnTerminal(fleet.parent, "gaplessctl", *words.split(), columns=columns) as terminal:
            assert terminal.finish() in (FINE, NO), terminal.text()
            lines = terminal.screen()
        assert max(map(width_of, lines)) <= columns, words
        assert "".join(lines).isprintable(), words
        assert columns < 200 or words.startswith("help") or "東京" in "".join(lines), words


def test_columns_line_up_beside_wide_characters(fleet):
    with OnTerminal(fleet.parent, "gaplessctl", "children") as terminal:
        terminal.finish()
        heading, *rows, _ = terminal.screen()
    assert [width_of(row[:row.index("up to date")]) for row in rows] == [heading.index("STATE")] * 2


def test_a_pipe_gets_all_of_a_label_spelled_out_and_so_does_csv_on_a_terminal(fleet):
    [row] = ctl(fleet.parent, "charts", "--match", "hostile").rows
    assert row["JOB"] == r'\x1b[2J\x1b]0;title\x07\u009b\u202e=1+1,"x"'
    with OnTerminal(fleet.parent, "gaplessctl", "coverage", "--match", "hostile", "--csv") as shown:
        shown.finish()
        assert r"\x1b[2J" in shown.text() and "\x1b[2J" not in shown.text()


@pytest.mark.parametrize("words", ["delete edge --match load", "forget edge", "purge", "skip edge",
                                   "close-gaps edge"])
def test_nothing_is_destroyed_without_a_yes(fleet, words):
    refusal = ctl(fleet.parent, *words.split(), code=USAGE, environment={"GAPLESSCTL_YES": "1"})
    assert "--yes" in refusal.err
    for keys, code in (("\n", NO), ("no\n", NO), ("\x04", NO), ("\x03", -signal.SIGINT)):
        with OnTerminal(fleet.parent, "gaplessctl", *words.split(), columns=200) as terminal:
            terminal.wait_for(f" at {fleet.parent.address}? [y/N] ")
            terminal.type(keys)
            assert terminal.finish() == code
            assert "Nothing was changed" in terminal.text()
    assert fleet.parent.export(["load"])


def test_delete_shows_its_dry_run_and_removes_only_that(cluster, child, writer):
    writer.write(past(10), ["leak", "kept"], [0])
    with OnTerminal(child, "gaplessctl", "delete", "edge", "--match", "leak") as terminal:
        terminal.wait_for("[y/N]")
        assert "10 samples in 1 series" in terminal.text()
        assert 'leak{child="edge",d="0"}' in terminal.text()
        meanwhile = now() + 1
        writer.write([meanwhile], ["leak"], [0])
        terminal.type("y\n")
        assert terminal.finish() == FINE
        assert "Deleted 10 samples" in terminal.text()
    held = child.export()
    assert list(held['leak{d="0"}']) == [meanwhile] and len(held['kept{d="0"}']) == 10


def test_a_long_call_shows_progress_and_ctrl_c_cancels_it(fleet, silent_address):
    words = ("verify", "edge", "--server", silent_address)
    with OnTerminal(fleet.parent, "gaplessctl", *words) as terminal:
        terminal.wait_for("s] Verifying edge")
        terminal.type("\x03")
        assert terminal.finish() == -signal.SIGINT
        assert terminal.screen()[0].startswith("gaplessctl: cancelled")
    in_a_pipe = ctl(fleet.parent, *words, "--timeout", "1s", code=UNREACHABLE)
    assert in_a_pipe.err.startswith("gaplessctl: not done within the --timeout of 1s")


SHELLS = {
    "bash": ("bash --norc --noprofile", "HISTFILE=; source <(gaplessctl completion bash)"),
    "zsh": ("zsh -f",
            "bindkey -e; autoload compinit; compinit -uD; source <(gaplessctl completion zsh)"),
    "fish": ("fish --no-config --private", "gaplessctl completion fish | source")}


@pytest.mark.parametrize("name", SHELLS)
def test_a_shell_completes_commands_flags_files_and_children(fleet, program, tmp_path, name):
    program(name)
    command, setup = SHELLS[name]
    (tmp_path / "site.bundle").touch()
    # Each line ends by writing its words to a file, in place of running them.
    server = fleet.parent.address
    patient = ["--timeout", "1m"]
    cases = {"gaplessctl forw\t": ["forward-gaps"],
             "gaplessctl bundle lo\tsite.b\t": ["bundle", "load", "site.bundle"],
             "gaplessctl gaps --stat\tl\t": ["gaps", "--state", "lost"],
             "gaplessctl top --by=se\t": ["top", "--by=series"],
             "gaplessctl --timeout 1m gaps --end '3d ago' e\t":
                 [*patient, "gaps", "--end", "3d ago", "edge"],
             f"gaplessctl --timeout 1m --server {server} pause 東\t":
                 [*patient, "--server", server, "pause", fleet.odd.name]}
    with OnTerminal(fleet.parent, "env", f"HOME={tmp_path}", *command.split(), columns=200,
                    cwd=tmp_path) as shell:
        shell.type(f"{setup}; touch ready\n")
        wait_until((tmp_path / "ready").exists, "the setup")
        for number, (typed, expected) in enumerate(cases.items()):
            shell.type(f"{typed} > words; touch {number}\x01printf '%s\\n' \n")
            wait_until(lambda: shell.text() and (tmp_path / str(number)).exists(), typed)
            assert (tmp_path / "words").read_text().splitlines() == ["gaplessctl", *expected]
