"""What a reconstruction gives. Positions are in the CT frame, and intervals hold 95%."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fmtct.core.volume import Volume
from fmtct.reconstruction.forward.readings import Readings
from fmtct.reconstruction.inputs import Field, Optics
from fmtct.reconstruction.mesh.tetrahedra import Mesh


@dataclass(frozen=True)
class Source:
    """One compact body of dye."""

    centre_mm: np.ndarray
    volume_mm3: float
    amount: float  # all the yield within it: mm² in an absolute reconstruction, else relative
    covariance_mm2: np.ndarray | None = None  # of the centre; a reconstruction always gives it
    amount_interval: tuple[float, float] | None = None
    radius_interval_mm: tuple[float, float] | None = None  # of the sphere with the same volume
    shape_mm2: np.ndarray | None = None  # S of the ellipsoid xᵀS⁻¹x ≤ 1; None for a map's source
    size_resolved: bool = False  # whether the data, and not the prior, set the size
    surrounding_per_mm: float = 0.0  # the diffuse yield round it; 0 where none can be told

    @property
    def radius_mm(self) -> float:
        """Of the sphere with the same volume."""
        return float(np.cbrt(self.volume_mm3 * 3 / (4 * np.pi)))


@dataclass(frozen=True)
class Amount:
    """The dye in the modelled part of an organ or a region."""

    value: float
    interval: tuple[float, float]
    volume_mm3: float
    measured: bool  # false where it is too little lit or too deep, so that the prior set it


class Measure(Protocol):
    def __call__(self, region: Field, own_level: bool = True) -> Amount:
        """`region` is 1 inside and 0 outside. Without `own_level`, this is the map's integral."""


@dataclass(frozen=True)
class ChannelFit:
    """Measured against predicted light, one entry for each reading of a patch of skin."""

    view: np.ndarray  # index into the views that were given
    points_mm: np.ndarray
    measured: np.ndarray
    predicted: np.ndarray
    noise: np.ndarray  # standard deviation, of the camera alone

    @classmethod
    def of(cls, readings: Readings, patches_mm: np.ndarray, predicted: np.ndarray) -> "ChannelFit":
        noise = np.sqrt(readings.variance)
        return cls(readings.view, patches_mm[readings.patch], readings.values, predicted, noise)


@dataclass(frozen=True)
class Reconstruction:
    """Yields are in 1/mm if it is `absolute`, and else in one arbitrary unit.

    yield_map     all the yield: the sources, the organs and the skin. `nodal_yield` has it on the
                  mesh.
    tissue_map    each voxel's row of `optics`, with the organs where the light put them.
    sources       brightest first. `unlit_sources` counts those left out for lying in the dark.
    measure       gives the amount in a region.
    optics        as fitted.
    view_gains    for each view, measured over predicted fluorescence; NaN where too dim to tell.
    filter_leak   the share of the laser's light that reaches the fluorescence frames.
    decay_factor  how fast light dies away in the largest tissue, over what the table says.
    convergence   a name, and its objective step by step.
    """

    mesh: Mesh
    nodal_yield: np.ndarray
    yield_map: Volume
    tissue_map: Volume
    sources: list[Source]
    organs: dict[str, Amount]
    measure: Measure
    absolute: bool
    optics: Optics
    fluorescence: ChannelFit
    excitation: ChannelFit | None
    view_gains: np.ndarray
    filter_leak: float
    decay_factor: float = 1.0
    unlit_sources: int = 0
    convergence: dict[str, list[float]] = field(default_factory=dict)
