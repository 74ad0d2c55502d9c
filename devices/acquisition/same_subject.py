"""Whether two frames of one view show the same subject in the same place."""

import cv2
import numpy as np

from fmtct.devices.acquisition.exposure import despeckled
from fmtct.devices.correction.noise import robust_variance
from fmtct.io.scan.scanner_file import CameraSettings
from fmtct.registration.geometry.camera import bin_frame

PIXEL_MM = 0.25  # finer frames are binned to about this
BREATHING_MM = 0.5  # how far an edge may lie from where it was
LEAST_STEP, NOISE_SIGMAS = 0.15, 4.0  # a change is beyond this share of the contrast, plus noise
CONTRAST = 255  # frames are stretched to this, as the estimate of noise expects counts
MOST_CHANGED_MM2 = 20.0  # a mouse that shifts by 1 mm changes about 100 in white light


def shows_same_subject(before: np.ndarray, now: np.ndarray, camera: CameraSettings) -> bool:
    """For frames (n, rows, columns), whatever their bias, exposure and brightness of light."""
    if before.shape[1:] != now.shape[1:]:
        return False
    return _changed_area_mm2(before, now, camera.pixel_at_axis_mm) <= MOST_CHANGED_MM2


def _changed_area_mm2(before: np.ndarray, now: np.ndarray, pixel_mm: float) -> float:
    """The area in which one frame is brighter or darker than all of the other is nearby."""
    binning = max(1, round(PIXEL_MM / pixel_mm))
    pixel_mm *= binning
    images = [_stretched(bin_frame(despeckled(counts), binning)) for counts in (before, now)]
    margin = LEAST_STEP * CONTRAST + NOISE_SIGMAS * np.sqrt(robust_variance(np.stack(images)))
    width = 2 * round(BREATHING_MM / pixel_mm) + 1
    nearby = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    changed = np.zeros(images[0].shape, bool)
    for one, other in (images, images[::-1]):
        changed |= one > cv2.dilate(other, nearby) + margin
        changed |= one < cv2.erode(other, nearby) - margin
    return float(changed.sum() * pixel_mm**2)


def _stretched(image: np.ndarray) -> np.ndarray:
    """With the 1st percentile at 0 and the 99th at `CONTRAST`."""
    low, high = np.percentile(image, [1, 99])
    return (CONTRAST * (image - low) / max(high - low, 1)).astype(np.float32)
