"""A checkerboard's corners in a frame."""

import cv2
import numpy as np

SEARCH_PIXELS = 1024  # larger frames are searched at this size
CLIPPED_PERCENT = 0.5  # at each end of the grey levels, so that hot pixels do not set the contrast
REACH_SQUARES = 0.4  # of the window that refines a corner: short of the next one
BLUR_SHARE, LEAST_BLUR_PX = 0.2, 0.7  # the smoothing before that, as a share of the reach


def find_corners(frame: np.ndarray, corners: tuple[int, int]) -> np.ndarray | None:
    """The inner corners (u, v), (corners[1], corners[0], 2), if the whole board shows."""
    low, high = np.percentile(frame, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT])
    levels = np.clip((frame - low) * (255 / ((high - low) or 1)), 0, 255).astype(np.float32)
    scale = min(1.0, SEARCH_PIXELS / max(frame.shape))
    small = cv2.resize(levels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found, points = cv2.findChessboardCornersSB(
        small.astype(np.uint8), corners, flags=cv2.CALIB_CB_EXHAUSTIVE
    )
    if not found:
        return None
    grid = (points.reshape(corners[1], corners[0], 2) + 0.5) / scale - 0.5
    square = min(np.linalg.norm(np.diff(grid, axis=axis), axis=-1).min() for axis in (0, 1))
    reach = max(2, int(REACH_SQUARES * square))
    smooth = cv2.GaussianBlur(levels, (0, 0), max(LEAST_BLUR_PX, BLUR_SHARE * reach))
    stop = (cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 30, 1e-3)
    refined = cv2.cornerSubPix(
        smooth, grid.reshape(-1, 1, 2).astype(np.float32), (reach, reach), (-1, -1), stop
    )
    return refined.reshape(grid.shape).astype(float)


def ordered_like(grid: np.ndarray, model: np.ndarray) -> np.ndarray:
    """The same corners, counted from the same end of the board as in another view of it."""
    orders = [grid[::down, ::along] for down in (1, -1) for along in (1, -1)]
    orders += [order.swapaxes(0, 1) for order in orders if grid.shape[0] == grid.shape[1]]
    # The order whose corners correlate best with the other view's.
    return max(orders, key=lambda order: float((order * (model - model.mean((0, 1)))).sum()))
