"""FITS, with the keywords of Andor Solis and of astronomy's cameras."""

import re
import warnings
from pathlib import Path

from astropy.io import fits

from fmtct.core.errors import InputError
from fmtct.io.contents import Frames
from fmtct.io.frames import andor
from fmtct.io.reading import MAX_DEFLATE_RATIO, claimed_bytes


def read(path: Path) -> Frames:
    """The first image in the file. Row 0 is the first stored, which viewers draw at the bottom."""
    with (
        warnings.catch_warnings(action="ignore"),
        path.open("rb") as file,
        fits.open(file, memmap=False) as units,
    ):
        unit = next((unit for unit in units if unit.is_image and len(unit.shape) >= 2), None)
        if unit is None:
            raise InputError("it holds no image", "Export the frames again")
        room_bytes = path.stat().st_size - unit.fileinfo()["datLoc"]
        ratio = MAX_DEFLATE_RATIO if isinstance(unit, fits.CompImageHDU) else 1
        claimed_bytes(unit.shape, f"i{abs(unit.header['BITPIX']) // 8}", room_bytes * ratio)
        header, counts = unit.header + units[0].header, unit.data
    exposures_s = _first_number(header, "EXPOSURE", "EXPTIME")
    readouts = 1 if header.get("ACQMODE") == "Single Scan" else max(int(header.get("NUMACC", 1)), 1)
    # ACT is the time from one readout to the next, so a longer exposure is already the total.
    if exposures_s and not 0 < header.get("ACT", 0) < 0.99 * exposures_s[0]:
        exposures_s = (exposures_s[0] * readouts,)
    return Frames(
        counts.reshape(-1, *counts.shape[-2:]),
        exposures_s,
        _em_gains(header),
        readouts,
        layout=counts.shape if counts.ndim > 3 and max(counts.shape[:-3]) > 1 else None,
    )


def _em_gains(header: fits.Header) -> tuple[float, ...]:
    conventional = str(header.get("OUTPTAMP")).startswith("Conventional")
    real_gain = header.get("EMREALGAIN") != 0
    gains = _first_number(header, "EMGAIN", "GAIN")
    if gains and "HEAD" in header:
        return andor.em_gains(str(header["HEAD"]), gains[0], conventional, real_gain)
    if conventional:
        return (1.0,)
    if "EMGAIN" in header or not gains:
        return gains
    # For astronomy's cameras, GAIN is electrons per count, or the setting of an amplifier.
    analogue = re.search(r"adu|e-|electrons|count|db|sensor", header.comments["GAIN"].lower())
    astronomical = analogue or "INSTRUME" in header or "EGAIN" in header
    return gains if real_gain and not astronomical else ()


def _first_number(header: fits.Header, *keywords: str) -> tuple[float, ...]:
    values = [header.get(keyword) for keyword in keywords]
    return tuple(float(value) for value in values if isinstance(value, int | float))[:1]
