"""Implanted beads: found as blobs, proved by their spherical symmetry, and taken out of the CT."""

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.ball import Ball, fit_ball, subtract
from fmtct.registration.anatomy.filters import blurred, grown, halved, indices_of
from fmtct.registration.anatomy.grey import BONE
from fmtct.registration.anatomy.model import Bead

RADIUS_MM = (0.42, 2.4)
DENSE_RADIUS_MM = 0.46  # the least, for a bead as dense as bone
SCALES_MM, SCALE_STEP = (0.3, 0.48, 0.77, 1.23, 1.97), 1.6  # of the Gaussians, and their ratio
RADIUS_PER_SCALE = 1.9  # of the ball that a difference of two of them answers best
DARK = -250.0  # lung and gas, which are no part of a bead's surroundings
MIN_CONTRAST = 60.0
MAX_MISFIT, MAX_BONY_MISFIT, MAX_GIVEN_MISFIT = 0.1, 0.05, 0.3  # see `Ball.misfit`
MAX_EDGE_MM = 0.45  # a bead's edge is as sharp as the CT's blur lets it be
STANDS_OUT = 4.5  # standard deviations of the tissue, averaged over a ball of the same size
MAX_CANDIDATES = 24  # of each of the two searches
_CUBE = np.indices((3, 3, 3)).reshape(3, -1).T - 1


def take_out_beads(
    grey: Volume, inside: np.ndarray, noise: float, centres_mm: np.ndarray | None = None
) -> tuple[Volume, list[Bead]]:
    """The CT without its beads, and the beads.

    Args:
        grey: The CT, with soft tissue at 0.
        inside: A mask of the subject.
        noise: The standard deviation of a voxel of soft tissue.
        centres_mm: The user's beads, (n, 3). Only their radii are then measured.
    """
    grey = grey.holding(grey.values.copy())
    dark = grown(~inside) | (grey.values < DARK)
    foreign = grown(dark) | grown(grey.values > BONE, 2)
    if centres_mm is not None:
        if not grey.holding(inside).sample(centres_mm, order=0).all():
            remedy = "Give the centres in the CT frame (LPS), in mm"
            raise InputError("a given bead lies outside the subject", remedy)
        return grey, [_taken_out_at(grey, (foreign, dark), noise, centre) for centre in centres_mm]
    beads: list[Bead] = []
    faint = _scale_space(grey, foreign)
    mottle = _mottle(faint, ~halved(foreign))
    # First the beads that are fainter than bone, with the skeleton hidden; then the dense ones.
    searches = (foreign, faint, MIN_CONTRAST), (dark, _scale_space(grey, dark), BONE)
    for hidden, levels, least in searches:
        for centre, radius in _blobs(grey, levels, least):
            if any(np.linalg.norm(centre - b.centre_mm) < b.radius_mm + 0.2 for b in beads):
                continue
            ball = fit_ball(grey, hidden, np.hypot(noise, mottle[0]), centre, radius)
            if ball and _is_round(ball, noise) and _stands_out(ball, noise, mottle):
                subtract(grey, ball)
                beads.append(Bead(ball.centre_mm, ball.radius_mm))
    return grey, sorted(beads, key=lambda bead: tuple(bead.centre_mm[::-1]))


def _taken_out_at(
    grey: Volume, masks: tuple[np.ndarray, ...], noise: float, centre_mm: np.ndarray
) -> Bead:
    """The user vouches for it, so any fairly round object there will do."""
    fits = (fit_ball(grey, mask, noise, centre_mm, mm) for mask in masks for mm in (0.6, 1.2, 2.0))
    balls = [b for b in fits if b and b.contrast > MIN_CONTRAST and b.misfit < MAX_GIVEN_MISFIT]
    if not balls:
        return Bead(centre_mm, 0.0)
    best = min(balls, key=lambda ball: ball.misfit / max(ball.clear, 0.01))
    subtract(grey, best)
    return Bead(centre_mm, best.radius_mm)


def _is_round(ball: Ball, noise: float) -> bool:
    # Blur rounds off any chip of bone, and many bones end in a knob. Those must be the rounder.
    like_bone = ball.radius_mm < 0.6 or ball.contrast > BONE
    shaped = ball.misfit < (MAX_BONY_MISFIT if like_bone else MAX_MISFIT)
    distinct = ball.clear > 0.5 and ball.edge_mm < MAX_EDGE_MM
    finest_mm = DENSE_RADIUS_MM if ball.contrast > BONE else RADIUS_MM[0]
    least_mm = float(np.interp(noise, (35, 100), (finest_mm, 0.5)))
    least_mm = max(least_mm, 1.6 * ball.edge_mm)  # what is smaller than the blur has no shape
    return bool(shaped and distinct and least_mm < ball.radius_mm < RADIUS_MM[1])


def _stands_out(ball: Ball, noise: float, mottle: list[float]) -> bool:
    """Against its surroundings, and against soft tissue too: muscle amid fat is no bead."""
    by_noise = 0.6 * noise / ball.radius_mm**1.5  # 14 standard errors of the ball's mean
    by_streaks = STANDS_OUT * np.interp(ball.radius_mm / RADIUS_PER_SCALE, SCALES_MM, mottle)
    return ball.contrast + min(ball.surroundings, 0) > max(MIN_CONTRAST, by_noise, by_streaks)


def _scale_space(grey: Volume, hidden: np.ndarray) -> list[np.ndarray]:
    """The CT on the halved grid, blurred by each of SCALES_MM and by one scale more."""
    step_mm = 2 * grey.spacing_mm.mean()
    levels = [blurred(grey.values * ~hidden, 2 * SCALES_MM[0] / step_mm, halve=True)]
    for scale in SCALES_MM:
        levels.append(blurred(levels[-1], scale * np.sqrt(SCALE_STEP**2 - 1) / step_mm))
    return levels


def _mottle(levels: list[np.ndarray], soft: np.ndarray) -> list[float]:
    """How much noise, streaks and shading vary soft tissue at each of SCALES_MM.

    Each is a standard deviation, read from the bright side alone, since fat is on the other: the
    90th percentile of a normal distribution lies 1.28 of them above its median.
    """
    cells = np.flatnonzero(soft)[::17]
    if not len(cells):
        return [0.0] * len(SCALES_MM)
    return [np.ptp(np.percentile(level.take(cells), (50, 90))) / 1.28 for level in levels[:-1]]


def _blobs(grey: Volume, levels: list[np.ndarray], least: float) -> list[tuple[np.ndarray, float]]:
    """Round peaks of a difference of Gaussians, strongest first, each with a rough radius."""
    found = []
    for scale, level, wider in zip(SCALES_MM, levels, levels[1:], strict=False):
        response = level - wider
        peaks = indices_of((response > 0.12 * least) & (level > 0.3 * least))
        peaks = peaks[((peaks > 0) & (peaks < np.subtract(level.shape, 1))).all(axis=1)]
        for offset in _CUBE:
            peaks = peaks[response[tuple(peaks.T)] >= response[tuple((peaks + offset).T)]]
        roundness = _roundness(level[tuple((peaks[:, None] + _CUBE).T)].T)
        strength = response[tuple(peaks.T)] * roundness
        found += [(strength[i], peaks[i], scale) for i in np.flatnonzero(roundness > 0.35)]
    found.sort(key=lambda blob: -blob[0])
    return [
        (grey.position_mm(2 * peak), min(RADIUS_PER_SCALE * scale, 2.2))
        for _, peak, scale in found[:MAX_CANDIDATES]
    ]


def _roundness(cubes: np.ndarray) -> np.ndarray:
    """The least curvature over the greatest, of a quadric through each cube's values, (n, 27)."""
    products = (_CUBE[..., None] * _CUBE[:, None]).reshape(27, 9)
    terms = np.column_stack([np.ones(27), _CUBE, products])
    curvature = np.linalg.eigvalsh(-(cubes @ np.linalg.pinv(terms).T)[:, 4:].reshape(-1, 3, 3))
    return curvature[:, 0] / np.maximum(curvature[:, 2], 1e-6)
