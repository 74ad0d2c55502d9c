"""Smoothing and morphology on grids of nearly cubic voxels, several times faster than scipy's."""

import numpy as np
from scipy import ndimage

from fmtct.core.volume import Volume

Box = tuple[slice, ...]


def blurred(values: np.ndarray, sigma_voxels: float, halve: bool = False) -> np.ndarray:
    """Gaussian blur of a 3D array, as float32, and `halved` if asked. The edge goes on."""
    import cv2  # slow, and a cached run needs only `grown`

    kernel = cv2.getGaussianKernel(2 * round(3 * sigma_voxels) + 1, sigma_voxels, cv2.CV_32F)
    planes = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    result = cv2.filter2D(planes, -1, kernel, borderType=cv2.BORDER_REPLICATE).reshape(values.shape)
    for plane in result[:: 1 + halve]:
        cv2.sepFilter2D(plane, -1, kernel, kernel, dst=plane, borderType=cv2.BORDER_REPLICATE)
    return halved(result) if halve else result


def grown(values: np.ndarray, steps: int = 1) -> np.ndarray:
    """Dilate a mask, or take the greatest value, within about `steps` voxels."""
    for step in range(steps):
        result = values.copy()
        for axis in range(3):
            # One cube to two crosses comes close to a ball.
            source = (result.copy() if step % 3 == 1 and axis else values).swapaxes(axis, 0)
            target = result.swapaxes(axis, 0)
            np.maximum(target[1:], source[:-1], out=target[1:])
            np.maximum(target[:-1], source[1:], out=target[:-1])
        values = result
    return values


def shrunk(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    """Erode a mask. The edge of the grid does not wear it away."""
    return ~grown(~mask, steps)


def opened(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    return grown(shrunk(mask, steps), steps)


def near_edge(seen: np.ndarray, steps: int) -> np.ndarray:
    """The voxels within `steps` of the edge of the grid, or of what was not `seen`."""
    return grown(np.pad(~seen, 1, constant_values=True), steps)[1:-1, 1:-1, 1:-1]


def distance_mm(mask: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """From each voxel to the mask."""
    return ndimage.distance_transform_edt(~mask, spacing_mm)


class Parts:
    """The connected parts of a mask. Arrays by part begin with the background, whose size is 0."""

    def __init__(self, mask: np.ndarray) -> None:
        self.numbers, count = ndimage.label(mask)
        self.sizes = np.bincount(self.numbers[mask], minlength=count + 1)

    def count(self, where: np.ndarray) -> np.ndarray:
        """For each part, how many of its voxels lie in another mask."""
        return np.bincount(self.numbers[where], minlength=len(self.sizes))

    def mask(self, chosen: np.ndarray) -> np.ndarray:
        """The voxels of the parts for which `chosen` is true."""
        return chosen.take(self.numbers)

    def lengths_mm(self, spacing_mm: np.ndarray) -> np.ndarray:
        """For each part, the diagonal of the box round it."""
        sides = [[s.stop - s.start for s in box] for box in ndimage.find_objects(self.numbers)]
        return np.linalg.norm(np.array([(0, 0, 0), *sides]) * spacing_mm, axis=1)


def parts_at(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of a mask that hold any of the seeds."""
    numbers, count = ndimage.label(mask)
    return mask & (np.bincount(numbers[seeds], minlength=count + 1) > 0).take(numbers)


def largest_part(mask: np.ndarray) -> np.ndarray:
    parts = Parts(mask)
    return mask & (parts.numbers == parts.sizes.argmax())


def box_round(mask: np.ndarray, margin: int = 0) -> Box:
    """The slices that hold all of a mask that is not empty."""
    spans = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return tuple(slice(max(span[0] - margin, 0), span[-1] + 1 + margin) for span in spans)


def indices_of(mask: np.ndarray) -> np.ndarray:
    """As np.argwhere, which is slow in three dimensions."""
    return np.stack(np.unravel_index(np.flatnonzero(mask), mask.shape), axis=-1)


def nearest_known(known: np.ndarray) -> tuple[np.ndarray, ...]:
    """An index that gives each voxel the value of the nearest known one."""
    indices = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return tuple(indices)


def halved(values: np.ndarray) -> np.ndarray:
    """Every other voxel."""
    return np.ascontiguousarray(values[::2, ::2, ::2])


def on_halved_grid(grid: Volume, values: np.ndarray) -> Volume:
    """Values that lie on every other voxel of a grid."""
    return Volume(values, 2 * grid.spacing_mm, grid.origin_mm)


def doubled_box(box: Box) -> Box:
    """The box that `halved` turns into this one."""
    return tuple(slice(2 * side.start, 2 * side.stop) for side in box)


def doubled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `halved` by linear interpolation, as float32."""
    for axis in (2, 1, 0):
        coarse = np.moveaxis(np.asarray(values, np.float32), axis, 0)
        values = np.empty(values.shape[:axis] + shape[axis:], np.float32)
        fine = np.moveaxis(values, axis, 0)
        fine[-1] = coarse[-1]
        fine[::2] = coarse
        np.add(coarse[1:], coarse[:-1], out=fine[1:-1:2])
        fine[1:-1:2] *= 0.5
    return values


def repeated(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `halved` by repeating each voxel."""
    fine = values.repeat(2, axis=2).repeat(2, axis=1).repeat(2, axis=0)
    return fine[: shape[0], : shape[1], : shape[2]]
