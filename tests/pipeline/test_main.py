import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from fmtct.pipeline.cli.main import app, explain


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


def test_help_imports_no_numerical_library():
    code = "from fmtct.pipeline.cli.main import main; main()"
    lines = python(code, "--help", PYTHONPROFILEIMPORTTIME="1").stderr.decode().splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"numpy", "SimpleITK"}  # all the others import numpy


def test_the_readme_lists_every_command():
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `fmtct (\w+)", readme, re.MULTILINE)
    assert set(listed) == {command.name for command in app.registered_commands}


def test_every_help_page_prints_in_cp1252():
    code = """
import sys
from fmtct.pipeline.cli.main import app, main
for words in [[], *([command.name] for command in app.registered_commands)]:
    sys.argv[1:] = [*words, "--help"]
    try:
        main()
    except SystemExit as exit:
        assert not exit.code
print("μa → 0")
"""
    done = python(code, PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"Usage") > 10


@pytest.mark.parametrize(
    "too_large",
    [lambda: np.zeros(2**60, np.uint8), lambda: cv2.resize(np.ones((2, 2)), (2**28, 2**28))],
)
def test_a_lack_of_memory_gets_a_message(too_large):
    with pytest.raises((MemoryError, cv2.error)) as raised:
        too_large()
    assert "not enough memory" in explain(raised.value)


def test_a_full_disk_and_a_loop_of_links_get_a_message_but_a_bug_does_not(tmp_path):
    assert explain(OSError(errno.ENOSPC, "No space left", "a.csv")) == "a.csv: No space left."
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises((RuntimeError, OSError)) as raised:
        (tmp_path / "loop").resolve(strict=True)
    assert explain(raised.value) == f"{tmp_path / 'loop'}: {os.strerror(errno.ELOOP)}."
    assert explain(RuntimeError("a bug")) is None


def test_the_command_says_once_that_it_compiles(tmp_path):
    (tmp_path / "work.py").write_text("""
from fmtct.core.kernels import kernel
from fmtct.pipeline.cli.main import app, main

@kernel()
def double(x):
    return 2 * x

def work():
    double(1), double(1.5)

app.command()(work)
""")
    folders = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import work; work.main()"
    said = [python(code, "work", **folders).stderr.count(b"Compiling") for _ in range(2)]
    assert said == [1, 0]
