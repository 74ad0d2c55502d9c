from contextlib import suppress

import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.io.matrices.nirfast_study import read_study
from fmtct.pipeline.exchange.matrix_problem import solve_problem
from fmtct.reconstruction.forward.fibres import under_skin
from fmtct.reconstruction.inputs import Settings
from tests.io.damage import damaged
from tests.io.mesh_files import ball_mesh, write_nirfast

DIRECTIONS = np.random.default_rng(0).normal(size=(16, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


@pytest.fixture
def study(tmp_path):
    fibres_mm, ratios = 5 * DIRECTIONS, np.full((2, 3), 0.01)
    write_nirfast(tmp_path / "head", ball_mesh(), fibres_mm[:2], fibres_mm[2:5], ratios)
    return tmp_path


def test_a_point_of_dye_is_found_from_the_exact_solution(tmp_path):
    """Fibres deep in a large ball see an infinite medium."""

    def green(start_mm, end_mm, mua, diffusion_mm):
        distance_mm = np.linalg.norm(start_mm - end_mm, axis=-1)
        decay = np.exp(-distance_mm * np.sqrt(mua / diffusion_mm))
        return decay / (4 * np.pi * diffusion_mm * distance_mm)

    dye_mm = np.array([1.5, -1.5, 0])
    sources_mm, detectors_mm = 6 * DIRECTIONS[:8, None], 8 * DIRECTIONS[8:]
    emitted = 0.01 * green(sources_mm, dye_mm, 0.03, 0.4)
    fluorescence = emitted * green(dye_mm, detectors_mm, 0.02, 0.5)
    ratios = fluorescence / green(sources_mm, detectors_mm, 0.03, 0.4)
    ratios[np.linalg.norm(sources_mm - detectors_mm, axis=-1) < 5] = np.nan
    mesh = ball_mesh(15, 1.5)
    write_nirfast(tmp_path / "ball", mesh, sources_mm[:, 0], detectors_mm, ratios, flag="fixed\n")
    source = solve_problem(read_study([tmp_path]), Settings("abal")).sources[0]
    assert np.linalg.norm(source.centre_mm - dye_mm) < 0.3
    assert source.amount == pytest.approx(0.01, rel=0.15)


@pytest.mark.parametrize("radius_mm", [9, 11])
def test_fibres_move_to_their_depth_under_the_skin(radius_mm):
    mesh = ball_mesh(10, 2)
    moved_mm = under_skin(mesh, radius_mm * DIRECTIONS, np.full(len(mesh.nodes_mm), 1.5))
    assert np.linalg.norm(moved_mm, axis=1) == pytest.approx(8.5, abs=0.15)


def test_inactive_pairs_are_left_out(study):
    links = study / "head.link"
    links.write_text(links.read_text().replace("1 1 1\n", "1 1 0\n"))
    assert read_study([study / "head.node", study / "head.paa"]).data == pytest.approx([0.01] * 5)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("head.param", "fluor", "stnd", "type 'fluor'"),
        ("head.param", "0.03", "0,03", "no table of numbers"),
        ("head.param", "0.03", "-0.03", "out of range"),
        ("head.paa", "flamplitude", "mmamplitude", "no column 'flamplitude'"),
        ("head.paa", " 10000.0", " 0", "not positive"),
        ("head.meas", "\n3.0 ", "\n7.0 ", "missing here"),
        ("head.source", " 0.0\n", " 2.0\n", "point sources"),
        ("head.source", "num", "distributed\nnum", "point sources"),
    ],
)
def test_what_cannot_be_modelled_is_named(study, name, old, new, cause):
    (study / name).write_text((study / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_study([study])


def test_two_data_files_are_not_chosen_between(study):
    (study / "other.paa").write_bytes((study / "head.paa").read_bytes())
    with pytest.raises(InputError, match=r"2 \.paa files"):
        read_study([study])
    assert len(read_study([study / "other.paa"]).data) == 6


@pytest.mark.parametrize(
    "suffix", [".node", ".elem", ".param", ".source", ".meas", ".link", ".paa"]
)
def test_a_damaged_file_is_refused_or_read_in_full(study, suffix):
    path, whole = study / f"head{suffix}", read_study([study])
    content = path.read_bytes()
    for seed in range(45):
        path.write_bytes(damaged(content, seed))
        with suppress(InputError):
            problem = read_study([study])
            assert problem.matrix.shape == whole.matrix.shape and np.isfinite(problem.matrix).all()
            assert len(problem.mesh.tetrahedra) == len(whole.mesh.tetrahedra)


def test_the_measured_mouse_head_puts_its_source_in_the_tumour(reference_data):
    """The tumour's nodes lie within about 3 mm of its centre."""
    problem = read_study([reference_data / "real" / "nirfast-mouse-head"])
    assert problem.matrix.shape == (56, 5524)
    source = solve_problem(problem, Settings("abal")).sources[0]
    assert np.linalg.norm(source.centre_mm[1:] - (1.4, 2.1)) < 3
