"""A view's laser: its own keys over the scanner's."""

import math
from collections.abc import Iterator

from fmtct.io.scan.manifest import Laser
from fmtct.io.scan.scanner_file import CameraSettings, Scanner


def laser_of(view_laser: Laser, scanner: Scanner) -> Laser:
    """Merge the two. A view that aims the beam in one way drops the scanner's other way.

    Of the result, the first of these that is set places the beam: `spot_mm`; `position_mm` with
    `direction`; `azimuth_deg`.
    """
    shared = scanner.laser.given() if scanner.laser else {}
    if view_laser.azimuth_deg is not None:
        shared = {key: shared[key] for key in shared.keys() - {"position_mm", "direction"}}
    elif view_laser.direction:
        shared.pop("azimuth_deg", None)
    laser = view_laser.model_copy(update=shared | view_laser.given())
    if laser.position_mm and laser.azimuth_deg is not None and not scanner.camera.pixel_mm:
        direction = _towards_axis(laser.azimuth_deg, scanner.camera)
        return laser.model_copy(update={"direction": direction, "azimuth_deg": None})
    return laser


def laser_faults(lasers: dict[int, Laser | None], scanner: Scanner) -> Iterator[tuple[str, str]]:
    """Causes and remedies, for the merged lasers of a scan's views."""
    lit, calibrated = {view: own for view, own in lasers.items() if own}, scanner.camera.matrix

    def placed(laser: Laser) -> bool:
        aimed = calibrated and laser.position_mm and laser.direction
        return bool(laser.spot_mm or laser.needs_frames or aimed)

    if unplaced := [view for view, own in lit.items() if not placed(own)]:
        beam = "laser.position_mm and laser.direction"
        other = f"or {beam}" if calibrated else f"since {beam} need a calibrated camera"
        yield (
            f"nothing says where the laser is in views {unplaced}",
            f"Give laser.azimuth_deg in the scanner file (180 if it faces the camera), {other}. "
            "For a source that glows by itself, give each view `laser: null`",
        )
    if len({"power_mw" in own.given() for own in lit.values()}) > 1:
        yield "only some views give laser.power_mw", "Give it in the scanner file too"


def _towards_axis(azimuth_deg: float, camera: CameraSettings) -> tuple[float, float, float]:
    assert camera.position_mm
    x_mm, y_mm, _ = camera.position_mm
    azimuth = math.atan2(y_mm, x_mm) + math.radians(azimuth_deg)
    return -math.cos(azimuth), -math.sin(azimuth), 0.0
