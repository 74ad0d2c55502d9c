"""Compiled loops between a `Volume` of cubic voxels and points or rays in its frame."""

import numpy as np

from fmtct.core.kernels import kernel
from fmtct.core.volume import Volume
from fmtct.registration.geometry.transforms import unit

compiled = kernel(fastmath=True)
# A ray steps by a share of the signed distance, which may overstate the gap, or by part of a voxel.
STEP_SHARE, LEAST_STEP = 0.8, 0.3


def sample(volume: Volume, points_mm: np.ndarray) -> np.ndarray:
    """As `Volume.sample` for points (n, 3), at several times its speed."""
    return _sample(volume.values, _indices(volume, points_mm))


def splat(grid: Volume, points_mm: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The transpose of `sample`: each weight is shared among the eight voxels round its point."""
    weights = np.ascontiguousarray(weights, float)
    return _splat(np.zeros(grid.values.shape), _indices(grid, points_mm), weights)


def normals(solid: Volume, points_mm: np.ndarray) -> np.ndarray:
    """Outward unit vectors (n, 3), along the gradient of a signed distance."""
    steps = np.diag(solid.spacing_mm / 2)
    slopes = [sample(solid, points_mm + step) - sample(solid, points_mm - step) for step in steps]
    return unit(np.column_stack(slopes))


def first_hits(solid: Volume, starts_mm: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How far rays (n, 3) go to a solid, in mm; infinite if they miss. They may share a start."""
    voxel_mm = float(solid.spacing_mm[0])
    lengths = _trace(solid.values, voxel_mm, *_rays(_indices(solid, starts_mm), directions))
    return np.where(lengths < 0, np.inf, lengths * voxel_mm)


def line_integrals(volume: Volume, starts_mm: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Along rays (n, 3) through the whole grid, in the values' unit times mm."""
    sums = _integrate(volume.values, *_rays(_indices(volume, starts_mm), directions))
    return sums * volume.spacing_mm[0]


def meets_balls(
    centres_mm: np.ndarray,
    radius_mm: float,
    starts_mm: np.ndarray,
    directions: np.ndarray,
    lengths_mm: np.ndarray,
) -> np.ndarray:
    """Whether each ray meets one of the balls before its length is out."""
    lengths_mm = np.minimum(lengths_mm, 1e9)  # fastmath assumes finite numbers
    return _meets_balls(centres_mm, radius_mm, *_rays(starts_mm, directions), lengths_mm)


def _indices(volume: Volume, points_mm: np.ndarray) -> np.ndarray:
    points = np.ascontiguousarray(np.atleast_2d(points_mm), float)
    return _in_voxels(points, volume.origin_mm, 1 / volume.spacing_mm[0])


def _rays(starts: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In one layout, so that each loop is compiled once."""
    each_start = np.array(np.broadcast_to(starts, directions.shape), float, order="C")
    return each_start, np.ascontiguousarray(directions, float)


@compiled
def _in_voxels(points: np.ndarray, origin: np.ndarray, per_mm: float) -> np.ndarray:
    indices = np.empty_like(points)
    for n in range(len(points)):
        for axis in range(3):
            indices[n, axis] = (points[n, axis] - origin[axis]) * per_mm
    return indices


@compiled
def _through_box(shape: tuple[int, ...], start: np.ndarray, ray: np.ndarray) -> tuple[float, float]:
    """How far a ray has gone where it enters the grid, and where it leaves."""
    near, far = 0.0, 1e9
    for axis in range(3):
        speed = ray[axis] if ray[axis] else 1e-12
        low, high = -start[axis] / speed, (shape[axis] - 1 - start[axis]) / speed
        near, far = max(near, min(low, high)), min(far, max(low, high))
    return near, far


@compiled
def _cell(position: float, count: int) -> tuple[int, float]:
    clamped = min(max(position, 0.0), count - 1.000001)
    return int(clamped), clamped - int(clamped)


@compiled
def _value_at(values: np.ndarray, x: float, y: float, z: float) -> float:
    i, a = _cell(x, values.shape[0])
    j, b = _cell(y, values.shape[1])
    k, c = _cell(z, values.shape[2])
    total = 0.0
    for di in range(2):
        for dj in range(2):
            along_z = (1 - c) * values[i + di, j + dj, k] + c * values[i + di, j + dj, k + 1]
            total += (a if di else 1 - a) * (b if dj else 1 - b) * along_z
    return total


@compiled
def _value_along(values: np.ndarray, start: np.ndarray, ray: np.ndarray, t: float) -> float:
    return _value_at(values, start[0] + t * ray[0], start[1] + t * ray[1], start[2] + t * ray[2])


@compiled
def _sample(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    found = np.empty(len(points))
    for n in range(len(points)):
        found[n] = _value_at(values, points[n, 0], points[n, 1], points[n, 2])
    return found


@compiled
def _splat(sums: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    for n in range(len(points)):
        i, a = _cell(points[n, 0], sums.shape[0])
        j, b = _cell(points[n, 1], sums.shape[1])
        k, c = _cell(points[n, 2], sums.shape[2])
        for di in range(2):
            for dj in range(2):
                share = weights[n] * (a if di else 1 - a) * (b if dj else 1 - b)
                sums[i + di, j + dj, k] += share * (1 - c)
                sums[i + di, j + dj, k + 1] += share * c
    return sums


@compiled
def _trace(
    distance_mm: np.ndarray, voxel_mm: float, starts: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """Sphere tracing, ended by a secant across the surface. -1 is a miss."""
    lengths = np.full(len(starts), -1.0)
    for n in range(len(starts)):
        t, far = _through_box(distance_mm.shape, starts[n], rays[n])
        step, before = 0.0, 1.0
        while t < far:
            gap = _value_along(distance_mm, starts[n], rays[n], t) / voxel_mm
            if gap <= 0:
                lengths[n] = t + step * gap / (before - gap)
                break
            step, before = max(STEP_SHARE * gap, LEAST_STEP), gap
            t += step
    return lengths


@compiled
def _integrate(values: np.ndarray, starts: np.ndarray, rays: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(starts))
    for n in range(len(starts)):
        t, far = _through_box(values.shape, starts[n], rays[n])
        while t < far:
            sums[n] += _value_along(values, starts[n], rays[n], t)
            t += 1
    return sums


@compiled
def _meets_balls(
    centres: np.ndarray, radius: float, starts: np.ndarray, rays: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    met = np.zeros(len(starts), np.bool_)
    for n in range(len(starts)):
        for m in range(len(centres)):
            x = centres[m, 0] - starts[n, 0]
            y = centres[m, 1] - starts[n, 1]
            z = centres[m, 2] - starts[n, 2]
            nearest = x * rays[n, 0] + y * rays[n, 1] + z * rays[n, 2]
            half_chord_squared = radius**2 - (x * x + y * y + z * z - nearest**2)
            if half_chord_squared > 0 and nearest - np.sqrt(half_chord_squared) < lengths[n]:
                met[n] = True
    return met
