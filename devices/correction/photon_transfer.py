"""The gain that a frame's own grain shows, from its photon transfer curve:

    variance = floor + variance_per_count × level + texture × level²

The terms are the dark's noise, shot noise, and the uneven response of the skin and the pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import nnls

from fmtct.devices.correction.noise import NARROW_PX, SIGMAS_PER_MAD

# Along both axes, this keeps the variance of white noise and drops smooth light.
SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32) / np.sqrt(np.float32(6))
SAMPLES_ACROSS = 128
BAND_RATIO = 3.0  # of the brightest to the dimmest level in a band
BAND_PIXELS = 200  # the fewest that give a variance to about 15%
MEDIAN_SCATTER = 2.33  # a variance from the median of n pixels has a relative error of this / √n
MOST_ERROR = 0.15  # relative, of the shot noise: the fit is not used if its standard error is more
CLEAR = 3.0  # how far shot noise must exceed the floor, and the level one electron's variance
MOST_TEXTURE = 0.2  # of the level: grain coarser than this is noise


@dataclass(frozen=True)
class PhotonTransfer:
    variance_per_count: float
    bright_enough: bool  # otherwise it is a rough guess, or 0
    may_be_texture: bool  # so that it is only an upper bound


def photon_transfer(images: list[np.ndarray], floor: float) -> PhotonTransfer:
    """Measure the variance in bands of like brightness, and fit the curve to them.

    `images` are (rows, columns), dark-subtracted, float32, NaN where unusable, and alike in gain.
    `floor` is their variance without light.
    """
    grain, level = np.concatenate([_grain_and_level(image) for image in images], axis=1)
    bands = np.floor(np.log(level) / np.log(BAND_RATIO))
    found: list[tuple[float, float, int]] = []  # as `_fitted` takes them
    least = np.inf
    for band in np.unique(bands)[::-1]:
        inside = bands == band
        if (pixels := int(inside.sum())) < BAND_PIXELS:
            continue
        typical = float(np.median(level[inside]))
        scaled = np.abs(grain[inside]) * np.sqrt(typical / level[inside])
        variance = (SIGMAS_PER_MAD * float(np.median(scaled))) ** 2
        per_count = max(variance - floor, 0) / typical
        # The grain of a few multiplied electrons is not normal, and its median would read low.
        if variance < CLEAR * floor or (found and typical < CLEAR * least):
            if found:
                break
            return PhotonTransfer(per_count, bright_enough=False, may_be_texture=True)
        found.append((typical, per_count, pixels))
        least = min(least, per_count)
    if not found:
        return PhotonTransfer(0.0, bright_enough=False, may_be_texture=True)
    return _fitted(*np.transpose(found))


def _fitted(levels: np.ndarray, per_count: np.ndarray, pixels: np.ndarray) -> PhotonTransfer:
    """Fit per_count = shot + texture × level, to bands that run from bright to dim."""
    weights = np.sqrt(pixels) / (MEDIAN_SCATTER * per_count)  # 1 / each band's standard error
    design = np.column_stack([weights, weights * levels])
    shot, _ = nnls(design, weights * per_count)[0]
    if len(levels) > 1 and np.linalg.norm(np.linalg.pinv(design)[0]) < MOST_ERROR * shot:
        return PhotonTransfer(float(shot), bright_enough=True, may_be_texture=False)
    # The bands do not tell the two apart. Texture only adds to the grain, so the least is a bound.
    is_fine = bool(per_count[-1] <= MOST_TEXTURE**2 * levels[-1])
    return PhotonTransfer(float(per_count.min()), bright_enough=True, may_be_texture=is_fine)


def _grain_and_level(image: np.ndarray) -> np.ndarray:
    """(2, n), of the pixels with light that lie on no edge."""
    step = -(-max(image.shape) // SAMPLES_ACROSS)
    grain = cv2.sepFilter2D(image, -1, SECOND_DIFFERENCE, SECOND_DIFFERENCE)
    # A mean would spread the subject's light over the quiet pixels beside it.
    level = cv2.medianBlur(cv2.patchNaNs(image.copy(), 0), NARROW_PX)
    relief = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    grain, level, relief = (each[::step, ::step] for each in (grain, level, relief))
    usable = (level > 1) & (relief < level) & np.isfinite(grain)
    return np.array([grain[usable], level[usable]])
