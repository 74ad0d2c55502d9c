"""The grey values of air and of soft tissue, in whatever units a CT has."""

import numpy as np
from scipy import ndimage

from fmtct.core.errors import InputError

MAX_SAMPLES = 100_000
BIN = 0.05  # of the histogram, as a share of the step from air to matter
BRIGHTEST_AIR = 0.3  # on the same scale
MAX_READINGS = 3
LEAST_MASS = 0.03  # of the likeliest peak's: a smaller one is too little matter for a subject


def no_subject() -> InputError:
    return InputError(
        "the CT shows no subject in air", "Check that it is the reconstructed volume, and not empty"
    )


def grey_levels(samples: np.ndarray) -> tuple[float, list[float]]:
    """The level of air, and those that may be soft tissue's, likeliest first.

    Each is a peak of the histogram. A holder adds peaks of its own, which may be the higher, and
    its voids and lattices fill the valleys, so only the anatomy can tell which peak is tissue.

    Args:
        samples: Smoothed grey values, (n,).
    """
    ranked = np.sort(samples[:: len(samples) // MAX_SAMPLES + 1]).astype(float)
    if len(ranked) < 100:
        raise no_subject()
    dark = ranked[len(ranked) // 100]
    # Weighted so, the median is matter whether the grid is nearly all air or holds much bone.
    mass = np.cumsum(np.maximum(ranked - dark, 0) ** 1.5)
    step = ranked[np.searchsorted(mass, mass[-1] / 2)] - dark
    if step <= 0:
        raise no_subject()
    heights = np.arange(-0.2, 3, BIN)
    first, last = (np.searchsorted(ranked, dark + step * (heights + s * BIN)) for s in (-1.5, 1.5))
    counts = last - first
    air = int(np.argmax(counts * (heights < BRIGHTEST_AIR)))
    valleys = np.r_[counts[:air], np.minimum.accumulate(counts[air:])]
    peaks = (counts == ndimage.maximum_filter1d(counts, 9)) & (heights > BRIGHTEST_AIR)
    peaks &= np.minimum(counts, counts[air]) > 2 * valleys  # noise alone has no valley
    if not peaks.any():
        raise no_subject()
    masses = peaks * counts * np.abs(heights)
    likeliest = [peak for peak in np.argsort(-masses) if masses[peak] > LEAST_MASS * masses.max()]
    # Neighbouring bins can tie, and then hold the same samples and the same median.
    medians = [float(ranked[(first[i] + last[i]) // 2]) for i in (air, *likeliest)]
    return medians[0], list(dict.fromkeys(medians[1:]))[:MAX_READINGS]
