"""What the CT says about the subject."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import grown

_TISSUES = ("muscle", "bone", "heart", "lung", "liver", "stomach", "kidney", "fat")
LABELS = {name: number for number, name in enumerate(_TISSUES, start=1)}


@dataclass(frozen=True)
class Anatomy:
    """The subject without its beads, markers and holder. All three volumes share one grid.

    Attributes:
        skin_distance: Signed distance to the skin in mm, negative inside. Where the CT ends the
            body goes on, so the distance stays negative up to the edge of the grid.
        labels: 0 outside, else a key of `tissues`.
        clutter: True where no camera pixel can be trusted to show skin: markers, the holder, and
            body that the CT did not see.
        tissues: The name of each label that is present.
        markers_mm: Centres of the skin markers, (n, 3).
        marker_radii_mm: Their radii, (n,).
        spreads_mm: For each soft organ that was placed rather than seen, the standard deviation
            of its position along each axis.
    """

    skin_distance: Volume
    labels: Volume
    clutter: Volume
    tissues: dict[int, str]
    markers_mm: np.ndarray
    marker_radii_mm: np.ndarray
    spreads_mm: dict[str, float] = field(default_factory=dict)

    def inside_points_mm(self, stride: int) -> np.ndarray:
        """The voxels under the skin, (n, 3), taking one in `stride` along each axis."""
        inside = self.skin_distance.values[::stride, ::stride, ::stride] < 0
        return self.skin_distance.position_mm(np.argwhere(inside) * stride)

    @cached_property
    def tissue_labels(self) -> Volume:
        """The labels with no 0: carried a little past the skin, then the commonest tissue."""
        values = self.labels.values
        commonest = np.bincount(values[values > 0]).argmax()
        beside = np.where(values > 0, values, grown(values, 2))
        return self.labels.holding(np.where(beside > 0, beside, values.dtype.type(commonest)))


@dataclass(frozen=True)
class Atlas:
    """A labelled mouse, in any pose. Labels that `tissues` does not name are muscle."""

    labels: Volume
    tissues: dict[int, str]


@dataclass(frozen=True)
class Bead:
    """An implanted bead. It judges a reconstruction and never enters one."""

    centre_mm: np.ndarray
    radius_mm: float  # 0 where the user gave the centre and the CT shows nothing there
