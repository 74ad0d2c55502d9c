import re
import subprocess
import sys
from pathlib import Path

import pytest

import fmtct

MANUAL = (Path(__file__).parents[1] / "docs/reference/api.md").read_text(encoding="utf-8")


def test_importing_fmtct_imports_no_library_and_a_run_no_pyvista():
    code = (
        "import fmtct, sys; assert not {'numpy', 'pydantic', 'typer'} & sys.modules.keys();"
        "import fmtct.pipeline.batch.run; assert not {'pyvista', 'vtkmodules'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_has_every_public_name():
    assert all(callable(getattr(fmtct, name)) for name in fmtct.__all__)
    assert set(re.findall(r"`fmtct\.(\w+)[(`]", MANUAL)) == set(dir(fmtct))
    names = {*dir(fmtct.Result), *fmtct.Result.__annotations__} - {"arrays"}
    assert {name for name in names if name[0] != "_"} <= set(re.findall(r"`(\w+)", MANUAL))
    assert not hasattr(fmtct, "rnu")


@pytest.mark.parametrize("option", [{"jobs": -1}, {"minutes": 0}])
def test_a_batch_that_could_run_nothing_is_refused(option, tmp_path):
    with pytest.raises(fmtct.InputError, match="above 0"):
        fmtct.batch(tmp_path, tmp_path / "out", **option)


@pytest.mark.parametrize("call", ["run", "batch", "validate", "segment"])
def test_a_missing_input_is_an_input_error(call, tmp_path):
    with pytest.raises(fmtct.InputError, match="absent"):
        getattr(fmtct, call)(str(tmp_path / "absent"), str(tmp_path / "out"))
