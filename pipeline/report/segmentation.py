"""The organs on sections of the CT: a strip for the report, and a sheet for `fmtct segment`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fmtct.core.volume import Volume
from fmtct.pipeline.report import mosaic
from fmtct.pipeline.report.colours import BEAD, MARKER
from fmtct.pipeline.report.mosaic import Tile
from fmtct.pipeline.report.sections import (
    MARGIN_MM,
    Section,
    Tissue,
    Underlay,
    box_around,
    plane_across,
)
from fmtct.pipeline.report.style import PaperFigure, shortened, styled
from fmtct.registration.anatomy.model import LABELS, Anatomy, Bead

COLUMNS = 5
DESCRIPTION = "The organs on sections of the CT"
RING_ROOM_MM = 0.5  # so that a ring does not hide what it marks


@styled
def cross_sections(underlay: Underlay) -> PaperFigure:
    """One row of sections along the modelled part, with the organs' outlines."""
    axis, bounds_mm = underlay.long_axis, underlay.bounds_mm
    pixel_mm = _pixel_mm(bounds_mm, axis, mosaic.PIXELS_PER_MM)
    places_mm = _spread(bounds_mm, axis, COLUMNS)
    underlay = replace(underlay, tissues=underlay.organs)
    tiles = [_tile(underlay, axis, at_mm, pixel_mm, {}) for at_mm in places_mm]
    return _with_key([tiles], pixel_mm, mosaic.PIXELS_PER_MM, underlay.tissues, [])


@styled
def draw_segmentation(
    grey: Volume, anatomy: Anatomy, beads: list[Bead], colours: list[str]
) -> PaperFigure:
    """Ten sections across the body, one through each bead, and two along it each way.

    grey     the CT, with air at -1000 and soft tissue at 0.
    colours  one for each of `anatomy.tissues`.
    """
    labels = anatomy.labels
    # The distance to the skin changes least along the body.
    slopes = np.gradient(anatomy.skin_distance.values[::4, ::4, ::4])
    long_axis = int(np.argmin([np.abs(slope).mean() for slope in slopes]))
    tissues = [
        Tissue(name, (label,), colour)
        for (label, name), colour in zip(anatomy.tissues.items(), colours, strict=True)
    ]
    # All that the skin holds has one outline, in place of that of the tissue that fills the rest.
    tissues[0] = Tissue("body", tuple(anatomy.tissues), colours[0])
    body_mm = labels.part(box_around(labels.values > 0)).bounds_mm
    bounds_mm = body_mm + np.array([[-MARGIN_MM], [MARGIN_MM]])
    underlay = Underlay(grey, labels, tissues, bounds_mm, long_axis)
    organs = (labels.values > LABELS["bone"]) & (labels.values <= LABELS["kidney"])
    span_mm = labels.part(box_around(organs)).bounds_mm if organs.any() else body_mm
    across = [(long_axis, at) for at in _spread(span_mm, long_axis, 2 * COLUMNS)]
    through = [(long_axis, bead.centre_mm[long_axis]) for bead in beads[:COLUMNS]]
    along = [
        (axis, at_mm)
        for axis in {0, 1, 2} - {long_axis}
        for at_mm in np.interp([0.35, 0.6], [0, 1], span_mm[:, axis])
    ]
    markers = zip(anatomy.markers_mm, anatomy.marker_radii_mm, strict=True)
    balls = {
        BEAD: [(bead.centre_mm, bead.radius_mm + RING_ROOM_MM) for bead in beads],
        MARKER: [(centre_mm, radius_mm + RING_ROOM_MM) for centre_mm, radius_mm in markers],
    }
    pixels_per_mm = 2 * mosaic.PIXELS_PER_MM
    pixel_mm = _pixel_mm(bounds_mm, long_axis, pixels_per_mm)
    rows = [
        [_tile(underlay, axis, at_mm, pixel_mm, balls) for axis, at_mm in row]
        for row in (across[:COLUMNS], across[COLUMNS:], through, along)
        if row
    ]
    rings = [("bead", BEAD, "ring"), ("skin marker", MARKER, "ring")]
    return _with_key(rows, pixel_mm, pixels_per_mm, tissues, rings)


def _spread(bounds_mm: np.ndarray, axis: int, count: int) -> np.ndarray:
    return np.linspace(bounds_mm[0, axis], bounds_mm[1, axis], count + 2)[1:-1]


def _pixel_mm(bounds_mm: np.ndarray, long_axis: int, pixels_per_mm: float) -> float:
    """So that `COLUMNS` cross-sections fill the page's width."""
    widest_mm = np.delete(np.ptp(bounds_mm, axis=0), long_axis).max()
    return widest_mm / int(mosaic.tile_width_mm(COLUMNS) * pixels_per_mm)


def _tile(
    underlay: Underlay,
    axis: int,
    at_mm: float,
    pixel_mm: float,
    balls: dict[str, list[tuple[np.ndarray, float]]],
) -> Tile:
    section = Section.of_box(plane_across(axis), underlay.bounds_mm, at_mm, pixel_mm)
    outlines = section.outlines(underlay.labels, underlay.tissues)
    lines = {tissue.colour: line for tissue, line in outlines.items()}
    lines |= {colour: section.rings(some) for colour, some in balls.items()}
    pixels = section.greys(underlay.ct)
    if section.plane.across == underlay.long_axis:  # stand the body upright, to fit its row
        pixels, lines = pixels.swapaxes(0, 1), {c: line[:, ::-1] for c, line in lines.items()}
    return Tile(pixels, section.place, lines)


def _with_key(
    rows: list[list[Tile]],
    pixel_mm: float,
    pixels_per_mm: float,
    tissues: Sequence[Tissue],
    rings: list[tuple[str, str, str]],
) -> PaperFigure:
    entries = [(shortened(tissue.name, 10), tissue.colour, "line") for tissue in tissues] + rings
    below_mm = mosaic.key_height_mm(len(entries))
    figure = mosaic.mosaic(
        DESCRIPTION, rows, pixel_mm, below_mm=below_mm, pixels_per_mm=pixels_per_mm
    )
    if entries:
        mosaic.key(figure, entries)
    return figure
