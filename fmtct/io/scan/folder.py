"""A scan folder, with its manifest and scanner file merged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml, validate
from fmtct.core.paths import no_such_file, resolved
from fmtct.core.problems import raise_all, suggest
from fmtct.core.yaml_file import read_yaml
from fmtct.io.scan.laser import laser_faults, laser_of
from fmtct.io.scan.manifest import (
    Calibration,
    Channel,
    Ct,
    FrameEntry,
    Landmarks,
    Laser,
    Manifest,
    Sphere,
    Subject,
)
from fmtct.io.scan.plausibility import implausible_values
from fmtct.io.scan.scanner_file import RigidMatrix, Scanner

MANIFEST_NAME = "scan.yaml"
CHANNELS = ("fluorescence", "excitation")


@dataclass(frozen=True)
class View:
    """One illumination. Its frames carry their channel's settings, and its laser the scanner's."""

    index: int  # in the manifest, where skipped views count too
    angle_deg: float
    lift_mm: float
    fluorescence: FrameEntry
    excitation: FrameEntry | None
    white: FrameEntry | None
    laser: Laser | None  # None for a source that glows by itself
    mask: Path | None


@dataclass(frozen=True)
class Scan:
    """Everything that describes a scan. All paths are absolute."""

    path: Path  # of the manifest
    manifest: Manifest  # as written
    scanner: Scanner
    subject: Subject
    acquired_at: datetime | None
    dye: str | None
    calibration: Calibration | None
    baseline: Path | None  # a result's folder, or its result.json
    regions: dict[str, Sphere | Path]  # a path is a mask volume
    ct: Ct
    optics: Path | None
    ct_to_stage: RigidMatrix | None
    landmarks: Landmarks
    views: tuple[View, ...]  # without the skipped ones

    def frames(self, channel: str) -> tuple[FrameEntry, ...]:
        """The entries of one of `CHANNELS`, from each view that has one."""
        return tuple(filter(None, (getattr(view, channel) for view in self.views)))

    def named_paths(self) -> list[Path]:
        """Each file or folder that the scan names and uses, once."""
        parts = (
            self.path,
            self.manifest.scanner,
            self.scanner.camera,
            self.ct,
            self.optics,
            self.landmarks,
            self.calibration,
            self.baseline,
            *self.regions.values(),
            self.views,
        )
        return list(dict.fromkeys(paths_in(parts)))


def manifest_path(scan: Path | str) -> Path:
    """The manifest of a scan that is given by its folder or by the manifest itself."""
    path = resolved(scan)
    if path.is_dir() and not (path / MANIFEST_NAME).exists():
        raise InputError(f"there is no {MANIFEST_NAME} here", "Draft one with `fmtct init`", path)
    return path / MANIFEST_NAME if path.is_dir() else path


def load_manifest(path: Path) -> Manifest:
    """Read scan.yaml alone."""
    data = read_yaml(path)
    if isinstance(data, dict) and data.get("complete") is False:
        remedy = "Wait for it, or finish it with `fmtct acquire --resume`"
        raise InputError("the scan is still being acquired, or was interrupted", remedy, path)
    return validate(data, Manifest, path)


def load_scan(scan: Path | str) -> Scan:
    """Read a scan's manifest and scanner file, and see that the files they name are there."""
    path = manifest_path(scan)
    manifest = load_manifest(path)
    merged = merge_scan(path, manifest, load_yaml(manifest.scanner, Scanner))
    missing = [missing_file(named) for named in merged.named_paths() if not named.exists()]
    raise_all([*manifest_problems(merged), *implausible_values(merged), *missing])
    return replace(merged, ct=with_tissues(merged.ct, path))


def with_tissues(ct: Ct, manifest: Path) -> Ct:
    """Where the manifest gives labels but no tissues, the label file's own names serve."""
    if ct.tissues or not ct.labels:
        return ct
    from fmtct.io.volumes.labels import label_names

    if not (names := label_names(ct.labels)):
        cause = f"ct.tissues is missing, and {ct.labels.name} does not name its labels"
        raise InputError(cause, "Add it, as in tissues: {1: muscle, 2: bone}", manifest)
    return ct.model_copy(update={"tissues": names})


def merge_scan(path: Path, manifest: Manifest, scanner: Scanner) -> Scan:
    """A frame overrides its channel, and the manifest overrides the scanner file."""
    fluorescence = manifest.channels.fluorescence
    excitation = manifest.channels.excitation or Channel()
    views = tuple(
        View(
            index,
            entry.angle_deg,
            entry.lift_mm,
            _with_channel(entry.fluorescence, fluorescence),
            entry.excitation and _with_channel(entry.excitation, excitation),
            entry.white,
            entry.laser and laser_of(entry.laser, scanner),
            entry.mask,
        )
        for index, entry in enumerate(manifest.views)
        if not entry.skip
    )
    return Scan(
        path,
        manifest,
        scanner,
        manifest.subject.model_copy(update={"id": manifest.subject.id or path.parent.name}),
        manifest.acquired_at,
        manifest.dye,
        manifest.calibration,
        manifest.baseline,
        manifest.regions,
        manifest.ct,
        manifest.optics,
        manifest.ct_to_stage or scanner.ct_to_stage,
        manifest.landmarks,
        views,
    )


def manifest_problems(scan: Scan) -> Iterator[InputError]:
    """What is missing or contradictory once the two files are merged."""
    faults = list(laser_faults({view.index: view.laser for view in scan.views}, scan.scanner))
    if not scan.views:
        faults.append(("there is no view that is not skipped", "List at least one under views"))
    if unlit := [view.index for view in scan.views if view.excitation and not view.laser]:
        cause = f"views {unlit} have an excitation frame but no laser"
        faults.append((cause, "Remove one or the other"))
    by_azimuth = (view.laser and view.laser.needs_frames for view in scan.views)
    if any(by_azimuth) and not scan.frames("excitation"):
        cause = "laser.azimuth_deg needs excitation frames, which show the beam's height and offset"
        faults.append((cause, "Add them, or give each view laser.spot_mm, the lit point in the CT"))
    times = [scan.acquired_at, scan.subject.injected_at]
    times += [frame.acquired_at for frame in scan.frames("fluorescence")]
    if len({time.tzinfo is None for time in times if time}) > 1:
        faults.append(("only some of the times have a time zone", "Give it in all, or in none"))
    return (InputError(cause, remedy, scan.path) for cause, remedy in faults)


def missing_file(path: Path) -> InputError:
    """The error for an absent path. It offers a neighbour that differs only in case or suffix."""
    if path.is_symlink():
        return InputError("this link leads nowhere, or round in a loop", "Mend it", path)
    stem = path.stem.lower()
    alike = [other.name for other in path.parent.glob("*") if other.stem.lower() == stem]
    return no_such_file(path, suggest(path.name, alike)) if alike else no_such_file(path)


def _with_channel(frame: FrameEntry, channel: Channel) -> FrameEntry:
    return frame.model_copy(update=channel.given() | frame.given())


def paths_in(value: Any) -> Iterator[Path]:
    """The paths in any part of a scan, or in a tuple of parts."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, tuple | BaseModel | View):
        for part in value if isinstance(value, tuple) else vars(value).values():
            yield from paths_in(part)
