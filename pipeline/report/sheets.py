"""Contact sheets: the views' frames, pose and fit, side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize, to_rgb

from fmtct.pipeline.report import mosaic
from fmtct.pipeline.report.colours import BEAD, MARKER, NO_DATA, REJECTED
from fmtct.pipeline.report.mosaic import Tile
from fmtct.pipeline.report.sections import GREY_MASK, joined, levels, palette, ring, simplified
from fmtct.pipeline.report.style import BAR_ROOM_MM, PaperFigure, styled
from fmtct.pipeline.results.evidence import ViewEvidence
from fmtct.reconstruction.outputs import ChannelFit
from fmtct.registration.pose.posture import Posture

MOST_VIEWS, MOST_POSES = 24, 18  # on a sheet, which then fits a page
DECADES = 3  # of light that the colours span
CLEAR_OF_NOISE = 10  # standard deviations; a dimmer reading's residual is relative to this much
READING_REACH_MM = 2.2  # a reading colours the skin this far around it
PHOTOGRAPH_WHITE = 168  # of 255, so that marks show on it


@dataclass(frozen=True)
class _Window:
    """The part of a view's frames that holds the subject, shrunk to a tile."""

    view: ViewEvidence
    centre_px: np.ndarray
    zoom: float
    size: tuple[int, int]

    @property
    def title(self) -> str:
        return f"{self.view.index} · {self.view.angle_deg:z.0f}°"

    @property
    def pixel_mm(self) -> float:
        return self.view.camera.pixel_mm / self.zoom

    def place(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.centre_px) * self.zoom + np.divide(self.size, 2)

    def crop(self, frame: np.ndarray | None) -> np.ndarray:
        if frame is None:
            return np.full(self.size[::-1], np.nan, np.float32)
        affine = np.column_stack([self.zoom * np.eye(2), self.place(np.zeros(2))])
        return cv2.warpAffine(frame.astype(np.float32), affine, self.size, borderValue=np.nan)


def shown_views(views: Sequence[ViewEvidence]) -> list[int]:
    """Which views a sheet of light shows: all, or `MOST_VIEWS` that are evenly spaced."""
    return _evenly(len(views), MOST_VIEWS)


@styled
def light_sheet(
    views: Sequence[ViewEvidence], fit: ChannelFit, channel: str, posture: Posture
) -> PaperFigure:
    """One channel's frames, and its readings: measured, predicted and residual.

    The excitation's sheet follows the fluorescence's. It is half as tall, and shares its key.
    """
    shown = shown_views(views)
    columns = _columns(len(shown), 12)
    size_mm = mosaic.tile_width_mm(columns, named=True), 26 if columns == len(shown) else 20
    windows = _windows([views[i] for i in shown], *size_mm)
    light = ScalarMappable(LogNorm(100 / 10**DECADES, 100), "viridis")
    residual = ScalarMappable(Normalize(-50, 50), "RdBu_r")
    frames = np.array([window.crop(getattr(window.view, channel)) for window in windows])
    nearest = np.array(
        [
            _nearest_reading(window, fit, np.flatnonzero(fit.view == index), posture)
            for window, index in zip(windows, shown, strict=True)
        ]
    )
    percent = 100 / brightest(fit.measured)
    floor = np.maximum(CLEAR_OF_NOISE * fit.noise, np.finfo(np.float32).tiny)
    residuals = 100 * (fit.measured - fit.predicted) / np.maximum(fit.predicted, floor)
    whole = channel == "fluorescence"
    readings = {
        "Measured": (percent * fit.measured, light),
        "Predicted": (percent * fit.predicted, light),
        "Residual": (residuals, residual),
    }
    pictures = {"Frame": _painted(100 / brightest(frames[:, ::2, ::2]) * frames, light)} | {
        name: _painted(np.append(values, np.nan), colours).take(nearest, axis=0)
        for name, (values, colours) in readings.items()
        if whole or name == "Residual"
    }
    bands = mosaic.bands(range(len(shown)), columns)
    rows = [
        [Tile(row[i], windows[i].title if name == "Frame" else "") for i in band]
        for band in bands
        for name, row in pictures.items()
    ]
    figure = mosaic.mosaic(
        f"The {channel} light of each view, against the model's",
        rows,
        windows[0].pixel_mm,
        names=list(pictures) * len(bands),
        below_mm=BAR_ROOM_MM if whole else 0,
    )
    if whole:
        figure.colour_bar(light, "Light (% of the brightest)", mosaic.NAME_MM + 3)
        figure.colour_bar(residual, "Residual (% of predicted)", mosaic.NAME_MM + 75, extend="both")
    return figure


@styled
def pose_sheet(views: Sequence[ViewEvidence]) -> PaperFigure:
    """The outline and the landmarks at each stage position, however many views share it."""
    by_position: dict[tuple[float, float], ViewEvidence] = {}
    for view in sorted(views, key=lambda view: (view.white is None, not view.landmarks)):
        by_position.setdefault((view.angle_deg, view.lift_mm), view)
    poses = sorted(by_position.values(), key=lambda view: view.index)
    poses = [poses[index] for index in _evenly(len(poses), MOST_POSES)]
    columns = _columns(len(poses), 9 if len(poses) > 12 else 6)
    windows = _windows(poses, mosaic.tile_width_mm(columns), 60 if len(poses) < 4 else 42)
    tiles = [Tile(_photograph(window), window.title, _pose_marks(window)) for window in windows]
    return mosaic.mosaic("The pose in each view", mosaic.bands(tiles, columns), windows[0].pixel_mm)


def brightest(values: np.ndarray) -> float:
    """Nearly the largest, so that no stray pixel sets a scale."""
    positive = values[values > 0]
    return float(np.quantile(positive, 0.999)) if len(positive) else 1.0


def _evenly(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _columns(count: int, most: int) -> int:
    """So that the bands are of like length."""
    return math.ceil(count / math.ceil(count / most))


def _windows(views: Sequence[ViewEvidence], width_mm: float, height_mm: float) -> list[_Window]:
    """All of one size and scale, each about its own view's outline, within a size on paper."""
    boxes = []
    for view in views:
        corner = np.array(view.fluorescence.shape[::-1]) - 1
        points = np.vstack(view.outline or [np.zeros(2), corner]).clip(0, corner)
        boxes.append((points.min(axis=0), points.max(axis=0)))
    extent_px = 1.08 * np.ptp(boxes, axis=1).max(axis=0) + 2
    zoom = float((mosaic.PIXELS_PER_MM * np.array([width_mm, height_mm]) / extent_px).min())
    # Never so narrow that a title runs into the next.
    width = max(extent_px[0] * zoom, mosaic.PIXELS_PER_MM * min(width_mm, 14))
    size = int(width), max(int(extent_px[1] * zoom), 1)
    return [
        _Window(view, np.mean(box, axis=0), zoom, size)
        for view, box in zip(views, boxes, strict=True)
    ]


def _nearest_reading(
    window: _Window, fit: ChannelFit, readings: np.ndarray, posture: Posture
) -> np.ndarray:
    """For each pixel of the tile, the reading that it shows, or -1."""
    view, nearest = window.view, np.full(window.size[::-1], -1)
    if not (len(readings) and view.outline):
        return nearest
    outline = [np.rint(window.place(line)).astype(np.int32) for line in view.outline]
    on_skin = cv2.fillPoly(np.zeros(nearest.shape, np.uint8), outline, 1) > 0
    scanner_mm = view.ct_to_scanner.apply(posture.to_seen(fit.points_mm[readings]))
    pixels = np.rint(window.place(view.camera.project(scanner_mm))).astype(int)
    columns, rows = pixels.clip(0, np.subtract(window.size, 1)).T
    nearest[rows, columns] = readings
    distance, seed = cv2.distanceTransformWithLabels(
        (nearest < 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    reached = on_skin & (distance * window.pixel_mm < READING_REACH_MM)
    return np.where(reached, nearest[nearest >= 0][seed.astype(int) - 1], -1)


def _painted(values: np.ndarray, colours: ScalarMappable) -> np.ndarray:
    pixels = palette(colours)[:, :3].take(levels(values, colours), axis=0)
    pixels[np.isnan(values)] = np.multiply(255, to_rgb(NO_DATA))
    return pixels


def _photograph(window: _Window) -> np.ndarray:
    """The white-light frame, or else what stands in for it."""
    view = window.view
    frames = view.white, view.excitation, view.fluorescence
    frame = window.crop(next(frame for frame in frames if frame is not None))
    brightness = np.sqrt(np.fmax(frame, 0) / brightest(frame[::3, ::3])).clip(max=1)
    greys = (PHOTOGRAPH_WHITE * brightness).astype(np.uint8) & GREY_MASK
    return cv2.cvtColor(greys, cv2.COLOR_GRAY2RGB)


def _pose_marks(window: _Window) -> dict[str, np.ndarray]:
    lines: dict[str, list[np.ndarray]] = {
        BEAD: [simplified(window.place(line), 0.4) for line in window.view.outline]
    }
    for mark in window.view.landmarks:
        seen, predicted = window.place(np.array([mark.seen_px, mark.predicted_px]))
        drawn = ring(seen, 4.5, 10), np.array([seen, predicted]), ring(predicted, 0.6, 4)
        lines.setdefault(REJECTED if mark.rejected else MARKER, []).extend(drawn)
    return {colour: joined(parts) for colour, parts in lines.items()}
