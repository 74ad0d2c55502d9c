"""NRRD and MetaImage.

SimpleITK gives the geometry, which defines the CT frame. The voxels are mostly read here, because
it does not test the checksum of a zipped file.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from fmtct.core.errors import InputError
from fmtct.io.contents import MM_PER_UNIT, Grid
from fmtct.io.reading import MAX_DEFLATE_RATIO, claimed_bytes, read_deflated, read_plain
from fmtct.io.volumes.headers import metaimage_header, nrrd_header, slicer_segments, voxel_file


def read_metaimage(path: Path) -> Grid:
    header, end = metaimage_header(path)
    described = describe_image(path, "MetaImageIO")
    if described.GetNumberOfComponents() > 1:
        raise not_one_volume()
    orders = [header.get(key, "") for key in ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")]
    dtype = _number_type(described).newbyteorder(">" if "true" in map(str.lower, orders) else "<")
    shape = described.GetSize()[::-1]
    if header.get("BinaryData", "true").lower() != "true":
        raise InputError("its voxels are stored as text", "Save it as binary MetaImage")
    data_file = voxel_file(path)
    offset = end if data_file == path else int(header.get("HeaderSize", 0))
    if offset == -1:  # the voxels end the file
        offset = max(data_file.stat().st_size - claimed_bytes(shape, dtype), 0)
    read = read_deflated if header.get("CompressedData", "").lower() == "true" else read_plain
    sized = "ElementSpacing" in header or "ElementSize" in header
    return placed_grid(read(data_file, offset, shape, dtype), described, sized)


def read_nrrd(path: Path) -> Grid:
    (header, end), data_file = nrrd_header(path), voxel_file(path)
    described, segments = describe_image(path, "NrrdImageIO"), slicer_segments(header)
    layers = described.GetNumberOfComponents()
    if layers > 1 and not segments:
        raise not_one_volume()
    dtype = _number_type(described).newbyteorder(">" if header.get("endian") == "big" else "<")
    skips = any(key.endswith("skip") for key in header)
    if header.get("encoding") in ("gz", "gzip") and layers == 1 and not skips:
        offset = end if data_file == path else 0
        values = read_deflated(data_file, offset, described.GetSize()[::-1], dtype)
    else:
        ratio = 1 if header.get("encoding") == "raw" else MAX_DEFLATE_RATIO
        claimed_bytes((*described.GetSize(), layers), dtype, data_file.stat().st_size * ratio)
        values = sitk.GetArrayFromImage(described.Execute())
    if layers > 1:
        # Where segments overlap, the smaller one wins: an organ over the body that holds it.
        masks = {segment.label: values[..., segment.layer] == segment.value for segment in segments}
        values = np.zeros(values.shape[:3], np.uint16)
        for label in sorted(masks, key=lambda label: -np.count_nonzero(masks[label])):
            values[masks[label]] = label

    grid = placed_grid(values, described, "spacings" in header or "space directions" in header)
    quoted_units = header.get("space units", header.get("units", "")).lower()
    units = set(re.findall(r'"([^"]+)"', quoted_units)) or {"mm"}
    if len(units) > 1 or not units <= MM_PER_UNIT.keys():
        cause = f"its lengths are in {', '.join(sorted(units))}"
        raise InputError(cause, "Save it with lengths in mm")
    unit_mm = MM_PER_UNIT[units.pop()]
    voxel_mm = None if grid.voxel_mm is None else grid.voxel_mm * unit_mm
    return replace(grid, voxel_mm=voxel_mm, origin_mm=grid.origin_mm * unit_mm)


def to_image(values: np.ndarray, voxel_mm: np.ndarray, origin_mm: np.ndarray) -> sitk.Image:
    """`values` is (x, y, z)."""
    image = sitk.GetImageFromArray(values.T.view(np.uint8) if values.dtype == bool else values.T)
    image.SetSpacing(np.asarray(voxel_mm, float).tolist())
    image.SetOrigin(np.asarray(origin_mm, float).tolist())
    return image


def describe_image(path: Path, image_io: str) -> sitk.ImageFileReader:
    """A reader that has read the header alone."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    if reader.GetDimension() != 3:
        raise not_one_volume()
    return reader


def _number_type(described: sitk.ImageFileReader) -> np.dtype:
    return sitk.GetArrayFromImage(sitk.Image([1, 1, 1], described.GetPixelID())).dtype


def placed_grid(values: np.ndarray, described: sitk.ImageFileReader, sized: bool) -> Grid:
    """`values` is (z, y, x)."""
    voxel_mm = np.array(described.GetSpacing()) if sized else None
    direction = np.reshape(described.GetDirection(), (3, 3))
    return Grid(values.T, voxel_mm, np.array(described.GetOrigin()), direction)


def not_one_volume() -> InputError:
    remedy = "Save a single volume, with one value in each voxel"
    return InputError("it does not hold one grey 3-D volume", remedy)
