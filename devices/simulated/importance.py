"""Where photons are worth following, from a coarse diffusion estimate and its adjoint.

The estimate only steers splitting and roulette, so it changes the noise and never the mean.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from fmtct.core.volume import Volume
from fmtct.devices.simulated.grids import splat
from fmtct.devices.simulated.shapes import resample, rulers_of
from fmtct.reconstruction.forward.monte_carlo import Medium

COARSENING = 3
# Above 1, as the last part of a path serves one patch of skin, and the first part serves all.
STEEPNESS = 1.15
SKIN_RESISTANCE = 5.5  # fluence over outward flux
BRIGHT_SHARE = 0.35  # of the watched skin, which gets even effort; the rest gets less as it dims
SOURCE_EFFORT = 0.3  # for each source that the light must reach, where the watched skin has 1


class Guide:
    """Finite differences over the cells of a coarse grid that hold tissue, factorised once."""

    def __init__(self, medium: Medium) -> None:
        self._fine = Volume(medium.skin_distance_mm, np.full(3, medium.voxel_mm), medium.origin_mm)
        coarse = (slice(None, None, COARSENING),) * 3
        tissue, cell_mm = medium.skin_distance_mm[coarse] < 0, COARSENING * medium.voxel_mm
        mua, mus = (
            ndimage.uniform_filter(field, COARSENING)[coarse][tissue]
            for field in (medium.mua, medium.mus)
        )
        # From a cell's middle to its face: (cell / 2) / D, with D = 1 / (3 (μa + μs′)).
        half_resistance = 1.5 * cell_mm * (mua + mus * (1 - medium.anisotropy))
        number = np.where(tissue, np.cumsum(tissue).reshape(tissue.shape) - 1, -1)
        pairs = np.hstack([_neighbours(number, axis) for axis in range(3)])
        conductances = 1 / half_resistance[pairs].sum(axis=0)
        links = sparse.coo_array((conductances, tuple(pairs)), (len(mua),) * 2)
        links = links + links.T
        open_faces = 6 - np.bincount(pairs.ravel(), minlength=len(mua))
        losses = mua * cell_mm + open_faces / (SKIN_RESISTANCE + half_resistance)
        matrix = sparse.csc_array(sparse.diags_array(links.sum(axis=1) + losses) - links)
        self._solve = splu(
            matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        ).solve
        _, nearest = ndimage.distance_transform_edt(~tissue, return_indices=True)
        self._cells = Volume(number[tuple(nearest)], np.full(3, cell_mm), medium.origin_mm)
        self._count = len(mua)

    def importance(
        self, launches_mm: np.ndarray, watched_mm: np.ndarray, sources: list[np.ndarray]
    ) -> np.ndarray:
        """For light that is tallied on the watched skin and in sources. All are points (n, 3)."""
        fluence = self._solve(self._spread(launches_mm))
        watched = self._spread(watched_mm)
        dim = np.quantile(fluence, 1 - BRIGHT_SHARE, weights=watched, method="inverted_cdf")
        demands = [
            (1.0, watched / (fluence + dim)),
            *((SOURCE_EFFORT, self._spread(points)) for points in sources),
        ]
        shares = [effort * demand / (demand @ fluence) for effort, demand in demands]
        adjoint = self._solve(sum(shares))
        logarithm = np.log(np.maximum(adjoint / adjoint.max(), 1e-20)).astype(np.float32)
        coarse = self._cells.holding(STEEPNESS * logarithm[self._cells.values])
        return np.exp(resample(coarse, rulers_of(self._fine)))

    def _spread(self, points_mm: np.ndarray) -> np.ndarray:
        shares = splat(self._cells, points_mm, np.ones(len(points_mm)))
        return np.bincount(self._cells.values.ravel(), shares.ravel(), self._count)


def _neighbours(number: np.ndarray, axis: int) -> np.ndarray:
    """Pairs of numbered cells that touch along an axis, (2, n)."""
    along = np.moveaxis(number, axis, 0)
    pairs = np.array([along[:-1].ravel(), along[1:].ravel()])
    return pairs[:, pairs.min(axis=0) >= 0]
