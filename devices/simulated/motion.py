"""How the body moves between its CT and its frames: it bends, twists and sags.

The motion is drawn, not solved for, so it shares nothing with the elastic model that undoes it.
At a `sag_mm` of 2, six mice moved 1.1 to 1.2 mm (RMS), local volume changed by 1 to 3% (RMS), and
bone was strained 0.55 to 0.97 times as much as muscle.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.integrate import cumulative_trapezoid

from fmtct.core.volume import Volume
from fmtct.devices.simulated.grids import sample
from fmtct.devices.simulated.randomness import random_waves
from fmtct.devices.simulated.shapes import (
    Axes,
    Body,
    coordinates,
    on_rulers,
    paint,
    rulers,
    voxel_centres,
)

CELL_MM = 1.0
SIZE_PERCENTILE = 95  # of the body's displacements, which `sag_mm` sets
GRAVITY = np.array([0, -0.6, -0.8])  # towards the belly and the floor
BENDING_WAVELENGTHS_MM = (60, 120)
FLOW_WAVELENGTH_MM = 45
BONE_REACH_MM = 3.5  # σ of the blur over which a bone holds the tissue round it
HOLDING_BONE_SHARE = 0.06  # of the tissue nearby, at which the flow falls to 1/e
STIFFENING_BONE_MM2 = 6.0  # in a slice, at which it bends and twists 1/e as much
PART_SIZES = (0.5, 0.1, 0.3), (1.0, 0.7, 0.7)  # least and most bend, twist and flow, relative
INVERSION_STEPS = 12


@dataclass(frozen=True)
class Motion:
    """The x, y and z of the displacement at each point of the CT frame, in mm."""

    displacement_mm: list[Volume]

    def moved(self, points_mm: np.ndarray) -> np.ndarray:
        """Where points of the CT, (n, 3), were when the camera saw them."""
        return points_mm + _vectors(self.displacement_mm, points_mm)

    def origins(self, points_mm: np.ndarray) -> np.ndarray:
        """The inverse of `moved`."""
        return points_mm + _vectors(self._inverse_mm, points_mm)

    @cached_property
    def _inverse_mm(self) -> list[Volume]:
        """The fixed point of v(x) = -u(x + v(x))."""
        grid = self.displacement_mm[0]
        points = voxel_centres(grid)
        back = np.zeros_like(points)
        for _ in range(INVERSION_STEPS):
            back = -_vectors(self.displacement_mm, points + back)
        return [grid.holding(part.reshape(grid.values.shape).astype("f4")) for part in back.T]


def random_motion(body: Body, sag_mm: float, rng: np.random.Generator) -> Motion:
    """A random mix of bend, twist and flow, less the rigid motion that fits it best.

    All three keep volume, to first order. The body bends and twists about its spine, least where
    its slices hold most bone, and the flow dies away near any bone. A twentieth of what the CT
    shows moves farther than `sag_mm`.
    """
    axes = rulers(body.skin.bounds_mm, CELL_MM)
    bones = [(solid, 1.0) for tissue, solid in body.organs if tissue == "bone"]
    bone = paint(axes, 0, bones, CELL_MM / 2)
    bone_share = ndimage.gaussian_filter(bone, BONE_REACH_MM / CELL_MM)
    origin = body.field_mm.mean(axis=0)
    if bones:
        i, j = np.unravel_index(bone.sum(axis=2).argmax(), bone.shape[:2])
        origin[:2] = axes[0][i], axes[1][j]
    at = coordinates([axis - centre for axis, centre in zip(axes, origin, strict=True)])
    points = np.stack(np.broadcast_arrays(*at), axis=-1)
    shown = paint(axes, 0, [(body.skin, 1)], 0).astype(bool)
    shown &= np.abs(at[2]) < np.ptp(body.field_mm[:, 2]) / 2

    def sized(field: np.ndarray, size_mm: float) -> np.ndarray:
        field = field - _rigid_part(field, points, shown)
        lengths = np.linalg.norm(field[shown], axis=1)
        return field * size_mm / np.percentile(lengths, SIZE_PERCENTILE)

    flow = _flow(at, np.exp(-bone_share / HOLDING_BONE_SHARE), rng)
    pliancy = np.exp(-bone_share.sum(axis=(0, 1)) * CELL_MM**2 / STIFFENING_BONE_MM2)
    parts = (_bend(at, pliancy, rng), _twist(at, pliancy, rng), flow)
    sizes = rng.uniform(*PART_SIZES)
    mix = sized(np.sum([sized(*pair) for pair in zip(parts, sizes, strict=True)], axis=0), sag_mm)
    return Motion([on_rulers(mix[..., axis].astype("f4"), axes) for axis in range(3)])


def _bend(at: Axes, pliancy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An incompressible beam whose axis is deflected by f(z) along x and g(z) along y.

    u = (f + f″ (x² - y²) / 4 + g″ x y / 2,  g + g″ (y² - x²) / 4 + f″ x y / 2,  -x f′ - y g′)
    """
    x, y, z = at
    (f, f1, f2), (g, g1, g2) = _curve(z, pliancy, rng), _curve(z, pliancy, rng)
    saddle, skew = (x**2 - y**2) / 4, x * y / 2
    parts = [f + f2 * saddle + g2 * skew, g - g2 * saddle + f2 * skew, -x * f1 - y * g1]
    return np.stack(parts, axis=-1)


def _twist(at: Axes, pliancy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each slice turns about the z axis."""
    x, y, z = at
    _, angle, _ = _curve(z, pliancy, rng)
    return np.stack(np.broadcast_arrays(-y * angle, x * angle, 0 * z), axis=-1)


def _curve(z: np.ndarray, pliancy: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """f, f′ and f″ along the body, where f″ is a random sinusoid times each slice's pliancy."""
    phase = 2 * np.pi * (z / rng.uniform(*BENDING_WAVELENGTHS_MM) + rng.random())
    curvature = rng.normal() * np.sin(phase) * pliancy
    slope = cumulative_trapezoid(curvature, dx=CELL_MM, initial=0)
    return [cumulative_trapezoid(slope, dx=CELL_MM, initial=0), slope, curvature]


def _flow(at: Axes, softness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """u = ∇ × (softness A), which has no divergence. A = g × r / 2 alone gives u = g."""
    falling = np.cross(GRAVITY, np.stack(np.broadcast_arrays(*at), axis=-1)) / 2
    eddies = [FLOW_WAVELENGTH_MM / 2 * random_waves(at, FLOW_WAVELENGTH_MM, rng) for _ in range(3)]
    a, b, c = (np.gradient(softness * (falling[..., n] + eddies[n]), CELL_MM) for n in range(3))
    return np.stack([c[1] - b[2], a[2] - c[0], b[0] - a[1]], axis=-1)


def _rigid_part(field: np.ndarray, points: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """The t + ω × r that is nearest to a field (..., 3) where `fitted` is true."""
    centred = points - points[fitted].mean(axis=0)
    r, u = centred[fitted], field[fitted]
    inertia = np.sum(r**2) * np.eye(3) - r.T @ r
    return u.mean(axis=0) + np.cross(np.linalg.solve(inertia, np.cross(r, u).sum(axis=0)), centred)


def _vectors(parts: list[Volume], points_mm: np.ndarray) -> np.ndarray:
    return np.column_stack([sample(part, points_mm) for part in parts])
