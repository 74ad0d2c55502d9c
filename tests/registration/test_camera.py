import cv2
import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import unit

MATRIX = [[900, 0, 131.2], [0, 905, 97.4], [0, 0, 1]]
DISTORTION = [-0.25, 0.1, 0.002, -0.001, 0.05, 0.01, 0.02, 0.03, 0.001, 0.002, 0.003, 0.004]
POINTS = np.random.default_rng(0).uniform(-20, 20, (50, 3))


def camera(flip=None):
    position, look_at, up = [200, 3, -2], [0, 1, 0], [0, 0.02, 1]
    return Camera.looking_at(MATRIX, DISTORTION, position, look_at, up, (203, 257), flip)


def test_projection_agrees_with_opencv():
    seen = camera().scanner_to_camera.apply(POINTS)
    still, lens = np.zeros((2, 3)), (np.array(MATRIX, float), np.array(DISTORTION))
    expected = cv2.projectPoints(seen, *still, *lens)[0]
    assert camera().project(POINTS) == pytest.approx(expected[:, 0])


def test_up_in_the_room_is_up_in_the_frame():
    origin, right, above = camera().project(np.array([[0, 0, 0], [0, 10, 0], [0, 0, 10]]))
    assert right[0] > origin[0] + 40
    assert above[1] < origin[1] - 40


def test_a_flip_mirrors_the_stored_frame():
    u, v = camera().project(POINTS).T
    assert camera("horizontal").project(POINTS) == pytest.approx(np.c_[256 - u, v])
    assert camera("vertical").project(POINTS) == pytest.approx(np.c_[u, 202 - v])


@pytest.mark.parametrize("flip", [None, "horizontal", "vertical"])
def test_rays_undo_projection(flip):
    lens = camera(flip)
    directions = unit(POINTS - lens.position_mm)
    assert lens.rays(lens.project(POINTS)) == pytest.approx(directions, abs=1e-8)
    assert lens.pixel_rays[5, 9] == pytest.approx(lens.rays(np.array([9, 5])))


@pytest.mark.parametrize("flip", [None, "horizontal", "vertical"])
def test_a_binned_pixel_lies_at_the_centre_of_its_block(flip):
    lens = camera(flip)
    assert lens.binned(4).project(POINTS) * 4 + 1.5 == pytest.approx(lens.project(POINTS))


def test_a_camera_that_looks_along_up_is_refused():
    with pytest.raises(InputError, match="no direction"):
        Camera.looking_at(MATRIX, DISTORTION, [0, 0, 200], [0, 0, 0], [0, 0, 1], (10, 10))
