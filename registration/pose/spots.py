"""Markers in a frame, to a fraction of a pixel."""

import cv2
import numpy as np

from fmtct.registration.geometry.camera import bin_frame
from fmtct.registration.geometry.images import log_glow, steepest_rise, unbinned

MARKER_RADIUS_PIXELS = 2.2  # binning stops here, as a smaller disc has no core
RIM_POINTS = 24
LIKELY_RIM, CLEAR_RIM = 0.4, 0.7  # the share of them that must step up: while fitting, and after
MOST_UNEVENNESS, RADIUS_SLACK = 0.08, 0.4  # as shares of the radius
LEAST_CONTRAST = 0.2  # of a marker, as a share of the frame's range
GLOW_RANGE = 2.5  # the logarithm of the ratio that counts as a glowing frame's range


def find_spots(
    frame: np.ndarray, pixel_mm: float, radius_mm: float, glowing: bool = False
) -> np.ndarray:
    """Centres (u, v) of the round spots of about this radius whose rim is mostly clear, (n, 2).

    They may be dark or bright in white light. On a `glowing` subject they are dark.
    """
    factor = max(1, int(radius_mm / MARKER_RADIUS_PIXELS / pixel_mm))
    image = bin_frame(frame.astype(np.float32), factor)
    radius = max(radius_mm / pixel_mm / factor, 1.0)
    if glowing:
        return unbinned(_dark_spots(log_glow(image) / GLOW_RANGE, radius), factor)
    known = image[::4, ::4][np.isfinite(image[::4, ::4])]
    low, high = np.percentile(known, [0.5, 99.5]).tolist() if known.size else (0, 0)
    image = (image - low) / ((high - low) or 1)
    # The root brings out a dark marker on dark skin.
    dark = _dark_spots(np.sqrt(np.maximum(image, 0) + 0.02), radius)
    return unbinned(np.vstack([dark, _dark_spots(1 - image, radius)]), factor)


def _dark_spots(image: np.ndarray, radius: float) -> np.ndarray:
    """A circle is fitted to each hollow's rim, so that a fold next to it does not pull it."""
    box = np.ones((2 * int(radius + 2.5) + 1,) * 2, np.uint8)
    hollow = cv2.morphologyEx(np.nan_to_num(image), cv2.MORPH_BLACKHAT, box)
    hollow = cv2.GaussianBlur(hollow, (0, 0), radius / 2)
    is_peak = (hollow == cv2.dilate(hollow, box)) & (hollow > LEAST_CONTRAST / 2)
    peaks = np.argwhere(is_peak)[:, ::-1]
    angles = np.linspace(0, 2 * np.pi, RIM_POINTS, endpoint=False)
    basis = np.c_[np.cos(angles), np.sin(angles), np.ones(RIM_POINTS)]
    # A step (du, dv, dr) of a circle moves its rim outwards by du cos θ + dv sin θ + dr.
    circles = np.c_[peaks, np.full(len(peaks), radius)]
    for _ in range(4):
        rims = circles[:, None, :2] + circles[:, None, 2:] * basis[:, :2]
        offsets, rises = map(np.nan_to_num, steepest_rise(image, rims, basis[:, :2]))
        clear = rises > np.maximum(LEAST_CONTRAST, 0.45 * rises.max(1, keepdims=True))
        weighted = basis.T * clear[:, None]
        steps = np.linalg.solve(weighted @ basis + 1e-3 * np.eye(3), weighted @ offsets[..., None])
        likely = clear.mean(1) >= LIKELY_RIM
        circles = (circles + steps[..., 0])[likely]
    clear, offsets = clear[likely], offsets[likely]
    unevenness = np.sqrt((clear * offsets**2).sum(1) / clear.sum(1))
    is_round = (clear.mean(1) >= CLEAR_RIM) & (unevenness < MOST_UNEVENNESS * radius)
    centres = circles[is_round & (np.abs(circles[:, 2] / radius - 1.05) < RADIUS_SLACK), :2]
    twice = np.linalg.norm(centres[:, None] - centres, axis=-1) < radius
    return centres[~np.tril(twice, -1).any(1)]
