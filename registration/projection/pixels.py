"""Pixels onto the skin."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.images import off_wall
from fmtct.registration.geometry.rays import first_hit, is_blocked, meets_body, skin_normals
from fmtct.registration.geometry.transforms import Rigid
from fmtct.registration.projection.shadows import sides_of_steps

CLUTTER_MARGIN_MM = 0.3  # for the blur of the lens, the error of the pose and a marker's shadow
BACKGROUND_MARGIN_MM = 1.5
SPARSE_PIXELS = 4  # the side of a block of pixels for which one ray is tested
FOLD_MARGIN_MM = 0.7  # the light steps at a fold too, with nothing in its way
FOLD_PIXELS = 12  # a step in depth of this many pixel sizes parts a limb from the skin behind it


@dataclass(frozen=True)
class SkinPixels:
    """The pixels of one view that show bare skin, in the order of `frame[shown]`."""

    shown: np.ndarray  # (rows, columns), boolean
    points_mm: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3), outward
    camera_mm: np.ndarray  # (3,)
    outline: list[np.ndarray]  # of all the skin that the CT shows: closed lines of (u, v)
    background: np.ndarray  # (rows, columns), true where clearly neither subject nor holder shows


def skin_pixels(
    anatomy: Anatomy,
    camera: Camera,
    ct_to_scanner: Rigid,
    white: np.ndarray | None = None,
    excitation: np.ndarray | None = None,
) -> SkinPixels:
    """Where each pixel first meets the skin of `anatomy`, which is the subject as it was seen.

    Left out are pixels on or next to clutter, an outline or a fold. The view's frames, binned as
    `camera` is, also show what the CT does not: `excitation` what hides the skin, and `white` what
    is not the wall.
    """
    skin, pixel_mm, to_ct = anatomy.skin_distance, camera.pixel_mm, ct_to_scanner.inverse()
    origin, directions = to_ct.apply(camera.position_mm), to_ct.turn(camera.pixel_rays)
    occupied = _sparsely(partial(meets_body, skin, origin), directions)
    near = _grown(occupied, SPARSE_PIXELS)
    depths = np.full(camera.shape, np.nan)
    depths[near] = first_hit(skin, origin, directions[near])
    on_skin = np.isfinite(depths)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    depth_steps = cv2.morphologyEx(np.nan_to_num(depths), cv2.MORPH_GRADIENT, cross)
    smooth = on_skin & (depth_steps < FOLD_PIXELS * pixel_mm)
    hidden = is_blocked(anatomy.clutter, origin, directions, depths)
    if excitation is not None:
        folds = ~smooth & ~_grown(~on_skin, 1)
        dark, lit = sides_of_steps(excitation, _grown(folds, FOLD_MARGIN_MM / pixel_mm))
        hidden |= dark & on_skin
        occupied |= lit
    if white is not None:
        occupied |= cv2.blur(np.nan_to_num(off_wall(white)), (3, 3)) > 1
    else:
        occupied |= _sparsely(partial(is_blocked, anatomy.clutter, origin), directions)
    shown = smooth & ~_grown(hidden, CLUTTER_MARGIN_MM / pixel_mm + 0.25)
    points = origin + depths[shown, None] * directions[shown]
    background = ~_grown(occupied, BACKGROUND_MARGIN_MM / pixel_mm)
    normals = skin_normals(skin, points)
    return SkinPixels(shown, points, normals, origin, _outline(on_skin), background)


def _sparsely(test: Callable[[np.ndarray], np.ndarray], directions: np.ndarray) -> np.ndarray:
    """A test of rays, (rows, columns), that is made for only one in each block of pixels."""
    rows, columns = (np.arange(count) // SPARSE_PIXELS for count in directions.shape[:2])
    return test(directions[::SPARSE_PIXELS, ::SPARSE_PIXELS])[np.ix_(rows, columns)]


def _grown(mask: np.ndarray, reach_px: float) -> np.ndarray:
    reach = max(1, round(reach_px))
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) < reach + 0.5
    return cv2.dilate(mask.astype(np.uint8), disc.astype(np.uint8)) > 0


def _outline(covered: np.ndarray) -> list[np.ndarray]:
    # Contours run through the outermost pixels' centres. A finer grid brings them to the edges.
    finer = cv2.resize(covered.astype(np.uint8), None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
    contours = cv2.findContours(finer, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    lines = [(cv2.approxPolyDP(contour, 3, closed=True)[:, 0] - 1.5) / 4 for contour in contours]
    return [np.vstack([line, line[:1]]) for line in lines]
