"""The outline of a mouse's trunk, and the posture that it lies in.

The mouse is drawn straight, in mm: u to its left, v to its back, w to its head, with the liver near
the origin.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fmtct.devices.simulated.shapes import Axes, ellipsoid

# At each level: the skin's half-width, back and belly, and the body wall's thickness at each.
# fmt: off
LEVELS =          [-30,  -26,  -20,  -12,   -4,    2,    8,   14,   20,   25,   30]
SKIN = np.array([ [7.0, 10.2, 12.0, 12.9, 12.7, 11.9, 10.5,  9.4,  8.6,  7.2,  6.0],
                  [6.0,  7.6,  8.8,  9.7, 10.0,  9.8,  9.1,  8.0,  6.8,  5.8,  5.0],
                  [-5., -7.6, -9.3, -10., -10., -9.5, -8.8, -8.1, -7.2, -6.0, -5.0]])
WALL = np.array([ [3.0,  2.6,  1.8,  1.3,  1.3,  1.6,  1.9,  3.0,  5.2,  5.0,  4.5],
                  [3.0,  3.2,  3.4,  3.4,  3.3,  3.2,  3.3,  3.6,  4.0,  3.8,  3.5],
                  [2.0,  1.6,  1.2,  1.0,  1.0,  1.2,  1.4,  1.7,  3.0,  3.2,  3.0]])
# fmt: on


@dataclass(frozen=True)
class Tube:
    """Elliptic sections along w. `outline` has the form of `SKIN`."""

    outline: np.ndarray

    def section(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Half-width, middle and half-depth. A mean over nearby levels rounds off the corners."""
        nearby = np.asarray(w)[..., None] + np.linspace(-3, 3, 13)
        half_width, back, belly = (
            np.interp(nearby, LEVELS, row).mean(axis=-1).astype("f4") for row in self.outline
        )
        return half_width, (back + belly) / 2, (back - belly) / 2

    def distance(self, at: Axes) -> np.ndarray:
        u, v, w = at
        half_width, middle, half_depth = self.section(w)
        unit_circle = ellipsoid([u / half_width, (v - middle) / half_depth], (0, 0), (1, 1))
        return unit_circle * np.sqrt(half_width * half_depth)

    def around(self, angle_rad: np.ndarray, w: np.ndarray) -> np.ndarray:
        """Points (n, 3) on it. The angle runs from the back, by the left, to the belly at π."""
        half_width, middle, half_depth = self.section(w)
        u, v = half_width * np.sin(angle_rad), middle + half_depth * np.cos(angle_rad)
        return np.column_stack([u, v, w])


def skin_and_cavity(rng: np.random.Generator) -> tuple[Tube, Tube]:
    skin = SKIN * rng.uniform(0.96, 1.04, SKIN.shape)
    return Tube(skin), Tube(skin - WALL * rng.uniform(0.9, 1.25) * [[1], [1], [-1]])


@dataclass(frozen=True)
class Posture:
    """Takes the straight mouse to the CT frame: its size, a twisting roll and a bent spine."""

    scale: np.ndarray  # (3,)
    roll_rad: float
    twist_rad_per_mm: float
    bend_per_mm: np.ndarray  # (2,): sideways, and to the back

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        scale = rng.uniform(0.96, 1.05) * rng.uniform(0.96, 1.04, 3)
        roll_rad, twist_rad_per_mm = rng.uniform(-0.2, 0.2), rng.uniform(-0.004, 0.004)
        return cls(scale, roll_rad, twist_rad_per_mm, rng.uniform(-0.003, 0.003, 2))

    def to_ct(self, points_mm: np.ndarray) -> np.ndarray:
        u, v, z = (points_mm * self.scale).T
        cos, sin, shift_x, shift_y = self._slice_at(z)
        return np.column_stack([cos * u - sin * v + shift_x, sin * u + cos * v + shift_y, z])

    def straightened(self, at: Axes) -> Axes:
        cos, sin, shift_x, shift_y = self._slice_at(at[2])
        x, y = at[0] - shift_x, at[1] - shift_y
        scaled = (cos * x + sin * y, cos * y - sin * x, at[2])
        return [axis / float(scale) for axis, scale in zip(scaled, self.scale, strict=True)]

    def _slice_at(self, z: np.ndarray) -> tuple[np.ndarray, ...]:
        roll = self.roll_rad + self.twist_rad_per_mm * z
        return np.cos(roll), np.sin(roll), *(float(bend) * z**2 for bend in self.bend_per_mm)
