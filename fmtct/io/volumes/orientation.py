"""From a file's own axes to those of the CT frame."""

import itertools

import numpy as np

from fmtct.core.volume import Volume
from fmtct.io.contents import Grid
from fmtct.io.reading import claimed_bytes

ALIGNED_WITHIN_VOXELS = 0.1  # over the whole volume: direction cosines are stored with few digits


def upright(grid: Grid, labels: bool) -> Volume:
    """Axes in another order or sense are turned without a copy. Oblique ones are resampled."""
    assert grid.voxel_mm is not None
    steps_mm, last = grid.direction * grid.voxel_mm, np.subtract(grid.values.shape, 1)
    # The stored axis that runs most nearly along each of x, y and z.
    orders = map(list, itertools.permutations(range(3)))
    order = max(orders, key=lambda axes: np.abs(grid.direction[range(3), axes]).sum())
    along_mm = steps_mm[range(3), order]
    astray_mm = np.abs(steps_mm[:, order] - np.diag(along_mm)) @ last[order]
    if (astray_mm > ALIGNED_WITHIN_VOXELS * np.abs(along_mm)).any():
        return _resampled(grid, grid.voxel_mm[order], labels)
    values = np.flip(grid.values.transpose(order), tuple(np.flatnonzero(along_mm < 0)))
    return Volume(values, np.abs(along_mm), grid.origin_mm + np.minimum(along_mm * last[order], 0))


def _resampled(grid: Grid, spacing_mm: np.ndarray, labels: bool) -> Volume:
    """The faces go on into the new corners: where one cuts the body, air would pass for skin."""
    import SimpleITK as sitk

    from fmtct.io.volumes.itk import to_image

    assert grid.voxel_mm is not None
    edges_mm = grid.direction * grid.voxel_mm * np.subtract(grid.values.shape, 1)
    origin_mm = grid.origin_mm + np.minimum(edges_mm, 0).sum(axis=1)
    size = [int(steps) + 1 for steps in np.ceil(np.abs(edges_mm).sum(axis=1) / spacing_mm)]
    claimed_bytes(size, grid.values.dtype)
    image = to_image(grid.values, grid.voxel_mm, grid.origin_mm)
    image.SetDirection(grid.direction.ravel().tolist())
    resampled = sitk.Resample(
        image,
        size,
        interpolator=sitk.sitkNearestNeighbor if labels else sitk.sitkLinear,
        outputOrigin=origin_mm.tolist(),
        outputSpacing=spacing_mm.tolist(),
        outputDirection=np.eye(3).ravel().tolist(),
        useNearestNeighborExtrapolator=True,
    )
    return Volume(sitk.GetArrayFromImage(resampled).T, spacing_mm, origin_mm)
