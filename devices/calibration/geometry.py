"""The camera's lens and its place about the rotation axis, from a board on the stage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from fmtct.core.errors import InputError
from fmtct.devices.calibration.board import ordered_like
from fmtct.registration.geometry.camera import USUAL_DISTANCE_MM, Camera, Flip
from fmtct.registration.geometry.transforms import (
    Rigid,
    StagePosition,
    aligning_poses,
    rotation_about,
)

LEAST_VIEWS, LEAST_SWEEP_DEG = 5, 40
WORST_FIT_PX, WORST_FIT_MM = 1.0, 0.1  # the fit fails if its RMS error is beyond both
UPSIDE_DOWN_COSINE = 0.5  # between the frame's downward direction and the scanner's upward one
SCOUTING_STEPS = 4  # enough to tell which way up the camera is
MOST_STEPS = 200  # a board that is well off the axis takes about 50
CORNER_NOISE_PX = 0.1  # weighs the corners against the priors

# The unknowns, all 0 at the first guess:
#   LENS   logs of the distance, the zoom and fy / fx; the principal point (u, v), as a share of the
#          frame from its centre; and k1 and k2
#   TURN   the camera's rotation vector
#   BOARD  the board's rotation vector and shift
LENS, TURN, BOARD, UNKNOWNS = slice(0, 7), slice(7, 10), slice(10, 16), 16
LENS_LIMITS = (3, 2, 1, 1, 1, 20, 20)  # far beyond any lens: they only keep a wild step finite
# A narrow lens shows little of its principal point or of k2, and then they matter little.
LENS_PRIOR_SIGMAS = np.array([np.inf, np.inf, np.inf, 0.05, 0.05, np.inf, 1.0])


@dataclass(frozen=True)
class Geometry:
    camera: Camera
    error_px: float  # RMS, of the corners
    corners_mm: np.ndarray  # the board's, (n, 3), in the stage frame

    def on_board(self, pixel: np.ndarray, position: StagePosition) -> np.ndarray:
        """The point of the board's plane that a pixel (u, v) shows, in the scanner frame."""
        corners = position.stage_to_scanner.apply(self.corners_mm)
        centre = corners.mean(0)
        normal = np.linalg.svd(corners - centre, full_matrices=False)[2][2]
        origin, ray = self.camera.position_mm, self.camera.rays(pixel)
        return origin + ray * ((centre - origin) @ normal) / (ray @ normal)


@dataclass(frozen=True)
class _Model:
    """The first guess of the camera, from which the unknowns count."""

    shape: tuple[int, int]
    flip: Flip
    pixel_mm: float
    azimuth_rad: float
    height_mm: float
    roll_rad: float

    def camera(self, unknowns: np.ndarray) -> Camera:
        log_distance, log_zoom, log_aspect, centre_u, centre_v, k1, k2 = unknowns[LENS]
        distance = USUAL_DISTANCE_MM * np.exp(log_distance)
        fx, fy = distance / self.pixel_mm * np.exp([log_zoom, log_zoom + log_aspect])
        cx, cy = (np.array([centre_u, centre_v]) + 0.5) * self.shape[::-1] - 0.5
        around = rotation_about(np.array([0, 0, self.azimuth_rad]))
        roll = rotation_about(np.array([self.roll_rad, 0, 0]))
        back, _, up = (around @ rotation_about(unknowns[TURN]) @ roll).T
        position = around @ [distance, 0, self.height_mm]
        matrix, distortion = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], [k1, k2, 0, 0, 0]
        return Camera.looking_at(
            matrix, distortion, position, position - back, up, self.shape, self.flip
        )


def fit_geometry(
    grids: Sequence[np.ndarray],
    positions: Sequence[StagePosition],
    square_mm: float,
    shape: tuple[int, int],
    flip: Flip = None,
    bearing_mm: Sequence[float] = (1, 0, 0),
) -> Geometry:
    """Fit one camera, and one pose of the board on the stage, to the board's corners.

    grids       the corners (u, v) in each view, (rows, columns, 2).
    positions   the stage's, in each view. They are taken as exact.
    square_mm   the side of a square.
    shape       rows and columns of a frame.
    flip        how the frames are mirrored.
    bearing_mm  a point that gives the camera its azimuth and height, which no frame shows.
    """
    _require_sweep(positions)
    outlines = [grid[[0, 0, -1, -1], [0, -1, -1, 0]].astype(np.float32) for grid in grids]
    areas = [cv2.contourArea(outline) for outline in outlines]
    frontal, (rows, columns) = int(np.argmax(areas)), grids[0].shape[:2]
    seen = np.array([ordered_like(grid, grids[frontal]).reshape(-1, 2) for grid in grids])
    board = square_mm * np.array([(row, column, 0.0) for row, column in np.ndindex(rows, columns)])
    pixel_mm = square_mm * np.sqrt((rows - 1) * (columns - 1) / areas[frontal])
    azimuth = np.arctan2(bearing_mm[1], bearing_mm[0])
    models = [
        _Model(shape, flip, pixel_mm, azimuth, bearing_mm[2], roll)
        for roll in np.radians([0, 90, -90, 180])
    ]
    costs = [_fit(one, board, seen, positions, frontal, SCOUTING_STEPS)[0].cost for one in models]
    model = models[np.argmin(costs)]
    fit, corners_mm = _fit(model, board, seen, positions, frontal, MOST_STEPS)
    camera, error_px = model.camera(fit.x), float(np.sqrt(2 * np.mean(fit.fun[: seen.size] ** 2)))
    mix_up = "the rotation may be reversed, or the frames mirrored"
    if error_px > max(WORST_FIT_PX, WORST_FIT_MM / pixel_mm):
        raise InputError(
            f"the corners fit only to {error_px:.1f} px: {mix_up}, or the board moved on the stage",
            "Check angle_deg, lift_mm, board.square_mm and flip",
        )
    # At one lift, either mistake fits as well as the truth, with the camera turned over.
    one_lift = len({position.lift_mm for position in positions}) == 1
    if one_lift and camera.scanner_to_camera.rotation[1, 2] > UPSIDE_DOWN_COSINE:
        raise InputError(
            f"the camera seems to be upside down, but {mix_up}",
            "Check angle_deg and flip. If it is upside down, add views at another lift_mm",
        )
    return Geometry(camera, error_px, corners_mm)


def _require_sweep(positions: Sequence[StagePosition]) -> None:
    angles_deg = [position.angle_deg for position in positions]
    apart_deg = [abs(math.remainder(a - b, 360)) for a, b in combinations(angles_deg, 2)]
    if len(positions) < LEAST_VIEWS or round(max(apart_deg)) < LEAST_SWEEP_DEG:
        raise InputError(
            f"the whole board shows in {len(positions)} views: too few, or too narrow a sweep",
            f"Give {LEAST_VIEWS} or more over at least {LEAST_SWEEP_DEG}°, "
            "and count board.corners where squares meet",
        )


def _fit(
    model: _Model,
    board_mm: np.ndarray,
    seen: np.ndarray,
    positions: Sequence[StagePosition],
    frontal: int,
    steps: int,
) -> tuple[OptimizeResult, np.ndarray]:
    """Minimise Σ |projected corner − seen|² + Σ (corner noise × lens unknown / its prior σ)².

    Gives the fit, and the corners in the stage frame. The board, (n, 3), starts on the axis, facing
    the camera in the view `frontal`. `seen` is (views, n, 2).
    """
    first = model.camera(np.zeros(UNKNOWNS))
    facing = first.position_mm + USUAL_DISTANCE_MM * first.rays(seen[frontal])
    on_stage = positions[frontal].stage_to_scanner.inverse().apply(facing)
    pose = aligning_poses(board_mm[None], on_stage[None])[0]
    start_mm, pivot_mm = board_mm @ pose[:, :3].T + pose[:, 3], on_stage.mean(0)
    stages = np.array([position.stage_to_scanner.matrix for position in positions])  # each [R, t]
    still = Rigid("stage", "stage", np.eye(3), np.zeros(3))

    def placed(unknowns: np.ndarray) -> np.ndarray:
        return still.nudged(unknowns[BOARD], pivot_mm).apply(start_mm)

    def misses(unknowns: np.ndarray) -> np.ndarray:
        in_scanner = placed(unknowns) @ stages[..., :3].mT + stages[:, None, :, 3]
        misses_px = model.camera(unknowns).project(in_scanner) - seen
        return np.r_[misses_px.ravel(), CORNER_NOISE_PX * unknowns[LENS] / LENS_PRIOR_SIGMAS]

    limits = np.full(UNKNOWNS, np.inf)
    limits[LENS] = LENS_LIMITS
    fit = least_squares(
        misses, np.zeros(UNKNOWNS), bounds=(-limits, limits), x_scale="jac", max_nfev=steps
    )
    return fit, placed(fit.x)
