"""Where a mouse's soft organs lie, as a few shapes in the trunk's own coordinates.

The figures were read off two labelled mice: Digimouse (Dogdas et al., Phys Med Biol 52:577, 2007)
and one of Rosenhain et al. (Sci Data 5:180294, 2018).
"""

from dataclasses import dataclass

import numpy as np

from fmtct.registration.anatomy.ellipsoid import Ellipsoid, Fit
from fmtct.registration.anatomy.frame import Frame, Visible

ORGANS = ("heart", "liver", "stomach", "kidney")
UNIT_MM = np.array([12.0, 16.0, 1.0])  # of side, front and level, in the abdomen


@dataclass(frozen=True)
class Shape:
    """An ellipsoid of the prior. Each triple is of side, front and level."""

    place: tuple[float, float, float]
    radii_mm: tuple[float, float, float]
    shifts_mm: tuple[float, float, float]  # standard deviations of the centre
    lean: tuple[float, float] = (0.0, 0.0)  # mm leftwards and forwards for each mm tailwards

    def in_trunk(self, frame: Frame) -> tuple[Ellipsoid, np.ndarray]:
        """The ellipsoid in the CT frame, and the shifts of its centre as columns, (3, 3)."""
        centre_mm, directions = frame.basis(np.array(self.place))
        shear = np.eye(3)
        shear[:2, 2] = self.lean
        axes_mm = frame.size * directions @ shear * self.radii_mm
        return Ellipsoid(centre_mm, axes_mm), directions * self.shifts_mm


HEART = Shape((0.0, 0.57, -3.4), (3.7, 3.5, 4.7), (1.0, 1.2, 0.8), lean=(0.0, 0.4))
STOMACH = Shape((0.48, 0.37, 7.9), (3.2, 4.0, 3.8), (1.0, 1.0, 1.5), lean=(0.4, 0.7))
KIDNEYS = (
    Shape((0.43, 0.15, 14.4), (3.1, 3.1, 5.2), (0.8, 1.1, 1.8)),
    Shape((-0.4, 0.18, 13.4), (3.0, 3.0, 5.5), (0.8, 1.3, 1.8)),
)
LIVER_PLACE = (0.0, 0.55, 4.0)  # which is liver in any mouse
LIVER_LEVEL = 9.0  # where the liver ends, but for its lobes:
LIVER_LOBES = (
    # side, front, half-widths in both, and how much further it reaches
    (0.1, 0.88, 0.75, 0.16, 5.5),  # along the belly
    (-0.55, 0.3, 0.4, 0.2, 5.0),  # round the right kidney
    (0.85, 0.4, 0.25, 0.35, 3.0),  # along the left flank
)
SPINE_MM = 2.0  # the radius of the spine with the muscles along it
# How far each border strays from one animal to the next. Depth over this is taken as log odds.
WALL_MM, DIAPHRAGM_MM, LIVER_MM, STOMACH_MM, FITTED_MM = 0.25, 0.3, 1.5, 1.1, 0.55


def prior_odds(
    visible: Visible, frame: Frame, heart: Fit, kidneys: list[Fit], cells: np.ndarray
) -> np.ndarray:
    """Log odds of each of ORGANS against muscle, (4, n), in the n cells of a mask.

    An organ lies within all of its borders, so its odds are the least of theirs.
    """
    points = visible.points_mm(cells)
    places = frame.place(points)
    side, front, level = places.T
    under_mm = frame.under_diaphragm_mm(places)
    from_spine_mm = np.hypot(side * UNIT_MM[0], np.maximum(front, 0) * UNIT_MM[1]) - SPINE_MM
    from_wall_mm = visible.in_cavity_mm[cells]
    in_cavity = np.minimum(from_wall_mm, from_spine_mm) / WALL_MM
    abdomen = np.minimum(in_cavity, (under_mm + 0.7) / DIAPHRAGM_MM)
    chest = np.minimum((from_wall_mm + 0.6) / WALL_MM, (1.5 - under_mm) / DIAPHRAGM_MM)
    in_heart = np.minimum(heart.ellipsoid.inside_mm(points) / FITTED_MM, chest)
    lobes = [
        reach * np.exp(-(((side - s) / width) ** 2) - ((front - f) / depth) ** 2)
        for s, f, width, depth, reach in LIVER_LOBES
    ]
    liver = np.minimum((LIVER_LEVEL + np.max(lobes, axis=0) - level) / LIVER_MM, 3.0)
    liver = np.minimum(liver, np.minimum(abdomen, 1 - in_heart))
    pressed = np.maximum(liver, 0)  # the stomach and the kidneys press into the liver
    stomach = STOMACH.in_trunk(frame)[0].inside_mm(points) / STOMACH_MM + pressed
    in_kidney_mm = np.max([one.ellipsoid.inside_mm(points) for one in kidneys], axis=0)
    kidney = in_kidney_mm / FITTED_MM + pressed
    return np.array([in_heart, liver, np.minimum(stomach, abdomen), kidney], np.float32)
