import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.registration.anatomy.filters import blurred
from fmtct.registration.anatomy.segment import segment
from tests.registration.anatomy.subjects import ball, rod_ct, strand

CENTRE = np.array([1.03, -0.46, 0.27])
RIB = strand(-3, 3, 0.4, 1300)


@pytest.mark.parametrize(
    ("radius", "grey", "others"),
    [
        (0.5, 450, []),
        (2.0, 450, []),
        (1.0, 150, []),
        (1.0, 1500, []),
        (1.5, 450, [ball(CENTRE, 1.2, 40)]),
        (0.65, 450, [strand(2.7, -0.46, 1.0, 1300)]),
    ],
    ids=["small", "large", "faint", "dense", "hollow", "against bone"],
)
def test_a_bead_is_found_and_stays_out_of_the_labels(radius, grey, others):
    anatomy, (bead,) = segment(rod_ct(RIB, ball(CENTRE, radius, grey), *others), "phantom")
    assert np.linalg.norm(bead.centre_mm - CENTRE) < 0.05
    assert bead.radius_mm == pytest.approx(radius, abs=0.1)
    assert (anatomy.labels.values[anatomy.labels.patch(CENTRE, 0.5)[0]] == 1).all()


@pytest.mark.parametrize("noise", [10, 100])
def test_ribs_markers_chips_and_noise_are_no_beads(noise):
    def chip(x, y, z):
        return np.sqrt(x**2 + y**2 + (z / 1.8) ** 2) - 0.5

    solids = RIB, strand(3, 3, 0.6, 450), ball((7.5, 0, 0), 0.5, 7000), (chip, 1300)
    assert segment(rod_ct(*solids, noise=noise), "phantom")[1] == []


def test_muscle_amid_fat_is_no_bead():
    ct = rod_ct(strand(0, 0, 3.5, -150), ball(CENTRE, 1.2, 70))
    assert segment(ct, "phantom")[1] == []


@pytest.mark.parametrize(("grey", "count"), [(150, 0), (600, 1)])
def test_a_bead_must_stand_out_from_streaks(grey, count):
    ct = rod_ct(ball(CENTRE, 1.5, grey))
    streaks = blurred(np.random.default_rng(2).standard_normal(ct.values.shape), 4)
    streaked = ct.holding(ct.values + 50 * streaks / streaks.std())
    assert len(segment(streaked, "phantom")[1]) == count


def test_given_centres_take_the_place_of_the_search():
    given = np.array([CENTRE + 0.2, (-4, -2, 0)])
    ct = rod_ct(ball(CENTRE, 1, 1500), ball((-2, 3, 3), 1, 450))
    anatomy, beads = segment(ct, "phantom", beads_mm=given)
    np.testing.assert_array_equal([bead.centre_mm for bead in beads], given)
    assert [bead.radius_mm for bead in beads] == pytest.approx([1, 0], abs=0.1)
    assert anatomy.labels.sample(CENTRE[None], order=0) == 1


def test_a_given_centre_outside_the_subject_is_refused():
    with pytest.raises(InputError, match="outside the subject"):
        segment(rod_ct(), beads_mm=np.array([[-9.0, 0, 0]]))
