"""What a reconstruction is judged against: a truth file, or the beads in the CT."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from fmtct.configs.phantoms import Amount, Radii
from fmtct.core.errors import InputError
from fmtct.core.loader import Model, Vector, validate
from fmtct.core.yaml_file import read_yaml
from fmtct.devices.simulated.truth import Truth
from fmtct.pipeline.results.amounts import JudgedBead


@dataclass(frozen=True)
class Target:
    centre_mm: np.ndarray
    radii_mm: np.ndarray | None  # None where the size is not known
    yield_mm2: float | None


class KnownSource(Model):
    centre_mm: Vector
    radii_mm: Radii | None = None
    yield_mm2: Amount | None = None


class KnownSources(Model):
    """A truth file that was written by hand."""

    sources: tuple[KnownSource, ...] = Field(max_length=100)


def truth_file(scan_folder: Path, given: Path | None) -> Path | None:
    """The given file, or the scan's in the given folder, or the one that the simulator left."""
    if given is None:
        return own if (own := scan_folder / "truth.yaml").is_file() else None
    file = given / f"{scan_folder.name}.yaml" if given.is_dir() else given
    if not file.is_file():
        remedy = "Give one, or a folder that has NAME.yaml for each scan"
        raise InputError("there is no such truth file", remedy, file)
    return file


def read_targets(file: Path) -> list[Target]:
    """The sources that give light. A bead without dye is none."""
    data = read_yaml(file)
    if isinstance(data, dict) and "labels" in data:  # the simulator wrote it
        simulated = validate(data, Truth, file).sources
        glowing = [s for s in simulated if s.yield_mm2 or s.glow_photons_per_s]
        return [Target(np.array(s.centre_mm), np.array(s.radii_mm), s.yield_mm2) for s in glowing]
    known = [s for s in validate(data, KnownSources, file).sources if s.yield_mm2 != 0]
    return [
        Target(np.array(s.centre_mm), np.array(s.radii_mm) if s.radii_mm else None, s.yield_mm2)
        for s in known
    ]


def bead_targets(beads: list[JudgedBead], scan: Path) -> list[Target]:
    if not beads:
        cause = "the CT shows no bead to judge against"
        raise InputError(cause, "Give a truth file with --truth", scan)
    return [
        Target(bead.centre_mm, np.full(3, bead.radius_mm) if bead.radius_mm else None, None)
        for bead in beads
    ]
