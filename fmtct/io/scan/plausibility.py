"""Values that no scanner has, and that mostly come from another unit.

Each range is wider than any instrument needs, so that a true value is never refused.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fmtct.core.errors import InputError
from fmtct.io.scan.manifest import Laser

if TYPE_CHECKING:
    from fmtct.io.scan.folder import Scan

RANGES = {  # key: least, most, and what to give
    "transmission": (0, 1, "a share of 1 at most, not a percentage"),
    "exposure_s": (0, 3600, "seconds, not milliseconds"),
    "em_gain": (1, 10_000, "the factor by which the camera multiplies"),
    "wavelength_nm": (250, 2500, "nanometres"),
    "bandwidth_nm": (0.5, 1000, "nanometres"),
    "diameter_mm": (0.01, 300, "millimetres"),
    "pixel_mm": (0.005, 3, "the millimetres that a pixel covers at the rotation axis"),
    "weight_g": (1, 1000, "grams"),
}
LONGEST_LIT_S = 600  # only a source that glows by itself is exposed for longer
LONGEST_TRAVEL_MM = 500
NEAREST_LASER_MM = 5  # from the scanner's origin; nearer than this it stands inside the subject
FIELD_OF_VIEW_MM = (8, 2000)
SMALLEST_CAMERA_PX = 64  # a smaller frame is a cut-out, and may show any part of the view
OTHER_BINNINGS = (1 / 4, 1 / 2, 2, 3, 4, 8)
FIXED_VIEW_DEG = 0.5  # a still stage's encoder readings differ by far less
CENTRED = 0.08  # how near a principal point lies to the sensor's middle, relative to that


def implausible_values(scan: "Scan") -> Iterator[InputError]:
    """What the manifest and the scanner file alone show to be impossible."""
    faults = list(_out_of_range(scan))
    yield from faults
    if not any("wavelength_nm" in fault.cause for fault in faults):
        yield from _filter_problems(scan)
    yield from _stage_problems(scan)
    for view in scan.views:
        if view.laser and not view.laser.spot_mm:
            own = scan.manifest.views[view.index].laser
            aims = own and own.given().keys() & {"position_mm", "direction", "azimuth_deg"}
            yield from _aim_problems(view.laser, scan.path if aims else scan.manifest.scanner)


def camera_problems(scan: "Scan", size: tuple[int, ...]) -> Iterator[InputError]:
    """A camera that does not suit frames of this size, (rows, columns)."""
    camera, file = scan.scanner.camera, scan.manifest.scanner
    if min(size, default=0) < SMALLEST_CAMERA_PX:
        return
    if camera.matrix:
        (_, _, u), (_, _, v), _ = camera.matrix
        # 1 where the principal point lies in the middle of the frame.
        scales = (np.array([v, u]) + 0.5) / (np.array(size) / 2)
        for factor in OTHER_BINNINGS:
            if np.allclose(scales, factor, rtol=CENTRED):
                cause = f"camera.matrix is for frames {factor:g} times as wide as this scan's"
                remedy = "Give it for the binning of the fluorescence frames"
                yield InputError(cause, remedy, file)
        remedy = "Give camera.position_mm in millimetres, and camera.matrix in pixels"
    else:
        remedy = f"For camera.pixel_mm, give {RANGES['pixel_mm'][2]}, not its size on the sensor"
    across_mm = camera.pixel_at_axis_mm * max(size)
    if not FIELD_OF_VIEW_MM[0] <= across_mm <= FIELD_OF_VIEW_MM[1]:
        yield InputError(f"the camera would see a field {across_mm:.3g} mm wide", remedy, file)


def _out_of_range(scan: "Scan") -> Iterator[InputError]:
    manifest, scanner = scan.manifest, scan.scanner
    sections = [
        (scanner.camera, "camera", manifest.scanner),
        (scanner.laser, "laser", manifest.scanner),
        (scan.subject if scan.subject.kind == "mouse" else None, "subject", scan.path),
        *((own, f"channels.{name}", scan.path) for name, own in manifest.channels),
        *(
            (getattr(manifest.views[view.index], key), f"views[{view.index}].{key}", scan.path)
            for view in scan.views
            for key in ("fluorescence", "excitation", "laser")
        ),
    ]
    ranges = dict(RANGES)
    if all(view.laser for view in scan.views):
        ranges["exposure_s"] = (0, LONGEST_LIT_S, RANGES["exposure_s"][2])
    found: dict[tuple[str, Path], list[str]] = {}
    for section, place, file in sections:
        for key, value in section.given().items() if section else ():
            if key in ranges and value and not ranges[key][0] <= value <= ranges[key][1]:
                found.setdefault((key, file), []).append(f"{place}.{key} is {value:g}")
    for (key, file), (first, *others) in found.items():
        more = f", and {len(others)} more are as far out" if others else ""
        yield InputError(f"{first}, which cannot be{more}", f"Give {ranges[key][2]}", file)


def _filter_problems(scan: "Scan") -> Iterator[InputError]:
    for view in scan.views:
        filter_nm = view.fluorescence.wavelength_nm
        for name, source in (("laser", view.laser), ("excitation filter", view.excitation)):
            if filter_nm and source and source.wavelength_nm and filter_nm < source.wavelength_nm:
                cause = (
                    f"the fluorescence filter's wavelength_nm, {filter_nm:g}, is shorter than "
                    f"the {name}'s, {source.wavelength_nm:g}"
                )
                remedy = "Exchange them: a dye emits at a longer wavelength than it absorbs"
                yield InputError(cause, remedy, scan.path)
                return


def _stage_problems(scan: "Scan") -> Iterator[InputError]:
    angles = np.array([view.angle_deg for view in scan.views] or [0])
    within_two_pi = np.abs(angles).max() < 2 * np.pi + 0.01  # which may be rounded up
    if np.ptp(angles) > FIXED_VIEW_DEG and within_two_pi and (angles % 1).any():
        cause = f"angle_deg only runs from {angles.min():.3g} to {angles.max():.3g}, like radians"
        yield InputError(cause, "Give degrees", scan.path)
    if (travel := np.ptp([view.lift_mm for view in scan.views] or [0])) > LONGEST_TRAVEL_MM:
        yield InputError(f"lift_mm spans {travel:g} mm", "Give millimetres", scan.path)


def _aim_problems(laser: Laser, file: Path) -> Iterator[InputError]:
    if laser.position_mm and laser.direction:
        (x, y, _), (along_x, along_y, along_z) = laser.position_mm, laser.direction
        if math.hypot(*laser.position_mm) < NEAREST_LASER_MM:
            remedy = "Give a point on the beam outside the subject, in millimetres"
            yield InputError("laser.position_mm lies inside the subject", remedy, file)
        elif x * along_x + y * along_y > 0 and math.hypot(along_x, along_y) > abs(along_z):
            remedy = "Give the direction in which the light travels"
            yield InputError("laser.direction points away from the subject", remedy, file)
    elif laser.azimuth_deg:
        quarter_turns = abs(laser.azimuth_deg) / (math.pi / 2)
        if any(math.isclose(quarter_turns, turns, rel_tol=0.01) for turns in (1, 2, 3)):
            cause = f"laser.azimuth_deg is {laser.azimuth_deg:g}, like radians"
            yield InputError(cause, "Give degrees: 180 if camera and laser face each other", file)
