"""What holds the subject. Each is a solid that stops light, fitted to the skin that it touches."""

from dataclasses import dataclass

import numpy as np

from fmtct.configs.phantoms import Holder
from fmtct.core.volume import Volume
from fmtct.devices.simulated.shapes import (
    SOFT_VOXEL_MM,
    Axes,
    coordinates,
    on_rulers,
    rulers,
    rulers_of,
    shape_of,
    trimmed,
)

OVERHANG_MM = np.array([3.0, 3.0, 12.0])  # of the grid, past the skin's
ROD_RADIUS_MM = 1.0
BED_RADIUS_MM, BED_WIDTH_MM = 24.0, 16.0
WALL_MM = 1.2  # of the bed and the cone
TAPE_MM, TAPE_WIDTH_MM = 0.3, 4.0
CONE_TAPER = 0.25  # mm of radius for each mm of length


@dataclass(frozen=True)
class Material:
    albedo: float
    hounsfield: float


MATERIALS: dict[Holder, Material] = {
    "rods": Material(0.15, 450),
    "bed": Material(0.3, 130),
    "tape": Material(0.85, 0),
    "nose_cone": Material(0.5, 110),
}


def holder_solid(
    holder: Holder, skin: Volume, field_mm: np.ndarray, rng: np.random.Generator
) -> Volume:
    """A holder's signed distance. `field_mm` (2, 3) is the box that the CT shows."""
    middle, half_length = field_mm.mean(axis=0), np.ptp(field_mm[:, 2]) / 2
    if holder == "tape":
        return _tape(skin, middle[2] + rng.choice([-0.75, 0.75]) * half_length)
    low, high = skin.bounds_mm
    axes = rulers([low - OVERHANG_MM, high + OVERHANG_MM], SOFT_VOXEL_MM)
    at = coordinates([axis - centre for axis, centre in zip(axes, middle, strict=True)])
    body = skin.position_mm(np.argwhere(skin.values < 0)) - middle
    if holder == "rods":
        distance = _rods(at, body, rng)
    elif holder == "bed":
        distance = _bed(at, body)
    else:
        distance = _nose_cone(at, body, rim_mm=half_length - 2)
    whole = np.broadcast_to(distance, shape_of(axes)).astype(np.float32)
    return trimmed(on_rulers(whole, axes))


def _rods(at: Axes, body_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Three along z, each pushed in until it touches."""
    distances = []
    for angle in rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(3) / 3:
        cos, sin = np.cos(angle), np.sin(angle)
        in_line = np.abs(body_mm[:, :2] @ (-sin, cos)) < ROD_RADIUS_MM
        reach = (body_mm[in_line, :2] @ (cos, sin)).max() + ROD_RADIUS_MM
        distances.append(np.hypot(at[0] - reach * cos, at[1] - reach * sin) - ROD_RADIUS_MM)
    return np.min(distances, axis=0)


def _bed(at: Axes, body_mm: np.ndarray) -> np.ndarray:
    """A shallow trough under the belly."""
    x, y, _ = body_mm[np.abs(body_mm[:, 0]) < BED_WIDTH_MM / 2].T
    axis_y = np.min(y + np.sqrt(BED_RADIUS_MM**2 - x**2))
    shell = np.abs(np.hypot(at[0], at[1] - axis_y) - BED_RADIUS_MM - WALL_MM / 2) - WALL_MM / 2
    return np.maximum(np.maximum(shell, np.abs(at[0]) - BED_WIDTH_MM / 2), at[1])


def _nose_cone(at: Axes, body_mm: np.ndarray, rim_mm: float) -> np.ndarray:
    """A funnel over the head end, from z = `rim_mm` on."""
    x, y, z = body_mm[body_mm[:, 2] > rim_mm - WALL_MM].T
    radius = np.max(np.hypot(x, y) + CONE_TAPER * z) + WALL_MM / 2 - CONE_TAPER * at[2]
    return np.maximum(np.abs(np.hypot(at[0], at[1]) - radius) - WALL_MM / 2, rim_mm - at[2])


def _tape(skin: Volume, height_mm: float) -> Volume:
    """A band round the body. It is too thin for the grid, so it is solid, with the body in it."""
    axes = rulers_of(skin)
    band = np.abs(coordinates(axes)[2] - np.float32(height_mm)) - TAPE_WIDTH_MM / 2
    return trimmed(on_rulers(np.maximum(skin.values - TAPE_MM, band), axes))
