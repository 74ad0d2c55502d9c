"""Rough poses for `fit.refine` to start from: from clicks, nameless spots, or the outline."""

from collections.abc import Callable, Iterator
from itertools import combinations, permutations, product

import numpy as np
from scipy.spatial.transform import Rotation

from fmtct.registration.geometry.rays import closest_approach, skin_normals
from fmtct.registration.geometry.rig import Pixels
from fmtct.registration.geometry.transforms import (
    Rigid,
    across,
    aligning_poses,
    nudge_jacobian,
    square_to,
    unit,
)
from fmtct.registration.pose.evidence import Evidence
from fmtct.registration.pose.gaps import HIDDEN_COSINE, Pose, squared_misses

MAX_STARTS = 8
DISTINCT_MM = 2.5  # RMS over the body: starts that lie closer are one
RIVAL_AGREEMENT = 0.75  # of the best start's
DEPTHS_MM = np.arange(-24, 24.1, 2.0)  # tried along a line of sight, from the rotation axis
TRIANGLE_SLACK_MM = 1.5
PARALLEL_COSINE = 0.97  # rays as alike as those of one view
CLICK_TRIPLES, SPOT_TRIPLES = 60, 4
MAX_CORNERS = 30  # markers whose triangles are tried
OUTLINE_TURNS = 400
OUTLINE_SHIFTS_MM = (-10, 0, 10)  # along the rotation axis
# Each round of a search: rays used, steps taken, tolerance (mm), and poses kept.
POINT_ROUNDS = ((40, 1, 3.0, 200), (40, 3, 2.5, 40), (80, 4, 1.5, 40))
OUTLINE_ROUNDS = ((40, 3, 3.0, 150), (120, 5, 1.5, 40), (300, 6, 0.7, 40))

# From rays in the CT frame, (poses, rays, 3), to each gap's place (poses, rays, 3), the axes of its
# components (poses, rays, k, 3), and those components (poses, rays, k): NaN where there is no gap.
_Measure = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


def poses_from_clicks(evidence: Evidence) -> Iterator[Pose]:
    """Each three clicks give a few poses; the best are those that the other clicks agree with."""
    random = np.random.default_rng(0)
    clicks, targets = evidence.clicks, evidence.click_targets
    # Half are drawn from one view each: these need no knowledge of where the axis is.
    same_view = clicks.views == random.choice(clicks.views, (CLICK_TRIPLES, 1))
    same_view[::2] = False
    triples = (random.random(same_view.shape) - same_view).argsort(1)[:, :3]
    origins, directions = evidence.rig.rays(clicks)
    triangles = evidence.landmarks_mm[targets[triples]]
    poses = _on_three_rays(evidence, triangles, origins[triples], directions[triples])
    order = random.permutation(len(clicks))
    measure = _point_measure(evidence, evidence.landmarks_mm, targets[order])
    yield from _search(evidence, poses, clicks[order], measure, POINT_ROUNDS)


def poses_from_spots(evidence: Evidence) -> Iterator[Pose]:
    """Three spots are tried against every three markers."""
    random = np.random.default_rng(0)
    spots, markers = evidence.spots, evidence.markers_mm
    if min(len(spots), len(markers)) < 3:
        return
    triangles = markers[list(permutations(random.permutation(len(markers))[:MAX_CORNERS], 3))]
    sights = map(evidence.rig.rays, _wide_triples(spots))
    poses = np.concatenate([_on_three_rays(evidence, triangles, *three) for three in sights])
    shuffled = spots[random.permutation(len(spots))]
    yield from _search(evidence, poses, shuffled, _point_measure(evidence, markers), POINT_ROUNDS)


def poses_from_outline(evidence: Evidence) -> Iterator[Pose]:
    """Turns spread over all orientations are fitted to the edges."""
    random, skin = np.random.default_rng(0), evidence.anatomy.skin_distance
    if not len(evidence.edges):
        return
    edges = evidence.edges[random.permutation(len(evidence.edges))]
    turns = Rotation.random(OUTLINE_TURNS, rng=random).as_matrix()
    origins, directions = evidence.rig.rays(edges)
    middle_z = np.mean(origins[:, 2] + _axis_depths(origins) * directions[:, 2])
    places = [np.array([0, 0, middle_z + shift]) for shift in OUTLINE_SHIFTS_MM]
    centre = evidence.centre_mm
    poses = np.array([np.c_[turn, place - turn @ centre] for turn, place in product(turns, places)])

    def measure(origins: np.ndarray, directions: np.ndarray) -> tuple:
        gaps, depths = closest_approach(skin, origins, directions)
        nearest = origins + np.nan_to_num(depths)[..., None] * directions
        normals = square_to(skin_normals(skin, nearest), directions)
        return nearest, normals[..., None, :], gaps[..., None]

    yield from _search(evidence, poses, edges, measure, OUTLINE_ROUNDS)


def _search(
    evidence: Evidence,
    poses: np.ndarray,
    pixels: Pixels,
    measure: _Measure,
    rounds: tuple[tuple[int, int, float, int], ...],
) -> Iterator[Pose]:
    """Fit all the poses, (m, 3, 4), to a few of the pixels, and the better ones to ever more."""
    if not len(poses):
        return
    origins, directions = evidence.rig.rays(pixels)
    for count, steps, tolerance_mm, kept in rounds:
        rays = origins[:count], directions[:count]
        for _ in range(steps):
            parts = np.array_split(poses, 1 + len(poses) // 300)
            stepped = [_step(evidence, part, *rays, measure, tolerance_mm) for part in parts]
            poses, agreement = map(np.concatenate, zip(*stepped, strict=True))
        best = np.argsort(-agreement)[:kept]
        poses, agreement = poses[best], agreement[best]
    poses = poses[agreement >= RIVAL_AGREEMENT * agreement[0]]
    probes = np.c_[evidence.body_mm, np.ones(len(evidence.body_mm))][::7].T
    for _ in range(MAX_STARTS):
        if len(poses):
            yield Pose(Rigid("ct", "stage", poses[0, :, :3], poses[0, :, 3]), evidence.rig)
            poses = poses[(((poses - poses[0]) @ probes) ** 2).sum(1).mean(1) > DISTINCT_MM**2]


def _step(
    evidence: Evidence,
    poses: np.ndarray,
    origins_mm: np.ndarray,
    directions: np.ndarray,
    measure: _Measure,
    tolerance_mm: float,
) -> tuple[np.ndarray, np.ndarray]:
    """One damped Gauss-Newton step for all poses, and the soft count of fitting rays before it."""
    rotations, shifts, centre = poses[..., :3], poses[..., 3:], evidence.centre_mm[:, None]
    nearest, axes, gaps = measure((origins_mm - shifts.mT) @ rotations, directions @ rotations)
    trust = np.nan_to_num(1 / (1 + (gaps**2).sum(-1, keepdims=True) / tolerance_mm**2))
    jacobian = -nudge_jacobian(nearest[:, :, None], axes, evidence.centre_mm) * trust[..., None]
    jacobian = jacobian.reshape(len(poses), -1, 6)
    residuals = (trust * np.nan_to_num(gaps)).reshape(len(poses), -1, 1)
    damping = np.diag(np.repeat([10.0, 0.1], 3))
    steps = -np.linalg.solve(jacobian.mT @ jacobian + damping, jacobian.mT @ residuals)
    turns = Rotation.from_rotvec(steps[:, :3, 0]).as_matrix()
    shifts = rotations @ (steps[:, 3:] + centre - turns @ centre) + shifts
    return np.concatenate([rotations @ turns, shifts], -1), (trust**2).sum((1, 2))


def _point_measure(
    evidence: Evidence, points_mm: np.ndarray, targets: np.ndarray | None = None
) -> _Measure:
    """Each ray's gap from the point that `targets` gives it, or from the nearest that faces it."""
    normals = skin_normals(evidence.anatomy.skin_distance, points_mm)

    def measure(origins: np.ndarray, directions: np.ndarray) -> tuple:
        if targets is None:
            misses = squared_misses(origins, directions, points_mm)
            misses[directions @ normals.T > HIDDEN_COSINE] = np.inf
            chosen = misses.argmin(-1)
        else:
            chosen = np.broadcast_to(targets[: origins.shape[1]], origins.shape[:2])
        axes = across(directions)
        gaps = np.vecdot(axes, (origins - points_mm[chosen])[:, :, None])
        gaps[np.vecdot(normals[chosen], directions) > HIDDEN_COSINE] = np.nan
        return points_mm[chosen], axes, gaps

    return measure


def _on_three_rays(
    evidence: Evidence, triangles_mm: np.ndarray, origins_mm: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """Poses `[R, t]`, (m, 3, 4), that lay triangles on three rays each, and face them."""
    origins_mm, directions = origins_mm.reshape(-1, 3, 3), directions.reshape(-1, 3, 3)
    which, corners = _corners_on_rays(triangles_mm, origins_mm, directions)
    poses = aligning_poses(triangles_mm[which], corners)
    origins, directions = origins_mm[which % len(directions)], directions[which % len(directions)]
    # Within one view only the triangle's size tells its depth, and sag changes that. So the body
    # slides to the axis.
    forward = unit(directions.mean(1))
    centres = poses @ np.r_[evidence.centre_mm, 1]
    slides = _axis_depths(origins[:, 0]) - np.vecdot(centres - origins[:, 0], forward)
    one_view = np.vecdot(directions, forward[:, None]).min(1) > PARALLEL_COSINE
    poses[..., 3] += (one_view * slides)[:, None] * forward
    normals = skin_normals(evidence.anatomy.skin_distance, triangles_mm[which])
    return poses[np.vecdot(normals @ poses[..., :3].mT, directions).max(1) < HIDDEN_COSINE]


def _corners_on_rays(
    triangles_mm: np.ndarray, origins_mm: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which triangles, (n, 3, 3), fit on their rays, (n or 1, 3, 3), and their corners there.

    The first corner slides along its ray. At each depth the other two have two places each at the
    right distance from it, and the triangle fits where these are also rightly far from each other.
    """
    depths = _axis_depths(origins_mm[:, :1]) + DEPTHS_MM
    first = origins_mm[:, :1] + depths[..., None] * directions[:, :1]
    sides = np.linalg.norm(triangles_mm[:, [0, 0, 1]] - triangles_mm[:, [1, 2, 2]], axis=-1)
    feet, half_chords, shortfall = [], [], np.zeros(1)
    for corner in (1, 2):
        origin, direction = origins_mm[:, corner, None], directions[:, corner, None]
        feet.append(origin + np.vecdot(first - origin, direction)[..., None] * direction)
        miss, side = np.linalg.norm(feet[-1] - first, axis=-1), sides[:, corner - 1, None]
        half_chords.append(np.sqrt(np.maximum(side**2 - miss**2, 0)))
        shortfall = shortfall + np.maximum(miss - side, 0)
    between, cosine = feet[0] - feet[1], np.vecdot(directions[:, 1], directions[:, 2])[:, None]
    along = [np.vecdot(between, directions[:, corner, None]) for corner in (1, 2)]
    fitting, placed = [], []
    for second, third in product(*((half, -half) for half in half_chords)):
        # |between + second d₁ - third d₂|², with d₁ and d₂ the directions of those two rays.
        square = np.vecdot(between, between) - 2 * cosine * second * third
        square += second * (second + 2 * along[0]) + third * (third - 2 * along[1])
        error = np.abs(np.sqrt(np.maximum(square, 0)) - sides[:, 2, None]) + shortfall
        which = np.flatnonzero(error.min(1) < TRIANGLE_SLACK_MM)
        at, ray = error[which].argmin(1), which % len(directions)
        corners = np.stack([first[ray, at], feet[0][ray, at], feet[1][ray, at]], 1)
        slides = np.c_[np.zeros(len(at)), second[which, at], third[which, at]]
        fitting.append(which)
        placed.append(corners + slides[..., None] * directions[ray])
    return np.concatenate(fitting), np.concatenate(placed)


def _axis_depths(origins_mm: np.ndarray) -> np.ndarray:
    """How far the rays' origins, (..., 3), lie from the rotation axis."""
    return np.hypot(origins_mm[..., 0], origins_mm[..., 1])


def _wide_triples(spots: Pixels) -> list[Pixels]:
    """Large triangles of spots: each within one view if there are such, and from several views."""
    ranked = set()
    by_view = [np.flatnonzero(spots.views == view) for view in np.unique(spots.views)]
    for members in [*by_view, np.arange(len(spots))]:
        triples = np.array(list(combinations(members[:10], 3)), int).reshape(-1, 3)
        areas = np.abs(np.linalg.det(spots.uv[triples[:, 1:]] - spots.uv[triples[:, :1]]))
        for rank, best in enumerate(np.argsort(-areas)[:SPOT_TRIPLES]):
            view_count = len(set(spots.views[triples[best]]))
            ranked.add((view_count, rank, -areas[best], tuple(triples[best])))
    return [spots[np.array(entry[-1])] for entry in sorted(ranked)[:SPOT_TRIPLES]]
