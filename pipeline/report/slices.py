"""The figure for a paper: slices of the CT, with the dye, the organs and the sources."""

from collections.abc import Sequence
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.lines import Line2D

from fmtct.core.errors import InputError
from fmtct.core.problems import suggest
from fmtct.pipeline.report import mosaic, uptake
from fmtct.pipeline.report.colours import BEAD, MARKER
from fmtct.pipeline.report.sections import (
    PLANES,
    TISSUE_GREY,
    Section,
    Underlay,
    overlaid,
    yield_colours,
)
from fmtct.pipeline.report.style import BAR_ROOM_MM, FULL_WIDTH_MM, PaperFigure, shortened, styled
from fmtct.pipeline.results.stored import NANOMOLAR_PER_PMOL_MM3, Result

SIZE_LIMITS_MM = 50, 600
MOST_HEIGHT_MM = 130.0  # of the pictures, unless the user asks for more
PIXELS_ALONG = 420  # the longest side of the body: about two to a voxel of the CT
GAP_MM, TITLE_MM = 1.5, 5.0
LOG_DECADES = 3
MARKER_RING_MM = 0.9


@styled
def plot_slices(
    result: Result,
    planes: Sequence[str] = tuple(PLANES),
    *,
    source: int | None = None,
    at_mm: Sequence[float] | None = None,
    limits: tuple[float, float] | None = None,
    log: bool = False,
    colour_map: str = "inferno",
    units: Literal["yield", "nM"] | None = None,
    size_mm: float | tuple[float, float] | None = None,
) -> PaperFigure:
    """Draw slices side by side, at one scale.

    planes      any of "axial", "coronal" and "sagittal".
    source      the source that they cross, counted from 1. By default the brightest.
    at_mm       or the point (x, y, z) that they cross, in the CT frame.
    limits      the ends of the colour scale, in `units`.
    log         whether that scale is logarithmic.
    colour_map  a name that matplotlib knows.
    units       "yield" (1/mm), or "nM", which is the default where picomoles are known.
    size_mm     the figure's width, or its width and height. By default 180 mm wide.
    """
    planes = [planes] if isinstance(planes, str) else planes
    for plane in planes or [""]:
        _check_choice("plane", plane, list(PLANES))
    underlay = Underlay.of(result)
    crossing_mm = _crossing(result, underlay, source, at_mm)
    label, per_yield = yield_unit(result, units)
    colours = _colours(per_yield * uptake.top_of_scale(result), limits, log, colour_map)
    pixel_mm = np.ptp(underlay.bounds_mm, axis=0).max() / PIXELS_ALONG
    sections = underlay.side_by_side([PLANES[name] for name in planes], crossing_mm, pixel_mm)
    marks = [_marks(result, section, underlay) for section in sections]
    entries = list(dict.fromkeys(entry for drawn in marks for entry in drawn))
    figure, all_axes, key_left_mm = _laid_out(sections, size_mm, len(entries))
    for axes, section, drawn in zip(all_axes, sections, marks, strict=True):
        values = per_yield * section.cut(result.yield_map)
        mosaic.show(axes, overlaid(section.greys(underlay.ct), values, colours))
        for (_, colour, _), line in drawn.items():
            axes.add_artist(Line2D(*line.T, color=colour, linewidth=0.6))
        _letter(axes, section, result, axes.get_position().width * figure.width_mm)
    bar_mm = min(54, figure.width_mm - 10)
    clipped = per_yield * result.yield_map.values.max() > 1.001 * colours.get_clim()[1]
    bar = figure.colour_bar(colours, label, 3, bar_mm, "max" if clipped else "neither")
    bar.set_facecolor(TISSUE_GREY)
    if entries:
        mosaic.key(figure, entries, key_left_mm, above_mm=2 if key_left_mm else BAR_ROOM_MM)
    return figure


def yield_unit(result: Result, units: str | None = None) -> tuple[str, float]:
    """The label of a colour bar, and what turns the yield map into its unit."""
    per_mm2 = result.picomoles_per_mm2
    _check_choice("unit", units or "yield", ["yield", "nM"])
    if units == "nM" and not per_mm2:
        cause = f"this result has no concentrations. {result.picomoles_basis}"
        raise InputError(cause, "Use the unit yield", result.folder)
    if per_mm2 and units != "yield":
        return "Concentration (nM)", per_mm2 * NANOMOLAR_PER_PMOL_MM3
    return "Fluorescence yield (1/mm)" if result.absolute else "Relative yield (a.u.)", 1.0


def markers_mm(result: Result) -> np.ndarray:
    return np.reshape(result.details.get("markers_mm", []), (-1, 3))


def _check_choice(kind: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise InputError(f"there is no {kind} {given!r:.40}", suggest(str(given), choices))


def _crossing(
    result: Result, underlay: Underlay, source: int | None, at_mm: Sequence[float] | None
) -> np.ndarray:
    if source is not None and at_mm is not None:
        raise InputError("slices cannot cross both a source and a point", "Give one of them")
    if source is not None:
        if not 1 <= source <= len(result.sources):
            remedy = f"It has {len(result.sources)}, counted from 1"
            raise InputError(f"this result has no source {source}", remedy, result.folder)
        return result.sources[source - 1].centre_mm
    if at_mm is None:
        return uptake.focus_mm(result)
    point_mm, (low_mm, high_mm) = np.array(at_mm, float), underlay.bounds_mm
    if point_mm.shape != (3,) or not ((low_mm <= point_mm) & (point_mm <= high_mm)).all():
        remedy = f"Give x, y and z from {low_mm.round(1)} to {high_mm.round(1)} mm"
        raise InputError("that point is not in the modelled part", remedy, result.folder)
    return point_mm


def _colours(
    top: float, limits: tuple[float, float] | None, log: bool, colour_map: str
) -> ScalarMappable:
    if colour_map not in matplotlib.colormaps:
        remedy = "Name one of matplotlib's, such as inferno, viridis or hot"
        raise InputError(f"there is no colour map {colour_map!r:.40}", remedy)
    low, high = limits or (top / 10**LOG_DECADES if log else 0, top)
    if not (0 if log else -np.inf) < low < high < np.inf:
        remedy = "Give the lower end first, and above 0" if log else "Give the lower end first"
        raise InputError(f"a colour scale cannot run from {low:g} to {high:g}", remedy)
    return yield_colours(float(low), float(high), log, colour_map)


def _marks(
    result: Result, section: Section, underlay: Underlay
) -> dict[tuple[str, str, str], np.ndarray]:
    """The lines that a section shows, by their entry in the key."""
    marks = {
        (shortened(tissue.name, 10), tissue.colour, "line"): line
        for tissue, line in section.outlines(underlay.labels, underlay.organs).items()
    }
    marks["bead in CT", BEAD, "ring"] = section.rings(
        [(bead.centre_mm, bead.radius_mm) for bead in result.beads]
    )
    marks["skin marker", MARKER, "ring"] = section.rings(
        [(centre_mm, MARKER_RING_MM) for centre_mm in markers_mm(result)]
    )
    return {entry: line for entry, line in marks.items() if len(line)}


def _laid_out(
    sections: list[Section], size_mm: float | tuple[float, float] | None, entries: int
) -> tuple[PaperFigure, list[Axes], float]:
    """The figure, axes for each section, and where the key starts: beside the bar, or above it."""
    asked_mm = np.ravel(FULL_WIDTH_MM if size_mm is None else size_mm).astype(float)
    least_mm, most_mm = SIZE_LIMITS_MM
    if len(asked_mm) > 2 or not ((least_mm <= asked_mm) & (asked_mm <= most_mm)).all():
        remedy = f"Give a width, or a width and a height, of {least_mm} to {most_mm} mm"
        raise InputError("a figure cannot have this size", remedy)
    width_mm = asked_mm[0]
    key_left_mm = 66.0 if width_mm > 140 else 0.0
    key_mm = mosaic.key_height_mm(entries, width_mm - key_left_mm)
    foot_mm = max(key_mm, BAR_ROOM_MM) if key_left_mm else key_mm + BAR_ROOM_MM
    room_mm = asked_mm[1] - TITLE_MM - foot_mm if len(asked_mm) == 2 else MOST_HEIGHT_MM
    if room_mm < 10:
        raise InputError("the key leaves no room for the slices", "Give a greater height")
    sizes_px = np.array([section.size_px for section in sections])
    across_mm = width_mm - GAP_MM * (len(sections) - 1)
    sizes_mm = sizes_px * min(across_mm / sizes_px[:, 0].sum(), room_mm / sizes_px[0, 1])
    height_mm = asked_mm[1] if len(asked_mm) == 2 else TITLE_MM + sizes_mm[0, 1] + foot_mm
    figure = PaperFigure("Slices of the CT, with the dye", width_mm, height_mm)
    lefts_mm = np.cumsum([0, *(sizes_mm[:-1, 0] + GAP_MM)])
    all_axes = [
        figure.axes_at(left_mm, TITLE_MM, *size)
        for left_mm, size in zip(lefts_mm, sizes_mm, strict=True)
    ]
    return figure, all_axes, key_left_mm


def _letter(axes: Axes, section: Section, result: Result, width_mm: float) -> None:
    """The title, the letters of orientation, a scale bar, and the number of each source cut."""
    width, height = section.size_px
    per_mm = width / width_mm
    title = f"{section.plane.name}, {section.place}" if width_mm > 34 else section.place
    axes.text(0, -1.3 * per_mm, title)
    edge = 2 * per_mm
    sides = [(edge, height / 2), (width - edge, height / 2)]
    places = [*sides, (width / 2, edge), (width / 2, height - edge)]
    white: dict = {"color": "white", "ha": "center", "va": "center"}
    for place, letter in zip(places, section.plane.letters, strict=True):
        axes.text(*place, letter, size=7, **white)
    mosaic.scale_bar(axes, (0, height), width, section.pixel_mm, per_mm)
    for number, source in enumerate(result.sources, 1):
        if abs(source.centre_mm - section.centre_mm)[section.plane.normal] < source.radius_mm:
            away = (source.radius_mm / section.pixel_mm + 2 * per_mm) / np.sqrt(2)
            x, y = section.to_pixels(source.centre_mm)
            axes.text(x + away, y - away, str(number), weight="bold", size=9, **white)
