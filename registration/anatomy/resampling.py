"""Any voxel size, brought near to the one at which the anatomy is found."""

import numpy as np

from fmtct.core.volume import Volume

VOXEL_MM = 0.2
KEPT_VOXEL_MM = (0.175, 0.225)  # so near to VOXEL_MM that interpolating would only blur


def binned(ct: Volume) -> Volume:
    """Means of whole blocks, a slab at a time, so that a large CT is never copied."""
    factors = np.maximum(np.rint(VOXEL_MM / ct.spacing_mm), 1).astype(int)
    if (factors == 1).all():
        return ct.holding(np.ascontiguousarray(ct.values, np.float32))
    order = np.argsort(-np.abs(ct.values.strides))  # read in the order of storage
    stored, (a, b, c) = ct.values.transpose(order), factors[order]
    slabs, rows, columns = np.array(stored.shape) // (a, b, c)
    means = np.empty((slabs, rows, columns), np.float32)
    for i in range(slabs):
        slab = stored[i * a : (i + 1) * a, : rows * b, : columns * c].sum(axis=0, dtype=np.float32)
        sums = slab.reshape(rows, b, -1).sum(axis=1).reshape(rows, columns, c).sum(axis=2)
        means[i] = sums / (a * b * c)
    values = np.ascontiguousarray(means.transpose(np.argsort(order)))
    return Volume(values, ct.spacing_mm * factors, ct.position_mm((factors - 1) / 2))


def interpolated(volume: Volume) -> Volume:
    """Catmull-Rom interpolation along each axis whose voxels are far from VOXEL_MM."""
    values = volume.values
    spacing, origin = volume.spacing_mm.astype(float), volume.origin_mm.astype(float)
    for axis in np.flatnonzero((spacing < KEPT_VOXEL_MM[0]) | (spacing > KEPT_VOXEL_MM[1])):
        count, step = values.shape[axis], VOXEL_MM / spacing[axis]
        at = np.arange(round(count / step)) * step
        at += (count - 1 - at[-1]) / 2
        gap = np.abs(at[:, None] - np.arange(-2, count + 2))
        # The kernel is 1 - 5/2 d² + 3/2 d³ within a distance d of 1, and (1 - d)(2 - d)² / 2 to 2.
        outer = (gap < 2) * (1 - gap) * (2 - gap) ** 2 / 2
        taps = np.where(gap < 1, 1 + gap**2 * (1.5 * gap - 2.5), outer)
        weights = taps @ np.eye(count)[np.clip(np.arange(-2, count + 2), 0, count - 1)]
        values = np.moveaxis(np.tensordot(weights.astype(np.float32), values, (1, axis)), 0, axis)
        origin[axis] += at[0] * spacing[axis]
        spacing[axis] = VOXEL_MM
    return Volume(values, spacing, origin)
