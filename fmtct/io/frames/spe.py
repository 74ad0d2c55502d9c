"""Princeton Instruments SPE: WinView's version 2, and LightField's 3 with its XML footer."""

import struct
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fmtct.core.errors import InputError
from fmtct.io.contents import Frames
from fmtct.io.reading import COPY_AGAIN, claimed_bytes, read_plain, read_start

HEADER_BYTES = 4100
MAX_FOOTER_BYTES = 2**25
FIELDS = {  # offset and type
    "exposure_s": (10, "<f"),
    "columns": (42, "<H"),
    "type": (108, "<h"),
    "rows": (656, "<H"),
    "readouts": (668, "<i"),
    "footer": (678, "<Q"),
    "frames": (1446, "<i"),
    "version": (1992, "<f"),
    "em_used": (4094, "<h"),
    "em_gain": (4096, "<h"),
}
TYPES = {0: "<f4", 1: "<i4", 2: "<i2", 3: "<u2", 5: "<f8", 6: "u1", 8: "<u4"}
PIXEL_FORMATS = {
    "MonochromeUnsigned16": "<u2",
    "MonochromeUnsigned32": "<u4",
    "MonochromeFloating32": "<f4",
}


def read(path: Path) -> Frames:
    start = read_start(path, HEADER_BYTES)
    if len(start) < HEADER_BYTES:
        raise ValueError("no whole header")
    header = {
        name: struct.unpack_from(code, start, offset)[0] for name, (offset, code) in FIELDS.items()
    }
    if header["version"] >= 3:
        return _version_3(path, header["footer"])
    return _version_2(path, header)


def _version_2(path: Path, header: dict[str, Any]) -> Frames:
    if header["type"] not in TYPES:
        raise ValueError(f"unknown pixel type {header['type']}")
    shape = (header["frames"], header["rows"], header["columns"])
    counts = read_plain(path, HEADER_BYTES, shape, TYPES[header["type"]])
    exposure_s = float(f"{header['exposure_s']:.7g}")  # the digits that float32 holds
    readouts = max(header["readouts"], 1)
    em_gain = float(header["em_gain"]) if header["em_used"] else 1.0
    # A header with no exposure was not written by the camera's software.
    return Frames(counts, (exposure_s * readouts,), (em_gain,) if exposure_s else (), readouts)


def _version_3(path: Path, footer_offset: int) -> Frames:
    """A frame's regions are stacked top to bottom. The rest of its stride is metadata."""
    if not HEADER_BYTES < footer_offset < path.stat().st_size:
        cause = "it is cut short: the footer that describes its frames is missing"
        raise InputError(cause, COPY_AGAIN)
    with path.open("rb") as file:
        file.seek(footer_offset)
        footer = ElementTree.fromstring(file.read(MAX_FOOTER_BYTES))
    frame = footer.find("{*}DataFormat/{*}DataBlock")
    if frame is None:
        raise ValueError("its footer describes no frames")
    sizes = {
        tuple(int(part.attrib[key]) for key in ("height", "width", "stride")) for part in frame
    }
    if len(sizes) > 1:
        raise InputError("it holds regions of different sizes", "Export one region from LightField")
    (rows, columns, region_stride), regions = sizes.pop(), len(frame)
    count, stride = int(frame.attrib["count"]), int(frame.attrib["stride"])
    layout, dtype = (count, regions, rows, columns), PIXEL_FORMATS[frame.attrib["pixelFormat"]]
    claimed_bytes(layout, dtype, footer_offset - HEADER_BYTES)
    claimed_bytes((count, stride), "u1", footer_offset - HEADER_BYTES)
    region_bytes = claimed_bytes((rows, columns), dtype, region_stride)
    blocks = read_plain(path, HEADER_BYTES, (count, stride), "u1")[:, : regions * region_stride]
    pixels = np.ascontiguousarray(blocks.reshape(count, regions, region_stride)[..., :region_bytes])
    counts = pixels.view(dtype).reshape(count, -1, columns)
    return Frames(counts, *_settings(footer), layout=layout if regions > 1 else None)


def _settings(footer: ElementTree.Element) -> tuple[tuple[float, ...], tuple[float, ...], int]:
    """Exposure, EM gain and the number of summed readouts, as `Frames` holds them."""
    summed = footer.findtext(".//{*}FrameCombination/{*}Method") == "Sum"
    readouts = int(footer.findtext(".//{*}FramesCombined", "1")) if summed else 1
    on_chip = int(footer.findtext(".//{*}ReadoutControl/{*}Accumulations", "1"))
    exposure_s = float(footer.findtext(".//{*}ExposureTime") or 0) / 1e3 * on_chip * readouts
    if footer.find(".//{*}Adc") is None:
        return (exposure_s,), (), readouts
    quality = footer.findtext(".//{*}Adc/{*}Quality", "ElectronMultiplied")
    em_gain = footer.findtext(".//{*}EMGain") if quality == "ElectronMultiplied" else None
    return (exposure_s,), (float(em_gain or 1),), readouts
