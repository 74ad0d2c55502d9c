"""The truth file: what a simulated scan was made from. No reconstruction reads it."""

from pydantic import Field

from fmtct.core.loader import Model, NamedPath, Number, Vector
from fmtct.io.scan.scanner_file import RigidMatrix


class TrueSource(Model):
    centre_mm: Vector
    radii_mm: Vector
    yield_mm2: Number
    in_ct: bool
    glow_photons_per_s: Number = 0.0
    seen_centre_mm: Vector | None = None  # where it had moved to, when the camera saw it


class ScannerErrors(Model):
    """The instrument less its scanner file."""

    laser_offset_mm: tuple[Number, Number]  # across and up, as the beam stage counts them
    focal_scale: Number  # the true focal length over the file's
    axis_offset_px: Number  # added to the principal point's column
    halo_width: Number  # as a share of the frame
    angles_deg: tuple[Number, ...] = ()  # the true angle of each view


class Truth(Model):
    """Positions are in the CT frame. Keys that a `Phantom` also has repeat its values."""

    sources: tuple[TrueSource, ...]  # a tumour is one if its uptake is given
    labels: NamedPath
    tissues: dict[int, str]  # of the labels
    ct_to_stage: RigidMatrix
    markers_mm: tuple[Vector, ...] = ()
    optics: dict[str, tuple[Number, Number, Number, Number]]  # as in a `Phantom`, but true

    map: NamedPath | None = None  # of the yield, in 1/mm, if there is a probe
    organ_yield_mm2: dict[str, Number] = Field(default_factory=dict)  # liver and kidneys, likewise
    label_yield_mm2: dict[str, Number] = Field(default_factory=dict)  # each label's integral
    yield_per_mm: dict[str, Number] = Field(default_factory=dict)  # each tissue's mean
    background_yield_per_mm: Number = 0.0
    uptake_per_mm: dict[str, Number] | None = None
    filter_leak: Number
    bleaching_per_view: Number = 0.0

    sag_mm: Number = 0.0
    moved_mm: Number = 0.0  # RMS
    motion: NamedPath | None = None  # a table of points, before and after
    slip_mm_per_view: Number = 0.0
    scanner_errors: ScannerErrors | None = None
