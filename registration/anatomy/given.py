"""The user's own labels."""

import numpy as np
from scipy import ndimage

from fmtct.core.errors import InputError
from fmtct.registration.anatomy.filters import grown, halved

OUTLINE_SHARE = 0.6  # labels that cover less of the body are organs alone
SAME_OUTLINE = 0.001  # share of the body by which two outlines may differ and still be one


def outline(given: np.ndarray, rough: np.ndarray, neighbours: list[np.ndarray]) -> np.ndarray:
    """The rough mask of the body on the halved grid: the CT's, unless the labels draw another."""
    drawn = halved(given) > 0
    for body in neighbours:  # the labels may be of every animal
        drawn &= ~grown(body, 3) | rough
    shared = (drawn & rough).sum()
    if shared <= 0.5 * drawn.sum():
        cause = "the labels do not lie on the subject in the CT"
        raise InputError(cause, "Save them with the CT's origin and axes")
    if shared < OUTLINE_SHARE * rough.sum():
        return rough
    drawn = ndimage.binary_fill_holes(drawn)
    changed = (rough & ~grown(drawn)) | (drawn & ~grown(rough))
    return drawn if changed.sum() > SAME_OUTLINE * shared else rough


def completed(
    given: np.ndarray, tissues: dict[int, str], inside: np.ndarray
) -> tuple[np.ndarray, dict[int, str]]:
    """The labels, cut to the skin, and their names.

    What they leave bare is muscle or, if it is little and they have no muscle, the main tissue.
    """
    bare = inside & (given == 0)
    muscle = next((number for number, name in tissues.items() if number and name == "muscle"), None)
    if muscle is None and bare.sum() < 0.05 * inside.sum():
        muscle = int(np.bincount(given[inside & ~bare]).argmax())
    muscle = muscle or max(tissues) + 1
    numbers = (given * inside).astype(np.min_scalar_type(max(muscle, *tissues)))
    numbers[bare] = muscle
    return numbers, {muscle: "muscle", **tissues}
