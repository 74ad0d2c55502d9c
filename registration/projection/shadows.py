"""What hides the skin from the camera, found in the light that leaves the skin.

Light that has diffused changes gently along the skin. Where it drops several times within a
millimetre, the skin ends or something opaque begins: a rod, a bed or tape, in the CT or not.
"""

import cv2
import numpy as np

from fmtct.registration.geometry.images import STEP_SPAN_PX, find_steps, log_glow, profiles

LEAST_DROP = np.log(3.5)  # diffusion through liver halves the light in the same distance
SHARP_SHARE = 0.55  # of a drop that lies in its middle third. A mere slope has a third there
BEHIND_COSINE = 0.7  # a pixel lies behind a step if it is this squarely so


def sides_of_steps(glow: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the pixels on the dark side and on the bright side of the nearest sharp step.

    Steps in `ignored` pixels do not count. A step reaches as far as half its length.
    """
    level = log_glow(glow)
    pixels, uphill, sides = find_steps(level, LEAST_DROP)
    close, far = (
        np.diff(profiles(level, pixels, uphill, STEP_SPAN_PX * np.array(span)))[:, 0]
        for span in ((-0.5, 0.5), (-2, 1))
    )
    kept = close > SHARP_SHARE * far
    kept &= ~ignored[pixels[:, 1], pixels[:, 0]]
    pixels, uphill, tops = pixels[kept], uphill[kept], sides[kept, 1]
    if not kept.any():
        return np.zeros_like(ignored), np.zeros_like(ignored)
    drawn = np.zeros(glow.shape, np.uint8)
    drawn[pixels[:, 1], pixels[:, 0]] = 1
    chains = cv2.connectedComponents(drawn)[1][pixels[:, 1], pixels[:, 0]]
    # OpenCV numbers the steps row by row, which is their order here.
    distances, numbers = cv2.distanceTransformWithLabels(
        1 - drawn, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = numbers.astype(np.intp) - 1
    rows, columns = np.ogrid[: glow.shape[0], : glow.shape[1]]
    # height = (pixel - its nearest step) · uphill
    heights = columns * uphill[:, 0][nearest] + rows * uphill[:, 1][nearest]
    heights -= np.vecdot(pixels, uphill)[nearest]
    within = distances < (np.bincount(chains)[chains] / 2)[nearest]
    dim = level < tops[nearest] - LEAST_DROP / 2
    facing = within & (np.abs(heights) >= BEHIND_COSINE * distances)
    return facing & (heights <= 0) & dim, facing & (heights > 0) & ~dim
