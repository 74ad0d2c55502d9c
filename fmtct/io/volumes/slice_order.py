"""The order and the spacing of slices, from positions that may be rounded."""

from collections.abc import Sequence

import numpy as np

from fmtct.core.errors import InputError

EVEN_WITHIN = 0.1  # of a step
ROUNDINGS_MM = (0.1, 0.01, 0.001, 0.0001)
ALMOST_TWICE = 1.9
EXPORT_AGAIN = "Export the whole series again"


def order_and_step(
    positions_mm: np.ndarray,
    normal: np.ndarray,
    numbers: np.ndarray,
    stated_steps_mm: Sequence[float],
) -> tuple[np.ndarray, np.ndarray]:
    """Sort slices along their normal, and refuse them unless they are evenly spaced.

    Args:
        positions_mm: (slices, 3), not all alike.
        normal: (3,), of unit length.
        numbers: (slices,), as the scanner counted them. All alike where it did not.
        stated_steps_mm: Lengths in the header that may be the step, the likeliest first.

    Returns:
        The slices' indices in order, and the step from each to the next, (3,).
    """
    heights_mm = positions_mm @ normal
    rising = np.dot(numbers - numbers.mean(), heights_mm) >= 0
    order = np.lexsort((numbers if rising else -numbers, heights_mm))
    positions_mm, heights_mm = positions_mm[order], heights_mm[order]
    indices, gaps_mm = np.arange(len(order)), np.diff(heights_mm)
    step_mm, start_mm = np.polyfit(indices, positions_mm, 1)
    astray_mm = np.abs(positions_mm - start_mm - np.outer(indices, step_mm)).max()
    length_mm = float(np.linalg.norm(step_mm))

    # Rounding leaves gaps of two neighbouring sizes. If one is twice the other, so does a lost
    # slice, and only the slices' numbers tell.
    rounding_mm = _rounding_mm(positions_mm) * (1 + 1e-6)
    even = max(astray_mm, np.ptp(gaps_mm) / np.abs(normal).sum()) <= rounding_mm
    consecutive = (np.abs(np.diff(numbers[order])) == 1).all()
    rounded = even and (consecutive or gaps_mm.max() < ALMOST_TWICE * gaps_mm.min())
    if rounded and astray_mm > 1e-6 * length_mm:
        fits = (s for s in stated_steps_mm if np.ptp(heights_mm - indices * s) <= rounding_mm)
        return order, step_mm * next(fits, step_mm @ normal) / (step_mm @ normal)
    if gaps_mm.min() <= EVEN_WITHIN * length_mm:
        cause = "two of its slices lie at the same place"
        raise InputError(cause, "Remove copies and other series from the folder")
    if not astray_mm <= EVEN_WITHIN * length_mm:
        gaps = f"gaps run from {gaps_mm.min():.4g} to {gaps_mm.max():.4g} mm"
        raise InputError(f"slices are missing or unevenly spaced: {gaps}", EXPORT_AGAIN)
    return order, (positions_mm[-1] - positions_mm[0]) / indices[-1]


def _rounding_mm(positions_mm: np.ndarray) -> float:
    """The last decimal place in which the positions differ."""
    offsets_mm = positions_mm - positions_mm[0]
    for place_mm in ROUNDINGS_MM:
        if np.allclose(offsets_mm / place_mm, np.rint(offsets_mm / place_mm), rtol=0, atol=1e-3):
            return place_mm
    return 0.0
