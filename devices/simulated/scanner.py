"""Variants of the built-in simulated scanner."""

from pathlib import Path
from typing import Any

import numpy as np

from fmtct.configs.cameras import load_sensor
from fmtct.configs.shipped import load_config, shipped_names
from fmtct.core.errors import InputError
from fmtct.devices.drivers.protocols import FULL_SCALE_COUNTS
from fmtct.devices.simulated.settings import SimulatorSettings
from fmtct.io.scan.instrument import Connection
from fmtct.io.scan.scanner_file import Scanner

LAMP_MM = 50.0  # wider than a mouse
LEAST_STOKES_SHIFT_NM = 20  # at which the emission filter still blocks the laser
REFLECTION_RAD = np.radians(35)  # between the beam and the camera's axis


def simulated_scanner(
    pixels: int = 256,
    camera: str = "ixon-888",
    reflection: bool = False,
    *,
    beam_mm: float | None = None,
    wavelengths_nm: tuple[float, float] | None = None,
    flawed: bool = False,
) -> Scanner:
    """The built-in scanner, with changes.

    pixels          the side of a frame. The field of view stays.
    camera          a built-in sensor, or a file like theirs.
    reflection      whether the laser is on the camera's side.
    beam_mm         the beam's diameter, such as `LAMP_MM`.
    wavelengths_nm  of the laser, and of the emission filter.
    flawed          whether it differs from its file as a working scanner does.
    """
    scanner, sensor = load_config("scanners", "simulated", Scanner), load_sensor(camera)
    keys, zoom = scanner.model_dump(exclude_unset=True), pixels / SimulatorSettings().pixels
    lens, filters = keys["camera"], keys["drivers"]["filters"]
    (fx, _, cx), (_, fy, cy), _ = lens["matrix"]
    lens["matrix"] = [
        (fx * zoom, 0, (cx + 0.5) * zoom - 0.5),
        (0, fy * zoom, (cy + 0.5) * zoom - 0.5),
        (0, 0, 1),
    ]
    well = sensor.full_well_electrons * (sensor.pixels / pixels) ** 2
    filling_the_well = round(well / FULL_SCALE_COUNTS, 2)
    lens["electrons_per_count"] = min(lens["electrons_per_count"], filling_the_well)
    if reflection:
        towards_laser = np.array([np.cos(REFLECTION_RAD), np.sin(REFLECTION_RAD), 0]).round(4)
        keys["laser"] |= {
            "position_mm": (100 * towards_laser).tolist(),
            "direction": (-towards_laser).tolist(),
        }
        filters["excitation"]["transmission"] /= 100  # reflected light is far brighter
    if beam_mm is not None:
        keys["laser"]["diameter_mm"] = beam_mm
    if wavelengths_nm:
        laser_nm, emission_nm = wavelengths_nm
        if emission_nm < laser_nm + LEAST_STOKES_SHIFT_NM:
            raise InputError(
                f"a filter at {emission_nm:g} nm does not suit a laser at {laser_nm:g} nm",
                f"Put it at least {LEAST_STOKES_SHIFT_NM} nm above",
            )
        filters["fluorescence"]["wavelength_nm"] = emission_nm
        keys["laser"]["wavelength_nm"] = filters["excitation"]["wavelength_nm"] = laser_nm
    located = camera if camera in shipped_names("cameras") else str(Path(camera).absolute())
    flaws: dict[str, Any] = {"flaws": {}} if flawed else {}
    return with_settings(Scanner.model_validate(keys), pixels=pixels, camera=located, **flaws)


def only_connection(scanner: Scanner) -> Connection:
    """Refuses a scanner with any real device, which a simulation must never touch."""
    connections = scanner.drivers.connections if scanner.drivers else ()
    if [connection.driver for connection in connections] != ["simulated"]:
        remedy = "Give it one connection, with `driver: simulated`"
        raise InputError("this is not a simulated scanner", remedy)
    return connections[0]


def with_settings(scanner: Scanner, **settings: Any) -> Scanner:
    """With some of the driver's settings changed."""
    connection = only_connection(scanner)
    assert scanner.drivers
    changed = connection.model_copy(update={"settings": connection.settings | settings})
    drivers = scanner.drivers.model_copy(update={"connections": (changed,)})
    return scanner.model_copy(update={"drivers": drivers})
