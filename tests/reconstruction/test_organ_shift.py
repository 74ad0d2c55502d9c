from dataclasses import replace

import numpy as np
import pytest

from fmtct.reconstruction.inputs import Optics
from fmtct.reconstruction.mesh.meshing import mesh_body
from fmtct.reconstruction.optics.organ_shift import TRUSTED_SHARE, OrganShift
from tests.reconstruction.shapes import ball

TISSUES = Optics(("muscle", "kidney", "bone"), *np.ones((5, 3)))


def tissue_at(points):
    return np.select([points[..., 2] > 6, np.linalg.norm(points, axis=-1) < 3.5], [2, 1])


@pytest.fixture(scope="module")
def placed():
    body = replace(ball(9, tissue_at), organ_spreads_mm={1: 1 / TRUSTED_SHARE})
    mesh = mesh_body(body, 0.8, 3)
    return mesh, OrganShift.of(body, TISSUES, mesh)


def centre_mm(mesh, tissue):
    return np.average(mesh.nodes_mm, 0, mesh.node_volumes_mm3 * mesh.node_fractions[:, tissue])


def test_an_organ_strays_by_the_trusted_share_of_its_spread(placed):
    _, organs = placed
    draws = np.random.default_rng(0).standard_normal((400, organs.size))
    moves_mm = [organs.displacement_mm(np.array([[2.0, 0, 0]]), scores) for scores in draws]
    assert np.std(moves_mm) == pytest.approx(1, abs=0.2)


def test_a_soft_organ_moves_as_its_derivative_says_and_bone_stays(placed):
    mesh, organs = placed
    scores = np.tile([0.4, -0.2, 0.3], organs.size // 3)
    moved, volume_mm3 = organs.refill(mesh, scores), mesh.node_volumes_mm3 @ mesh.node_fractions
    change_mm3 = organs.changes(mesh, np.tile([0.0, 1, 0], (len(mesh.nodes_mm), 1))) @ scores
    went_mm = centre_mm(moved, 1) - centre_mm(mesh, 1)
    assert np.linalg.norm(went_mm) > 0.5
    assert change_mm3 @ mesh.nodes_mm / volume_mm3[1] == pytest.approx(went_mm, abs=0.1)
    assert moved.node_fractions[:, 2] == pytest.approx(mesh.node_fractions[:, 2])
