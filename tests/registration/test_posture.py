from dataclasses import replace

import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.geometry.rig import Pixels, Rig
from fmtct.registration.geometry.transforms import across
from fmtct.registration.pose.elastic import SOFT_MODES, elastic_modes
from fmtct.registration.pose.holder import holder_of
from fmtct.registration.pose.posture import Posture
from fmtct.registration.pose.seen import posed
from tests.registration.scenes import scene_of

CHI_SQUARE_95 = 7.81  # of 3 degrees of freedom
NEXT_DOOR = (("bed", "ct"), ("tape", "camera"))


def grid_of(extent_mm, spacing_mm):
    shape = np.round(np.divide(extent_mm, spacing_mm)).astype(int) + 1
    grid = Volume(np.empty(shape), np.full(3, spacing_mm), -np.divide(extent_mm, 2))
    return grid, grid.position_mm(np.moveaxis(np.indices(shape), 0, -1))


def test_a_squash_turns_a_ball_into_an_ellipsoid_of_the_same_volume():
    scales = np.array([1.1, 1 / 1.1, 1])
    coarse, nodes = grid_of((30, 30, 30), 2.0)
    points = np.random.default_rng(0).uniform(-6, 6, (200, 3))
    posture = Posture.of_shifts(coarse.holding(nodes * (scales - 1)), points)
    assert posture.to_seen(points) == pytest.approx(points * scales)
    assert posture.to_ct(points * scales) == pytest.approx(points, abs=1e-4)
    assert posture.strain(points) == pytest.approx((0, np.linalg.norm(scales**2 - 1) / 2))
    fine, voxels = grid_of((20, 20, 20), 0.5)
    radii = np.linalg.norm(voxels, axis=-1)
    seen_radii = np.linalg.norm(voxels / scales, axis=-1)
    shell = np.abs(seen_radii - 8) < 1
    warped = posture.warped(fine.holding(radii)).values
    assert warped[shell] == pytest.approx(seen_radii[shell], abs=0.02)
    inside = posture.warped(fine.holding(radii < 8)).values
    assert inside[seen_radii < 7.5].all()
    assert not inside[seen_radii > 8.5].any()


def test_the_softest_mode_of_a_slender_rod_is_that_of_a_free_beam():
    """Euler and Bernoulli's first mode has its nodes at 0.224 of the length from each end."""
    grid, voxels = grid_of((16, 16, 100), 1.0)
    skin = grid.holding(np.hypot(voxels[..., 0], voxels[..., 1]) - 5)
    empty = grid.holding(np.zeros(grid.values.shape, np.uint8))
    modes = elastic_modes(Anatomy(skin, empty, empty, {}, np.empty((0, 3)), np.empty(0)))
    first = np.flatnonzero(modes.families == 1)
    assert len(first) == SOFT_MODES
    axis = np.outer(np.linspace(0, 50, 501), [0, 0, 1])
    shifts = modes.along(axis, np.broadcast_to(np.eye(3), (501, 3, 3)))[..., first[0]]
    assert 0.5 - np.linalg.norm(shifts, axis=1).argmin() / 1000 == pytest.approx(0.224, abs=0.015)


def test_the_rigs_jacobian_is_its_finite_difference():
    scene, rng = scene_of(), np.random.default_rng(0)
    rig = Rig.as_described(scene.camera, [view.position for view in scene.views])
    rig = rig.nudged(np.r_[0.02, 0.3, 1, 0.01, 0.01, 0.1, np.zeros(6)])
    points, views = rng.uniform(-12, 12, (30, 3)), rng.integers(6, size=30)
    pixels = Pixels(rig.project(points, views), views)
    axes = across(rig.rays(pixels)[1])
    jacobian = rig.ray_jacobian(points, axes, views)
    for column, step in enumerate(1e-4 * np.eye(len(rig.offsets))):
        moved = np.vecdot(axes, (rig.nudged(step).rays(pixels)[0] - points)[:, None])
        directions = rig.nudged(step).rays(pixels)[1]
        depths = np.linalg.norm(rig.rays(pixels)[0] - points, axis=1, keepdims=True)
        moved += depths * np.vecdot(axes, directions[:, None])
        expected = jacobian[..., column]
        assert moved / 1e-4 == pytest.approx(expected, abs=0.1 * np.abs(expected).max())


def judged(scene, registration):
    """Within the body: the RMS error and motion, the 95% coverage and the median semi-axis."""
    points = scene.anatomy.inside_points_mm(stride=8)
    points = points[scene.anatomy.skin_distance.sample(points, order=0) < -2.5][::5]
    points = points[np.abs(points[:, 2] - points[:, 2].mean()) < 12]
    seen = registration.ct_to_stage.apply(registration.posture.to_seen(points))
    true = scene.seen_at(points)
    errors = scene.truth.inverse().apply(seen) - true
    covariances = np.array([registration.covariance_at(point) for point in points])
    chi_squares = np.vecdot(errors, np.linalg.solve(covariances, errors[..., None])[..., 0])
    semi_axes = np.sqrt(CHI_SQUARE_95 * np.linalg.eigvalsh(covariances)[:, -1])
    sizes = (np.sqrt((vectors**2).sum(1).mean()) for vectors in (errors, true - points))
    return *sizes, np.mean(chi_squares < CHI_SQUARE_95), np.median(semi_axes)


def test_a_mouse_that_sagged_after_its_ct_next_door_is_followed():
    scene = scene_of(holders=NEXT_DOOR, sag_mm=2, views=9, flaws=True).unclicked
    registration = scene.register()
    error_mm, motion_mm, coverage, semi_axis_mm = judged(scene, registration)
    assert error_mm < motion_mm / 2
    assert coverage > 0.85
    assert semi_axis_mm < 1

    seen = posed(scene.anatomy, registration)
    markers = scene.truth.apply(scene.seen_at(scene.anatomy.markers_mm))
    misses = np.linalg.norm(registration.ct_to_stage.apply(seen.markers_mm) - markers, axis=1)
    assert np.median(misses) < 0.1  # a marker that only one view shows has no depth
    heights = (body.skin_distance.sample(body.markers_mm) for body in (seen, scene.anatomy))
    assert next(heights) == pytest.approx(next(heights), abs=0.05)
    assert holder_of(seen).sum() < 0.02 * holder_of(scene.anatomy).sum()


def test_a_still_mouse_stays_rigid_among_rods_and_pigment():
    scene = scene_of(holders=(("rods", "both"),), pigmented_share=0.3, views=9, flaws=True)
    registration = scene.register()
    assert registration.motion_mm == 0
    assert scene.error_mm(registration) < 0.05
    assert posed(scene.anatomy, registration) is scene.anatomy


@pytest.mark.slow
def test_a_body_of_another_volume_is_no_posture():
    scene = scene_of().unclicked
    stretch = np.array([1.08, 1.08, 1])

    def fatter(volume):
        return Volume(volume.values, volume.spacing_mm * stretch, volume.origin_mm * stretch)

    volumes = {k: fatter(getattr(scene.anatomy, k)) for k in ("skin_distance", "labels", "clutter")}
    anatomy = replace(scene.anatomy, **volumes, markers_mm=scene.anatomy.markers_mm * stretch)
    with pytest.raises(InputError, match=r"volume would have to change.*wrong CT"):
        replace(scene, anatomy=anatomy).register()


@pytest.mark.slow
def test_error_bars_hold_over_mice_that_sag_up_to_two_millimetres():
    holders = [(), NEXT_DOOR, (("rods", "both"), ("tape", "camera")), (("nose_cone", "both"),)]
    rows = []
    for seed, sag_mm in enumerate(np.linspace(0, 2, 12), start=300):
        pigment = 0.3 * (seed % 3 == 0)
        scene = scene_of(
            "mouse", seed, 12, 18, holders[seed % 4], True, sag_mm=sag_mm, pigmented_share=pigment
        )
        rows.append(judged(scene, scene.unclicked.register()))
        print(f"sag {sag_mm:.2f}: error, motion, coverage, semi-axis", np.round(rows[-1], 2))
    _, _, coverages, semi_axes_mm = np.transpose(rows)
    assert coverages.mean() > 0.85
    assert np.median(semi_axes_mm) < 0.8
