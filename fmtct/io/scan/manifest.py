"""scan.yaml as it is written. docs/reference/scan-format.md gives each key's meaning."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from fmtct.core.loader import ANY_CASE, PLACEHOLDER, Model, NamedPath, Number, Positive, Vector
from fmtct.io.scan.scanner_file import LaserSettings, RigidMatrix

MAX_VIEWS = 2000


def _iso_time(value: Any) -> datetime:
    try:
        return datetime.fromisoformat(str(value).replace("/", "-"))
    except ValueError:
        cause = f"{value!r:.40} is not an ISO 8601 time"
        raise ValueError(f"{cause}. Write it as 2025-03-14T09:30:00") from None


def _number_type(name: str) -> str:
    if not re.fullmatch(r"u?int(8|16|32)|float(32|64)|[<>]?([ui][124]|f[48])", name):
        remedy = "Write uint8, int16, uint16 or float32, or '>u2' for big-endian"
        raise ValueError(f"'{name}' is no number type. {remedy}")
    return name


def _tissue_name(name: str) -> str:
    if name.strip() in ("", PLACEHOLDER):
        raise ValueError("it names no tissue. Name one, such as muscle")
    return name.strip().lower()


def _repeated(times: int) -> BeforeValidator:
    """Lets one number stand for a list."""
    return BeforeValidator(lambda one: one if isinstance(one, list | tuple) else (one,) * times)


Time = Annotated[datetime, BeforeValidator(_iso_time)]
VoxelSize = Annotated[tuple[Positive, Positive, Positive], _repeated(3)]
FrameIndices = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1), _repeated(1)]
Tissue = Annotated[str, AfterValidator(_tissue_name)]


class Subject(Model):
    id: Annotated[str, BeforeValidator(lambda name: "" if name is None else name)] = ""
    kind: Annotated[Literal["mouse", "phantom"], ANY_CASE] = "mouse"
    group: str | None = None
    injected_at: Time | None = None
    weight_g: Positive | None = None
    dose_pmol: Positive | None = None


class Sphere(Model):
    """A region of the user's own, in the CT frame."""

    centre_mm: Vector
    radius_mm: Positive


def _mask_or_sphere(value: Any) -> Any:
    """Chosen here, so that a fault is not reported once for each of the two."""
    if isinstance(value, dict) and value.keys() in ({"file"}, {"mask"}):
        [value] = value.values()
    return value if isinstance(value, str | Path) else Sphere.model_validate(value)


Region = Annotated[Sphere | NamedPath, BeforeValidator(_mask_or_sphere)]


class Calibration(Model):
    """The result of a scan of a known amount of the same dye."""

    result: NamedPath
    picomoles: Positive


class Projections(Model):
    """Cone-beam X-ray projections, in place of a volume."""

    file: NamedPath
    dark: NamedPath | None = None
    flat: NamedPath | None = None
    angles_deg: tuple[Number, ...] = Field(min_length=2)
    pixel_mm: Positive
    source_to_axis_mm: Positive
    source_to_detector_mm: Positive

    @model_validator(mode="after")
    def _detector_behind_axis(self) -> Self:
        if self.source_to_detector_mm < self.source_to_axis_mm:
            raise ValueError("the detector lies before the axis. Measure both from the source")
        return self


class Ct(Model):
    volume: NamedPath | None = None
    voxel_mm: VoxelSize | None = None
    shape: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    dtype: Annotated[str, AfterValidator(_number_type)] | None = None
    projections: Projections | None = None
    crop_mm: tuple[Vector, Vector] | None = None
    subject: PositiveInt | None = None
    beads: NamedPath | None = None
    labels: NamedPath | None = None
    tissues: dict[NonNegativeInt, Tissue] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.volume or self.projections):
            raise ValueError("it has neither volume nor projections. Name the CT")
        if self.tissues and not self.labels:
            raise ValueError("it has tissues but no labels. Name the label volume")
        if self.crop_mm and any(low == high for low, high in zip(*self.crop_mm, strict=True)):
            raise ValueError("crop_mm encloses nothing. Give two opposite corners")
        return self


class Landmarks(Model):
    ct: NamedPath | None = None
    frames: NamedPath | None = None


class Channel(Model):
    """Settings of a frame. Where exposure or gain is None, the file's header gives it."""

    exposure_s: Positive | None = None
    em_gain: Annotated[Number, Field(ge=1)] | None = None
    frame: FrameIndices | None = None
    acquired_at: Time | None = None
    transmission: Positive | None = None
    dark: NamedPath | None = None
    wavelength_nm: Positive | None = None
    bandwidth_nm: Positive | None = None


class Channels(Model):
    fluorescence: Channel
    excitation: Channel | None = None


class FrameEntry(Channel):
    file: NamedPath

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str) else value


class Laser(LaserSettings):
    """The laser of one view. `spot_mm`, a CT point on the skin, replaces the beam's position."""

    spot_mm: Vector | None = None

    @property
    def needs_frames(self) -> bool:
        """Whether only the azimuth is known, so that the excitation frames must place the beam."""
        return self.azimuth_deg is not None and not self.spot_mm


class ViewEntry(Model):
    angle_deg: Number
    lift_mm: Number = 0.0
    fluorescence: FrameEntry
    excitation: FrameEntry | None = None
    white: FrameEntry | None = None
    # What differs from the scanner's; None where the source glows by itself.
    laser: Laser | None = Laser()
    mask: NamedPath | None = None
    skip: bool = False


class Manifest(Model):
    format: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)]
    subject: Subject = Subject()
    acquired_at: Time | None = None
    complete: bool = True  # false while an acquisition runs, and after one that was cut short
    dye: str | None = None
    calibration: Calibration | None = None
    baseline: NamedPath | None = None
    regions: dict[str, Region] = Field(default_factory=dict)
    scanner: NamedPath
    ct: Ct
    optics: NamedPath | None = None
    ct_to_stage: RigidMatrix | None = None
    landmarks: Landmarks = Landmarks()
    channels: Channels
    views: tuple[ViewEntry, ...] = Field(max_length=MAX_VIEWS)
