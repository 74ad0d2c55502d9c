"""What a session is to take. docs/how-to/acquisition.md gives each key's meaning."""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from fmtct.configs.shipped import config_path
from fmtct.core.errors import InputError
from fmtct.core.loader import Model, Number, Positive, load_yaml, validate
from fmtct.io.scan.manifest import MAX_VIEWS, Calibration, Subject, VoxelSize

Seconds = Annotated[Positive, Field(le=3600)]


@dataclass(frozen=True)
class Stop:
    """Where the stages stand for one view."""

    angle_deg: float
    lift_mm: float = 0.0
    beam_shift_mm: tuple[float, float] = (0.0, 0.0)


class Sweep(Model):
    """A view for each combination of angle, lift and (across, up) shift of the beam."""

    angles_deg: tuple[Number, ...] = Field(min_length=1)
    lifts_mm: tuple[Number, ...] = Field(default=(0.0,), min_length=1)
    beam_shifts_mm: tuple[tuple[Number, Number], ...] = Field(default=((0.0, 0.0),), min_length=1)

    @property
    def axes(self) -> tuple[tuple, ...]:
        return self.angles_deg, self.lifts_mm, self.beam_shifts_mm


class Exposure(Model):
    """How one channel's frames are taken. Equal limits fix the exposure."""

    filter: str
    min_exposure_s: Seconds = 0.001
    max_exposure_s: Seconds = 10.0

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min_exposure_s > self.max_exposure_s:
            raise ValueError("min_exposure_s is above max_exposure_s. Swap them")
        return self

    def nearest(self, exposure_s: float) -> float:
        """To two digits, and within the limits."""
        return min(max(float(f"{exposure_s:.2g}"), self.min_exposure_s), self.max_exposure_s)


class AmplifiedExposure(Exposure):
    em_gain: Annotated[Number, Field(ge=1)] = 1.0


class CtSettings(Model):
    """The built-in CT's settings. For a CT with its own software, only `voxel_mm` counts."""

    voltage_kv: Positive = 50.0
    current_ma: Positive = 0.5
    exposure_s: Seconds = 0.1
    projections: int = Field(default=360, ge=2, le=9999)
    flats: int = Field(default=16, ge=1, le=1000)
    voxel_mm: VoxelSize | None = None

    @property
    def angles_deg(self) -> tuple[float, ...]:
        return tuple(round(360 * step / self.projections, 6) for step in range(self.projections))


class ScanProtocol(Model):
    subject: Subject = Subject()
    dye: str | None = None
    calibration: Calibration | None = None
    views: tuple[Sweep, ...] = Field(min_length=1)
    laser: bool = True
    fluorescence: AmplifiedExposure
    excitation: Exposure | None = None
    white: Exposure | None = None
    darks: int = Field(default=5, ge=2, le=1000)
    ct: CtSettings = CtSettings()

    @field_validator("subject")
    @classmethod
    def _in_local_time(cls, subject: Subject) -> Subject:
        """The frames' times have a zone, so the injection's needs one too."""
        if subject.injected_at and not subject.injected_at.tzinfo:
            return subject.model_copy(update={"injected_at": subject.injected_at.astimezone()})
        return subject

    @property
    def stops(self) -> list[Stop]:
        """The views in order of angle, so that the subject turns once and one way."""
        stops = [Stop(*place) for sweep in self.views for place in product(*sweep.axes)]
        return sorted(stops, key=lambda stop: stop.angle_deg)

    @property
    def channels(self) -> dict[str, Exposure]:
        """A view's frames, in order. Excitation is last, as it best shows the laser go off."""
        names = ("white", "fluorescence", "excitation")
        return {name: exposure for name in names if (exposure := getattr(self, name))}

    @property
    def shifts_beam(self) -> bool:
        return any(any(shift) for sweep in self.views for shift in sweep.beam_shifts_mm)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        count = sum(math.prod(map(len, sweep.axes)) for sweep in self.views)
        if count > MAX_VIEWS:
            raise ValueError(f"it has {count} views. Take at most {MAX_VIEWS}")
        if not self.laser and (self.excitation or self.shifts_beam):
            raise ValueError(
                "excitation and beam_shifts_mm need the laser. Remove them, or `laser: false`"
            )
        return self


def load_protocol(name_or_path: str | Path, **subject: str | None) -> ScanProtocol:
    """A built-in protocol by name, or a file. `subject` overrides keys of its subject."""
    path = config_path("protocols", name_or_path)
    keys = load_yaml(path, ScanProtocol).model_dump(exclude_unset=True)
    if given := {key: value for key, value in subject.items() if value is not None}:
        keys["subject"] = keys.get("subject", {}) | given
    try:
        return validate(keys, ScanProtocol, path)
    except InputError as error:  # the file has passed, so it is not to blame
        raise InputError(error.cause, error.remedy) from None
