import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import indices_of
from fmtct.registration.anatomy.segment import segment
from tests.registration.anatomy.holders import HOLDERS, held
from tests.registration.anatomy.subjects import ball, dice, mouse, rod_ct, strand

SPINE = strand(0, 3, 2, 1300)
QUICK = ("printed trough", "dense slab", "acrylic rods")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in HOLDERS],
)
def test_a_holder_pressed_against_the_skin_is_left_out(name):
    ct, truth, names, _ = mouse(0)
    ct, truth = held(ct, truth, *HOLDERS[name])
    anatomy, beads = segment(ct)
    scores = dice(anatomy, truth, names)
    assert scores["body"] > 0.98
    assert min(scores["lung"], scores["liver"]) > 0.9
    assert len(beads) == 1


def test_a_tumour_that_stands_proud_is_no_holder():
    ct = rod_ct(SPINE, ball((11, 0, 0), 5.5, 40), half_mm=(19, 10, 8), voxel_mm=0.4)
    anatomy, _ = segment(ct)
    assert anatomy.skin_distance.sample(np.array([[16.5, 0, 0]])) == pytest.approx(0, abs=0.1)


def test_several_animals_are_listed_and_counted_along_x_and_then_y():
    one = rod_ct(SPINE, voxel_mm=0.4)
    four = one.holding(np.tile(one.values, (2, 2, 1)))
    with pytest.raises(InputError, match=r"4 animals: 1 at .* 4 at \(20, 20, -?0\).*ct\.subject"):
        segment(four)
    labels = segment(four, subject=2)[0].labels
    centre_mm = labels.position_mm(indices_of(labels.values > 0).mean(axis=0))
    assert centre_mm == pytest.approx([0, 20, 0], abs=0.1)
    chosen_by_labels, _ = segment(four, labels=labels, tissues={1: "muscle", 2: "bone"})
    assert chosen_by_labels.labels.bounds_mm == pytest.approx(labels.bounds_mm)
    with pytest.raises(InputError, match="4 animals"):
        segment(four, subject=5)


def test_a_slice_of_the_neighbour_is_no_second_animal():
    one = rod_ct(SPINE, voxel_mm=0.4, half_mm=(10, 10, 15))
    anatomy, _ = segment(one.holding(np.tile(one.values, (2, 1, 1))[:76]))
    assert anatomy.labels.bounds_mm[1, 0] < 12


@pytest.mark.slow
def test_two_mice_that_touch_are_parted():
    ct, truth, names, _ = mouse(0)
    shift = np.ptp(indices_of(truth.values > 0)[:, 0]) - 3
    first, second = (((before, shift - before), (0, 0), (0, 0)) for before in (0, shift))
    values = np.maximum(*(np.pad(ct.values, pad, constant_values=-1000) for pad in (first, second)))
    anatomy, _ = segment(ct.holding(values), subject=2)
    moved = Volume(np.pad(truth.values, second), truth.spacing_mm, truth.origin_mm)
    assert dice(anatomy, moved, names)["body"] > 0.98
