"""Rods that have the grey of flesh and lie along the skin, so that they never run free.

Such a rod shows as a ridge on the surface, and no ridge of a body is as straight.
"""

import numpy as np
from scipy import ndimage

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import indices_of

MIN_CELLS, MIN_LENGTH_MM = 100, 20.0  # of a ridge
MAX_SLOPE = 0.05  # RMS of the normals along a ridge: up to 0.03 on a rod, and from 0.09 on flesh
MAX_RADIUS_MM = 3.0
RIM_MM = 0.2  # half a cell, so that no shell of the rod is left


def find_rods(
    solid: Volume, cells: np.ndarray, feet_mm: np.ndarray, inward: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """A mask of the cylinder under each straight ridge that is not part of the `known` holder.

    Args:
        solid: A mask of all matter, in cells of about 0.4 mm.
        cells: The indices, (n, 3), at which its surface is sharply convex.
        feet_mm: Where the surface passes each, (n, 3).
        inward: Its unit normals there, (n, 3).
        known: A mask on the same grid.
    """
    at, rods = tuple(cells.T), np.zeros_like(known)
    convex = np.zeros_like(known)
    convex[at] = True
    ridges = ndimage.label(convex, np.ones((3, 3, 3)))[0][at]
    new = (np.bincount(ridges) > MIN_CELLS) & (np.bincount(ridges, known[at]) == 0)
    for ridge in np.flatnonzero(new):
        points_mm, normals = feet_mm[ridges == ridge], inward[ridges == ridge]
        squares, axes = np.linalg.eigh(normals.T @ normals / len(normals))
        along_mm = points_mm @ axes[:, 0]
        if squares[0] > MAX_SLOPE**2 or np.ptp(along_mm) < MIN_LENGTH_MM:
            continue
        centre_mm, radius_mm = _circle(points_mm @ axes[:, 1:], normals @ axes[:, 1:])
        if radius_mm < MAX_RADIUS_MM:
            local_mm = solid.position_mm(indices_of(solid.values)) @ axes
            within = np.linalg.norm(local_mm[:, 1:] - centre_mm, axis=1) < radius_mm + RIM_MM
            within &= (local_mm[:, 0] >= along_mm.min()) & (local_mm[:, 0] <= along_mm.max())
            rods[solid.values] |= within
    return rods


def _circle(points: np.ndarray, inward: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre c and radius r that best give p + r n = c for points and normals, each (n, 2)."""
    offsets, turns = points - points.mean(axis=0), inward - inward.mean(axis=0)
    radius = -np.sum(offsets * turns) / (np.sum(turns**2) + 1e-9)
    return points.mean(axis=0) + radius * inward.mean(axis=0), float(radius)
