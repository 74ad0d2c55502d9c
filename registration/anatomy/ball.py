"""A spherically symmetric object of any profile, solid or hollow, fitted to a CT."""

from dataclasses import dataclass

import numpy as np

from fmtct.core.volume import Volume

SHELL_MM = 0.08
SETTLED_MM, MAX_STEP_MM, MAX_DRIFT_MM = 0.008, 0.25, 1.0  # of the centre
SURFACE_MM = 0.25  # either side of the radius


@dataclass(frozen=True)
class Ball:
    """A radial profile fitted about a centre."""

    centre_mm: np.ndarray
    radius_mm: float
    excess: np.ndarray  # over the surroundings, every SHELL_MM from the centre
    contrast: float
    surroundings: float  # their grey value
    misfit: float  # beyond the noise, as a share of the contrast
    clear: float  # share of its surface that lies against plain surroundings
    edge_mm: float  # over which it falls from 3/4 to 1/4


def fit_ball(
    grey: Volume, hidden: np.ndarray, noise: float, centre_mm: np.ndarray, radius_mm: float
) -> Ball | None:
    """Move the centre until the grey values depend on the distance from it alone.

    Each Gauss-Newton step lessens Σ w (g(x) - p(|x - centre|))², where the profile p is the mean of
    the grey values g in each shell, and the weights w forgive what is not part of the ball.

    Args:
        grey: The CT.
        hidden: A mask of the voxels to leave out.
        noise: The standard deviation of a voxel.
        centre_mm, radius_mm: A first guess.
    """
    box, points = grey.patch(centre_mm, radius_mm + 1.0)
    near = np.linalg.norm(points - centre_mm, axis=-1) < radius_mm + 1.0
    usable = ~hidden[box][near]
    if usable.sum() < 100:
        return None
    every = points[near]
    points, values = every[usable], grey.values[box][near][usable].astype(float)
    shells = np.arange(0, radius_mm + 0.9, SHELL_MM)
    weights, start = np.ones(len(values)), centre_mm
    for turn in range(10):
        offsets = points - centre_mm
        distance = np.linalg.norm(offsets, axis=-1) + 1e-9
        profile = _profile(distance, values, weights, len(shells))
        residual = values - np.interp(distance, shells, profile)
        if turn == 3 and np.percentile(np.abs(residual), 80) > 2 * noise + 0.2 * np.ptp(profile):
            return None  # it will never be round
        weights = 1 / (1 + (residual / (2 * noise + 0.15 * np.ptp(profile) + 1)) ** 2) ** 2
        slope = np.interp(distance, shells, np.gradient(profile, SHELL_MM))
        jacobian = -(slope / distance)[:, None] * offsets
        normal = (jacobian.T * weights) @ jacobian
        step = np.linalg.lstsq(normal, jacobian.T @ (weights * residual))[0]
        centre_mm = centre_mm + np.clip(step, -MAX_STEP_MM, MAX_STEP_MM)
        if np.abs(step).max() < SETTLED_MM:
            break
    if np.linalg.norm(centre_mm - start) > MAX_DRIFT_MM:
        return None
    every_distance = np.linalg.norm(every - centre_mm, axis=-1)
    return _measured(centre_mm, profile, distance, residual, every_distance, noise)


def _measured(
    centre_mm: np.ndarray,
    profile: np.ndarray,
    distance: np.ndarray,
    residual: np.ndarray,
    every_distance: np.ndarray,
    noise: float,
) -> Ball | None:
    """`distance` and `residual` are of the fitted voxels; `every_distance` of the hidden too."""
    surroundings = float(np.median(profile[-4:]))
    shells, excess = SHELL_MM * np.arange(len(profile)), profile - surroundings
    # The innermost shells hold few voxels, so they count for less.
    peak = int(np.argmax(excess * np.minimum(1, 0.7 + shells)))
    if excess[peak] <= 0:
        return None
    contrast = float(np.mean(excess[: peak + 1][excess[: peak + 1] > 0.7 * excess[peak]]))
    falling = np.minimum.accumulate(excess[peak:]) / contrast
    inner, radius, outer = np.interp([-0.75, -0.5, -0.25], -falling, shells[peak:]).tolist()
    surface, all_surface = (np.abs(mm - radius) < SURFACE_MM for mm in (distance, every_distance))
    if not surface.any():
        return None
    plain = np.abs(residual) < 3 * noise + 0.3 * contrast
    # Something bright that leans on the ball does not make it less round.
    judged = (distance < radius + SURFACE_MM) & (plain | (distance < radius - 0.1) | (residual < 0))
    misfit = np.sqrt(max(np.mean(residual[judged] ** 2) - (1.03 * noise) ** 2, 0)) / contrast
    clear = float((plain & surface).sum() / all_surface.sum())
    excess[shells > radius + 0.5] = 0
    return Ball(centre_mm, radius, excess, contrast, surroundings, misfit, clear, outer - inner)


def _profile(
    distance_mm: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Weighted means in shells. Each voxel is shared between the two nearest."""
    shell, share = np.divmod(np.minimum(distance_mm / SHELL_MM, count - 1.001), 1)
    index = np.r_[shell, shell + 1].astype(int)
    shares = np.r_[(1 - share) * weights, share * weights]
    mass = np.bincount(index, shares, count)
    total = np.bincount(index, shares * np.r_[values, values], count)
    filled = np.flatnonzero(mass > 1e-3 * mass.max())
    return np.interp(np.arange(count), filled, total[filled] / mass[filled])


def subtract(grey: Volume, ball: Ball) -> None:
    """Take the ball's profile out of the CT, in place."""
    box, points = grey.patch(ball.centre_mm, ball.radius_mm + 0.6)
    shells = np.linalg.norm(points - ball.centre_mm, axis=-1) / SHELL_MM
    grey.values[box] -= np.interp(shells, np.arange(len(ball.excess)), ball.excess, right=0)
