"""Whether an anatomy is one that a mouse can have."""

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.ellipsoid import Ellipsoid
from fmtct.registration.anatomy.filters import halved
from fmtct.registration.anatomy.frame import Frame, Visible
from fmtct.registration.anatomy.model import LABELS, Anatomy
from fmtct.registration.anatomy.prior import LIVER_PLACE

# Wide enough for a weanling, and for an obese adult.
VOLUMES_MM3 = {"lung": (60, 1800), "heart": (40, 480), "liver": (300, 4500), "kidney": (80, 1200)}
MAX_BODY_MM3 = 80_000.0
MAX_SPINE_MM = 7.5  # from the centre of the lungs, which is 3 to 5 mm away
LIVER_CORE_MM = 2.5  # the radius of a ball under the diaphragm that holds only liver
MIN_LIVER_CORE = 0.9  # the share of it that must be soft tissue


class ImplausibleAnatomyError(InputError):
    """No reading of the CT gave a mouse. `anatomy` is the nearest, to be drawn."""

    def __init__(self, fault: str, anatomy: Anatomy) -> None:
        super().__init__(
            f"the anatomy in the CT is not a mouse's: {fault}",
            "Check the voxel size, or correct the labels from `fmtct segment` and name them as "
            "ct.labels",
        )
        self.anatomy = anatomy


def frame_fault(visible: Visible, frame: Frame) -> str | None:
    """Why the frame does not fit the animal, if it does not. The organs' order hangs on it."""
    local_mm = (visible.points_mm(visible.lung) - frame.centre_mm) @ frame.axes.T
    if np.cov(np.hypot(local_mm[:, 0], local_mm[:, 1]), local_mm[:, 2])[0, 1] <= 0:
        return "its chest narrows towards the belly"
    spine_mm = frame.position_mm(frame.place(frame.centre_mm[None]) * (0, 0, 1))[0]
    if np.linalg.norm(spine_mm - frame.centre_mm) > MAX_SPINE_MM * frame.size:
        return "its lungs do not lie along its spine"
    centre_mm = frame.position_mm(np.array([LIVER_PLACE]))[0]
    core = Ellipsoid(centre_mm, LIVER_CORE_MM * frame.size * np.eye(3)).points_mm()
    if _share(visible.depth.holding(visible.soft), core) < MIN_LIVER_CORE:
        return "there is no room for a liver under its lungs"
    return None


def volume_fault(labels: Volume, edge: np.ndarray) -> str | None:
    """Which organ has a size that no mouse has. One that nears the CT's `edge` may be cut short."""
    values = halved(labels.values)  # as `edge` is
    volumes_mm3 = np.bincount(values.ravel(), minlength=len(LABELS) + 1) * 8 * labels.voxel_mm3
    if (body_mm3 := volumes_mm3[1:].sum()) > MAX_BODY_MM3 and volumes_mm3[LABELS["bone"]]:
        return f"its body measures {body_mm3:.0f} mm³"
    for name, (least, most) in VOLUMES_MM3.items():
        volume_mm3 = volumes_mm3[LABELS[name]]
        whole = volume_mm3 > 0 and LABELS[name] not in values[edge]
        if volume_mm3 > most or (whole and volume_mm3 < least):
            return f"its {name} measures {volume_mm3:.0f} mm³"
    return None


def _share(mask: Volume, points_mm: np.ndarray) -> float:
    """Of the points that lie in the mask. None past the grid does."""
    low, high = mask.bounds_mm
    within = ((points_mm >= low) & (points_mm <= high)).all(axis=1)
    return float(np.mean(within & mask.sample(points_mm, order=0)))
