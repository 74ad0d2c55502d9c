"""The calibration file. docs/how-to/calibration.md gives each key's meaning."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fmtct.core.loader import Model, NamedPath, Number, Positive
from fmtct.io.scan.manifest import FrameEntry
from fmtct.io.scan.scanner_file import Flip
from fmtct.registration.geometry.transforms import StagePosition

MAX_FRAMES = 500
CornerCount = Annotated[int, Field(ge=3, le=100)]


class Board(Model):
    corners: tuple[CornerCount, CornerCount]  # where four squares meet
    square_mm: Positive


class BoardView(Model):
    file: NamedPath
    angle_deg: Number
    lift_mm: Number = 0.0

    @property
    def position(self) -> StagePosition:
        return StagePosition(self.angle_deg, self.lift_mm)


class LaserSpots(Model):
    """Frames of the laser's spot on the board. They cannot tell which way the light travels."""

    azimuth_deg: Number
    spots: tuple[BoardView, ...] = Field(min_length=3, max_length=MAX_FRAMES)


class FilterFrames(Model):
    """One steady light, inside the filter's passband, with the filter and without."""

    filtered: FrameEntry
    unfiltered: FrameEntry
    quantum_efficiency: Annotated[Positive, Field(le=1)] = 1.0


class AmplifierFrames(Model):
    """One steady, lopsided scene, with EM gain and without."""

    amplified: FrameEntry
    conventional: FrameEntry


class CalibrationFrames(Model):
    board: Board
    views: tuple[BoardView, ...] = Field(min_length=1, max_length=MAX_FRAMES)
    flats: tuple[tuple[NamedPath, NamedPath] | NamedPath, ...] = Field((), max_length=MAX_FRAMES)
    dark: NamedPath | None = None
    flip: Flip | None = None
    saturation_counts: Positive | None = None
    laser: LaserSpots | None = None
    filters: dict[str, FilterFrames] = Field(default_factory=dict, max_length=MAX_FRAMES)
    em_amplifier: AmplifierFrames | None = None

    @model_validator(mode="after")
    def _flats_have_a_dark(self) -> Self:
        if bool(self.flats) != bool(self.dark):
            raise ValueError("flats and dark go together. Give both, or neither")
        return self
