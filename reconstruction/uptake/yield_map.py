"""The whole map on the voxels of the CT: the diffuse dye, and the compact dye on top."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from fmtct.core.volume import Volume
from fmtct.reconstruction.inputs import CtGrid
from fmtct.reconstruction.uptake.blobs import Blob
from fmtct.reconstruction.uptake.diffuse import SKIN_MM, DiffuseDye

SMOOTH_STRIDE = 5  # smooth fields are worked out at every so many voxels, and interpolated


@dataclass(frozen=True)
class DiffuseMap:
    tissues: Volume  # rows of the optics, with the organs moved
    yields: Volume  # 1/mm
    inside: np.ndarray  # true under the skin


def draw_diffuse(dye: DiffuseDye, levels: np.ndarray, grid: CtGrid) -> DiffuseMap:
    """`levels` are those of the tissues, then the skin's."""
    rows, depth_mm = grid.tissues.values, -grid.skin_distance_mm.values
    counts = -(-np.array(rows.shape) // SMOOTH_STRIDE) + 1
    indices = SMOOTH_STRIDE * np.indices(counts).reshape(3, -1).T
    seen_mm = grid.to_seen(grid.tissues.position_mm(indices))
    inside = depth_mm > 0
    voxels = np.flatnonzero(inside)

    def at_voxels(sparse_values: np.ndarray) -> np.ndarray:
        return _interpolated(sparse_values.reshape(counts), rows.shape).ravel()[voxels]

    tissues, flat = rows[inside], np.ascontiguousarray(rows).copy()
    if dye.shift.any():
        steps = dye.organs.displacement_mm(seen_mm, dye.shift) / grid.tissues.spacing_mm
        origins = [
            index - np.rint(at_voxels(step)).astype(np.int32)
            for index, step in zip(np.unravel_index(voxels, rows.shape), steps.T, strict=True)
        ]
        there = flat.ravel()[np.ravel_multi_index(origins, rows.shape, mode="clip")]
        flat[inside] = tissues = dye.organs.moved(tissues, there)
    voxel_mm = np.float32(grid.tissues.spacing_mm.mean())
    skin = np.clip((SKIN_MM - depth_mm[inside]) / voxel_mm + 0.5, 0, 1)  # each voxel's share of it
    yields, levels = np.zeros(rows.shape, np.float32), levels.astype(np.float32)
    texture = np.exp(at_voxels(dye.texture_at(seen_mm)))
    yields[inside] = (levels[tissues] + skin * levels[-1]) * texture
    return DiffuseMap(grid.tissues.holding(flat), grid.tissues.holding(yields), inside)


def _interpolated(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """From every `SMOOTH_STRIDE`th voxel to all of them, linearly, one axis at a time."""
    values = values.astype(np.float32)
    for size in shape:
        distances = np.abs(np.arange(size) / SMOOTH_STRIDE - np.arange(len(values))[:, None])
        values = np.tensordot(values, np.maximum(1 - distances, 0).astype(np.float32), (0, 0))
    return values


def add_ellipsoid(yields: Volume, blob: Blob) -> None:
    """A voxel on its surface gets the share that lies within. Its integral is the blob's amount."""
    shape_mm2, voxel_mm = blob.stretch_mm @ blob.stretch_mm, yields.spacing_mm.mean()
    centre_mm = np.clip(blob.centre_mm, *yields.bounds_mm)
    box, points_mm = yields.patch(centre_mm, np.sqrt(shape_mm2.diagonal()).max() + voxel_mm)
    offsets_mm = points_mm - blob.centre_mm
    slopes = offsets_mm @ np.linalg.inv(shape_mm2)
    level = np.sqrt(np.vecdot(offsets_mm, slopes))  # 1 on the surface
    # Near the surface, the distance to it is (level - 1) / |∇level|.
    beyond_mm = (level - 1) * (level + 1e-9) / (np.linalg.norm(slopes, axis=-1) + 1e-12)
    filled = np.clip(0.5 - beyond_mm / voxel_mm, 0, 1) + 1e-9 * (level == level.min())
    yields.values[box] += blob.amount / yields.voxel_mm3 * filled / filled.sum()


def add_nodes(yields: Volume, nodes_mm: np.ndarray, amounts: np.ndarray, edge_mm: float) -> None:
    """Spread each node's amount as a tent that reaches its neighbours."""
    positions = (nodes_mm - yields.origin_mm) / yields.spacing_mm
    last = np.subtract(yields.values.shape, 1)
    kept = (amounts > 0) & ((positions >= 0) & (positions < last)).all(axis=1)
    if not kept.any():
        return
    kept_mm, rim_mm = nodes_mm[kept], 1.5 * edge_mm
    box = yields.box(kept_mm.min(axis=0) - rim_mm, kept_mm.max(axis=0) + rim_mm)
    positions = positions[kept] - [side.start for side in box]
    drawn = np.zeros_like(yields.values[box])
    for corner in product((0, 1), repeat=3):
        voxels = positions.astype(int) + corner
        shares = (1 - np.abs(positions - voxels)).prod(axis=1)
        np.add.at(drawn, tuple(voxels.T), amounts[kept] * shares)
    for axis, reach in enumerate(edge_mm / yields.spacing_mm):
        tent = 1 - np.abs(np.arange(-int(reach), int(reach) + 1)) / reach
        drawn = ndimage.convolve1d(drawn, tent / tent.sum(), axis)
    yields.values[box] += drawn / yields.voxel_mm3
