"""Each frame's baseline and the lens's halo, from the pixels that show only the dark background.

    background = baseline × (signal of one count) + Σⱼ shareⱼ · (Gaussianⱼ ∗ frame)

The baseline is each frame's own. The halo's shares are the lens's, so all frames have the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import nnls

from fmtct.devices.correction.noise import QUANTISATION_VARIANCE
from fmtct.devices.correction.signal import CorrectedFrame

BLOCK_MM = 1.5  # the fit is made on blocks of this size
# Standard deviations, at the subject. A narrower halo hardly reaches the background, so its share
# would be a guess. Wider steps between them make the sum too large.
HALO_WIDTHS_MM = (3.0, 4.2, 6.0, 8.5, 12.0)
HALO_SPREAD = 0.02  # of each share, for a lens of which nothing is known
HALO_ERROR = 0.2  # relative: a few Gaussians are not the halo's true shape
MOST_HALO = 0.1
# Of an offset's drift. A background above this is a wall that is lit, unless no part of the frame,
# the subject's included, is much darker.
BASELINE_SPREAD_COUNTS = 50.0
FEWEST_BLOCKS = 20
OUTLIER_SIGMAS = 3.0
REWEIGHTINGS = 4


@dataclass(frozen=True)
class StrayLight:
    signals: list[np.ndarray]  # the frames without it
    baselines_counts: np.ndarray
    baseline_errors_counts: np.ndarray
    halo_share: float
    halo_error: float


def remove_stray_light(
    frames: Sequence[CorrectedFrame], backgrounds: Sequence[np.ndarray], pixel_mm: float
) -> StrayLight:
    """`backgrounds` are masks (rows, columns), true where neither subject nor holder shows.

    Frames that show too little background keep their baseline.
    """
    rows, columns = frames[0].signal.shape
    size = tuple(max(1, round(side * pixel_mm / BLOCK_MM)) for side in (columns, rows))
    block_mm, pixels = pixel_mm * columns / size[0], rows * columns / np.prod(size)

    def blocks(image: np.ndarray | float) -> np.ndarray:
        whole = np.broadcast_to(np.asarray(image, np.float32), (rows, columns))
        return cv2.resize(whole, size, interpolation=cv2.INTER_AREA)

    def halos(frame: CorrectedFrame) -> list[np.ndarray]:
        known = cv2.patchNaNs(frame.signal.astype(np.float32), 0)
        known[frame.saturated] = known.max()
        coarse = blocks(known)
        return [cv2.GaussianBlur(coarse, (0, 0), width / block_mm) for width in HALO_WIDTHS_MM]

    shapes = np.array([np.dstack(halos(frame)) for frame in frames])
    signal, variance, per_count, share = np.stack(
        [
            [blocks(image).ravel() for image in (own.signal, own.variance, own.per_count, shown)]
            for own, shown in zip(frames, backgrounds, strict=True)
        ],
        axis=1,
    )
    usable = (share > 0.99) & np.isfinite(signal + variance + per_count)
    usable &= usable.sum(axis=1, keepdims=True) >= FEWEST_BLOCKS
    counts = np.divide(signal, per_count, dtype=float)
    per_count = np.where(usable, per_count, np.inf).astype(float)
    variance = np.maximum(variance / per_count**2, QUANTISATION_VARIANCE) / pixels
    shares, baselines, halo_error, baseline_errors = _fit(
        np.where(usable, counts, 0),
        shapes.reshape(*signal.shape, -1) / per_count[..., None],
        np.where(usable, variance, np.inf),
    )
    darkest = np.percentile(np.nan_to_num(counts, nan=1e9), 1, axis=1)
    baselines[baselines > np.maximum(BASELINE_SPREAD_COUNTS, 2 * darkest)] = 0
    signals = [
        frame.signal
        - np.float32(baseline) * frame.per_count
        - cv2.resize(own @ shares.astype(np.float32), (columns, rows))
        for frame, own, baseline in zip(frames, shapes, baselines, strict=True)
    ]
    return StrayLight(signals, baselines, baseline_errors, float(shares.sum()), halo_error)


def _fit(
    counts: np.ndarray, shapes: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """The shares and the baselines, and their standard errors, by reweighted least squares.

    `counts` and `variance` are (frames, blocks), and `shapes` is (frames, blocks, widths).
    """
    shares, baselines = np.full(shapes.shape[-1], HALO_SPREAD / 2), np.zeros(len(counts))
    for step in range(REWEIGHTINGS):
        halo = shapes @ shares
        weights = 1 / (variance + (HALO_ERROR * halo) ** 2)
        if step:  # Cauchy's weights
            weights /= 1 + weights * ((counts - halo - baselines[:, None]) / OUTLIER_SIGMAS) ** 2
        # Each baseline is a weighted mean, so centring the shapes leaves a fit for the shares.
        totals = weights.sum(axis=1) + BASELINE_SPREAD_COUNTS**-2
        means = np.einsum("fb,fbw->fw", weights, shapes) / totals[:, None]
        centred = (shapes - means[:, None]).reshape(-1, len(shares))
        precision = centred.T * weights.ravel() @ centred + np.eye(len(shares)) / HALO_SPREAD**2
        root = np.linalg.cholesky(precision)
        shares = nnls(root.T, np.linalg.solve(root, (weights * counts).ravel() @ centred))[0]
        shares *= MOST_HALO / max(shares.sum(), MOST_HALO)
        baselines = np.vecdot(weights, counts) / totals - means @ shares
    return shares, baselines, float(np.sqrt(np.linalg.inv(precision).sum())), totals**-0.5
