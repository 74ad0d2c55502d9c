"""The figures of a comparison."""

from collections.abc import Sequence
from itertools import cycle

import cv2
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from fmtct.pipeline.report import mosaic
from fmtct.pipeline.report.colours import SERIES
from fmtct.pipeline.report.mosaic import Tile
from fmtct.pipeline.report.numerals import fixed
from fmtct.pipeline.report.sections import levels, palette, ring
from fmtct.pipeline.report.style import (
    BAR_ROOM_MM,
    HALF_WIDTH_MM,
    PaperFigure,
    chart,
    number_axis,
    shortened,
    styled,
)
from fmtct.pipeline.validate.scores import TILE_REACH_MM, Score, Trial
from fmtct.pipeline.validate.table import records

TILES_ACROSS = 6
TILE_PX = int(mosaic.tile_width_mm(TILES_ACROSS) * mosaic.PIXELS_PER_MM)


@styled
def draw_figures(trials: Sequence[Trial]) -> dict[str, PaperFigure]:
    """By the stem of their file's name."""
    figures = {"errors": _errors(trials)}
    for scan in dict.fromkeys(trial.case.scan for trial in trials):
        series = [trial for trial in trials if trial.case.scan == scan]
        if len({trial.case.added_noise for trial in series}) > 1:
            for key, label in ("le_mm", "LE (mm)"), ("dice", "Dice"):
                figures[f"noise-{key}-{scan.name}"] = _against_noise(series, key, label)
    for name in dict.fromkeys(trial.case.name for trial in trials if trial.scores):
        figures[f"slices-{name}"] = _slices([trial for trial in trials if trial.case.name == name])
    return figures


def _errors(trials: Sequence[Trial]) -> PaperFigure:
    """A row for each method, with a dot for each of our errors and a ring for the paper's."""
    rows = list(records(trials))
    methods = list(dict.fromkeys(row["method"] for row in rows))
    places = [methods.index(row["method"]) for row in rows]
    ours, papers = np.array([(row["le_mm"], row["paper_le_mm"]) for row in rows], float).T
    title, height_mm = "The localisation error of each target", 19 + 6 * len(methods)
    figure, axes = chart(title, "LE (mm)", "", height_mm, top_mm=7)
    axes.plot(ours, places, "o", color=SERIES[0], label="fmtct")
    if np.isfinite(papers).any():
        axes.plot(papers, places, "o", ms=5, mfc="none", color=SERIES[1], label="the paper")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    axes.set(xlim=(0, None), ylim=(len(methods) - 0.5, -0.5))
    axes.set_yticks(range(len(methods)), [shortened(method, 11) for method in methods])
    number_axis(axes.xaxis)
    return figure


def _against_noise(trials: Sequence[Trial], key: str, label: str) -> PaperFigure:
    rows = sorted(records(trials), key=lambda row: row["added_noise"])
    figure, axes = chart(f"{label} against added noise", "Added noise (%)", label)
    methods = dict.fromkeys(row["method"] for row in rows if row["added_noise"])
    for method, colour in zip(methods, cycle(SERIES)):
        points = [(100 * row["added_noise"], row[key]) for row in rows if row["method"] == method]
        axes.plot(*np.array(points, float).T, "o-", color=colour, label=shortened(method))
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.legend(loc="best")
    for axis in axes.xaxis, axes.yaxis:
        number_axis(axis)
    return figure


def _slices(trials: Sequence[Trial]) -> PaperFigure:
    """Each method's yield in the axial plane through each target, and the true outline."""
    colours = ScalarMappable(Normalize(0, 100), "inferno")
    rows = [
        [_tile(trial.method, trial.scores[target], colours) for trial in band]
        for target in range(len(trials[0].scores))
        for band in mosaic.bands(trials, TILES_ACROSS)
    ]
    figure = mosaic.mosaic(
        f"{trials[0].case.name}: axial slices through each target, with its true outline",
        rows,
        2 * TILE_REACH_MM / TILE_PX,
        below_mm=BAR_ROOM_MM,
        least_width_mm=HALF_WIDTH_MM,
    )
    figure.colour_bar(colours, "Yield (% of each slice's greatest)", 2)
    return figure


def _tile(method: str, score: Score, colours: ScalarMappable) -> Tile:
    percents = cv2.resize(100 * score.tile / (score.tile.max() or 1), (TILE_PX, TILE_PX))
    radii_mm = 0.1 if score.target.radii_mm is None else score.target.radii_mm[:2]
    outline = ring(np.full(2, (TILE_PX - 1) / 2), radii_mm * TILE_PX / 2 / TILE_REACH_MM, 48)
    verdict = "missed" if score.error_mm is None else f"LE {fixed(score.error_mm)} mm"
    pixels = palette(colours)[levels(percents, colours), :3]
    return Tile(pixels, f"{shortened(method, 11)}, {verdict}", {"white": outline})
