"""The user's own organ labels, laid over the CT."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.io.contents import Grid
from fmtct.io.reading import claimed_bytes, reading
from fmtct.io.scan.manifest import Ct
from fmtct.io.tables.files import TABLE_SUFFIXES, NoHeader
from fmtct.io.tables.label_names import read_label_names
from fmtct.io.volumes import amira, headers
from fmtct.io.volumes.files import read_grid, to_volume, volume_format, with_voxel_size


def tables_beside(path: Path) -> list[Path]:
    """Where a table of a volume's label names may lie."""
    stem = re.sub(r"(?i)(\.nii\.gz|\.seg\.nrrd|\.\w+)?$", "", path.name, count=1)
    return [path.with_name(stem + suffix) for suffix in TABLE_SUFFIXES]


def label_names(path: Path) -> dict[int, str]:
    """The names of a volume's labels, in lower case, or none.

    They come from a table of the same stem, or else from a .seg.nrrd or Amira file itself.
    """
    for table in filter(Path.is_file, tables_beside(path)):
        with suppress(NoHeader):  # it may hold something else, such as the segments' statistics
            return read_label_names(table)
    kind, names = volume_format(path), {}
    with reading(path, kind or "a volume"):
        if kind == "NRRD":
            header, _ = headers.nrrd_header(path)
            names = {segment.label: segment.name for segment in headers.slicer_segments(header)}
        elif kind == "Amira":
            names = amira.material_names(path)
    return {label: name.strip().lower() for label, name in names.items()}


def read_labels(settings: Ct, ct: Volume) -> Volume:
    """The volume of `ct.labels`, covering the CT. `ct.tissues` names every label in it but 0."""
    path = settings.labels
    assert path
    raw = volume_format(path) == "raw"
    grid = read_grid(path, ct.values.shape, "u1") if raw else read_grid(path)
    if not (grid.sized and grid.placed):
        grid = _on_the_ct(grid, settings, ct, path)
    labels = to_volume(grid, path, labels=True)
    # By plane, since bincount takes a 64-bit copy.
    in_planes = (np.flatnonzero(np.bincount(plane.ravel())) for plane in labels.values.T)
    present = {int(label) for found in in_planes for label in found if label}
    if not present:
        raise InputError("the labels are empty: every voxel is 0", "Export them again", path)
    if unnamed := sorted(present - set(settings.tissues or ())):
        cause = f"ct.tissues names no tissue for the labels {', '.join(map(str, unnamed[:20]))}"
        raise InputError(cause, "Add them, as in tissues: {1: muscle, 2: bone}", path)
    return _padded(labels, ct, path)


def _on_the_ct(grid: Grid, settings: Ct, ct: Volume, path: Path) -> Grid:
    """Labels that do not know their place were drawn on the CT as stored, voxel for voxel."""
    if grid.voxel_mm is not None:
        own = Volume(grid.values, grid.voxel_mm, grid.origin_mm)
        if np.allclose(own.bounds_mm, ct.bounds_mm, rtol=0, atol=ct.spacing_mm.min() / 2):
            return grid
    stored = Grid(ct.values, ct.spacing_mm, ct.origin_mm)
    if settings.volume:
        stored = read_grid(settings.volume, settings.shape, settings.dtype)
        stored = with_voxel_size(stored, settings.voxel_mm, settings.volume)
    if grid.values.shape == stored.values.shape:
        return replace(stored, values=grid.values)
    if grid.voxel_mm is None or not (grid.placed or grid.origin_mm.any()):
        sizes = f"{grid.values.shape} voxels for the CT's {stored.values.shape}"
        cause = f"it does not say where it lies, and has {sizes}"
        raise InputError(cause, "Export the labels on the CT's own grid, or as NIfTI or NRRD", path)
    return grid


def _padded(labels: Volume, ct: Volume, path: Path) -> Volume:
    """Programs crop labels to what is drawn. The rest of the CT gets 0."""
    (low, high), (ct_low, ct_high) = labels.bounds_mm, ct.bounds_mm
    if (low > ct_high).any() or (high < ct_low).any():
        remedy = "Export them in the CT's own coordinates, in mm"
        raise InputError("the labels lie outside the CT", remedy, path)
    margins_mm = np.maximum([low - ct_low, ct_high - high], 0)
    margins = np.rint(margins_mm / labels.spacing_mm).astype(int)
    if not margins.any():
        return labels
    with reading(path, "a volume"):
        claimed_bytes(margins.sum(axis=0) + labels.values.shape, labels.values.dtype)
    origin_mm = low - margins[0] * labels.spacing_mm
    return Volume(np.pad(labels.values, margins.T), labels.spacing_mm, origin_mm)
