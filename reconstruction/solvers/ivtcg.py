"""Incomplete variables truncated conjugate gradients for L1: a step moves few coefficients."""

import numpy as np

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.lasso import solve_lasso, violation
from fmtct.reconstruction.solvers.system import Solution, System

MAX_STEPS = 500
ENTERING = 3  # zero coefficients that may rise in one step


def solve(system: System, settings: Settings) -> Solution:
    return solve_lasso(system, Dictionary.of(system, settings.device), minimise)


def minimise(
    gram: np.ndarray, target: np.ndarray, start: np.ndarray, tolerance: float
) -> np.ndarray:
    """Move the positive coefficients until optimal or zero; then let the worst violators in."""
    c = start.copy()
    for _ in range(MAX_STEPS):
        slope = gram @ c - target
        violations, moving = violation(c, slope), c > 0
        if violations.max() < tolerance:
            break
        if np.all(violations[moving] < tolerance):
            worst = np.argsort(-violations)[:ENTERING]
            moving[worst[violations[worst] > 0]] = True
        c[moving] = truncated_cg(gram[np.ix_(moving, moving)], c[moving], slope[moving], tolerance)
    return c


def truncated_cg(
    gram: np.ndarray, c: np.ndarray, slope: np.ndarray, tolerance: float
) -> np.ndarray:
    """Conjugate gradients from c, cut short where a coefficient would turn negative."""
    direction = -slope
    for _ in range(3 * len(c)):  # rounding spoils conjugacy, so len(c) steps are not enough
        gram_direction = gram @ direction
        room = np.divide(c, -direction, out=np.full(len(c), np.inf), where=direction < 0)
        curvature = max(direction @ gram_direction, np.finfo(float).eps * (direction @ direction))
        step = slope @ slope / curvature
        if step >= room.min():
            return np.where(room > room.min(), c + room.min() * direction, 0)
        c, previous, slope = c + step * direction, slope, slope + step * gram_direction
        if np.abs(slope).max() < tolerance / 2:
            break
        direction = (slope @ slope) / (previous @ previous) * direction - slope
    return c
