"""From a calibration file to a scanner file (docs/how-to/calibration.md)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fmtct.core.atomic import replacing
from fmtct.core.errors import InputError, naming
from fmtct.core.loader import load_yaml, write_yaml
from fmtct.core.problems import suggest
from fmtct.devices.calibration.beam import find_spot, fit_beam
from fmtct.devices.calibration.board import find_corners
from fmtct.devices.calibration.calibration_file import CalibrationFrames, LaserSpots
from fmtct.devices.calibration.gain import electrons_per_count
from fmtct.devices.calibration.geometry import Geometry, fit_geometry
from fmtct.devices.calibration.throughput import measure_amplifier, measure_transmission
from fmtct.devices.drivers.protocols import FULL_SCALE_COUNTS
from fmtct.io.frames.files import read_frames
from fmtct.io.reading import refuse_non_finite
from fmtct.io.scan.scanner_file import Scanner
from fmtct.registration.geometry.camera import Flip

MOST_SATURATED = 1e-3  # the share of a flat's pixels that may be, as hot ones are


@dataclass(frozen=True)
class Calibrated:
    scanner: Scanner
    error_px: float  # RMS, of the board's corners
    unused: list[Path]  # frames in which the whole board was not found
    transmissions: dict[str, float]  # by filter; also in `scanner`, if that has drivers


def calibrate(file: Path | str, out: Path | str, scanner: Path | str | None = None) -> Calibrated:
    """Measure what the frames of a calibration file show.

    file     the calibration file.
    out      the scanner file to write. Its flat field goes beside it. Neither may exist.
    scanner  a scanner file that supplies whatever is not measured, such as the drivers.
    """
    file, out = Path(file), Path(out).absolute()
    flat_path, flat = out.with_suffix(".flat.tif"), None
    frames = load_yaml(file, CalibrationFrames)
    for path in [out, flat_path] if frames.flats else [out]:
        if path.exists():
            raise InputError("it exists already", "Name another scanner file, or remove this", path)
    keys = load_yaml(Path(scanner), Scanner).model_dump(exclude_unset=True) if scanner else {}
    camera = keys.setdefault("camera", {})
    camera.pop("pixel_mm", None)
    camera |= frames.model_dump(exclude_unset=True, include={"flip", "saturation_counts"})
    full_counts = camera.get("saturation_counts") or FULL_SCALE_COUNTS
    with naming(file):
        bearing_mm = camera.get("position_mm") or (1, 0, 0)
        geometry, unused = _measure_geometry(frames, camera.get("flip"), bearing_mm)
        camera |= _geometry_keys(geometry)
        if frames.dark:
            gain, flat = _measure_sensor(frames, frames.dark, geometry.camera.shape, full_counts)
            camera |= {"electrons_per_count": float(f"{gain:.4g}"), "flat": flat_path}
        if frames.em_amplifier:
            if not (conversion := camera.get("electrons_per_count")):
                raise InputError("em_amplifier needs the other amplifier's gain", "Add flats")
            camera["em_amplifier"] = measure_amplifier(frames.em_amplifier, conversion, full_counts)
        if frames.laser:
            keys["laser"] = (keys.get("laser") or {}) | _measure_laser(frames.laser, geometry)
            keys["laser"].pop("azimuth_deg", None)
        transmissions = {
            name: measure_transmission(pair, full_counts) for name, pair in frames.filters.items()
        }
        if keys.get("drivers"):
            _set_transmissions(keys["drivers"]["filters"], transmissions)
    new = Scanner.model_validate(keys)
    if flat is not None:
        with replacing(flat_path) as partial:
            tifffile.imwrite(partial, flat)
    write_yaml(out, new)
    return Calibrated(new, geometry.error_px, unused, transmissions)


def _measure_geometry(
    frames: CalibrationFrames, flip: Flip, bearing_mm: tuple
) -> tuple[Geometry, list[Path]]:
    shape = _counts(frames.views[0].file).shape[1:]
    grids, positions, unused = [], [], []
    for view in frames.views:
        grid = find_corners(_counts(view.file, shape).mean(0), frames.board.corners)
        if grid is None:
            unused.append(view.file)
        else:
            grids.append(grid)
            positions.append(view.position)
    return fit_geometry(grids, positions, frames.board.square_mm, shape, flip, bearing_mm), unused


def _geometry_keys(geometry: Geometry) -> dict[str, Any]:
    camera = geometry.camera
    _, down, forward = camera.scanner_to_camera.rotation
    on_axis_mm = camera.position_mm + np.hypot(*camera.position_mm[:2]) * forward
    return {
        "matrix": _listed(camera.matrix, 3),
        "distortion": _listed(camera.distortion, 6),
        "position_mm": _listed(camera.position_mm, 4),
        "look_at_mm": _listed(on_axis_mm, 4),
        "up": _listed(-down, 6),
    }


def _listed(values: np.ndarray, decimals: int) -> list:
    return (values.round(decimals) + 0.0).tolist()  # adding 0 turns -0.0 into 0.0


def _measure_laser(laser: LaserSpots, geometry: Geometry) -> dict[str, Any]:
    spots = []
    for view in laser.spots:
        with naming(view.file):
            spots.append(find_spot(_counts(view.file, geometry.camera.shape).mean(0)))
    positions = [view.position for view in laser.spots]
    position_mm, direction = fit_beam(geometry, spots, positions, laser.azimuth_deg)
    return {"position_mm": _listed(position_mm, 4), "direction": _listed(direction, 6)}


def _set_transmissions(filters: dict[str, dict], transmissions: dict[str, float]) -> None:
    for name, transmission in transmissions.items():
        if name not in filters:
            raise InputError(f"the scanner has no filter '{name}'", suggest(name, filters))
        filters[name]["transmission"] = transmission


def _measure_sensor(
    frames: CalibrationFrames, dark_path: Path, shape: tuple[int, int], full_counts: float
) -> tuple[float, np.ndarray]:
    """Electrons per count, and the flat field from the pairs that are nowhere saturated."""
    dark, pairs = _counts(dark_path, shape, unamplified=True), []
    for entry in frames.flats:
        paths = entry if isinstance(entry, tuple) else (entry,)
        pairs.append(np.concatenate([_counts(path, shape, unamplified=True) for path in paths]))
        if len(pairs[-1]) != 2 or np.array_equal(*pairs[-1]):
            remedy = "Give two files of one frame each, or one file of two"
            raise InputError("this is not a pair of different frames", remedy, paths[0])
    gain = electrons_per_count(pairs, dark, full_counts)
    clear = [pair.mean(0) for pair in pairs if np.mean(pair >= full_counts) < MOST_SATURATED]
    if not clear:
        raise InputError("every pair of flats is partly saturated", "Add a dimmer pair")
    return gain, (np.mean(clear, 0) - dark.mean(0)).astype(np.float32)


def _counts(
    path: Path, shape: tuple[int, int] | None = None, unamplified: bool = False
) -> np.ndarray:
    """All the frames of a file, (n, rows, columns)."""
    frames = read_frames(path)
    if shape and (found := frames.counts.shape[1:]) != shape:
        cause = f"its frames have the shape {found}, but the first view's has {shape}"
        raise InputError(cause, "Take all frames with the binning and region of the scans", path)
    refuse_non_finite(frames.counts, path)
    if unamplified and max(frames.em_gains, default=1) > 1:
        remedy = "Take flats and darks through the conventional amplifier"
        raise InputError("it was taken with EM gain", remedy, path)
    return frames.counts.astype(np.float32)
