"""Many small pictures as one image on one pair of axes, which costs little however many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.transforms import IdentityTransform

from fmtct.pipeline.report.sections import joined
from fmtct.pipeline.report.style import FULL_WIDTH_MM, PaperFigure

PIXELS_PER_MM = 5.0  # of paper: one pixel of a screen that shows the page at its full width
GAP_MM, LINE_MM, NAME_MM = 0.8, 3.6, 16.0  # between tiles; of a title's line; of a row's name
KEY_ROW_MM, KEY_COLUMN_MM = 4.2, 21.0


@dataclass(frozen=True)
class Tile:
    pixels: np.ndarray  # (rows, columns, 3) bytes
    title: str = ""
    lines: dict[str, np.ndarray] = field(default_factory=dict)  # by colour, (n, 2) in its pixels
    note: str = ""  # at its middle


def tile_width_mm(columns: int, named: bool = False) -> float:
    """The widest that `columns` tiles can be, across the page."""
    return (FULL_WIDTH_MM - NAME_MM * named + GAP_MM) / columns - GAP_MM


def bands(items: Sequence, columns: int) -> list[Sequence]:
    return [items[start : start + columns] for start in range(0, len(items), columns)]


def mosaic(
    description: str,
    rows: Sequence[Sequence[Tile]],
    pixel_mm: float,
    *,
    names: Sequence[str] = (),
    below_mm: float = 0,
    least_width_mm: float = FULL_WIDTH_MM,
    pixels_per_mm: float = PIXELS_PER_MM,
) -> PaperFigure:
    """Rows of tiles, with a scale bar on the first.

    pixel_mm       the size of a pixel in the subject.
    names          one for each row, at its left.
    below_mm       room to leave for a key, which needs `least_width_mm`.
    pixels_per_mm  of paper.
    """
    gap, line_px = (round(mm * pixels_per_mm) for mm in (GAP_MM, LINE_MM))
    placed: list[tuple[Tile, int, int]] = []
    middles, bottom = [], 0
    for row in rows:
        title_lines = max(len(tile.title.splitlines()) for tile in row)
        top, left = bottom + gap + line_px * title_lines, 0
        for tile in row:
            placed.append((tile, left, top))
            left += tile.pixels.shape[1] + gap
        bottom = top + max(len(tile.pixels) for tile in row)
        middles.append((top + bottom) / 2)
    right = max(left + tile.pixels.shape[1] for tile, left, _ in placed)
    image = np.full((bottom, right, 3), 255, np.uint8)
    lines: dict[str, list[np.ndarray]] = {}
    for tile, left, top in placed:
        height, width = tile.pixels.shape[:2]
        image[top : top + height, left : left + width] = tile.pixels
        for colour, line in tile.lines.items():
            within = line.clip(-0.5, (width - 0.5, height - 0.5))
            lines.setdefault(colour, []).append(within + np.array([left, top]))

    names_mm = NAME_MM if names else 0
    width_mm, height_mm = right / pixels_per_mm, bottom / pixels_per_mm
    figure = PaperFigure(
        description, max(names_mm + width_mm, least_width_mm), height_mm + below_mm
    )
    axes = figure.axes_at(names_mm, 0, width_mm, height_mm)
    show(axes, image)
    for colour, parts in lines.items():
        axes.add_artist(Line2D(*joined(parts).T, color=colour, linewidth=0.6))
    for tile, left, top in placed:
        if tile.title:
            axes.text(left, top - pixels_per_mm, tile.title, size=7)
        if tile.note:
            height, width = tile.pixels.shape[:2]
            axes.text(left + width / 2, top + height / 2, tile.note, ha="center", va="center")
    for name, middle in zip(names, middles, strict=False):
        axes.text(-NAME_MM * pixels_per_mm, middle, name, va="center")
    first, left, top = min(placed, key=lambda place: bool(place[0].note))  # with a picture
    height, width = first.pixels.shape[:2]
    scale_bar(axes, (left, top + height), width, pixel_mm, pixels_per_mm)
    return figure


class _Picture(AxesImage):
    """Whole in SVG and PDF. For PNG, OpenCV scales it, several times faster than matplotlib."""

    def make_image(self, renderer: Any, magnification: float = 1, unsampled: bool = False) -> Any:
        left, bottom, right, top = np.multiply(
            self.get_window_extent().extents, magnification
        ).round()
        if unsampled or right <= left or top <= bottom:
            return super().make_image(renderer, magnification, unsampled)
        pixels = cv2.resize(np.asarray(self.get_array()), (int(right - left), int(top - bottom)))
        return pixels[::-1], left / magnification, bottom / magnification, IdentityTransform()


def show(axes: Axes, pixels: np.ndarray) -> None:
    """Fill the axes with (rows, columns, 3) bytes. Their coordinates are then its pixels."""
    axes.set_axis_off()
    height, width = pixels.shape[:2]
    picture = _Picture(axes, interpolation="none", origin="upper")
    picture.set_data(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA))
    axes.add_image(picture).set_clip_path(axes.patch)
    picture.set_extent((-0.5, width - 0.5, height - 0.5, -0.5))


def scale_bar(
    axes: Axes, corner: tuple[float, float], width_px: int, pixel_mm: float, pixels_per_mm: float
) -> None:
    """In white, above the lower left corner of a picture that is `width_px` wide."""
    lengths_mm = [length for length in (2, 5, 10) if length < 0.4 * width_px * pixel_mm]
    length_mm = max(lengths_mm, default=1)
    x, y = corner[0] + pixels_per_mm, corner[1] - 1.3 * pixels_per_mm
    ends = [x, x + length_mm / pixel_mm]
    axes.add_artist(Line2D(ends, [y, y], color="white", linewidth=1.4, solid_capstyle="butt"))
    axes.text(x, y - 0.8 * pixels_per_mm, f"{length_mm} mm", color="white", size=7)


def key(
    figure: PaperFigure,
    entries: Sequence[tuple[str, str, str]],
    left_mm: float = 0,
    above_mm: float = 0.5,
) -> None:
    """A legend at the figure's foot. An entry is a name, a colour, and "ring" or "line"."""
    looks: dict[str, dict] = {
        "line": {"linewidth": 2.5},
        "ring": {"linestyle": "", "marker": "o", "markersize": 5, "markerfacecolor": "#333333"},
    }
    figure.legend(
        [Line2D([], [], color=colour, **looks[look]) for _, colour, look in entries],
        [name for name, _, _ in entries],
        loc="lower left",
        bbox_to_anchor=(left_mm / figure.width_mm, above_mm / figure.height_mm),
        ncols=_key_columns(figure.width_mm - left_mm),
    )


def _key_columns(width_mm: float) -> int:
    return max(int(width_mm / KEY_COLUMN_MM), 1)


def key_height_mm(entries: int, width_mm: float = FULL_WIDTH_MM) -> float:
    return 3.0 + KEY_ROW_MM * math.ceil(entries / _key_columns(width_mm))
