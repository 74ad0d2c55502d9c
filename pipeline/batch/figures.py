"""A study's figures: each part's amounts over time, and each animal's pictures."""

import math
from collections import defaultdict
from itertools import cycle

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from fmtct.pipeline.batch.courses import Course
from fmtct.pipeline.batch.projections import PIXEL_MM, Projection
from fmtct.pipeline.batch.timeline import NO_GROUP, Timeline, Visit
from fmtct.pipeline.report import mosaic
from fmtct.pipeline.report.colours import QUIET, SERIES
from fmtct.pipeline.report.mosaic import Tile
from fmtct.pipeline.report.numerals import significant
from fmtct.pipeline.report.sections import TISSUE_GREY, joined, overlaid, yield_colours
from fmtct.pipeline.report.style import (
    BAR_ROOM_MM,
    HALF_WIDTH_MM,
    PaperFigure,
    chart,
    number_axis,
    shortened,
    styled,
)
from fmtct.pipeline.report.uptake import quantity_label

DODGE_PT = 5.0  # between groups, so that their bars do not hide each other
MOST_TIME_TICKS = 8
CROWDED = 0.06  # of the time axis: with time points closer than this, it is compressed
SHEET_ANIMALS, SHEET_TIMES, TILE_HEIGHT_MM = 8, 4, 46
PIXELS_PER_MM = 7.0


@styled
def plot_course(course: Course, timeline: Timeline) -> PaperFigure:
    """Each group's mean and standard deviation, over each animal's own line.

    An animal that is alone in its group at some time has its scan's 95% interval there instead.
    """
    groups, title = timeline.groups, course.name[:1].upper() + course.name[1:]
    names = [shortened(group, 40) for group in groups] + (["no result"] if course.gaps else [])
    longest = max(map(len, names))
    columns = 3 if longest <= 10 else 2 if longest <= 19 else 1  # of the legend
    top_mm = 6.5 + mosaic.KEY_ROW_MM * math.ceil(len(names) / columns)
    figure, axes = chart(
        title, timeline.clock, quantity_label(course.quantity), top_mm + 56, top_mm
    )
    figure.text(0.01, 1 - 1 / figure.height_mm, shortened(title, 45), weight="bold", va="top")
    handles = []
    for index, (group, colour) in enumerate(zip(groups, cycle(SERIES))):
        shift_pt = (index - (len(groups) - 1) / 2) * min(DODGE_PT, 24 / len(groups))
        marker = "os^Dv"[index % 5]
        _draw_group(axes, course, group, colour, marker, shift_pt)
        handles.append(Line2D([], [], color=colour, marker=marker, markersize=4.5, linewidth=1.6))
    if course.gaps:
        handles.append(Line2D([], [], color=QUIET, marker="x", linestyle=""))
    anchor = 0.01, 1 - 5 / figure.height_mm
    figure.legend(handles, names, loc="upper left", bbox_to_anchor=anchor, ncols=columns)
    low, high = min(axes.dataLim.ymin, 0), max(axes.dataLim.ymax, 0)
    axes.set_ylim(low, high + 0.05 * (high - low) or 1)
    number_axis(axes.yaxis)
    _time_axis(axes, timeline)
    return figure


def hours_label(hours: float) -> str:
    return significant(hours, 2 if abs(hours) < 100 else 3).removesuffix(".0")


def _draw_group(
    axes: Axes, course: Course, group: str, colour: str, marker: str, shift_pt: float
) -> None:
    shift = ScaledTranslation(shift_pt / 72, 0, axes.figure.dpi_scale_trans)
    look: dict = {"color": colour, "transform": axes.transData + shift}
    means = [mean for mean in course.means if mean.group == group and mean.animals > 1]
    animals, intervals = defaultdict(list), []
    for visit, (value, low, high) in course.points:
        if visit.group == group:
            animals[visit.animal].append((visit.hours, value))
            if all(mean.time_point != visit.time_point for mean in means):
                intervals.append(np.array([(visit.hours, low), (visit.hours, high)]))
    lines = joined([np.array(points) for points in animals.values()])
    bars = joined(intervals)
    axes.plot(*bars.T, linewidth=0.5, alpha=0.5, **look)
    axes.plot(*lines.T, marker=marker, markersize=2.5, linewidth=0.5, alpha=0.55, **look)
    # Shifted lines do not count towards the limits by themselves.
    ends = [(m.time_point, m.mean + sign * m.deviation) for m in means for sign in (-1, 1)]
    axes.update_datalim(np.vstack([lines, bars, *ends]))
    if means:
        hours, values, deviations = zip(
            *((mean.time_point, mean.mean, mean.deviation) for mean in means), strict=True
        )
        axes.errorbar(
            hours, values, deviations, marker=marker, ms=4.5, lw=1.6, capsize=2.5, zorder=3, **look
        )
    gaps_h = [visit.hours for visit in course.gaps if visit.group == group]
    on_floor = axes.get_xaxis_transform() + shift
    axes.plot(gaps_h, [0.03] * len(gaps_h), "x", ms=5, mew=1.3, color=colour, transform=on_floor)


def _time_axis(axes: Axes, timeline: Timeline) -> None:
    points, hours = timeline.time_points, [visit.hours for visit in timeline.visits]
    few = len(points) <= MOST_TIME_TICKS
    compressed = few and len(points) > 2 and np.diff(points).min() < CROWDED * np.ptp(points)
    if compressed:
        axes.set_xscale("function", functions=(np.arcsinh, np.sinh))
        axes.set_xlabel(f"{timeline.clock} (compressed scale)")
    ends = np.array([min(hours), max(hours)])
    ends = np.arcsinh(ends) if compressed else ends
    ends += 0.08 * (np.ptp(ends) or 1) * np.array([-1, 1])
    axes.set_xlim(*(np.sinh(ends) if compressed else ends))
    if few:
        axes.set_xticks(points, [hours_label(point) for point in points])
    else:
        number_axis(axes.xaxis, most=7)


@styled
def plot_animals(timeline: Timeline) -> list[PaperFigure]:
    """Sheets with a column for each animal and a row for each time, all on one colour scale."""
    drawn = [
        (visit, visit.outcome.result, visit.outcome.projection)
        for visit in timeline.visits
        if visit.outcome.result and visit.outcome.projection
    ]
    if not drawn:
        return []
    in_picomoles = all(result.picomoles_per_mm2 for _, result, _ in drawn)
    label = "Dye along the ray (pmol/mm²)" if in_picomoles else "Yield along the ray (1/mm × mm)"
    pictures = {}
    for visit, result, (greys, values, top) in drawn:
        factor = (in_picomoles and result.picomoles_per_mm2) or 1.0
        pictures[visit] = Projection(greys, factor * values, factor * top)
    colours = yield_colours(0, max(picture.top for picture in pictures.values()) or 1)
    shape = np.max([picture.greys.shape for picture in pictures.values()], axis=0)

    columns: dict[tuple[str, str], dict[float, Visit]] = defaultdict(dict)
    for visit in sorted(timeline.visits, key=lambda v: (timeline.groups.index(v.group), v.animal)):
        columns[visit.group, visit.animal][visit.time_point] = visit
    width_mm = mosaic.tile_width_mm(min(len(columns), SHEET_ANIMALS), named=True)
    zoom = float((PIXELS_PER_MM * np.array([TILE_HEIGHT_MM, width_mm]) / shape).min())
    letters = int(zoom * shape[1] / PIXELS_PER_MM / 1.45)  # that fit over a tile

    def tile(column: tuple[str, str], time_point: float, heads: bool) -> Tile:
        (group, animal), visit = column, columns[column].get(time_point)
        pixels = _picture(pictures.get(visit) if visit else None, shape, zoom, colours)
        names = [animal] if group == NO_GROUP else [group, animal]
        title = "\n".join(shortened(name, letters) for name in names) if heads else ""
        lack = "" if visit in pictures else visit.outcome.status if visit else "no scan"
        return Tile(pixels, title, note=lack)

    figures = []
    for animals in mosaic.bands(list(columns), SHEET_ANIMALS):
        own_points = sorted({point for animal in animals for point in columns[animal]})
        for points in mosaic.bands(own_points, SHEET_TIMES):
            figure = mosaic.mosaic(
                "Each animal over time",
                [[tile(one, point, point == points[0]) for one in animals] for point in points],
                PIXEL_MM / zoom,
                names=[f"{hours_label(point)} h" for point in points],
                below_mm=BAR_ROOM_MM,
                least_width_mm=HALF_WIDTH_MM,
                pixels_per_mm=PIXELS_PER_MM,
            )
            bar = figure.colour_bar(colours, label, mosaic.NAME_MM + 2, extend="max")
            bar.set_facecolor(TISSUE_GREY)
            figures.append(figure)
    return figures


def _picture(
    projection: Projection | None, shape: np.ndarray, zoom: float, colours: ScalarMappable
) -> np.ndarray:
    """Centred in `shape`, which is then zoomed. Where there is no projection, a pale blank."""
    size = (zoom * shape[::-1]).astype(int)
    if projection is None:
        return np.full((*size[::-1], 3), 235, np.uint8)
    shift = zoom * (shape - projection.greys.shape)[::-1] / 2
    greys, values = (
        cv2.warpAffine(layer, np.column_stack([zoom * np.eye(2), shift]), tuple(size))
        for layer in (projection.greys, projection.yields)
    )
    return overlaid(cv2.cvtColor(greys, cv2.COLOR_GRAY2RGB), values, colours)
