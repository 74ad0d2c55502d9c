"""The cylindrical phantom."""

import numpy as np

from fmtct.configs.phantoms import Cylinder, Inclusion
from fmtct.devices.simulated.shapes import (
    SOFT_VOXEL_MM,
    Axes,
    Body,
    coordinates,
    ellipsoid,
    on_rulers,
    rulers,
    trimmed,
)

CT_MARGIN_MM = 2.4
GRID_MARGIN_MM = 5.0  # of air, in which the markers and holders lie


def cylinder_body(cylinder: Cylinder) -> Body:
    radius, half = cylinder.radius_mm, cylinder.height_mm / 2
    low, high = np.array([-radius, -radius, 0]), np.array([radius, radius, 2 * half])
    axes = rulers([low - GRID_MARGIN_MM, high + GRID_MARGIN_MM], SOFT_VOXEL_MM)
    at = coordinates(axes)
    radii_mm = (radius, radius, half)
    whole = Inclusion(tissue="muscle", centre_mm=(0, 0, half), radii_mm=radii_mm, rod=True)
    skin = _solid(at, whole)
    inside = [(part.tissue, np.maximum(_solid(at, part), skin)) for part in cylinder.inclusions]
    organs = [
        (tissue, trimmed(on_rulers(solid, axes))) for tissue, solid in inside if solid.min() < 0
    ]
    return Body(on_rulers(skin, axes), organs, np.array([low - CT_MARGIN_MM, high + CT_MARGIN_MM]))


def _solid(at: Axes, part: Inclusion) -> np.ndarray:
    if not part.rod:
        return ellipsoid(at, part.centre_mm, part.radii_mm)
    ends = np.abs(at[2] - part.centre_mm[2]) - part.radii_mm[2]
    return np.maximum(ellipsoid(at[:2], part.centre_mm[:2], part.radii_mm[:2]), ends)
