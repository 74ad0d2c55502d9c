"""What the readers return: a file's content as it is stored."""

from dataclasses import dataclass, field

import numpy as np

_PREFIXES = {"": 1e3, "centi": 10.0, "milli": 1.0, "micro": 1e-3, "nano": 1e-6}
MM_PER_UNIT = {
    "m": 1e3,
    "cm": 10.0,
    "mm": 1.0,
    "nm": 1e-6,
    # ImageJ writes the micro sign as an escape.
    **dict.fromkeys(["um", "µm", "μm", "\\u00b5m", "micron", "microns"], 1e-3),
    **dict.fromkeys(["in", "inch", "inches"], 25.4),
    **{
        prefix + metre: size_mm
        for prefix, size_mm in _PREFIXES.items()
        for metre in ("meter", "meters", "metre", "metres")
    },
}


@dataclass(frozen=True)
class Frames:
    """A series of images, and what their header says.

    Attributes:
        counts: (frames, rows, columns).
        exposures_s: One for all frames, one for each, or none. Of a sum of readouts, the total.
        em_gains: Likewise. Only true electron multiplication counts: it is 1 without any.
        readouts: How many readouts each frame sums, each with its own baseline and full scale.
        captions: For each frame, if the file has them, its channel, position and wavelengths.
        layout: The shape in the file's own terms, where that has more axes.
        photograph: Colour or lossy, so not proportional to light.
        voxel_mm: (x, y, z), where a stack says how far apart its pages are.
    """

    counts: np.ndarray
    exposures_s: tuple[float, ...] = ()
    em_gains: tuple[float, ...] = ()
    readouts: int = 1
    captions: tuple[str, ...] = ()
    layout: tuple[int, ...] | None = None
    photograph: bool = False
    voxel_mm: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Grid:
    """`values[i, j, k]` lies at `origin_mm + direction @ ((i, j, k) * voxel_mm)`, in LPS."""

    values: np.ndarray
    voxel_mm: np.ndarray | None = None  # None where the file does not say
    origin_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))
    direction: np.ndarray = field(default_factory=lambda: np.eye(3))
    placed: bool = True  # False for formats that know nothing of the scanner's axes

    @property
    def sized(self) -> bool:
        """Whether the voxel size is known. Programs that know none write 1 × 1 × 1."""
        return self.voxel_mm is not None and bool((self.voxel_mm != 1).any())
