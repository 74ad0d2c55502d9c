"""Volumes of any supported format, in the CT frame."""

import importlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fmtct.core.atomic import replacing
from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.io.contents import Grid
from fmtct.io.foreign import refuse_foreign
from fmtct.io.frames.files import FRAME_FORMATS, read_frames
from fmtct.io.reading import native, read_plain, read_start, reading, refuse_non_finite
from fmtct.io.volumes import headers, slices
from fmtct.io.volumes.orientation import upright

VOLUME_FORMATS = {  # by suffix
    **dict.fromkeys([".nii", ".nii.gz"], "NIfTI"),
    **dict.fromkeys([".hdr", ".hdr.gz"], "Analyze"),
    **dict.fromkeys([".nrrd", ".nhdr"], "NRRD"),
    **dict.fromkeys([".mha", ".mhd"], "MetaImage"),
    ".am": "Amira",
}
READERS = {  # module and function, imported when a file needs them
    **dict.fromkeys(["NIfTI", "Analyze"], ("nifti", "read")),
    "NRRD": ("itk", "read_nrrd"),
    "MetaImage": ("itk", "read_metaimage"),
    "Amira": ("amira", "read"),
    "Inveon": ("inveon", "read"),
}
RAW_SUFFIXES = (".raw", ".bin", ".img", ".vol", ".dat")
SAME_SIZE = 0.01  # relative
LEAST_SPAN = 0.1  # the determinant of three unit axes, which is 1 at right angles


def volume_format(path: Path) -> str | None:
    """The name of the format, for a path that can only be a volume."""
    if path.is_dir():
        return "slices"
    header = headers.header_file(path)
    if kind := VOLUME_FORMATS.get(_suffix(header)):
        inveon = kind == "Analyze" and header.is_file() and b"x_dimension" in read_start(header)
        return "Inveon" if inveon else kind
    return "DICOM" if slices.is_dicom(path) else "raw" if _suffix(path) in RAW_SUFFIXES else None


def read_grid(path: Path, shape: Sequence[int] | None = None, dtype: str | None = None) -> Grid:
    """A volume as it is stored. `shape` (x, y, z) and `dtype` describe a raw file."""
    kind = "raw" if shape and dtype and _suffix(path) in RAW_SUFFIXES else volume_format(path)
    with reading(path, kind or "a volume"):
        grid = _read_as(kind, path, shape, dtype)
        if min(grid.values.shape) < 2:
            remedy = "Name the whole volume, or the folder of its slices"
            raise InputError("it holds a single slice", remedy)
        if shape and tuple(shape) != grid.values.shape:
            cause = f"it has {list(grid.values.shape)} voxels, but ct.shape is {list(shape)}"
            raise InputError(cause, "Correct ct.shape, or remove it")
        finite = np.isfinite(grid.origin_mm).all() and np.isfinite(grid.direction).all()
        if not (finite and abs(np.linalg.det(grid.direction)) > LEAST_SPAN):
            raise ValueError("its axes do not span a volume")
        sound = grid.voxel_mm is not None and all(0 < size < math.inf for size in grid.voxel_mm)
        return replace(grid, values=native(grid.values), voxel_mm=grid.voxel_mm if sound else None)


def read_volume(
    path: Path,
    voxel_mm: Sequence[float] | None = None,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
    labels: bool = False,
) -> Volume:
    """A volume on the axes of the CT frame. Its values may be a view, in any memory order.

    Args:
        path: A volume file, or a folder of slices.
        voxel_mm: (x, y, z), for a file that does not say.
        shape: (x, y, z), for a raw file.
        dtype: The number type of a raw file.
        labels: Whether the values are label numbers, which are never interpolated.
    """
    return to_volume(with_voxel_size(read_grid(path, shape, dtype), voxel_mm, path), path, labels)


def to_volume(grid: Grid, path: Path, labels: bool) -> Volume:
    """Check the values of a grid whose voxel size is known, and turn it upright."""
    refuse_non_finite(grid.values, path)
    with reading(path, "a volume"):
        if labels:
            grid = replace(grid, values=_label_numbers(grid.values))
        return upright(grid, labels)


def with_voxel_size(grid: Grid, stated_mm: Sequence[float] | None, path: Path) -> Grid:
    """A stated size stands in for an unknown one, and must agree with a known one."""
    if stated_mm is not None and not grid.sized:
        return replace(grid, voxel_mm=np.broadcast_to(stated_mm, 3).astype(float))
    if grid.voxel_mm is None:
        remedy = "State it in the manifest, as in ct.voxel_mm: 0.1"
        raise InputError("it does not give its voxel size", remedy, path)
    if stated_mm is not None and not np.allclose(grid.voxel_mm, stated_mm, rtol=SAME_SIZE):
        size_mm = grid.voxel_mm.round(6).tolist()
        cause = f"its voxel size is {size_mm} mm, in conflict with ct.voxel_mm"
        raise InputError(cause, "Remove ct.voxel_mm, or correct the file", path)
    return grid


def write_volume(path: Path, volume: Volume) -> None:
    """Write NIfTI, NRRD or MetaImage, as the suffix says."""
    import SimpleITK as sitk

    from fmtct.io.volumes.itk import to_image

    with replacing(path) as partial:
        image = to_image(volume.values, volume.spacing_mm, volume.origin_mm)
        sitk.WriteImage(image, partial, useCompression=True, compressionLevel=1)


def volume_files(path: Path) -> list[Path]:
    """Every file that reading this volume may open."""
    if path.is_dir():
        return slices.files_in(path)
    with reading(path, volume_format(path) or "a volume"):
        header = headers.header_file(path)
        return list(dict.fromkeys([path, header, headers.voxel_file(header)]))


def _suffix(path: Path) -> str:
    return "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]).lower()


def _read_as(kind: str | None, path: Path, shape: Sequence[int] | None, dtype: str | None) -> Grid:
    if kind == "slices":
        return slices.read_folder(path)
    if kind == "DICOM":
        from fmtct.io.volumes.dicom import read_series

        return read_series([path])
    if kind in READERS:
        module, function = READERS[kind]
        read = getattr(importlib.import_module(f"fmtct.io.volumes.{module}"), function)
        return read(headers.header_file(path))
    if _suffix(path) in FRAME_FORMATS:
        return _read_stack(path)
    refuse_foreign(path)
    if kind == "raw" or (shape and dtype):
        return _read_raw(path, shape, dtype)
    suffixes = ", ".join([*VOLUME_FORMATS, ".dcm", ".tif", ".raw"])
    remedy = f"Use a folder of slices, or one of {suffixes}"
    raise InputError("its suffix names no volume format", remedy)


def _read_stack(path: Path) -> Grid:
    stack = read_frames(path)
    if stack.layout:
        sizes = " × ".join(map(str, stack.layout[:-2]))
        cause = f"its {sizes} images hold several channels or times, and which is the CT is unknown"
        remedy = "Save that one alone (in ImageJ, Image > Color > Split Channels, or Duplicate)"
        raise InputError(cause, remedy)
    voxel_mm = None if stack.voxel_mm is None else np.array(stack.voxel_mm)
    return Grid(stack.counts.T, voxel_mm, placed=False)


def _read_raw(path: Path, shape: Sequence[int] | None, dtype: str | None) -> Grid:
    if not (shape and dtype):
        remedy = "State ct.shape, ct.dtype and ct.voxel_mm"
        raise InputError("a raw file does not say what it holds", remedy)
    expected, found = math.prod(shape) * np.dtype(dtype).itemsize, path.stat().st_size
    if found != expected:
        cause = f"it has {found} bytes, but {list(shape)} voxels of {dtype} take {expected}"
        remedy = "Correct ct.shape or ct.dtype. If they are right, the file is cut short"
        raise InputError(cause, remedy)
    return Grid(read_plain(path, 0, shape[::-1], dtype).T, placed=False)


def _label_numbers(values: np.ndarray) -> np.ndarray:
    fractions = values.dtype.kind == "f" and (values % 1).any()
    if fractions or values.min() < 0 or values.max() >= 2**16:
        remedy = "Export labels as whole numbers from 0 to 65535"
        raise InputError("its values are not label numbers", remedy)
    return values.astype(np.min_scalar_type(int(values.max())), copy=False)
