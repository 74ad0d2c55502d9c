"""A small picture of each result, kept in its cache, so that a study need not read every map."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from fmtct.core.atomic import replacing
from fmtct.core.volume import Volume
from fmtct.pipeline.report.sections import AIR, Section, Underlay, grey_levels, plane_across
from fmtct.pipeline.report.uptake import OWN_GLOW_PER_MM, shows_dye
from fmtct.pipeline.results.folder import CACHE, RESULT
from fmtct.pipeline.results.stored import Result, load
from fmtct.pipeline.stages.cache import file_digest

FILE = f"{CACHE}/projection.npz"
PIXEL_MM = 0.25
BLANK_TOP = 200 * OWN_GLOW_PER_MM  # ten times what a body 20 mm thick could glow


class Projection(NamedTuple):
    """The body, upright and seen through.

    The yield is summed along each ray. Its greatest value would show only a glowing skin.
    """

    greys: np.ndarray  # the CT's greatest along each ray, (rows, columns) bytes
    yields: np.ndarray  # ∫ yield dl, which has no unit
    top: float  # of a colour scale for `yields` alone


def projection_in(folder: Path, fresh: Result | None = None) -> Projection:
    """That of the result in `folder`. `fresh` is the same result, if it is still in memory."""
    digest = file_digest(folder / RESULT)
    with (
        suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
        np.load(folder / FILE) as kept,
    ):
        if kept["digest"] == digest:
            return Projection(kept["greys"], kept["yields"], float(kept["top"]))
    projection = _project(fresh or load(folder))
    with replacing(folder / FILE) as partial:
        np.savez(partial, digest=digest, **projection._asdict())
    return projection


def _project(result: Result) -> Projection:
    underlay = Underlay.of(result)
    bounds_mm, long_axis = underlay.bounds_mm, underlay.long_axis
    axis = 1 if long_axis != 1 else 2  # from the front, if the CT's axes are the animal's
    section = Section.of_box(plane_across(axis), bounds_mm, 0.0, PIXEL_MM)

    def flattened(volume: Volume, along: np.ufunc, outside: float) -> np.ndarray:
        part = volume.part(volume.box(*bounds_mm))
        origin_mm = np.where(np.arange(3) == axis, 0.0, part.origin_mm)
        flat = Volume(along.reduce(part.values, axis, keepdims=True), part.spacing_mm, origin_mm)
        picture = section.cut(flat, outside)
        return picture.T if section.plane.across == long_axis else picture

    yields = flattened(result.yield_map, np.add, 0) * float(result.yield_map.spacing_mm[axis])
    top = float(np.quantile(yields, 0.999))
    if result.absolute and not shows_dye(result):
        top = max(top, BLANK_TOP)
    return Projection(grey_levels(flattened(underlay.ct, np.maximum, AIR)), yields, top)
