"""The heart and the kidneys, fitted into the room that lung, bone, fat and gut leave for them."""

from dataclasses import replace

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.ellipsoid import Fit, fit_ellipsoid
from fmtct.registration.anatomy.filters import blurred
from fmtct.registration.anatomy.frame import Frame, Visible
from fmtct.registration.anatomy.mixture import SoftGrey
from fmtct.registration.anatomy.prior import HEART, KIDNEYS, LIVER_PLACE, STOMACH, UNIT_MM, Shape

REACH_MM = 11.0  # of the search, from where the prior puts the organ
SKIN_MM = 0.7  # no kidney comes nearer to the surface
WALL_MM, BACK_MM = 3.0, 0.5  # how deep the muscles reach under the skin, and before the spine
APEX_MM = 1.2  # how far the heart may press into the diaphragm
# Evidence, as the log of a likelihood ratio.
EXCLUDED = -3.0  # where the organ cannot be
HEART_ROOM = 1.0  # in the soft tissue of the chest, so that the heart fills it
KIDNEY_GREY = 7.0  # the standard deviation of the kidneys' grey level about the heart's
EDGE_WEIGHT = 0.45  # of the surroundings, which favours a body that fat outlines


def fit_heart(visible: Visible, frame: Frame) -> Fit:
    """The heart, between lungs, ribs and diaphragm. Left and right need not be known yet."""
    box, points = visible.depth.patch(HEART.in_trunk(frame)[0].centre_mm, REACH_MM)
    room = visible.soft[box] & (visible.in_cavity_mm[box] > 0)
    room[room] = frame.under_diaphragm_mm(frame.place(points[room])) < APEX_MM
    return _fitted(HEART, frame, visible.depth.part(box), np.where(room, HEART_ROOM, EXCLUDED))


def with_sides(frame: Frame, visible: Visible, heart: Fit, tissue: SoftGrey | None) -> Frame:
    """The frame with left and right told apart, which a mirrored CT would swap.

    The heart leans left and the right lung is the larger, so most lung lies right of the line
    from spine to heart. The stomach lies on the left, and may differ from the liver in grey.
    """
    side, front, _ = frame.place(visible.points_mm(visible.lung)).T
    heart_side, heart_front, _ = frame.place(heart.ellipsoid.centre_mm[None])[0]
    vote = 3 * (np.mean(side * heart_front < front * heart_side) - 0.5)
    if tissue:
        places = LIVER_PLACE, STOMACH.place, np.multiply(STOMACH.place, (-1, 1, 1))
        liver, left, right = (_block(tissue, frame, place) for place in places)
        if min(len(liver), len(left), len(right)) > 100:
            spread = 3 * np.subtract(*np.percentile(liver, (75, 25))) + 15
            for sign, values in ((1, left), (-1, right)):
                vote += sign * np.minimum(np.abs(values - np.median(liver)) / spread, 1).mean()
    return frame if vote > 0 else replace(frame, left=-frame.left)


def fit_kidneys(visible: Visible, frame: Frame, heart: Fit, tissue: SoftGrey) -> list[Fit]:
    """Both kidneys. They are rich in blood, so about as grey as the heart, and unlike fat.

    The evidence is log(likeness / usual likeness), with a Gaussian likeness to the heart's grey.
    """
    blood, liver = tissue.at(heart.ellipsoid.points_mm()), _block(tissue, frame, LIVER_PLACE)
    level = np.median(blood) if len(blood) else 0.0
    # The liver is even, so it shows the CT's noise and shading.
    spread = np.hypot(KIDNEY_GREY, 2 * liver.std() if len(liver) else 0)
    fits = []
    for shape in KIDNEYS:
        centre_mm = np.clip(shape.in_trunk(frame)[0].centre_mm, *visible.depth.bounds_mm)
        box, points = visible.depth.patch(centre_mm, REACH_MM)
        depth = visible.depth.part(box)
        deep = depth.values > SKIN_MM
        squares = ((tissue.grey.values[box] - level) / spread) ** 2
        alike = np.exp(-squares * np.minimum(tissue.weight[box], 0.5)) * (visible.soft[box] & deep)
        usual = (alike.sum() + 1) / (deep.sum() + 1)
        # The muscles of the back and the flank are as grey, so there a likeness says nothing.
        front_mm = frame.place(points.reshape(-1, 3))[:, 1].reshape(deep.shape) * UNIT_MM[1]
        in_wall_mm = np.maximum(WALL_MM - depth.values, BACK_MM - front_mm)
        usual += (1 - usual) * np.clip(0.5 + in_wall_mm / 2, 0, 1)
        evidence = np.log(np.exp(EXCLUDED) + alike / usual)
        fits.append(_fitted(shape, frame, depth, evidence - EDGE_WEIGHT * blurred(evidence, 4)))
    return fits


def _fitted(shape: Shape, frame: Frame, grid: Volume, evidence: np.ndarray) -> Fit:
    return fit_ellipsoid(grid.holding(blurred(evidence, 0.8)), *shape.in_trunk(frame))


def _block(tissue: SoftGrey, frame: Frame, place: tuple[float, ...] | np.ndarray) -> np.ndarray:
    """The grey values of the soft tissue in a cube of 4 mm round a place."""
    block = (np.indices((9, 9, 9)).reshape(3, -1).T - 4) * 0.5 / UNIT_MM
    return tissue.at(frame.position_mm(block + place))
