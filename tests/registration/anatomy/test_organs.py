import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.devices.simulated.xray import ct_volume
from fmtct.registration.anatomy.crop import cropped_mm, lit_trunk_mm
from fmtct.registration.anatomy.model import Atlas
from fmtct.registration.anatomy.segment import segment
from tests.registration.anatomy.subjects import (
    LEAST,
    centre_of,
    dice,
    mouse,
    rod_ct,
    segmented,
    short_of,
    strand,
)


def upside_down_and_mirrored(volume):
    return Volume(volume.values.transpose(2, 0, 1)[::-1, :, :], volume.spacing_mm, np.zeros(3))


@pytest.mark.parametrize("seed", [0, 3])
def test_organs_markers_and_bead_of_a_mouse_that_is_not_the_prior(seed):
    _, truth, names, specimen = mouse(seed)
    anatomy, (bead,) = segmented(seed)
    assert short_of(LEAST, dice(anatomy, truth, names)) == {}
    assert np.linalg.norm(bead.centre_mm - specimen.sources[0].centre_mm) < 0.05
    apart_mm = np.linalg.norm(specimen.markers_mm[:, None] - anatomy.markers_mm, axis=2)
    assert apart_mm.min(axis=1).max() < 0.02


def test_fat_is_labelled_only_where_it_shows_and_gas_is_no_lung():
    _, truth, names, _ = mouse(1, phantom="living-mouse")
    scores = dice(segmented(1, "living-mouse")[0], truth, names)
    assert short_of(LEAST | {"fat": 0.8}, scores) == {}
    assert "fat" not in segmented(0)[0].tissues.values()


def test_each_placed_organ_lies_within_three_spreads_of_the_truth():
    anatomy, truth = segmented(0)[0], mouse(0)[1]
    assert set(anatomy.spreads_mm) == {"heart", "liver", "stomach", "kidney"}
    for name, spread_mm in anatomy.spreads_mm.items():
        error_mm = centre_of(anatomy.labels, name) - centre_of(truth, name)
        assert np.abs(error_mm).max() < 3 * spread_mm < 6


def test_the_pose_does_not_matter():
    ct, truth, names, _ = mouse(0)
    turned = dice(segment(upside_down_and_mirrored(ct))[0], upside_down_and_mirrored(truth), names)
    assert turned == pytest.approx(dice(segmented(0)[0], truth, names), abs=0.02)


def test_no_vertebra_passes_for_a_bead_in_coarser_voxels():
    assert len(segment(ct_volume(mouse(0)[3], 0.25))[1]) == 1


def test_erasing_the_bead_leaves_the_anatomy_as_it_was():
    (anatomy, _), (without, beads) = segmented(0), segment(mouse(0, bead=False)[0])
    assert beads == []
    assert np.sum(without.labels.values != anatomy.labels.values) * anatomy.labels.voxel_mm3 < 2
    assert np.abs(without.skin_distance.values - anatomy.skin_distance.values).max() < 1e-3


def test_another_mouse_serves_as_an_atlas_in_any_pose():
    ct, truth, names, _ = mouse(0)
    atlas = Atlas(upside_down_and_mirrored(mouse(3)[1]), names)
    scores = dice(segment(ct, atlas=atlas)[0], truth, names)
    assert all(scores[name] > LEAST[name] for name in ("heart", "liver", "stomach"))


def test_an_atlas_without_a_body_is_refused():
    ct, truth, names, _ = mouse(0)
    with pytest.raises(InputError, match="no body"):
        segment(ct, atlas=Atlas(truth.holding(truth.values * (truth.values > 1)), names))


def test_a_phantom_gets_no_soft_organs():
    assert set(segment(mouse(0)[0], "phantom")[0].tissues.values()) == {"muscle", "bone", "lung"}


def test_given_labels_win_and_what_they_leave_bare_is_muscle():
    ct = rod_ct(strand(0, 4, 1, 1300))
    organ = Volume(np.full((4, 4, 4), 9, np.uint8), np.full(3, 0.5), np.zeros(3))
    anatomy, _ = segment(ct, labels=organ, tissues={9: "spleen"})
    assert anatomy.tissues == {9: "spleen", 10: "muscle"}
    points_mm = np.array([[1, 1, 1], [0, 4, 0], [8, 0, 0]])
    assert anatomy.labels.sample(points_mm, order=0).tolist() == [9, 10, 0]
    assert anatomy.tissue_labels.values.all()
    astray = Volume(organ.values, organ.spacing_mm, np.array([8.0, 8, 0]))
    with pytest.raises(InputError, match="do not lie on the subject"):
        segment(ct, labels=astray, tissues={9: "spleen"})


def test_an_outline_corrected_by_hand_holds():
    rod = segment(rod_ct(), "phantom")[0]
    anatomy, _ = segment(rod_ct(strand(8, 0, 2, 40)), labels=rod.labels, tissues=rod.tissues)
    assert anatomy.skin_distance.sample(np.array([[8.5, 0, 0]])) == pytest.approx(1.5, abs=0.6)
    assert anatomy.clutter.sample(np.array([[8.5, 0, 0]]), order=0)


def test_the_lit_part_is_kept_without_limbs():
    def limb(x, y, z):
        return np.maximum(np.hypot(y, z) - 2, -x)

    anatomy, _ = segment(rod_ct((limb, 40), voxel_mm=0.4, half_mm=(22, 9, 25)))
    low, high = lit_trunk_mm(anatomy, np.array([[0, 7, -3], [0, 7, 2]]))
    assert (low[2], high[2]) == (-18, 17)
    assert 9 < high[0] < 16
    bounds_mm = cropped_mm(anatomy, np.array([high, low]))
    assert bounds_mm == pytest.approx(np.array([low, high]), abs=0.2)
    with pytest.raises(InputError, match="none of the subject"):
        cropped_mm(anatomy, np.array([[50, 50, 50], [60, 60, 60]]))
