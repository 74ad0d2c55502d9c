"""The subject's outline in a frame, to a fraction of a pixel."""

import cv2
import numpy as np

from fmtct.registration.geometry.camera import bin_frame
from fmtct.registration.geometry.images import (
    STEP_SPAN_PX,
    find_steps,
    log_glow,
    off_wall,
    profiles,
    steepest_rise,
    unbinned,
)
from fmtct.registration.geometry.rig import Edges

WORKING_PIXEL_MM = 0.2  # finer frames are binned towards this
EDGE_SPACING_MM = 1.3  # between the points that are kept of an outline
SHORTEST_EDGE_MM = 2.5  # shorter ones are markers, specks and noise
STRAIGHT_MM = 18.0  # a mouse is seldom straight for so long, and a rod or a bed is
NEARBY_MM = 2.5  # how far from tape the skin's glow is looked for
LINE_WIDTH_PX, LINE_STEP_RAD, LINE_STEPS = 0.5, np.radians(0.25), 20
LEAST_WHITE_RISE, LEAST_GLOW_RISE = 0.7, 1.0  # in the logarithm of the contrast


def find_edges(frame: np.ndarray, pixel_mm: float, view: int = 0, glowing: bool = False) -> Edges:
    """Where the wall ends in a white-light frame, or the light does if the subject is `glowing`.

    The subject may be darker or brighter than the wall. A holder's edges are among those found.
    """
    factor = max(1, int(WORKING_PIXEL_MM / pixel_mm))
    image, size_mm = bin_frame(frame.astype(np.float32), factor), pixel_mm * factor
    if glowing:
        contrast = log_glow(image)
        pixels, inward, _ = find_steps(contrast, LEAST_GLOW_RISE)
        linear = np.expm1(contrast)
    else:
        linear = off_wall(image)
        pixels, inward, levels = find_steps(np.arcsinh(linear), LEAST_WHITE_RISE)
        from_wall = np.sinh(levels[:, 0]) < 1
        pixels, inward = pixels[from_wall], inward[from_wall]

    drawn = np.zeros(image.shape, np.uint8)
    drawn[pixels[:, 1], pixels[:, 0]] = 1
    chains = cv2.connectedComponents(drawn)[1][pixels[:, 1], pixels[:, 0]]
    long = np.flatnonzero(np.bincount(chains)[chains] * size_mm > SHORTEST_EDGE_MM)
    # Each chain keeps one pixel in each cell of a coarse grid.
    cells = pixels[long] // max(1, round(EDGE_SPACING_MM / size_mm))
    chosen = long[np.unique(np.c_[cells, chains[long]] @ [1, 2**14, 2**28], return_index=True)[1]]
    pixels, inward = pixels[chosen], inward[chosen]

    points = pixels.astype(float)
    for _ in range(2):
        points += steepest_rise(linear, np.nan_to_num(points), inward)[0][:, None] * inward
    edges = Edges(unbinned(points, factor), np.full(len(points), view), -inward)
    return edges[np.isfinite(points[:, 0])]


def belied_by_glow(edges: Edges, glow: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Which edges of a white-light frame are not the skin's outline, to judge by its glow.

    The glow does not step at them. A dark patch has glowing skin outside it, and tape is dark
    though the skin near it glows.
    """
    level, reach_px = log_glow(glow), STEP_SPAN_PX * max(1, WORKING_PIXEL_MM / pixel_mm)
    inner, outer = profiles(level, edges.uv, edges.outward, reach_px * np.r_[-1, 1]).T
    box = np.ones((round(2 * NEARBY_MM / pixel_mm) + 1,) * 2, np.uint8)
    nearby = profiles(cv2.dilate(np.nan_to_num(level), box), edges.uv, edges.outward, np.zeros(1))
    telling = (outer > LEAST_GLOW_RISE) | (nearby[:, 0] - inner > 2 * LEAST_GLOW_RISE)
    return telling & (inner - outer < LEAST_GLOW_RISE)


def on_straight_lines(edges: Edges, pixel_mm: float) -> np.ndarray:
    """Which edges lie on a line with many others that face the same way, by Hough's transform."""
    points, normals = edges.uv / max(1, int(WORKING_PIXEL_MM / pixel_mm)), edges.outward
    directions = round(2 * np.pi / LINE_STEP_RAD)
    own = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) / LINE_STEP_RAD).astype(int)
    tried = (own[:, None] + np.arange(-LINE_STEPS, LINE_STEPS + 1)) % directions
    angles = tried * LINE_STEP_RAD
    offsets = (points[:, :1] * np.cos(angles) + points[:, 1:] * np.sin(angles)) / LINE_WIDTH_PX
    straight = np.zeros(len(points), bool)
    for phase in (0, 0.5):  # or a line could be split between two bins
        lines = np.floor(offsets + phase) * directions + tried
        _, line, votes = np.unique(lines, return_inverse=True, return_counts=True)
        straight |= (votes[line] > STRAIGHT_MM / EDGE_SPACING_MM).any(1)
    return straight
