"""A laser's axis, from what the scan says of it to the body as it was seen."""

from dataclasses import dataclass

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.rays import skin_normals
from fmtct.registration.geometry.transforms import UP, Rigid, StagePosition, across, unit

SPOT_TOLERANCE_MM = 2.0  # how far from the skin a point that was placed by hand may lie
STAND_OFF_MM = 100.0  # from the rotation axis, for a laser of which only the azimuth is known


@dataclass(frozen=True)
class BeamAxis:
    origin_mm: np.ndarray
    direction: np.ndarray
    offset_axes: np.ndarray  # (2, 3): to the beam's left, and up


def axis_from_position(position_mm: np.ndarray, direction: np.ndarray, to_body: Rigid) -> BeamAxis:
    """`position_mm` and `direction` are in the scanner frame, which `to_body` leads from."""
    direction = unit(direction)
    left = unit(np.cross(UP, direction)) if direction[:2].any() else across(direction)[0]
    axes = np.array([left, np.cross(direction, left)])
    return BeamAxis(to_body.apply(position_mm), to_body.turn(direction), to_body.turn(axes))


def axis_from_azimuth(azimuth_deg: float, camera: Camera, to_body: Rigid) -> BeamAxis:
    """A level beam through the rotation axis, at the camera's height, so far round from it."""
    to_camera = unit(camera.position_mm * (1 - UP))
    outward = StagePosition(azimuth_deg).stage_to_scanner.turn(to_camera)
    return axis_from_position(camera.position_mm * UP + STAND_OFF_MM * outward, -outward, to_body)


def axis_from_spot(skin: Volume, spot_mm: np.ndarray, direction: np.ndarray | None) -> BeamAxis:
    """A beam that meets the skin at a spot: head-on, unless its `direction` leads in there."""
    beyond_mm = np.linalg.norm(spot_mm - np.clip(spot_mm, *skin.bounds_mm))
    if (off_mm := abs(skin.sample(spot_mm[None])[0]) + beyond_mm) > SPOT_TOLERANCE_MM:
        raise InputError(
            f"laser.spot_mm {spot_mm.round(2).tolist()} lies {off_mm:.1f} mm from the skin",
            "Give a point on the skin, in the CT's own LPS coordinates",
        )
    for _ in range(4):  # onto the skin
        spot_mm = spot_mm - skin.sample(spot_mm[None])[0] * skin_normals(skin, spot_mm)
    normal = skin_normals(skin, spot_mm)
    along = direction if direction is not None and direction @ normal < 0 else -normal
    return BeamAxis(spot_mm - SPOT_TOLERANCE_MM * along, along, np.zeros((2, 3)))
