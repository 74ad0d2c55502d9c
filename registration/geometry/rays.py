"""Rays cast at the skin's signed distance, in the CT frame.

Origins and unit directions are (..., 3); either may be one vector for all. A depth is a distance
along a ray in mm.
"""

import numpy as np

from fmtct.core.kernels import kernel
from fmtct.core.volume import Volume
from fmtct.registration.geometry.transforms import unit

NORMAL_SPAN_MM = 0.25  # half the baseline of a normal, which smooths out the CT's noise
GRAZING_STEP_MM = 0.4  # misses the top of a fold of 2 mm radius by 0.01 mm
STEP_SHARE = 0.8  # of the distance to the skin, which is only roughly known far from it
BENT_MARGIN_MM = 3.0  # a body that has moved may reach so far past the CT's grid
SPREAD_SLOPE, SPREAD_MM = 0.7, 2.0  # how fast, and how far, the body may widen past a cut face
TOUCH_STEP_MM = 1.0
BODY_REACH_MM = 30.0  # along a ray, from where it passes the middle of the CT

# Origins, directions, and the grid's origin and spacing.
_Rays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# Shifts in a volume's voxels, the cell of their grid at its first voxel, and cells per voxel.
Shifts = tuple[np.ndarray, np.ndarray, np.ndarray]
_Voxel = tuple[float, float, float]


def first_hit(skin: Volume, origins_mm: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The depth at which each ray meets the skin, (...). NaN if it misses, or enters a cut face."""
    rays, depths = _prepare(skin, origins_mm, directions)
    _first_hit(skin.values, rays, depths.reshape(-1))
    return depths


def closest_approach(
    skin: Volume, origins_mm: np.ndarray, directions: np.ndarray, returns_mm: Volume | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The least signed distance to the skin along each ray, and its depth.

    Both are NaN where the CT ends before it. `returns_mm`, a `Posture`'s, bends the rays.
    """
    rays, depths = _prepare(skin, origins_mm, directions)
    distances = depths.copy()
    returns = returns_mm or skin.holding(np.empty((0, 0, 0, 3)))
    shifts = in_voxels_of(returns, skin)
    _closest_approach(skin.values, rays, shifts, distances.reshape(-1), depths.reshape(-1))
    return distances, depths


def in_voxels_of(shifts_mm: Volume, volume: Volume) -> Shifts:
    """A grid of shifts, as a kernel that walks through another volume's voxels needs it."""
    return (
        shifts_mm.values / volume.spacing_mm,
        (volume.origin_mm - shifts_mm.origin_mm) / shifts_mm.spacing_mm,
        volume.spacing_mm / shifts_mm.spacing_mm,
    )


def is_blocked(
    clutter: Volume,
    origins_mm: np.ndarray,
    directions: np.ndarray,
    depths_mm: np.ndarray | float = np.inf,
) -> np.ndarray:
    """Whether each ray crosses a true voxel before its depth. False where the depth is NaN."""
    rays, blocked_at = _prepare(clutter, origins_mm, directions)
    ends_mm = np.full(blocked_at.shape, depths_mm).ravel()
    _last_block(clutter.values, rays, ends_mm, blocked_at.reshape(-1))
    return np.isfinite(blocked_at)


def meets_body(skin: Volume, origins_mm: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Whether each ray may meet the body, which goes on past a cut face."""
    rays, depths = _prepare(skin, origins_mm, directions)
    _first_touch(skin.values, rays, depths.reshape(-1))
    return np.isfinite(depths)


def skin_normals(skin: Volume, points_mm: np.ndarray) -> np.ndarray:
    """Outward unit normals at points on or near the skin, (..., 3)."""
    voxels = np.ascontiguousarray((points_mm - skin.origin_mm) / skin.spacing_mm).reshape(-1, 3)
    _replace_by_differences(skin.values, voxels, NORMAL_SPAN_MM / skin.spacing_mm)
    return unit(voxels).reshape(points_mm.shape)


def _prepare(
    volume: Volume, origins_mm: np.ndarray, directions: np.ndarray
) -> tuple[_Rays, np.ndarray]:
    """Arrays of the one type that the kernels are compiled for, and a NaN for each ray."""
    origins = np.ascontiguousarray(origins_mm, float).reshape(-1, 3)
    steps = np.ascontiguousarray(directions, float).reshape(-1, 3)
    rays = origins, steps, np.array(volume.origin_mm, float), np.array(volume.spacing_mm, float)
    return rays, np.full(np.broadcast_shapes(origins_mm.shape, directions.shape)[:-1], np.nan)


@kernel()
def _in_voxels(
    rays: _Rays, ray: int, shape: tuple, margin_mm: float = 0.0
) -> tuple[_Voxel, _Voxel, float, float]:
    """A ray's start, its advance per mm, and the depths at which it enters and leaves the grid."""
    origins, directions, corner, size = rays
    i, j = min(ray, len(origins) - 1), min(ray, len(directions) - 1)
    x, y, z = origins[i, 0] - corner[0], origins[i, 1] - corner[1], origins[i, 2] - corner[2]
    start = (x / size[0], y / size[1], z / size[2])
    step = (directions[j, 0] / size[0], directions[j, 1] / size[1], directions[j, 2] / size[2])
    near, far = 0.0, 1e6
    for axis in range(3):
        advance = step[axis] if abs(step[axis]) > 1e-12 else 1e-12
        margin = margin_mm / size[axis]
        low = (-margin - start[axis]) / advance
        high = (shape[axis] - 1 + margin - start[axis]) / advance
        near, far = max(near, min(low, high)), min(far, max(low, high))
    return start, step, near, far


@kernel()
def _at_depth(start: _Voxel, step: _Voxel, depth: float) -> _Voxel:
    return start[0] + depth * step[0], start[1] + depth * step[1], start[2] + depth * step[2]


@kernel()
def cell_of(position: float, size: int) -> tuple[np.uintp, np.uintp, float]:
    """The nodes on either side of a position, and the second one's share.

    They are unsigned, which spares the test for a negative index at each use.
    """
    position = min(size - 1.000001, position) if position > 0 else 0.0
    return np.uintp(position), np.uintp(position + 1), position - int(position)


@kernel()
def trilinear(values: np.ndarray, x: float, y: float, z: float) -> float:
    """The value at a position in voxels. Past the edge, the edge goes on."""
    i, p, a = cell_of(x, values.shape[0])
    j, q, b = cell_of(y, values.shape[1])
    k, r, c = cell_of(z, values.shape[2])
    low = (1 - b) * ((1 - c) * values[i, j, k] + c * values[i, j, r])
    low += b * ((1 - c) * values[i, q, k] + c * values[i, q, r])
    high = (1 - b) * ((1 - c) * values[p, j, k] + c * values[p, j, r])
    high += b * ((1 - c) * values[p, q, k] + c * values[p, q, r])
    return (1 - a) * low + a * high


@kernel()
def _first_hit(distance: np.ndarray, rays: _Rays, hits: np.ndarray) -> None:
    """Sphere tracing: each stride is nearly the distance to the skin, so that none passes it."""
    least_step = min(rays[3][0], rays[3][1], rays[3][2])
    for ray in range(len(hits)):
        p, d, depth, far = _in_voxels(rays, ray, distance.shape)
        stride, before = 0.0, 0.0
        while depth < far:
            here = trilinear(distance, *_at_depth(p, d, depth))
            if here <= 0:
                if stride > 0:
                    hits[ray] = depth + stride * here / (before - here)
                break
            stride, before = max(STEP_SHARE * here, least_step), here
            depth += stride


@kernel()
def _first_touch(distance: np.ndarray, rays: _Rays, touches: np.ndarray) -> None:
    size, shape = rays[3], distance.shape
    for ray in range(len(touches)):
        p, d, _, _ = _in_voxels(rays, ray, shape)
        middle = 0.0
        for axis in range(3):
            middle += (shape[axis] / 2 - p[axis]) * d[axis] * size[axis] ** 2
        depth = middle - BODY_REACH_MM
        while depth < middle + BODY_REACH_MM:
            voxel = _at_depth(p, d, depth)
            beyond = 0.0
            for axis in range(3):
                beyond += (max(-voxel[axis], voxel[axis] + 1 - shape[axis], 0) * size[axis]) ** 2
            here = trilinear(distance, *voxel) - min(SPREAD_SLOPE * np.sqrt(beyond), SPREAD_MM)
            if here <= TOUCH_STEP_MM / 2:
                touches[ray] = depth
                break
            depth += max(here, TOUCH_STEP_MM)


@kernel()
def vector_at(vectors: np.ndarray, x: float, y: float, z: float) -> _Voxel:
    """`trilinear` for a grid of vectors, (i, j, k, 3)."""
    i, p, a = cell_of(x, vectors.shape[0])
    j, q, b = cell_of(y, vectors.shape[1])
    k, r, c = cell_of(z, vectors.shape[2])
    u = v = w = 0.0
    for row, across in ((i, 1 - a), (p, a)):
        for column, share in ((j, across * (1 - b)), (q, across * b)):
            below, above = share * (1 - c), share * c
            u += below * vectors[row, column, k, 0] + above * vectors[row, column, r, 0]
            v += below * vectors[row, column, k, 1] + above * vectors[row, column, r, 1]
            w += below * vectors[row, column, k, 2] + above * vectors[row, column, r, 2]
    return u, v, w


@kernel()
def _closest_approach(
    distance: np.ndarray, rays: _Rays, returns: Shifts, distances: np.ndarray, depths: np.ndarray
) -> None:
    shifts, first, scale = returns
    margin_mm = BENT_MARGIN_MM if len(shifts) else 0.0
    for ray in range(len(depths)):
        p, d, near, far = _in_voxels(rays, ray, distance.shape, margin_mm)
        depth, least, least_at, last = near, np.inf, near, near
        while depth < far:
            x, y, z = _at_depth(p, d, depth)
            if len(shifts):
                i, j, k = first[0] + x * scale[0], first[1] + y * scale[1], first[2] + z * scale[2]
                u, v, w = vector_at(shifts, i, j, k)
                x, y, z = x + u, y + v, z + w
            here = trilinear(distance, x, y, z)
            if here < least:
                least, least_at = here, depth
            last = depth
            depth += max(STEP_SHARE * abs(here), GRAZING_STEP_MM)
        if near < least_at < last:
            distances[ray], depths[ray] = least, least_at


@kernel()
def _last_block(
    clutter: np.ndarray, rays: _Rays, depths: np.ndarray, blocked_at: np.ndarray
) -> None:
    stride = min(rays[3][0], rays[3][1], rays[3][2])
    for ray in range(len(depths)):
        if np.isnan(depths[ray]):
            continue
        p, d, near, far = _in_voxels(rays, ray, clutter.shape)
        depth = min(depths[ray], far)
        while depth >= near:
            x, y, z = _at_depth(p, d, depth)
            if clutter[int(x + 0.5), int(y + 0.5), int(z + 0.5)]:
                blocked_at[ray] = depth
                break
            depth -= stride


@kernel()
def _replace_by_differences(values: np.ndarray, voxels: np.ndarray, span: np.ndarray) -> None:
    a, b, c = span[0], span[1], span[2]
    for point in range(len(voxels)):
        x, y, z = voxels[point, 0], voxels[point, 1], voxels[point, 2]
        voxels[point, 0] = trilinear(values, x + a, y, z) - trilinear(values, x - a, y, z)
        voxels[point, 1] = trilinear(values, x, y + b, z) - trilinear(values, x, y - b, z)
        voxels[point, 2] = trilinear(values, x, y, z + c) - trilinear(values, x, y, z - c)
