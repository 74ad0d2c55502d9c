import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.registration.geometry.transforms import Rigid, StagePosition, rotation_about

POSE = Rigid("ct", "stage", rotation_about([0.3, -1.0, 2.0]), np.array([1.0, -20.0, 7.0]))


def test_the_stage_turns_right_handed_and_then_lifts():
    assert StagePosition(90, 5).stage_to_scanner.apply([1, 0, 0]) == pytest.approx([0, 1, 5])


def test_composition_follows_the_frames():
    turn = StagePosition(40, 2).stage_to_scanner
    both = turn @ POSE
    assert (both.source, both.target) == ("ct", "scanner")
    assert both.apply([1, 2, 3]) == pytest.approx(turn.apply(POSE.apply([1, 2, 3])))
    assert both.inverse().apply(both.apply([1, 2, 3])) == pytest.approx([1, 2, 3])
    with pytest.raises(ValueError, match="cannot be followed"):
        POSE @ turn


def test_a_nudge_turns_about_its_pivot():
    pivot = np.array([4.0, 5.0, 6.0])
    nudged = POSE.nudged(np.array([0.1, 0.2, 0.3, 0, 0, 1]), pivot)
    assert nudged.apply(pivot) == pytest.approx(POSE.apply([4, 5, 7]))


def test_a_rounded_matrix_becomes_a_rotation():
    rotation = Rigid.from_matrix("ct", "stage", POSE.matrix.round(3)).rotation
    assert rotation @ rotation.T == pytest.approx(np.eye(3))


@pytest.mark.parametrize("scale", [[1, 1, -1, 1], [1.1, 1.1, 1.1, 1]])
def test_a_mirror_or_a_scale_is_refused(scale):
    with pytest.raises(InputError, match="not rigid"):
        Rigid.from_matrix("ct", "stage", POSE.matrix * scale)
