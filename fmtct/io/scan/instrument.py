"""The scanner file's `drivers`: how the instrument is reached, and what may be asked of it."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from fmtct.core.loader import Model, Number, Positive

Role = Literal[
    "camera",
    "laser",
    "filter_wheel",
    "rotation_stage",
    "translation_stage",
    "beam_stage",
    "white_light",
    "interlock",
    "xray_tube",
    "flat_panel",
    "external_ct",
    "clock",
]


class Connection(Model):
    """One driver, the roles that it fills, and its own settings."""

    driver: str
    provides: tuple[Role, ...] = Field(min_length=1)
    settings: dict[str, Any] = Field(default_factory=dict)


class Filter(Model):
    """A position of the wheel. Darks are taken through one whose `transmission` is 0."""

    wavelength_nm: Positive | None = None
    bandwidth_nm: Positive | None = None
    transmission: Number = Field(default=1.0, ge=0)


class WarmUpStep(Model):
    voltage_kv: Positive
    current_ma: Positive
    duration_s: Positive


class ConeBeam(Model):
    """The built-in CT. It warms up and takes flats at `clear_lift_mm`, with the subject clear."""

    pixel_mm: Positive
    source_to_axis_mm: Positive
    source_to_detector_mm: Positive
    clear_lift_mm: Number
    warm_up: tuple[WarmUpStep, ...] = Field(min_length=1)


class TimeOuts(Model):
    """How long a call may take. A frame gets `call_s` on top of its exposure and readout."""

    call_s: Positive = 15.0
    move_s: Positive = 120.0
    switch_off_s: Positive = 2.0  # also for reading the interlock
    connect_s: Positive = 120.0
    cooling_s: Positive = 1800.0
    readout_s: Positive = 120.0  # of the first frame, which shows what the others need
    frozen_s: Number = Field(default=30.0, ge=1)  # how long the whole process may stand still


class Instrument(Model):
    connections: tuple[Connection, ...] = Field(min_length=1)
    filters: dict[str, Filter]
    max_em_gain: Number = Field(default=300.0, ge=1)
    max_amplified_exposure_s: Number = Field(default=1.0, ge=0.1)
    camera_temperature_c: Number | Literal["preset"] | None = "preset"
    cone_beam: ConeBeam | None = None
    time_outs: TimeOuts = TimeOuts()

    @property
    def opaque_filter(self) -> str | None:
        return next(
            (name for name, position in self.filters.items() if not position.transmission), None
        )

    @field_validator("camera_temperature_c", mode="wrap")
    @classmethod
    def _one_fault_for_all_forms(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(value)
        except ValidationError:
            remedy = "Write degrees, preset for the camera's own set point, or null for no cooler"
            raise ValueError(f"it is no temperature. {remedy}") from None

    @model_validator(mode="after")
    def _one_driver_for_each_role(self) -> Self:
        counts = Counter(role for connection in self.connections for role in connection.provides)
        if twice := [role for role, count in counts.items() if count > 1]:
            raise ValueError(f"more than one connection provides {', '.join(twice)}. Keep one")
        return self
