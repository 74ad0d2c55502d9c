"""Electrons per count K, by photon transfer: in counts, variance = mean / K + read noise²."""

from collections.abc import Sequence

import numpy as np

from fmtct.core.errors import InputError
from fmtct.registration.geometry.camera import bin_frame

TILE_PIXELS = 16
LEAST_TILES = 8
COSMIC_SIGMAS = 6
REWEIGHTINGS = 3  # a variance's own error grows with it, so each fit weights the next
LEAST_RATIO = 2.0  # of the variance of the brightest tiles to that of the darkest
WORST_SCATTER = 0.25  # of the tiles' variances about the line; 256 pixels alone give 0.09


def electrons_per_count(
    pairs: Sequence[np.ndarray], dark: np.ndarray, saturation_counts: float
) -> float:
    """From pairs under one light, each (2, rows, columns), and darks, (n, rows, columns)."""
    offset = dark.mean(0)
    tiles = [_tiles(pair, offset, saturation_counts, lit=True) for pair in pairs]
    lit_count = sum(map(len, tiles))
    if len(dark) > 1:
        tiles.append(_tiles(dark[:2], offset, saturation_counts, lit=False))
    means, variances = np.vstack(tiles).T
    if lit_count < LEAST_TILES or np.divide(*np.percentile(variances, [95, 5])) < LEAST_RATIO:
        raise InputError(
            "the flats are saturated, too dim, or all of one brightness",
            "Take pairs at several levels up to two thirds of saturation, and two or more darks",
        )
    expected = variances
    for _ in range(REWEIGHTINGS):
        slope, floor = np.polyfit(means, variances, 1, w=1 / expected)
        expected = np.maximum(slope * means + floor, variances.min())
    if slope <= 0 or np.std(variances / expected) > WORST_SCATTER:
        raise InputError(
            "the noise of the flats does not rise in line with their brightness",
            "Take them with no EM gain, under steady light, and well short of a full well",
        )
    return float(1 / slope)


def _tiles(pair: np.ndarray, offset: np.ndarray, saturation_counts: float, lit: bool) -> np.ndarray:
    """Mean and variance of each usable tile, (n, 2). A difference has no fixed pattern."""
    first, second = pair - offset
    # The lamp may have drifted between the two.
    drift = first.sum() / second.sum() if lit and min(first.sum(), second.sum()) > 0 else 1.0
    # var(a − d b) = (1 + d²) σ² for two frames of variance σ²
    squares = (first - drift * second) ** 2 / (1 + drift**2)
    variances = bin_frame(squares, TILE_PIXELS)
    limits = COSMIC_SIGMAS**2 * np.kron(variances, np.ones((TILE_PIXELS, TILE_PIXELS)))
    struck = bin_frame(squares[: limits.shape[0], : limits.shape[1]] > limits, TILE_PIXELS) > 0
    saturated = bin_frame(pair.max(0) >= saturation_counts, TILE_PIXELS) > 0
    usable = ~struck & ~saturated & (variances > 0)
    return np.c_[bin_frame((first + second) / 2, TILE_PIXELS)[usable], variances[usable]]
