import json
import sys

import meshio
import numpy as np
import pytest
from scipy import io
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml
from fmtct.devices.simulated.truth import Truth
from fmtct.io.matrices.problem import Problem
from fmtct.io.meshes.mesh_file import MeshFile
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.exchange.export import export
from fmtct.pipeline.exchange.matrix_problem import solve_problem
from fmtct.pipeline.exchange.solve import solve_files
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import SOLVERS
from tests.io.mesh_files import ball_mesh

ABAL = Settings("abal")


def sparse_problem(readings=80, nodes=200, noise=0.01):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(readings, nodes))
    x = np.bincount([7, 60, 150], [1.0, 2.0, 3.0], nodes)
    return matrix, matrix @ x + noise * rng.normal(size=readings), x


@pytest.mark.parametrize(
    ("readings", "matrix_unit", "data_unit"), [(80, 1, 1), (80, 1e-30, 1e12), (700, 1, 1)]
)
def test_a_sparse_vector_and_the_noise_are_recovered_in_any_units(readings, matrix_unit, data_unit):
    matrix, data, x = sparse_problem(readings, nodes=800, noise=0.05)
    solved = solve_problem(Problem(matrix * matrix_unit, data * data_unit), ABAL)
    assert solved.nodal_yield * matrix_unit / data_unit == pytest.approx(x, abs=0.03)
    assert solved.noise / data_unit == pytest.approx(0.05, rel=0.25)
    assert solved.predicted / data_unit == pytest.approx(matrix @ x, abs=0.1)


@pytest.mark.parametrize("method", SOLVERS)
def test_every_solver_finds_a_glow_over_a_background(method):
    mesh, glowing_mm = ball_mesh(6, 1.5), np.array([1.8, 0, -1.8])
    detectors_mm = 1.2 * mesh.nodes_mm[np.unique(mesh.surface)]
    matrix = np.exp(-0.4 * cdist(detectors_mm, mesh.nodes_mm)) * mesh.node_volumes_mm3
    data = 1 + np.exp(-0.4 * np.linalg.norm(detectors_mm - glowing_mm, axis=-1))
    background, shape = np.ones((len(data), 1)), MeshFile(mesh.nodes_mm, mesh.tetrahedra)
    problem = Problem(matrix, data, None, background, shape)
    source = solve_problem(problem, Settings(method)).sources[0]
    assert np.linalg.norm(source.centre_mm - glowing_mm) < 1.5


def test_the_command_writes_x_and_may_replace_only_its_own_files(tmp_path):
    matrix, data, x = sparse_problem()
    lab, out = tmp_path / "lab.mat", tmp_path / "out"
    io.savemat(lab, {"A": matrix, "b": data})
    for method in ("abal", "omp"):
        done = CliRunner().invoke(app, ["solve", str(lab), "-o", str(out), "--method", method])
        assert f"{method}: 80 readings, 200 nodes" in done.output
        assert io.loadmat(out / "solution.mat")["x"][:, 0] == pytest.approx(x, abs=0.01)
    (out / "result.json").write_text('{"format": 1}')
    with pytest.raises(InputError, match="would be overwritten"):
        solve_files([lab], out, ABAL)


def test_a_wrong_method_mesh_or_device_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    matrix, data, _ = sparse_problem()
    np.savez(tmp_path / "lab.npz", A=matrix, Phi=data)
    meshio.write_points_cells(tmp_path / "mesh.vtu", np.eye(200, 3), [("tetra", [[0, 1, 2, 3]])])
    monkeypatch.setitem(sys.modules, "array_api_compat.cupy", None)
    for settings, mesh, cause in (
        (Settings("fist"), None, "'fista'"),
        (Settings("scbo"), None, "mesh"),
        (ABAL, tmp_path / "mesh.vtu", r"200 columns.*200 nodes \(4 corners"),
        (Settings("abal", device="cuda"), None, "^no GPU"),  # which is no fault of the file
    ):
        with pytest.raises(InputError, match=cause):
            solve_files([tmp_path / "lab.npz"], tmp_path / "out", settings, mesh)
    assert not (tmp_path / "out").exists()


def test_an_export_solves_to_the_bead(simulated_scan, tmp_path):
    export(simulated_scan, tmp_path / "problem.mat", Settings(light="diffusion", edge_mm=2))
    solve_files([tmp_path / "problem.mat"], tmp_path / "out", ABAL)
    found = json.loads((tmp_path / "out" / "result.json").read_text())["sources"][0]
    bead = load_yaml(simulated_scan / "truth.yaml", Truth).sources[0]
    assert np.linalg.norm(np.subtract(found["centre_mm"], bead.centre_mm)) < 1.5
    assert 0.5 < found["amount"] / bead.yield_mm2 < 2
    assert meshio.read(tmp_path / "out" / "solution.vtu").point_data["yield"].max() > 0


def test_an_export_overwrites_nothing_of_the_users(simulated_scan, tmp_path):
    io.savemat(tmp_path / "lab.mat", {"A": np.eye(2)})
    for out, cause in (
        (tmp_path / "lab.mat", "overwrite"),
        (simulated_scan / "a.mat", "inside the scan"),
        (tmp_path, ".mat"),
    ):
        with pytest.raises(InputError, match=cause):
            export(simulated_scan, out)


def test_an_export_takes_a_mesh_or_an_edge_but_not_both(simulated_scan, tmp_path):
    with pytest.raises(InputError, match="not both"):
        export(simulated_scan, tmp_path / "a.mat", Settings(edge_mm=2), mesh=tmp_path / "body.vtu")
