"""DICOM: a folder with one series, or one multi-frame file. File names never matter."""

import warnings
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid

from fmtct.core.errors import InputError
from fmtct.io.contents import Grid
from fmtct.io.reading import COPY_AGAIN, MAX_PACKING_RATIO, claimed_bytes, reading
from fmtct.io.volumes.slice_order import EXPORT_AGAIN, order_and_step

PLAIN_SYNTAXES = {  # by whether the encoding is implicit, and little-endian
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


@dataclass(frozen=True)
class _Slice:
    """Lengths that the file does not give are NaN."""

    series: str
    number: int  # the file's in its series, or the frame's in its file
    stored: np.ndarray  # (rows, columns)
    rescale: tuple[float, float]  # slope and intercept
    position_mm: np.ndarray  # (3,)
    location_mm: float  # along the normal
    orientation: np.ndarray  # (2, 3): along a row, and down a column
    pixel_mm: np.ndarray  # (2,), in the same order
    steps_mm: list[float]  # those that it states: between slices, and their thickness


def read_series(files: list[Path]) -> Grid:
    """The volume that the files hold together. Scout images and reports are passed over."""
    slices: list[_Slice] = []
    for file in files:
        # Few scanners keep to the letter of the standard.
        with reading(file, "DICOM"), warnings.catch_warnings(action="ignore"):
            slices += _slices_in(file, len(slices))
    _check_alike(slices)
    first = slices[0]
    normal = np.cross(*first.orientation)
    numbers = np.array([piece.number for piece in slices])
    start_mm = np.nan_to_num(first.position_mm)

    if (positions_mm := _positions_mm(slices, normal)) is not None:
        likely_mm = [*np.abs(first.steps_mm), first.pixel_mm[0]]
        order, step_mm = order_and_step(positions_mm, normal, numbers, likely_mm)
        start_mm, length_mm = positions_mm[order[0]], float(np.linalg.norm(step_mm))
        normal = step_mm / length_mm
    else:
        order = np.argsort(numbers)
        if (np.diff(numbers[order]) != 1).any():
            cause = "its slices do not say where they lie, and their numbers skip or repeat"
            raise InputError(cause, EXPORT_AGAIN)
        signed_mm = next(iter(first.steps_mm), np.nan)
        length_mm, normal = abs(signed_mm), -normal if signed_mm < 0 else normal
    return Grid(
        _rescaled([slices[index] for index in order]).T,
        np.append(first.pixel_mm, length_mm),
        start_mm,
        np.column_stack([*first.orientation, normal]),
        placed=bool(np.isfinite(first.position_mm).all()),
    )


def _check_alike(slices: list[_Slice]) -> None:
    # Some converters open a new series for each slice.
    if 1 < (series := len({piece.series for piece in slices})) < len(slices):
        remedy = "Put the CT's series in a folder of its own"
        raise InputError(f"it holds {series} DICOM series", remedy)
    if len(slices) < 2:
        raise InputError("it holds no more than one slice", "Name the folder with the whole series")
    first = slices[0]
    if any(
        piece.stored.shape != first.stored.shape
        or not np.allclose(piece.orientation, first.orientation, atol=1e-3)
        or not np.allclose(piece.pixel_mm, first.pixel_mm, rtol=1e-4, equal_nan=True)
        for piece in slices
    ):
        cause = "its slices differ in size or orientation"
        raise InputError(cause, "Remove scout images and other series")


def _positions_mm(slices: list[_Slice], normal: np.ndarray) -> np.ndarray | None:
    """(slices, 3), by Image Position, or by Slice Location where that is missing or all alike."""
    positions_mm = np.array([piece.position_mm for piece in slices])
    if np.ptp(positions_mm @ normal) > 0:
        return positions_mm
    locations_mm = np.array([piece.location_mm for piece in slices])
    if not np.ptp(locations_mm) > 0:
        return None
    if np.isnan(positions_mm).any():
        return np.outer(locations_mm, normal)
    first = min(slices, key=lambda piece: piece.number)
    return first.position_mm + np.outer(locations_mm - first.location_mm, normal)


def _slices_in(path: Path, slices_so_far: int) -> list[_Slice]:
    # From a file, pydicom would allocate any length that a tag claims. `force` needs no preamble.
    dataset = pydicom.dcmread(BytesIO(path.read_bytes()), force=True)
    if "LOCALIZER" in (dataset.get("ImageType") or ()):
        return []
    if "PixelData" not in dataset:
        kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
        if kind and "Image" not in kind.name and "Storage" in kind.name:
            return []  # DICOMDIR, or a dose report
        raise InputError("it is cut short: it has no pixels", COPY_AGAIN)
    if dataset.get("SamplesPerPixel", 1) != 1:
        raise InputError("it is a colour image", "Remove screenshots from the series")
    count, size = int(dataset.get("NumberOfFrames") or 1), (dataset.Rows, dataset.Columns)
    dtype = f"i{max(dataset.BitsAllocated // 8, 1)}"
    claimed_bytes((count, *size), dtype, len(dataset.PixelData) * MAX_PACKING_RATIO)
    claimed_bytes((slices_so_far + count, *size), dtype)
    frames = _pixels(dataset, count).reshape(count, *size)
    return [_described(dataset, index, frame, count) for index, frame in enumerate(frames)]


def _pixels(dataset: pydicom.Dataset, count: int) -> np.ndarray:
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = map(bool, dataset.original_encoding)
        dataset.file_meta.TransferSyntaxUID = PLAIN_SYNTAXES[implicit, little_endian]
    for keyword, usual in (("SamplesPerPixel", 1), ("PhotometricInterpretation", "MONOCHROME2")):
        dataset.setdefault(keyword, usual)
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed or syntax == uid.RLELossless:
        return dataset.pixel_array
    import imagecodecs  # pydicom decodes lossless JPEG only through plug-ins under the GPL

    decode = imagecodecs.jpegls_decode if "JPEG-LS" in syntax.name else imagecodecs.jpeg_decode
    decode = imagecodecs.jpeg2k_decode if "2000" in syntax.name else decode
    packed = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=count)
    dtype = f"{'ui'[dataset.PixelRepresentation]}{dataset.BitsAllocated // 8}"
    pixels = np.array([decode(frame) for frame in packed]).astype(dtype)
    spare_bits = dataset.BitsAllocated - dataset.BitsStored
    return pixels << spare_bits >> spare_bits  # carries the sign into the spare bits


def _described(dataset: pydicom.Dataset, index: int, stored: np.ndarray, count: int) -> _Slice:
    own = dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    groups = [*own, *dataset.get("SharedFunctionalGroupsSequence", [])]

    def look_up(sequence: str, keyword: str, absent: Any = np.nan) -> Any:
        """Enhanced files keep a value with the frame or with all frames, classic ones on top."""
        places = [*(item for group in groups for item in group.get(sequence, [])), dataset]
        values = (place.get(keyword) for place in places)
        return np.array(next((value for value in values if value not in (None, "")), absent), float)

    locations_mm = dataset.get("SliceLocationVector") or dataset.get("GridFrameOffsetVector")
    own_mm = look_up("", "SliceLocation")
    keywords = ("SpacingBetweenSlices", "SliceThickness")
    steps_mm = [float(look_up("PixelMeasuresSequence", keyword, 0)) for keyword in keywords]
    cosines = look_up("PlaneOrientationSequence", "ImageOrientationPatient", np.zeros(6))
    return _Slice(
        series=str(dataset.get("SeriesInstanceUID")),
        number=index if count > 1 else int(dataset.get("InstanceNumber") or 0),
        stored=stored,
        rescale=(
            float(look_up("PixelValueTransformationSequence", "RescaleSlope", 1) or 1),
            float(look_up("PixelValueTransformationSequence", "RescaleIntercept", 0)),
        ),
        position_mm=look_up("PlanePositionSequence", "ImagePositionPatient") * np.ones(3),
        location_mm=float(locations_mm[index] if count > 1 and locations_mm else own_mm),
        orientation=cosines.reshape(2, 3) if cosines.any() else np.eye(2, 3),
        pixel_mm=(look_up("PixelMeasuresSequence", "PixelSpacing") * np.ones(2))[::-1],
        steps_mm=list(filter(None, steps_mm)),
    )


def _rescaled(slices: list[_Slice]) -> np.ndarray:
    """(slices, rows, columns), in 16 bits where that is exact."""

    def fits_16_bits(piece: _Slice) -> bool:
        slope, intercept = piece.rescale
        ends = np.array([piece.stored.min(), piece.stored.max()], float) + intercept
        return slope == 1 and intercept.is_integer() and np.abs(ends).max() < 2**15

    dtype = np.int16 if all(map(fits_16_bits, slices)) else np.float32
    values = np.empty((len(slices), *slices[0].stored.shape), dtype)
    for index, piece in enumerate(slices):
        values[index] = piece.stored * piece.rescale[0] + piece.rescale[1]
    return values
