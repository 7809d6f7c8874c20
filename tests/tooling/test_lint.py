"""The project's own linters, on small trees that have the faults which they are to find."""

import json
import subprocess
import sys

import pytest

from harness.paths import ROOT


@pytest.fixture
def lint(tmp_path):
    """Writes `files`, and runs a script of .ci on them."""
    def run(script, files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        done = subprocess.run([sys.executable, ROOT / ".ci" / script, *arguments, *files],
                              cwd=tmp_path, capture_output=True, text=True, timeout=120,
                              env={"PATH": "/usr/bin", "CCACHE_DIR": str(tmp_path / "ccache")})
        assert not done.stderr
        return done

    return run


def test_includes_may_go_down_and_stay_within_a_folder(lint):
    done = lint("layers.py", {
        "common/store/catalog/a.h": '#include "common/store/a.h"\n#include "common/base/a.h"\n',
        "common/base/a.h": '#include <vector>\n#include "absl/a.h"\n// #include "child-svc/a.h"\n',
        "common/replication/a.h": '#include "common/replication/send/a.h"\n'
                                  '#include "common/replication/receive/a.h"\n',
        "common/replication/send/a.cc": '#include "common/replication/send/a.h"\n'
                                        '#include "common/replication/sender_and_receiver.h"\n',
        "child-svc/main.cc": '#include "child-svc/input/a.h"\n#include "common/server/a.h"\n'})
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("folder, header, reason", [
    ("common/base", '"common/model/a.h"', "common/model is above common/base"),
    ("common/store/repair", "<common/query/a.h>", "common/query is above common/store"),
    ("common/server", '"parent-svc/forward/a.h"', "parent-svc is above common/server"),
    ("common/rocks", '"common/store/a.h"', "common/store is in the same layer as common/rocks"),
    ("common/store", '"common/rocks/a.h"', "common/rocks is in the same layer as common/store"),
    ("parent-svc", '"child-svc/a.h"', "child-svc is in the same layer as parent-svc"),
    ("common/replication/send", '"common/replication/receive/a.h"', "neither half"),
    ("common/replication/receive", '"common/replication/send/a.h"', "neither half"),
    ("common/server", '"common/basement/a.h"', "its folder is in no layer"),
    ("child-svc", '"tests/support/a.h"', "its folder is in no layer"),
    ("common/base", '"../model/a.h"', "name it by its path"),
    ("common/base", '"common/base/../model/a.h"', "name it by its path"),
])
def test_an_include_against_the_layers_fails(lint, folder, header, reason):
    done = lint("layers.py", {f"{folder}/a.cc": f"#include <vector>\n#include {header}\n"})
    assert done.returncode == 1
    assert done.stdout.startswith(f"{folder}/a.cc:2: includes {header[1:-1]}: {reason}")


@pytest.mark.parametrize("file", ["common/utilities/a.h", "common/a.h", "other-svc/main.cc"])
def test_a_folder_that_is_not_in_the_table_fails(lint, file):
    done = lint("layers.py", {file: ""})
    assert done.returncode == 1
    assert done.stdout.startswith(f"{file}: its folder is in no layer")


@pytest.mark.parametrize("changes, failing", [
    ({}, []),
    ({"lib/b.cc": "Count b;\n"}, ["lib/b.cc"]),
    ({"lib/b.h": "Count B();\n"}, ["lib/b.h"]),
    ({"lib/a.h": "Count A();\n"}, ["lib/a.cc"]),
], ids=["none", "a source", "a header", "a header that a source begins with"])
def test_a_missing_include_shows_though_a_unity_build_hides_it(lint, tmp_path, changes, failing):
    unit = tmp_path / "build/Unity/unity_0_cxx.cxx"
    unit.parent.mkdir(parents=True)
    unit.write_text(f'#include "{tmp_path}/lib/a.cc"\n#include "{tmp_path}/lib/b.cc"\n')
    (tmp_path / "build/compile_commands.json").write_text(json.dumps(
        [{"file": str(unit), "command": f"c++ -I{tmp_path} -o unit.o -c {unit}"}]))
    count = '#include "lib/count.h"\n'
    files = {"lib/count.h": "#pragma once\nusing Count = int;\n",
             "lib/a.h": f"{count}Count A();\n", "lib/a.cc": '#include "lib/a.h"\n',
             "lib/b.h": f"{count}Count B();\n", "lib/b.cc": f'{count}#include "lib/b.h"\n'}
    done = lint("alone.py", files | changes, "build")
    assert [line.split()[0] for line in done.stdout.splitlines()
            if line.endswith("does not compile alone:")] == failing
    assert done.returncode == bool(failing)
