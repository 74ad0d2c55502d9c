"""The laser's beam, as the line through its spots on the board."""

from collections.abc import Sequence

import cv2
import numpy as np

from fmtct.core.errors import InputError
from fmtct.devices.calibration.geometry import Geometry
from fmtct.devices.correction.noise import robust_variance
from fmtct.registration.geometry.transforms import StagePosition, rotation_about

LEAST_SIGMAS = 20  # of the spot's peak, above the frame's noise
CORE_SHARE = 0.25  # of the peak: the light below this is the paper's halo
LEAST_SPAN_MM = 8.0  # along the beam. An error of 0.1 mm in a spot then turns it by under 1°
WORST_MISS_MM = 0.3  # of any spot from the line
WORST_AZIMUTH_DEG = 45  # between the beam and the azimuth that was given
STAND_OFF_MM = 100.0  # a collimated beam has no origin, so any point outside the subject serves


def find_spot(frame: np.ndarray) -> np.ndarray:
    """The centroid (u, v) of the brightest patch of a frame, (rows, columns)."""
    light = cv2.medianBlur(frame, 3) - np.median(frame)
    if light.max() < LEAST_SIGMAS * np.sqrt(robust_variance(frame)):
        raise InputError("it shows no laser spot", "Take it with the laser on the board, and alone")
    core = np.maximum(light - CORE_SHARE * light.max(), 0)
    _, patches = cv2.connectedComponents((core > 0).astype(np.uint8))
    moments = cv2.moments(core * (patches == patches.flat[light.argmax()]))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def fit_beam(
    geometry: Geometry,
    spots: Sequence[np.ndarray],
    positions: Sequence[StagePosition],
    azimuth_deg: float,
) -> tuple[np.ndarray, np.ndarray]:
    """A point of the beam and its direction, in the scanner frame.

    spots        (u, v) for each of `positions`.
    azimuth_deg  roughly, the angle about the axis from the camera to the laser.
    """
    points = np.array([geometry.on_board(*seen) for seen in zip(spots, positions, strict=True)])
    centre = points.mean(0)
    direction = np.linalg.svd(points - centre)[2][0]  # the points' principal axis
    along = (points - centre) @ direction
    miss_mm = np.linalg.norm(points - centre - np.outer(along, direction), axis=1).max()
    if np.ptp(along) < LEAST_SPAN_MM:
        raise InputError(
            f"the laser's spots span only {np.ptp(along):.1f} mm of its beam",
            "Fix the board 5 to 10 mm off the axis, and add spots with it turned by 180°",
        )
    if miss_mm > WORST_MISS_MM:
        raise InputError(
            f"one of the laser's spots lies {miss_mm:.1f} mm off the line through them",
            "Check their angle_deg and lift_mm, and that the board has not moved since its views",
        )
    to_camera = geometry.camera.position_mm * [1, 1, 0]
    to_laser = rotation_about(np.array([0, 0, np.radians(azimuth_deg)])) @ to_camera
    cosine = direction @ to_laser / np.linalg.norm(to_laser)
    if abs(cosine) < np.cos(np.radians(WORST_AZIMUTH_DEG)):
        raise InputError(
            f"the beam does not come from near laser.azimuth_deg, {azimuth_deg:g}",
            "Give the angle about the axis from the camera to the laser, 180 if they face",
        )
    direction *= -np.sign(cosine)  # away from the laser
    return centre - STAND_OFF_MM * direction, direction
