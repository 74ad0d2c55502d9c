"""How much dye a part of the subject holds. Positions are in the CT frame; intervals hold 95%."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, GetPydanticSchema

from fmtct.pipeline.results.estimates import Estimate

CHI2_95 = 7.815  # the 95% point of χ² with three degrees of freedom
_TO_ARRAY = AfterValidator(lambda numbers: np.array(numbers))


def _array_from(layout: Any) -> GetPydanticSchema:
    """Lets pydantic read an array from JSON that has this layout."""
    return GetPydanticSchema(lambda _, schema: schema(Annotated[layout, _TO_ARRAY]))


Interval = tuple[float, float]
Point = Annotated[np.ndarray, _array_from(tuple[float, float, float])]
Matrix = Annotated[np.ndarray, _array_from(list[list[float]])]


class Quantity(NamedTuple):
    label: str
    unit: str
    interval: str  # the field that holds its interval


QUANTITIES = {
    "relative_amount": Quantity("Relative amount", "a.u.", "relative_interval"),
    "yield_mm2": Quantity("Yield", "mm²", "yield_interval_mm2"),
    "mean_yield_per_mm": Quantity("Mean yield", "1/mm", "mean_yield_interval_per_mm"),
    "picomoles": Quantity("Amount", "pmol", "picomoles_interval"),
    "nanomolar": Quantity("Concentration", "nM", "nanomolar_interval"),
    "percent_id_per_g": Quantity("Uptake", "%ID/g", "percent_id_per_g_interval"),
    "suv": Quantity("SUV", "g/mL", "suv_interval"),
    "ratio_to_surroundings": Quantity("Ratio to surroundings", "", "ratio_interval"),
}


@dataclass(frozen=True, kw_only=True)
class Dye:
    """What sources, organs and regions have in common. What the scan cannot give is None.

    Where a baseline was taken off, an amount near zero can be negative.
    """

    volume_mm3: float
    relative_amount: float  # in a unit that all parts of one result share
    relative_interval: Interval | None = None
    yield_mm2: float | None = None  # yield integrated over the part
    yield_interval_mm2: Interval | None = None
    mean_yield_per_mm: float | None = None
    mean_yield_interval_per_mm: Interval | None = None
    picomoles: float | None = None
    picomoles_interval: Interval | None = None
    nanomolar: float | None = None
    nanomolar_interval: Interval | None = None
    percent_id_per_g: float | None = None
    percent_id_per_g_interval: Interval | None = None
    suv: float | None = None
    suv_interval: Interval | None = None
    ratio_to_surroundings: float | None = None  # of the mean yields; None for an organ
    ratio_interval: Interval | None = None
    baseline_amount: float | None = None  # what was taken off, in the unit of `relative_amount`

    def estimate(self, quantity: str) -> Estimate | None:
        """One of `QUANTITIES` with the ends of its interval, which are NaN if it has none."""
        value, interval = getattr(self, quantity), getattr(self, QUANTITIES[quantity].interval)
        return None if value is None else Estimate(value, *(interval or (np.nan, np.nan)))


@dataclass(frozen=True, kw_only=True)
class Region(Dye):
    """The modelled part of an organ, or of a region of the user's, with any source in it."""

    name: str
    measured: bool  # false where it is too little lit or too deep, so that the prior set it


@dataclass(frozen=True, kw_only=True)
class FoundSource(Dye):
    """A compact body of dye that no organ explains: a bead, or a tumour."""

    centre_mm: Point
    covariance_mm2: Matrix  # (3, 3), of the centre: from the light, the pose and any motion
    organ: str
    depth_mm: float  # below the nearest skin
    radius_mm: float  # of the sphere with the same volume
    radius_interval_mm: Interval | None
    size_resolved: bool  # whether the data, and not the prior, set the size
    shape_mm2: Matrix | None  # S of the uniform ellipsoid xᵀS⁻¹x ≤ 1; None for a part of a map

    @property
    def half_axes_mm(self) -> np.ndarray:
        """The matrix that makes a unit ball into its ellipsoid, or else into its sphere."""
        if self.shape_mm2 is None:
            return self.radius_mm * np.eye(3)
        return np.linalg.cholesky(self.shape_mm2)

    @property
    def reach_mm(self) -> float:
        """The longest semi-axis of the ellipsoid that holds the centre with 95%."""
        return float(np.sqrt(CHI2_95 * np.linalg.eigvalsh(self.covariance_mm2)[-1]))


@dataclass(frozen=True)
class JudgedBead:
    """A bead in the CT, and the source that lies within 3 mm of it, if any does."""

    centre_mm: Point
    radius_mm: float
    source: int | None  # an index into the result's sources
    error_mm: float | None
