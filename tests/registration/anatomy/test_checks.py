import numpy as np
import pytest

from fmtct.core.volume import Volume
from fmtct.registration.anatomy import frame
from fmtct.registration.anatomy.checks import ImplausibleAnatomyError
from fmtct.registration.anatomy.filters import grown, indices_of
from fmtct.registration.anatomy.segment import segment
from tests.registration.anatomy.subjects import ball, centre_of, dice, mouse, rod_ct, strand


def test_a_dark_pocket_outside_ribs_is_no_lung():
    anatomy, _ = segment(rod_ct(strand(0, 4, 1, 1300), ball((0, -1.5, 0), 3.5, -500)))
    assert set(anatomy.tissues.values()) == {"muscle", "bone"}


def test_a_mouse_read_head_to_tail_is_read_again(monkeypatch):
    axes = frame._axes
    monkeypatch.setattr(frame, "_axes", lambda *arguments: -axes(*arguments))
    ct, truth, names, _ = mouse(0)
    assert dice(segment(ct)[0], truth, names)["liver"] > 0.8


def test_a_chest_without_its_belly_gets_no_soft_organs():
    ct, truth, _, _ = mouse(0)
    lung, liver = centre_of(truth, "lung")[2], centre_of(truth, "liver")[2]
    ends = sorted([lung, lung + 100 * np.sign(lung - liver)])
    anatomy, _ = segment(ct.part(ct.box([-99, -99, ends[0]], [99, 99, ends[1]])))
    assert not {"heart", "liver", "kidney"} & set(anatomy.tissues.values())


def test_a_trough_that_is_one_with_the_body_leaves_the_organs_in_order():
    ct, truth, names, _ = mouse(0)
    body = truth.on_grid_of(ct) > 0
    x, y = np.indices(body.shape[:2]) - indices_of(body).mean(axis=0)[:2, None, None]
    trough = ((np.hypot(x, y) < 70) & (y > 0))[..., None] & grown(~body, 2)
    scores = dice(segment(ct.holding(np.where(trough, 40, ct.values)))[0], truth, names)
    assert min(scores["heart"], scores["liver"]) > 0.7


@pytest.mark.parametrize("scale", [0.4, pytest.param(2, marks=pytest.mark.slow)])
def test_a_wrong_voxel_size_is_refused(scale):
    ct = mouse(0)[0]
    with pytest.raises(ImplausibleAnatomyError, match="Check the voxel size"):
        segment(Volume(ct.values, scale * ct.spacing_mm, ct.origin_mm))
