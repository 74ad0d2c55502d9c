"""The compiled loop of the Monte Carlo. Lengths are in voxels.

Photons fly by delta tracking (Woodcock): a flight is drawn against the largest attenuation nearby,
and the voxel where it ends decides whether anything happens, so no flight is traced voxel by voxel.
"""

import math
from typing import Any

import numba
import numpy as np

from fmtct.core.kernels import kernel

REACH = 4  # voxels: the longest flight, and so how far "nearby" goes
LANES = 16  # photons that take turns, so that one computes while another waits for memory
DRAWS = 4096  # equally likely values in each table: one 64-bit random number serves a whole step
MOST_COPIES = 16  # of a photon at one split

# In compiled code these are casts, which their type stubs do not describe.
float32: Any = numba.float32
int32: Any = numba.int32
uint32: Any = numba.uint32
uint64: Any = numba.uint64

compiled = kernel(fastmath=True, error_model="numpy")
Vector = tuple[float, float, float]


@compiled
def reflectance(cos_tissue: float, cos_air: float, index: float) -> float:
    """Fresnel's, for unpolarised light going either way."""
    perpendicular = (index * cos_tissue - cos_air) / (index * cos_tissue + cos_air)
    parallel = (cos_tissue - index * cos_air) / (cos_tissue + index * cos_air)
    return (perpendicular**2 + parallel**2) / 2


@compiled
def _mix(counter: int) -> int:
    """SplitMix64's output function."""
    bits = (counter ^ (counter >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@compiled
def _along(start: Vector, direction: Vector, length: float) -> Vector:
    t = float32(length)
    return start[0] + t * direction[0], start[1] + t * direction[1], start[2] + t * direction[2]


@compiled
def _scaled(vector: Vector, factor: float) -> Vector:
    return float32(factor) * vector[0], float32(factor) * vector[1], float32(factor) * vector[2]


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _deflect(direction: Vector, cosine: float, random: Vector) -> Vector:
    """Turn by an angle. A cross product with a random direction gives the azimuth cheaply."""
    (u, v, w), (a, b, c) = direction, random
    side = (v * c - w * b, w * a - u * c, u * b - v * a)
    sine = math.sqrt((float32(1) - cosine * cosine) / (_dot(side, side) + float32(1e-20)))
    return _along(_scaled(direction, cosine), side, sine)


@compiled
def _in_grid(shape: tuple[int, ...], point: Vector) -> bool:
    x, y, z = point
    return (min(x, y, z) >= float32(0)) & (
        max(x - float32(shape[0] - 1), y - float32(shape[1] - 1), z - float32(shape[2] - 1))
        <= float32(0)
    )


@compiled
def _to_grid_edge(shape: tuple[int, ...], start: Vector, direction: Vector) -> float:
    length = float32(REACH)
    for axis in range(3):
        if direction[axis] != 0:
            edge = float32(shape[axis] - 1 if direction[axis] > 0 else 0)
            length = min(length, (edge - start[axis]) / direction[axis])
    return length


@compiled
def _voxel(shape: tuple[int, ...], point: Vector) -> int:
    half = float32(0.5)
    return uint32(
        (int32(point[0] + half) * shape[1] + int32(point[1] + half)) * shape[2]
        + int32(point[2] + half)
    )


@kernel(fastmath=True, inline="always")
def _skin_at(skin: np.ndarray, point: Vector) -> tuple[float, Vector]:
    """The trilinear distance and its gradient."""
    i = uint32(min(int32(point[0]), skin.shape[0] - 2))
    j = uint32(min(int32(point[1]), skin.shape[1] - 2))
    k = uint32(min(int32(point[2]), skin.shape[2] - 2))
    x, y, z = point[0] - float32(i), point[1] - float32(j), point[2] - float32(k)
    i1, j1, k1 = uint32(i + 1), uint32(j + 1), uint32(k + 1)
    c00, c01, c10, c11 = skin[i, j, k], skin[i, j1, k], skin[i1, j, k], skin[i1, j1, k]
    z00, z01 = skin[i, j, k1] - c00, skin[i, j1, k1] - c01
    z10, z11 = skin[i1, j, k1] - c10, skin[i1, j1, k1] - c11
    c00, c01, c10, c11 = c00 + z * z00, c01 + z * z01, c10 + z * z10, c11 + z * z11
    y0, y1 = c01 - c00, c11 - c10
    c0, c1 = c00 + y * y0, c10 + y * y1
    z0, z1 = z00 + y * (z01 - z00), z10 + y * (z11 - z10)
    return c0 + x * (c1 - c0), (c1 - c0, y0 + x * (y1 - y0), z0 + x * (z1 - z0))


@kernel(fastmath=True, error_model="numpy", inline="always")
def _crossing(
    skin: np.ndarray, start: Vector, direction: Vector, length: float, beyond: float
) -> tuple[Vector, Vector]:
    """The point and normal where a flight that ends `beyond` the skin meets it, by Newton."""
    inside, outside = float32(0), length
    before = min(_skin_at(skin, start)[0], float32(-1e-3))
    t = length * before / (before - beyond)
    for _ in range(12):
        point = _along(start, direction, t)
        distance, gradient = _skin_at(skin, point)
        slope = _dot(gradient, direction)
        if abs(distance) < float32(4e-3) and slope > 0:
            break
        inside, outside = (inside, t) if distance > 0 and slope > 0 else (t, outside)
        t -= distance / max(slope, float32(1e-6))
        if not inside < t < outside:
            t = float32(0.5) * (inside + outside)
    normal = _scaled(gradient, float32(1) / math.sqrt(_dot(gradient, gradient) + float32(1e-20)))
    # A grazing photon that was left a hair outside would meet the skin at once, again and again.
    inward = _along(point, normal, -max(distance, float32(0)) - float32(1e-3))
    return inward if _in_grid(skin.shape, inward) else point, normal


@compiled
def _refract(direction: Vector, normal: Vector, index: float, chance: float) -> tuple[bool, Vector]:
    """Whether a photon that meets the skin from inside gets out, and its direction afterwards."""
    cos_tissue = _dot(direction, normal)
    if cos_tissue <= 0:  # launched a hair outside, and on its way in
        return False, direction
    cos_air = math.sqrt(max(1 - index**2 * (1 - cos_tissue**2), 0))
    if cos_air == 0 or chance < reflectance(cos_tissue, cos_air, index):
        return False, _along(direction, normal, -2 * cos_tissue)
    return True, _along(_scaled(direction, index), normal, cos_air - index * cos_tissue)


@compiled
def walk(
    voxels: np.ndarray,
    skin: np.ndarray,
    draws: np.ndarray,
    isotropic: bool,
    index: float,
    lightest: float,
    heaviest: float,
    starts: np.ndarray,
    weights: np.ndarray,
    counter: int,
    tally_paths: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
    """One batch: exits (n, 7), their launch indices, path length by voxel, lost weight, steps.

    A photon's `load` is its weight in units that make load × importance 1 at launch; 0 marks a free
    lane.
    """
    shape, one = skin.shape, float32(1)
    paths = np.zeros(len(voxels) if tally_paths else 0, np.float32)
    # Position, direction, load, free path, weight for each unit of load.
    lanes = np.zeros((LANES, 9), np.float32)
    owners = np.zeros(LANES, np.int64)
    waiting = [((one, one, one), (one, one, one), one, one, one, 0) for _ in range(0)]
    exits = [((one, one, one), (one, one, one), one, 0) for _ in range(0)]
    launched, steps, lost, idle, lane = 0, 0, 0.0, 0, 0
    while idle < LANES:
        lane = (lane + 1) & (LANES - 1)
        at = uint32(lane)
        start = (lanes[at, 0], lanes[at, 1], lanes[at, 2])
        direction = (lanes[at, 3], lanes[at, 4], lanes[at, 5])
        load, free_path = lanes[at, 6], lanes[at, 7]
        if load == 0:
            if waiting:
                start, direction, load, free_path, lanes[at, 8], owners[at] = waiting.pop()
            elif launched < len(starts):
                start = (starts[launched, 0], starts[launched, 1], starts[launched, 2])
                direction = (starts[launched, 3], starts[launched, 4], starts[launched, 5])
                owners[at] = launched
                launched += 1
                if not _in_grid(shape, start):
                    lost += weights[owners[at]]
                    idle = 0
                    continue
                voxel = _voxel(shape, start)
                load, free_path = one / voxels[voxel, 2], abs(voxels[voxel, 3])
                lanes[at, 8] = weights[owners[at]] / load
            else:
                idle += 1
                continue
        idle, steps = 0, steps + 1
        counter += uint64(0x9E3779B97F4A7C15)
        bits = _mix(counter)
        chance = float32(int32(bits >> uint64(40))) * float32(2.0**-24)

        flight = draws[3, bits & uint64(DRAWS - 1)] * free_path
        length = min(flight, float32(REACH))
        end = _along(start, direction, length)
        in_grid = _in_grid(shape, end)
        voxel = _voxel(shape, end) if in_grid else uint32(0)
        if not in_grid or voxels[voxel, 3] < 0:
            if not in_grid:
                length = _to_grid_edge(shape, start, direction)
            beyond = _skin_at(skin, _along(start, direction, length))[0]
            if beyond > 0:
                end, normal = _crossing(skin, start, direction, length, beyond)
                escaped, direction = _refract(direction, normal, index, chance)
                if escaped or chance < 1e-5:  # no flaw in the skin may hold a photon for ever
                    exits.append((end, direction, load * lanes[at, 8], owners[at]))
                    lanes[at, 6] = 0
                    continue
                voxel, flight = _voxel(shape, end), float32(2 * REACH)
            elif not in_grid:
                lost += load * lanes[at, 8]
                lanes[at, 6] = 0
                continue

        # A flight cut short ends in no collision.
        path = free_path * float32(flight < float32(REACH))
        if tally_paths:
            paths[voxel] += load * lanes[at, 8] * path
        survival = max(one - voxels[voxel, 0] * path, float32(0))
        scatters = chance * survival < voxels[voxel, 1] * path
        load, free_path = load * survival, abs(voxels[voxel, 3])
        pick = (bits >> uint64(12)) & uint64(DRAWS - 1)
        turned = (draws[0, pick], draws[1, pick], draws[2, pick])
        if not isotropic:
            turned = _deflect(direction, draws[4, (bits >> uint64(24)) & uint64(DRAWS - 1)], turned)
        # Without a branch.
        direction = _along(_scaled(direction, one - float32(scatters)), turned, float32(scatters))

        worth = load * voxels[voxel, 2]
        if worth < lightest:
            survives = (_mix(bits) >> uint64(40)) * 2.0**-24 < worth
            load = one / voxels[voxel, 2] if survives else float32(0)
        elif worth > heaviest:
            copies = int(min(worth, MOST_COPIES))
            load /= float32(copies)
            for _ in range(copies - 1):
                waiting.append((end, direction, load, free_path, lanes[at, 8], owners[at]))  # noqa: PERF401
        lanes[at, 0], lanes[at, 1], lanes[at, 2] = end
        lanes[at, 3], lanes[at, 4], lanes[at, 5] = direction
        lanes[at, 6], lanes[at, 7] = load, free_path

    records, launch_index = np.empty((len(exits), 7), np.float32), np.empty(len(exits), np.int64)
    for row, (position, direction, weight, owner) in enumerate(exits):
        for axis in range(3):
            records[row, axis], records[row, 3 + axis] = position[axis], direction[axis]
        records[row, 6], launch_index[row] = weight, owner
    return records, launch_index, paths, lost, steps
