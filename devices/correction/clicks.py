"""A scan's clicked landmarks, in the pixels of its fluorescence frames."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from fmtct.core.errors import InputError
from fmtct.core.problems import raise_all
from fmtct.devices.correction.exposures import binning
from fmtct.io.frames.files import read_frames
from fmtct.io.points.clicks import read_clicks
from fmtct.io.scan.folder import Scan
from fmtct.registration.pose.inputs import Click

_log = logging.getLogger(__name__)


def scan_clicks(scan: Scan, names: Sequence[str], binned_by: int = 1) -> list[Click]:
    """Read `landmarks.frames`, if there is one.

    `names` are the CT's points, in order, and `binned_by` is the `binning` of the corrected views.
    Clicks in white frames that are binned more finely reach beyond the fluorescence frames' size,
    unless the whole subject stood in one corner. That tells the two kinds of pixel apart.
    """
    if not (file := scan.landmarks.frames):
        return []
    clicks = read_clicks(file, names, scan.manifest.views)
    size_of = cache(lambda path: read_frames(path).counts.shape[1:])
    rows, columns = size = size_of(scan.views[0].fluorescence.file)
    whites = {view.index: view.white.file for view in scan.views if view.white}

    def factor(view: int) -> int:
        with suppress(KeyError, InputError):  # a faulty frame is reported where it is corrected
            return binning(size_of(whites[view]), size) or 1
        return 1

    def inside(click: Click) -> bool:
        return -1 <= click.u <= columns and -1 <= click.v <= rows

    if not all(map(inside, clicks)):
        clicks = [_binned(click, factor(click.view)) for click in clicks]
    elif clicks and factor(clicks[0].view) > 1:
        _log.info("%s counts the pixels of the fluorescence frames, not of the white ones.", file)
    remedy = "Give u as the column and v as the row, in pixels"
    raise_all(
        InputError(f"{click.name} lies outside the frame of view {click.view}", remedy, file)
        for click in clicks
        if not inside(click)
    )
    return [_binned(click, binned_by) for click in clicks] if binned_by > 1 else clicks


def _binned(click: Click, factor: int) -> Click:
    """Whole coordinates are the centres of pixels."""
    return replace(click, u=(click.u + 0.5) / factor - 0.5, v=(click.v + 0.5) / factor - 0.5)
