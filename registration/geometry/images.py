"""What the searches for spots, edges and shadows in a frame have in common."""

import cv2
import numpy as np
from scipy import ndimage

from fmtct.registration.geometry.transforms import unit

MAD_TO_SIGMA = 1.483  # of a normal distribution
GLOW_FLOOR_SIGMAS = 5.0  # below this a glow's logarithm would be mostly noise
BORDER = 0.88  # the border begins at this share of the way from a frame's middle to its edge
WALL_SIGMAS = 4.0
WALL_TOLERANCE = (0.04, 0.25)  # of the frame's range: above the lens's halo, below a dim flank
STEP_SPAN_PX = 2.5  # from a step to where its blur has died away


def log_glow(glow: np.ndarray) -> np.ndarray:
    """The logarithm of the light that leaves the skin, over a floor just above the noise."""
    level = np.nan_to_num(glow).astype(np.float32)
    noise = MAD_TO_SIGMA * np.median(np.abs(np.diff(level[::4]))) / np.sqrt(2)
    floor = max(GLOW_FLOOR_SIGMAS * noise, 1e-5 * level.max(), 1e-30)
    return np.log1p(np.maximum(glow, 0) / floor, dtype=np.float32)


def off_wall(white: np.ndarray) -> np.ndarray:
    """How far each pixel is from the wall behind the subject: 1 is the most that the wall strays.

    The wall is the quadratic that most of the frame's border follows.
    """
    y, x = (np.linspace(-1, 1, count, dtype=np.float32) for count in white.shape)
    stride = max(1, min(white.shape) // 48)
    across, down = np.meshgrid(x[::stride], y[::stride])
    sparse = white[::stride, ::stride]
    border = (np.maximum(np.abs(across), np.abs(down)) > BORDER) & np.isfinite(sparse)
    if not border.any():
        return np.full(white.shape, np.nan, np.float32)
    terms = np.stack(_quadratic_terms(across[border], down[border]), -1).astype(float)
    levels = sparse[border]
    residuals = levels - np.median(levels)
    low, high = np.percentile(sparse[np.isfinite(sparse)], [0.5, 99.5])
    least, most = np.multiply(WALL_TOLERANCE, (high - low) or 1)
    for _ in range(5):  # least squares with Geman-McClure weights, as the subject may cross it
        tolerance = np.clip(WALL_SIGMAS * MAD_TO_SIGMA * np.median(np.abs(residuals)), least, most)
        weighted = terms.T / (1 + (2 * residuals / tolerance) ** 2) ** 2
        coefficients = np.linalg.solve(weighted @ terms + 1e-9 * np.eye(6), weighted @ levels)
        residuals = levels - terms @ coefficients
    terms_everywhere = _quadratic_terms(x, y[:, None])
    wall = sum(float(c) * term for c, term in zip(coefficients, terms_everywhere, strict=True))
    return (np.abs(white - wall) / float(tolerance)).astype(np.float32)


def find_steps(image: np.ndarray, least_rise: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where an image steps sharply, by Canny's detector. No step borders on a NaN.

    Returns the pixels (u, v), (n, 2); unit vectors up each step, (n, 2); and the levels below and
    above it, (n, 2).
    """
    smooth = cv2.GaussianBlur(np.nan_to_num(image), (0, 0), 0.8)
    slopes = [cv2.Sobel(smooth, -1, *order) for order in ((1, 0), (0, 1))]
    # Sobel's kernel gives 8 times the slope, and a blurred step rises over some 4 pixels.
    dx, dy = ((100 / least_rise * slope).clip(-2e4, 2e4).astype(np.int16) for slope in slopes)
    rows, columns = np.nonzero(cv2.Canny(dx, dy, 150, 200, L2gradient=True))
    pixels = np.c_[columns, rows]
    uphill = unit(np.stack([slope[rows, columns] for slope in slopes], -1))
    levels = profiles(image, pixels, uphill, np.array([-STEP_SPAN_PX, STEP_SPAN_PX]))
    sharp = levels[:, 1] - levels[:, 0] > least_rise
    return pixels[sharp], uphill[sharp], levels[sharp]


def steepest_rise(
    image: np.ndarray, points: np.ndarray, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far along its normal each point, (..., 2), is from the steepest rise, and its height."""
    along = np.arange(-2, 2.01, 0.5)
    profile = profiles(image, points, normals, along)
    steepness = np.maximum(np.diff(profile), 1e-6) ** 2
    return steepness @ (along[1:] - 0.25) / steepness.sum(-1), profile[..., -1] - profile[..., 0]


def profiles(
    image: np.ndarray, points: np.ndarray, normals: np.ndarray, along_px: np.ndarray
) -> np.ndarray:
    """The image at these distances along each point's normal, (..., len(along_px))."""
    path = points[..., None, :] + along_px[:, None] * normals[..., None, :]
    return ndimage.map_coordinates(image, (path[..., 1], path[..., 0]), order=1, cval=np.nan)


def unbinned(pixels: np.ndarray, factor: int) -> np.ndarray:
    """From the pixels of a frame that `bin_frame` has binned to those of the frame itself."""
    return (pixels + 0.5) * factor - 0.5


def _quadratic_terms(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    return [np.ones_like(x), x, x * x, y, y * y, x * y]
