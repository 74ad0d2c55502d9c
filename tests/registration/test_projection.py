import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.rays import closest_approach, first_hit
from fmtct.registration.geometry.transforms import Rigid, StagePosition, unit
from fmtct.registration.projection.laser import (
    axis_from_azimuth,
    axis_from_position,
    axis_from_spot,
)
from fmtct.registration.projection.pixels import skin_pixels

RADIUS_MM = 8.0
MATRIX, DISTORTION = [[900, 0, 60], [0, 900, 58], [0, 0, 1]], [-0.2, 0, 0, 0]
CAMERA = Camera.looking_at(MATRIX, DISTORTION, [200, 0, 0], [0, 0, 0], [0, 0, 1], (120, 120))
STILL = Rigid("ct", "stage", np.eye(3), np.zeros(3))
GRID = Volume(np.empty(0), np.array([0.2, 0.25, 0.3]), np.array([-14.0, -12, -12]))
VOXELS_MM = GRID.position_mm(np.moveaxis(np.indices((141, 97, 81)), 0, -1))


def ball(centre_mm, radius_mm):
    return (np.linalg.norm(VOXELS_MM - centre_mm, axis=-1) - radius_mm).astype(np.float32)


def anatomy_of(distance, clutter=None):
    skin = GRID.holding(distance)
    clutter = GRID.holding(np.zeros(distance.shape, bool) if clutter is None else clutter)
    return Anatomy(skin, skin, clutter, {}, np.empty((0, 3)), np.empty(0))


def seen(anatomy, **frames):
    return skin_pixels(anatomy, CAMERA, StagePosition(0).stage_to_scanner @ STILL, **frames)


SPHERE = anatomy_of(ball(0, RADIUS_MM))


def test_pixels_land_on_the_near_side_of_a_sphere():
    pixels = seen(SPHERE)
    assert np.linalg.norm(pixels.points_mm, axis=1) == pytest.approx(RADIUS_MM, abs=0.01)
    assert pixels.normals == pytest.approx(unit(pixels.points_mm), abs=0.005)
    assert pixels.points_mm[:, 0].min() > 0
    shown_uv = np.argwhere(pixels.shown)[:, ::-1]
    assert CAMERA.project(pixels.points_mm) == pytest.approx(shown_uv, abs=1e-4)
    radius_px = 900 * RADIUS_MM / np.sqrt(200**2 - RADIUS_MM**2)
    assert np.pi * (radius_px - 2) ** 2 < pixels.shown.sum() < np.pi * radius_px**2
    (outline,) = pixels.outline
    assert np.linalg.norm(outline - [60, 58], axis=1) == pytest.approx(radius_px, abs=0.75)


def test_a_limb_hides_the_skin_behind_it():
    points = seen(anatomy_of(np.minimum(ball(0, RADIUS_MM), ball([11, 0, 0], 2)))).points_mm
    behind = np.hypot(points[:, 1], points[:, 2]) < 2.1
    assert behind.sum() > 150
    assert points[behind, 0].min() > 11


def test_pixels_keep_clear_of_a_marker_in_front_but_not_of_one_behind():
    clutter = (ball([8.5, 0, 0], 0.5) < 0) | (ball([-7.5, 4, 0], 0.5) < 0)
    points = seen(anatomy_of(SPHERE.skin_distance.values, clutter)).points_mm
    assert 0.65 < np.hypot(points[:, 1], points[:, 2]).min() < 1
    assert np.hypot(points[:, 1] - 4, points[:, 2]).min() < 0.2


def test_a_cut_face_is_not_skin_but_an_end_face_is():
    rod = (np.hypot(VOXELS_MM[..., 1], VOXELS_MM[..., 2]) - 5).astype(np.float32)
    assert not seen(anatomy_of(rod)).shown.any()
    assert seen(anatomy_of(np.maximum(rod, VOXELS_MM[..., 0] - 6, dtype=np.float32))).shown[58, 60]


def test_closest_approach_is_signed():
    origins = np.array([[50, 0, height] for height in (5, 8, 10, 30)], float)
    distances, depths = closest_approach(SPHERE.skin_distance, origins, np.array([-1.0, 0, 0]))
    assert distances == pytest.approx([-3, 0, 2, np.nan], abs=0.1, nan_ok=True)
    assert depths[1] == pytest.approx(50, abs=0.25)


ROWS, COLUMNS = np.indices(CAMERA.shape)
RADII_PX = np.hypot(COLUMNS - 60, ROWS - 58)  # the sphere's is 36


def glow_of_sphere(shape):
    """With a lens's halo and a camera's noise."""
    light = 1e4 * shape * (RADII_PX < 36)
    return np.random.default_rng(0).normal(light + 0.015 * light.mean(), 3)


@pytest.mark.parametrize("width_px", [8, 35])
def test_a_rod_or_bed_that_the_ct_does_not_show_hides_its_pixels(width_px):
    behind = (COLUMNS >= 55) & (55 + width_px > COLUMNS)
    beside = (COLUMNS < 52) & (RADII_PX < 33)
    shown = seen(SPHERE, excitation=glow_of_sphere(~behind * np.exp(-ROWS / 60))).shown
    assert shown[behind].sum() < 0.02 * seen(SPHERE).shown[behind].sum()
    assert shown[beside].mean() > 0.99


@pytest.mark.parametrize(
    "shape",
    [
        np.exp(-RADII_PX * CAMERA.pixel_mm),  # faster than through liver
        np.where(RADII_PX < 15, 0.5, 1),  # pigment
    ],
)
def test_dim_skin_is_not_taken_for_an_obstacle(shape):
    assert seen(SPHERE, excitation=glow_of_sphere(shape)).shown[RADII_PX < 33].all()


def test_the_background_is_clear_of_the_subject_and_of_all_that_white_light_shows():
    rod = np.abs(COLUMNS - 110) < 4
    white = np.where((RADII_PX < 36) | rod, 200.0, 20 + ROWS / 10)
    background = seen(SPHERE, white=white).background
    assert not background[(RADII_PX < 39) | rod].any()
    assert background[(RADII_PX > 52) & (COLUMNS < 95)].all()


@pytest.mark.parametrize("azimuth_only", [False, True])
def test_the_laser_follows_the_stage(azimuth_only):
    to_body = (StagePosition(90, lift_mm=4.8).stage_to_scanner @ STILL).inverse()
    if azimuth_only:
        axis = axis_from_azimuth(180, CAMERA, to_body)
    else:
        axis = axis_from_position(np.array([-100.0, 0, 0]), np.array([2.0, 0, 0]), to_body)
    depth = first_hit(SPHERE.skin_distance, axis.origin_mm, axis.direction)
    assert axis.origin_mm + depth * axis.direction == pytest.approx([0, 6.4, -4.8], abs=0.01)
    assert axis.direction == pytest.approx([0, -1, 0])


def test_a_spot_is_met_head_on_and_must_be_near_the_skin():
    axis = axis_from_spot(SPHERE.skin_distance, np.array([-5.4, 7.2, 0]), None)
    depth = first_hit(SPHERE.skin_distance, axis.origin_mm, axis.direction)
    assert axis.origin_mm + depth * axis.direction == pytest.approx([-4.8, 6.4, 0], abs=0.02)
    assert axis.direction == pytest.approx([0.6, -0.8, 0], abs=0.01)
    with pytest.raises(InputError, match="from the skin"):
        axis_from_spot(SPHERE.skin_distance, np.array([1.0, 0, 0]), None)
