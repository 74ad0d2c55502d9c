"""The simulated driver's `settings` in a scanner file. docs/how-to/simulator.md explains them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from fmtct.configs.phantoms import Phantom, Share, Shift
from fmtct.configs.shipped import shipped_names
from fmtct.core.loader import Model, NamedPath, Number, Positive, validate

Pixels = Annotated[int, Field(ge=16, le=2048)]


class Fault(Model):
    """A call such as `camera.expose` that works `after` times, and then fails once."""

    call: str = Field(pattern=r"^[a-z_]+\.[a-z][a-z_]*$")
    after: NonNegativeInt = 0
    hangs_s: Annotated[Number, Field(ge=0, le=3600)] = 0.0


class Flaws(Model):
    """How the instrument differs from its scanner file. The defaults are a working scanner's."""

    laser_offset_mm: Shift = 0.6
    focal_error: Annotated[Number, Field(ge=0, le=0.1)] = 0.004  # relative
    axis_offset_px: Annotated[Number, Field(ge=0, le=20)] = 0.6
    angle_error_deg: Annotated[Number, Field(ge=0, le=5)] = 0.15  # a standard deviation
    laser_drift: Share = 0.02  # of the power, from frame to frame
    baseline_creep_counts: Annotated[Number, Field(ge=0, le=1000)] = 2.0
    halo: Share = 0.015  # of the light, which the lens spreads
    uneven_wall: bool = True  # grey and with a bright bar, behind the subject


NO_FLAWS = Flaws.model_validate(dict.fromkeys(Flaws.model_fields, 0))


class SimulatorSettings(Model):
    subject: str | Phantom = "mouse"
    seed: NonNegativeInt = 0
    askew: bool = True
    photons: Annotated[Positive, Field(le=100)] = 1.0
    flaws: Flaws = NO_FLAWS
    camera: str = "ixon-888"
    pixels: Pixels = 256
    aperture_mm: Positive = 4.0
    panel_pixels: tuple[Pixels, Pixels] = (224, 208)
    axis_offset_px: Number = 2.3
    state_folder: NamedPath | None = None
    fault: Fault | None = None


def load_settings(keys: Mapping[str, Any], scanner_file: Path) -> SimulatorSettings:
    """Checked. A subject or camera that is not built in lies beside the scanner file."""
    files = {
        key: str(scanner_file.absolute().parent / keys[key])
        for key, kind in (("subject", "phantoms"), ("camera", "cameras"))
        if isinstance(keys.get(key), str) and keys[key] not in shipped_names(kind)
    }
    return validate({**keys, **files}, SimulatorSettings, scanner_file)
