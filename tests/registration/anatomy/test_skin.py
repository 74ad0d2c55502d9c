import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.grey import normalised
from fmtct.registration.anatomy.segment import segment
from tests.registration.anatomy.subjects import RADIUS_MM, ball, on_rod, rod_ct, strand


def anatomy_of(ct):
    return segment(ct, "phantom")[0]


def worst_skin_error(anatomy, **where):
    return np.abs(anatomy.skin_distance.sample(on_rod(**where))).max()


@pytest.mark.parametrize("voxel_mm", [0.08, 0.13, 0.2, 0.3, 0.4])
def test_the_skin_is_found_to_a_fraction_of_a_voxel(voxel_mm):
    anatomy = anatomy_of(rod_ct(voxel_mm=voxel_mm))
    assert np.sqrt(np.mean(anatomy.skin_distance.sample(on_rod()) ** 2)) < 0.03


def test_the_distance_is_true_far_from_the_skin_and_a_cut_face_is_not_skin():
    skin = anatomy_of(rod_ct()).skin_distance
    for radius in (2, 5, 9):
        assert skin.sample(on_rod(radius)) == pytest.approx(radius - RADIUS_MM, rel=0.06)


def test_a_marker_is_found_and_leaves_no_mark_on_the_skin():
    centres = on_rod(RADIUS_MM + 0.5, z=(-4, 4))[:3]
    anatomy = anatomy_of(rod_ct(*(ball(centre, 0.5, 7000) for centre in centres)))
    assert len(anatomy.markers_mm) == 3
    assert np.linalg.norm(centres[:, None] - anatomy.markers_mm, axis=2).min(axis=1).max() < 0.02
    assert worst_skin_error(anatomy) < 0.04
    assert anatomy.clutter.sample(centres, order=0).all()
    assert anatomy.tissues == {1: "muscle"}


def test_bone_under_the_skin_is_no_marker():
    ct = rod_ct(ball((6, 0, 0), 0.6, 2000), strand(0, 6.2, 0.4, 2000))
    assert not len(anatomy_of(ct).markers_mm)


@pytest.mark.parametrize(
    "bed",
    [
        lambda x, y, z: np.abs(y - 8) - 1,
        lambda x, y, z: np.abs(np.hypot(x, y + 3) - 10.5) - 0.5,
        lambda x, y, z: np.maximum(np.abs(np.hypot(x, y + 5) - 12.6) - 0.6, -y - 2),
    ],
    ids=["plate", "tube", "trough"],
)
def test_a_bed_as_dense_as_tissue_is_left_out(bed):
    anatomy = anatomy_of(rod_ct((bed, 40), half_mm=(15, 15, 8)))
    volume_mm3 = np.count_nonzero(anatomy.labels.values) * anatomy.labels.voxel_mm3
    assert volume_mm3 == pytest.approx(np.pi * RADIUS_MM**2 * 16, rel=0.01)
    assert worst_skin_error(anatomy, degrees=(150, 390)) < 0.04
    assert anatomy.clutter.sample(np.array([[0, 7.6, 0]]), order=0).all()


def test_a_flat_part_of_the_body_is_no_bed_to_carry_on_through_the_spine():
    def flap(x, y, z):
        return np.maximum(np.abs(y - 4) - 1.5, -x)

    anatomy = anatomy_of(rod_ct((flap, 40), strand(0, 4, 1, 1300), half_mm=(25, 10, 8)))
    points_mm = np.array([[0, 4, 0], [-3, 4, 0], [0, 6.3, 0]])
    assert anatomy.labels.sample(points_mm, order=0).tolist() == [2, 1, 1]
    assert worst_skin_error(anatomy, degrees=(90, 340)) < 0.04


def test_gas_is_inside_the_body_even_where_the_ct_cuts_it():
    anatomy = anatomy_of(rod_ct(ball((2, 0, 0), 2, -1000), ball((-2, 0, 6), 2, -1000)))
    assert (anatomy.skin_distance.sample(np.array([[2, 0, 0], [-2, 0, 5.8]])) < -4.9).all()
    assert anatomy.tissues == {1: "muscle"}


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (8, 16200), (2e-5, 0.02)])
def test_grey_scale_and_zero_padding_change_nothing(gain, offset):
    ct = rod_ct(strand(0, 3, 1, 1300))
    width = 5 if gain >= 1 else 0
    values = np.pad(ct.values * gain + offset, width)
    padded = Volume(values, ct.spacing_mm, ct.position_mm(-width))
    changed = anatomy_of(padded).labels.on_grid_of(ct) != anatomy_of(ct).labels.on_grid_of(ct)
    assert changed.mean() < 1e-4


def test_the_body_goes_on_past_a_round_field_of_view():
    ct = rod_ct()
    x, y = np.ogrid[-9.9:10:0.2, -9.9:10:0.2]
    anatomy = anatomy_of(ct.holding((ct.values + 2000) * (np.hypot(x, y + 4) < 9.5)[..., None]))
    past_the_edge = np.array([[3.4, 5.2, 0]])
    assert anatomy.skin_distance.sample(past_the_edge) < -0.5
    assert anatomy.clutter.sample(past_the_edge, order=0)
    assert worst_skin_error(anatomy, degrees=(200, 340)) < 0.04


def test_a_wide_field_of_view_is_trimmed():
    grey = normalised(rod_ct(voxel_mm=0.5, half_mm=(60, 60, 6)))
    assert grey.volume.bounds_mm[:, :2] == pytest.approx(np.array([[-19, -19], [19, 19]]), abs=1.5)


def test_a_ct_without_noise_keeps_its_air():
    assert worst_skin_error(anatomy_of(rod_ct(strand(0, 0, 3, -500), noise=0))) < 0.03


@pytest.mark.parametrize(
    ("values", "voxel_mm", "cause"),
    [
        (np.zeros((50, 50, 50)), 0.2, "no subject"),
        (np.random.default_rng(0).normal(-1000, 30, (50, 50, 50)), 0.2, "no subject"),
        (np.pad(np.ones((6, 6, 6)), 22), 0.2, "no subject"),
        (np.full((50, 50, 50), np.nan), 0.2, "NaN"),
        (np.zeros((50, 50, 50)), 200.0, "voxel size"),
        (np.zeros((50, 50, 50)), 0.0002, "voxel size"),
    ],
)
def test_a_ct_of_nothing_is_refused(values, voxel_mm, cause):
    with pytest.raises(InputError, match=cause):
        segment(Volume(values, np.full(3, voxel_mm), np.zeros(3)))
