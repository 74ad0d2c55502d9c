"""The part of a CT's grid that the scanner did not see."""

import numpy as np

from fmtct.core.errors import InputError
from fmtct.registration.anatomy.filters import Parts, blurred, grown, halved, opened
from fmtct.registration.anatomy.levels import grey_levels


def find_padding(values: np.ndarray) -> np.ndarray:
    """A mask of one exact value that reaches in from the grid's corners, unless it is air's."""
    corners = np.ix_(*[(0, -1)] * 3)
    candidates, counts = np.unique(values[corners], return_counts=True)
    value = candidates[counts.argmax()]
    if not _is_padding(halved(values), value):
        return np.zeros(values.shape, bool)
    numbers = Parts(flat := opened(values == value)).numbers
    return flat & np.isin(numbers, numbers[corners])


def _is_padding(values: np.ndarray, value: float) -> bool:
    flat = grown(opened(values == value), 2)
    if not flat.any():
        return False
    smooth = blurred(values, 0.6)
    rest, rim = smooth[~flat], smooth[grown(flat, 2) & ~grown(flat)]
    try:
        air, (tissue, *_) = grey_levels(rest)
    except InputError:  # all that is left is the subject, so the value is its air
        return False
    # A subject alone can have two levels too, but then the darker one is not at the rim.
    airy = all(np.sum(part < (3 * air + tissue) / 4) > 0.05 * len(part) for part in (rest, rim))
    return airy and abs(value - air) > 0.1 * (tissue - air)
