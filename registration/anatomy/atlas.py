"""A labelled mouse, registered to the subject, as the prior of its organs."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.compact import fit_heart, with_sides
from fmtct.registration.anatomy.filters import blurred, box_round, halved, on_halved_grid
from fmtct.registration.anatomy.frame import Frame, Visible, find_frame
from fmtct.registration.anatomy.model import LABELS, Atlas
from fmtct.registration.anatomy.prior import ORGANS

CELL_MM = 0.4
STRAY_MM = 0.4  # how far an organ's border lies from the registered atlas's
MAX_ODDS = 4.0  # so that the CT's contrast can still overrule it
STIFFNESS_MM = 2.4  # the blur of the demons' field of shifts
LENGTH_MM = (15.0, 300.0)


def atlas_odds(atlas: Atlas, visible: Visible, frame: Frame, cells: np.ndarray) -> np.ndarray:
    """Log odds of each of ORGANS against muscle, (4, n), in the cells of a mask.

    Equal trunk coordinates give the first match, whatever the two poses. Demons then bring skin,
    bones and lungs together, and the organs follow.
    """
    labels, own = _prepared(atlas)
    own_frame = find_frame(own)
    own_frame = with_sides(own_frame, own, fit_heart(own, own_frame), None)

    def in_atlas(points_mm: np.ndarray) -> np.ndarray:
        return own_frame.position_mm(frame.place(points_mm))

    box = box_round(cells, 4)
    grid = on_halved_grid(visible.depth.part(box), halved(_likeness(visible)[box]))
    nodes = grid.position_mm(np.indices(grid.values.shape).reshape(3, -1).T)
    moving = labels.holding(_likeness(own)).sample(in_atlas(nodes)).reshape(grid.values.shape)
    shifts = _demons(grid.values, moving, STIFFNESS_MM / grid.spacing_mm) * grid.spacing_mm
    points = visible.points_mm(cells)
    moves = np.column_stack([grid.holding(shifts[..., axis]).sample(points) for axis in range(3)])
    matched = in_atlas(points + moves)
    inside_mm = np.array([_inside_mm(labels, LABELS[name], matched) for name in ORGANS], np.float32)
    # Between two organs there is no muscle, so each one's odds count from the nearer of them.
    second = np.sort(inside_mm, axis=0)[-2]
    between = np.maximum(1.0 - np.abs(inside_mm.max(axis=0) + second), 0) * (second > -1.5)
    return np.minimum((inside_mm + between) / STRAY_MM, MAX_ODDS)


def _prepared(atlas: Atlas) -> tuple[Volume, Visible]:
    """The atlas in cells of CELL_MM with our own label numbers, and what a CT of it would show."""
    source = atlas.labels
    sides_mm = source.spacing_mm * source.values.shape
    if not LENGTH_MM[0] < sides_mm.max() < LENGTH_MM[1] or sides_mm.prod() > 2e6:
        cause = f"the atlas is {sides_mm.max():.3g} mm long, which is no mouse"
        raise InputError(cause, "Check its voxel size")
    shape = (sides_mm / CELL_MM).astype(int)
    grid = Volume(np.zeros(shape, np.uint8), np.full(3, CELL_MM), source.origin_mm)
    names = (atlas.tissues.get(number, "") for number in range(1, int(source.values.max()) + 1))
    numbers = np.array([0, *(LABELS.get(name, LABELS["muscle"]) for name in names)], np.uint8)
    labels = grid.holding(numbers[source.on_grid_of(grid)])
    bone, lung = labels.values == LABELS["bone"], labels.values == LABELS["lung"]
    if not (bone.any() and lung.any()):
        cause = "the atlas has no bone or no lung to register it by"
        raise InputError(cause, "Check the names of its labels")
    body = ndimage.binary_fill_holes(labels.values > 0)
    if np.mean(labels.values[body] == LABELS["muscle"]) < 0.3:
        cause = "the atlas has organs but no body round them"
        raise InputError(cause, "Give the rest of the animal a label too")
    return labels, Visible(labels.holding(_depth_mm(body)), bone, lung, body & ~bone & ~lung)


def _depth_mm(mask: np.ndarray) -> np.ndarray:
    inside, outside = (ndimage.distance_transform_edt(side, CELL_MM) for side in (mask, ~mask))
    return np.where(mask, inside - CELL_MM / 2, CELL_MM / 2 - outside)


def _inside_mm(labels: Volume, number: int, points_mm: np.ndarray) -> np.ndarray:
    organ = labels.holding(labels.values == number)
    if not organ.values.any():
        return np.full(len(points_mm), -10.0)
    organ = organ.part(box_round(organ.values, 9))
    beyond_mm = np.linalg.norm(points_mm - np.clip(points_mm, *organ.bounds_mm), axis=1)
    return organ.holding(_depth_mm(organ.values)).sample(points_mm) - beyond_mm


def _likeness(visible: Visible) -> np.ndarray:
    """An ideal CT of it, with air at 0 and soft tissue at 1."""
    body = np.clip(visible.depth.values + 0.5, 0, 1)
    return blurred(body + visible.bone - 0.7 * visible.lung, 1.2)


def _demons(fixed: np.ndarray, moving: np.ndarray, stiffness_voxels: np.ndarray) -> np.ndarray:
    """For each voxel of `fixed`, the shift in voxels, (..., 3), to its match in `moving`."""
    demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    demons.SetNumberOfIterations(30)
    demons.SetStandardDeviations(stiffness_voxels.tolist())
    field = demons.Execute(sitk.GetImageFromArray(fixed.T), sitk.GetImageFromArray(moving.T))
    return sitk.GetArrayFromImage(field).transpose(2, 1, 0, 3)
