"""A user's solver, from outside the package. The docs' example is the one that is run."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import io
from typer.testing import CliRunner

import fmtct
from fmtct.core.errors import InputError
from fmtct.io.matrices.problem import Problem
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.exchange.matrix_problem import solve_problem
from fmtct.pipeline.replay import is_current, replay
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import find_solver, method_name

PAGE = Path(__file__).parents[2] / "docs/how-to/own-solver.md"
BEAD = np.array([3.0, -4.0, -8.0])  # of `simulated_scan`


def command(*arguments):
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The docs' solver as a package that pip has installed, with the docs' entry point."""
    text, site = PAGE.read_text(encoding="utf-8"), tmp_path / "site"
    (record := site / "my_package-1.dist-info").mkdir(parents=True)
    (site / "my_package.py").write_text(re.findall(r"```python\n(.*?)```", text, re.S)[0], "utf-8")
    group, name, target = re.findall(r'entry-points\."(.+)"\]\n(\w+) = "(.+)"', text)[0]
    (record / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    entries = f"[{group}]\n{name} = {target}\nabal = {target}\nbroken = absent:solve\n"
    (record / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(site)
    return name


def test_the_command_line_runs_an_installed_solver(installed, simulated_scan, tmp_path):
    out = tmp_path / "out"
    command("run", simulated_scan, "-o", out, "--method", installed, "--edge-mm", 2)
    result = fmtct.load(out)
    assert result.method == installed
    assert np.linalg.norm(result.sources[0].centre_mm - BEAD) < 1
    assert not is_current(out, simulated_scan, Settings(installed, edge_mm=2))

    record = json.loads((out / "result.json").read_text(encoding="utf-8"))
    record["settings"]["method"] = "os:abort"
    (out / "result.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="not installed"):
        replay(out)


def test_a_package_cannot_replace_our_solver_and_a_broken_one_is_named(installed):
    assert find_solver("abal") is not find_solver(installed)
    with pytest.raises(InputError, match="'broken' cannot be loaded"):
        find_solver("broken")


def test_a_function_never_passes_for_one_of_ours():
    def abal(system, settings, weight):
        raise NotImplementedError

    assert method_name(partial(abal, weight=1)) == "own-abal"
    assert method_name(lambda system, settings: None) == "lambda"


@pytest.mark.parametrize(
    ("answer", "words"), [(None, "shape"), (np.ones(4), "for 3 nodes"), ([1, np.nan, 0], "NaN")]
)
def test_an_answer_that_is_no_yield_is_refused(answer, words):
    with pytest.raises(InputError, match=words):
        solve_problem(Problem(np.eye(3), np.ones(3)), Settings(lambda system, settings: answer))


def test_a_solution_from_elsewhere_is_scored_beside_ours(simulated_scan, tmp_path):
    export, out = tmp_path / "problem.mat", tmp_path / "out"
    command("export", simulated_scan, "-o", export, "--edge-mm", 2)
    arrays = io.loadmat(export)
    assert np.linalg.norm(arrays["refined_round"][0] - BEAD) < 1
    distances_mm = np.linalg.norm(arrays["nodes"] - BEAD, axis=1)
    nearest = 1.0 * (distances_mm == distances_mm.min())
    io.savemat(tmp_path / "mine.mat", {"x": nearest, "seconds": 7})
    options = {"solutions": [tmp_path / "mine.mat"], "export": export, "edge_mm": 2}
    ours, mine = fmtct.validate(simulated_scan, out, "auto", light="transport", **options)
    assert (ours.method, mine.method, mine.seconds, mine.sources_found) == ("auto", "mine", 7, 1)
    assert mine.scores[0].error_mm == pytest.approx(distances_mm.min())
    assert "refined round the sources" in (out / "validation.html").read_text(encoding="utf-8")

    io.savemat(tmp_path / "mine.mat", {"x": np.ones(5)})
    with pytest.raises(InputError, match=r"mine\.mat.*for \d+ nodes"):
        fmtct.validate(simulated_scan, out, "auto", **options)
    mesh = {name: arrays[name] for name in ("nodes", "elements")}
    for kept, words in (mesh | {"scan_sha256": np.zeros(5)}, "another scan"), ({}, "its mesh"):
        io.savemat(export, {"fmtct_format": 1, "A": np.eye(2), "Phi": np.ones(2)} | kept)
        with pytest.raises(InputError, match=words):
            fmtct.validate(simulated_scan, out, "auto", **options)
