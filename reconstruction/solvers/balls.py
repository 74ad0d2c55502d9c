"""Uniform balls of dye between the nodes. A ball's geometry is its centre and its log radius."""

import numpy as np
from scipy.spatial import KDTree

from fmtct.reconstruction.mesh.interpolation import smooth_weights, sparse_rows
from fmtct.reconstruction.solvers.system import System
from fmtct.reconstruction.uptake.blob_fit import LOG_RADIUS, LOG_RADIUS_SPREAD, OVERHANG_MM
from fmtct.reconstruction.uptake.blobs import NEIGHBOURS, SHARES, sample_points


class Balls:
    """A system's columns for balls, interpolated from those of the nodes.

    A column's direction varies slowly and its length exponentially, so each is interpolated alone.
    """

    def __init__(self, system: System) -> None:
        self._nodes_mm, self._volumes_mm3, _ = system.geometry("a ball of dye")
        self._tree, self._shows_size = KDTree(self._nodes_mm), system.shows_size
        lengths = system.column_norms
        lengths = np.maximum(lengths, 1e-12 * lengths.max())
        self._directions = np.divide(system.matrix.T, lengths[:, None], dtype="f4", order="C")
        self._log_lengths = np.log(lengths / self._volumes_mm3)

    def as_seen(self, geometries: np.ndarray) -> np.ndarray:
        """Where the light does not show a size, every ball has the prior's."""
        if self._shows_size:
            return geometries
        return np.c_[geometries[:, :3], np.full(len(geometries), LOG_RADIUS)]

    def columns(self, geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For geometries (k, 4): the signals (rows, k) of a unit amount, and each prior's χ².

        The prior is a log-normal radius, and no reach beyond the mesh.
        """
        count, points_mm = len(geometries), sample_points(self.as_seen(geometries)).reshape(-1, 3)
        distances_mm, near = self._tree.query(points_mm, min(NEIGHBOURS, self._tree.n))
        offsets = 2 * (self._nodes_mm[near] - points_mm[:, None]) / distances_mm[:, -1:, None]
        weights, logs = smooth_weights(offsets), self._log_lengths[near]
        # column(point) = exp(Σ wⱼ ln lengthⱼ) Σ wⱼ directionⱼ, over the near nodes j. The cap keeps
        # it from running away outside the mesh. A ball's column is the mean over its points.
        lengths = np.exp(np.minimum(np.vecdot(weights, logs), logs.max(axis=1) + 1))
        shares = (weights * (np.tile(SHARES, count) * lengths)[:, None]).astype(np.float32)
        mixing = sparse_rows(shares.reshape(count, -1), near.reshape(count, -1), self._tree.n)
        signals = (mixing @ self._directions).T.astype(float)

        beyond_mm = distances_mm[:, 0] - np.cbrt(self._volumes_mm3[near].max(axis=1))
        overhang = np.maximum(beyond_mm, 0).reshape(count, -1) / OVERHANG_MM
        size = (geometries[:, 3] - LOG_RADIUS) / LOG_RADIUS_SPREAD
        return signals, size**2 + (overhang**2).sum(axis=1)
