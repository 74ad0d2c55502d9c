"""NIfTI-1, NIfTI-2 and Analyze 7.5, as one file or as a pair, zipped or not.

SimpleITK's reading defines the CT frame, so it places the usual single NIfTI-1 file. nibabel, which
takes longer to import, reads the headers that SimpleITK refuses. The voxels are read here: both
libraries skip the checksum, and SimpleITK takes a truncated file for a whole one and NaN for 0.
"""

import gzip
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from fmtct.core.errors import InputError
from fmtct.io.contents import MM_PER_UNIT, Grid
from fmtct.io.reading import read_deflated, read_plain, read_start
from fmtct.io.volumes.headers import voxel_file
from fmtct.io.volumes.itk import describe_image, not_one_volume, placed_grid

NIFTI_1_BYTES, NIFTI_2_BYTES = 348, 540
# dim[:4], datatype, pixdim[1:4], vox_offset, scl_slope and scl_inter of a NIfTI-1 header.
FIELDS = struct.Struct("<40x4h22xh8x3f16x3f")
USUAL_TYPES = {2: "u1", 4: "i2", 16: "f4", 512: "u2"}
MM_PER_UNIT_CODE = {1: 1e3, 3: 1e-3}  # metres and micrometres; any other code is mm
SCANNER_FRAME = 1  # NIFTI_XFORM_SCANNER_ANAT
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])


def read(path: Path) -> Grid:
    """`path` is the single file, or the header of a pair."""
    with gzip.open(path) if _zipped(path) else path.open("rb") as file:
        header = file.read(NIFTI_2_BYTES)
    if header[344:NIFTI_1_BYTES] == b"n+1\0":
        rank, *shape, type_code, x, y, z, offset, slope, intercept = FIELDS.unpack_from(header)
        # Writers that know the voxel size only in the sform leave 1 here.
        if rank == 3 and type_code in USUAL_TYPES and min(x, y, z) > 0 and {x, y, z} != {1}:
            start = max(int(offset), NIFTI_1_BYTES)
            with suppress(RuntimeError):
                described = describe_image(path, "NiftiImageIO")
                values = _voxels(path, start, shape, "<" + USUAL_TYPES[type_code])
                return placed_grid(_scaled(values, slope, intercept), described, sized=True)
    return _with_nibabel(path, header)


def _with_nibabel(path: Path, start: bytes) -> Grid:
    import nibabel

    kinds = (nibabel.Nifti2Header, nibabel.Nifti1Header, nibabel.Spm99AnalyzeHeader)
    kind = next((kind for kind in kinds if kind.may_contain_header(start)), None)
    if kind is None:
        cause = "it has no whole header of NIfTI or Analyze"
        raise InputError(cause, "Copy it again, or export the volume as NIfTI or DICOM")
    header = kind(start[: kind.sizeof_hdr], check=False)
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    if len(shape) < 3 or max(shape[3:], default=1) > 1 or dtype.kind not in "uif":
        raise not_one_volume()
    data_file, offset = voxel_file(path), header.get_data_offset()
    if data_file == path:
        offset = max(offset, kind.sizeof_hdr + 4)
    slope, intercept = header.get_slope_inter()
    values = _scaled(_voxels(data_file, offset, shape[:3], dtype), slope or 0, intercept or 0).T
    voxel = np.abs(header["pixdim"][1:4], dtype=float)

    if not isinstance(header, nibabel.Nifti1Header):
        unit = header["vox_units"].item().decode("latin-1").strip(" .\0").lower()
        return Grid(values, voxel * MM_PER_UNIT.get(unit, 1.0), placed=False)
    unit_mm = MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) % 8, 1.0)
    sform, qform = header["sform_code"] > 0, header["qform_code"] > 0
    if not (sform or qform):
        return Grid(values, voxel * unit_mm)
    # As in SimpleITK, an sform goes before a qform only if it is the scanner's own.
    if sform and (header["sform_code"] == SCANNER_FRAME or not qform):
        affine = RAS_TO_LPS @ header.get_sform()[:3]
    else:
        header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *np.where(voxel, voxel, 1)]
        affine = RAS_TO_LPS @ header.get_qform()[:3]
    steps = np.linalg.norm(affine[:, :3], axis=0)
    if sform and np.isin(voxel, (0, 1)).all():
        voxel = steps
    return Grid(values, voxel * unit_mm, affine[:, 3] * unit_mm, affine[:, :3] / steps)


def _zipped(path: Path) -> bool:
    return read_start(path, 3) == b"\x1f\x8b\x08"


def _voxels(path: Path, offset: int, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """(z, y, x), for a `shape` of (x, y, z)."""
    if _zipped(path):
        return read_deflated(path, 0, shape[::-1], dtype, skip=offset)
    return read_plain(path, offset, shape[::-1], dtype)


def _scaled(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    if not slope or not np.isfinite([slope, intercept]).all() or (slope, intercept) == (1, 0):
        return values
    return values.astype(np.float32) * np.float32(slope) + np.float32(intercept)
