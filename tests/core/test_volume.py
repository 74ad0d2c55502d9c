import numpy as np
import pytest
from scipy import ndimage

from fmtct.core.volume import Volume

RAMP = Volume(
    np.arange(1.0, 61).reshape(3, 4, 5), np.array([1.0, 0.5, 2.0]), np.array([-1.0, 0.0, 10.0])
)


def test_a_part_keeps_its_place():
    part = RAMP.part(RAMP.box(np.array([0, 0.2, 12]), np.array([9, 1, 16])))
    np.testing.assert_array_equal(part.bounds_mm, [[0, 0.5, 12], [1, 1, 16]])
    np.testing.assert_array_equal(part.sample(part.bounds_mm), RAMP.sample(part.bounds_mm))


def test_on_another_grid_it_is_zero_past_its_edge():
    other = Volume(np.empty((3, 1, 1)), np.array([1.2, 1, 1]), np.array([-0.4, 0.6, 13.9]))
    assert RAMP.on_grid_of(other).ravel().tolist() == [*RAMP.values[1:, 1, 2], 0]


@pytest.mark.parametrize("order", [0, 1])
def test_many_samples_in_and_past_the_grid_agree_with_scipy(order):
    indices = np.random.default_rng(0).uniform(-2, 7, (3, 200, 201))
    expected = ndimage.map_coordinates(RAMP.values, indices, order=order, mode="nearest")
    found = RAMP.sample(RAMP.position_mm(np.moveaxis(indices, 0, -1)), order)
    np.testing.assert_allclose(found, expected, strict=True)
