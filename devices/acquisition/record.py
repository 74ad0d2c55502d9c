"""The scan folder, while it is being written.

Each frame is one file that appears whole and carries its own settings. So the files alone say what
is finished, and the manifest is derived from them.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fmtct.core.atomic import replacing
from fmtct.core.errors import InputError
from fmtct.core.loader import Model, load_yaml, write_yaml
from fmtct.devices.acquisition.exposure import Shot
from fmtct.devices.acquisition.plan import Plan, shifted_beam_mm
from fmtct.devices.acquisition.protocol import ScanProtocol, Stop
from fmtct.devices.acquisition.volume_copy import copy_volume
from fmtct.devices.drivers.protocols import Counts
from fmtct.io.scan.folder import MANIFEST_NAME
from fmtct.io.scan.manifest import (
    Channel,
    Channels,
    Ct,
    FrameEntry,
    Laser,
    Manifest,
    Projections,
    ViewEntry,
)
from fmtct.io.scan.scanner_file import Scanner

PROTOCOL_NAME, SCANNER_NAME = "protocol.yaml", "scanner.yaml"
PARTIAL = ".partial-*"  # what a write that was cut short leaves


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"it could not be written: {error.strerror or error}",
            "Check the disk and its free space, then run the same command with --resume",
            path,
        ) from error


def write_counts(
    path: Path, counts: Any, settings: dict[str, Any] | None = None, **layout: Any
) -> None:
    """Write through to the disk, so that not even a power cut leaves half a file by this name."""
    with _writing(path), replacing(path) as partial, partial.open("wb") as file:
        tifffile.imwrite(file, counts, metadata=settings or {}, photometric="minisblack", **layout)
        file.flush()
        os.fsync(file.fileno())


def check_folder(folder: Path, plan: Plan, resume: bool) -> None:
    """Refuse to write over anything, or to finish a scan in another way than it was begun."""
    if folder.is_file():
        raise InputError("this is a file", "Name a folder for the scan", folder)
    protocol, scanner = folder / PROTOCOL_NAME, folder / SCANNER_NAME
    if not protocol.exists():
        if folder.exists() and any(not entry.match(PARTIAL) for entry in folder.iterdir()):
            raise InputError("this folder holds other files", "Name a new or empty one", folder)
        return
    if not resume:
        remedy = "Name another folder, or finish it with --resume"
        raise InputError("there is a scan here already", remedy, folder)
    if _content(load_yaml(protocol, ScanProtocol)) != _content(plan.protocol):
        cause = "the scan was begun with another protocol"
        raise InputError(cause, "Resume with this one", protocol)
    if scanner.exists() and _optics(load_yaml(scanner, Scanner)) != _optics(plan.scanner):
        cause = "the scan was begun with another camera, laser, filter or CT"
        raise InputError(cause, "Resume with these", scanner)


class Record:
    """What a session has taken so far."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        self.ct_dark, self.ct_flat = folder / "ct" / "dark.tif", folder / "ct" / "flat.tif"
        self._projections = folder / "ct" / "projections.tif"
        self._singles = folder / "ct" / "unfinished"
        self._volume = folder / "ct" / "volume"
        self._frames: dict[Path, FrameEntry] = {}
        # Views that differ only in the beam share the white frame of the first of them.
        first_at: dict[tuple[float, float], int] = {}
        self._white_of = [
            first_at.setdefault((stop.angle_deg, stop.lift_mm), view)
            for view, stop in enumerate(plan.protocol.stops)
        ]

    def begin(self) -> None:
        """Clear away half-written files, and keep copies of the protocol and the scanner file."""
        for litter in list(self.folder.rglob(PARTIAL)):
            if litter.is_file():
                litter.unlink()
        if not (self.folder / PROTOCOL_NAME).exists():
            self._write_yaml(PROTOCOL_NAME, self.plan.protocol)
        if not (self.folder / SCANNER_NAME).exists():
            self._write_yaml(SCANNER_NAME, self._scanner_copy())
        self.write_manifest()

    def dark_path(self, channel: str, em_gain: float) -> Path:
        return self.folder / "frames" / f"dark_{channel}_gain_{em_gain:g}.tif"

    def add_darks(self, channel: str, em_gain: float, darks: Counts) -> None:
        write_counts(self.dark_path(channel, em_gain), darks)

    def lacking_channels(self, view: int) -> list[str]:
        channels = self.plan.protocol.channels
        return [channel for channel in channels if not self._frame_path(view, channel).exists()]

    def finished_views(self, channel: str) -> list[int]:
        views = range(len(self._white_of))
        return [view for view in views if self._frame_path(view, channel).exists()]

    def read_frame(self, view: int, channel: str) -> tuple[Path, Counts]:
        """A finished frame's file, and its counts, (frames, rows, columns)."""
        path = self._frame_path(view, channel)
        return path, np.array(tifffile.imread(path), ndmin=3)

    def add_frame(self, view: int, channel: str, shot: Shot, time: datetime) -> None:
        settings = {
            "exposure_s": shot.exposure_s,
            "em_gain": shot.em_gain,
            "acquired_at": time.isoformat(),
        }
        counts = shot.counts if len(shot.counts) > 1 else shot.counts[0]
        write_counts(self._frame_path(view, channel), counts, settings)

    def lacking_projections(self) -> list[tuple[float, Path]]:
        """The angle of each, in degrees, and the file that it goes to."""
        singles = [] if self.ct() else self._single_projections()
        return [(angle_deg, path) for angle_deg, path in singles if not path.exists()]

    def join_projections(self) -> None:
        """One stack from the single projections, with one of them in memory at a time."""
        paths = [path for _, path in self._single_projections()]
        shape = (len(paths), *tifffile.imread(paths[0]).shape)
        pages = map(tifffile.imread, paths)
        write_counts(self._projections, pages, shape=shape, dtype="uint16", bigtiff=True)

    def attach_volume(self, volume: Path) -> None:
        with _writing(self._volume):
            copy_volume(volume, self._volume)

    def ct(self) -> Ct | None:
        """The manifest's `ct`, once it is whole."""
        settings, geometry = self.plan.protocol.ct, self.plan.instrument.cone_beam
        if self._volume.exists():
            (entry,) = self._volume.iterdir()
            # A volume in one file lies in a folder of its own name, with any voxel file.
            volume = entry / entry.name if (entry / entry.name).is_file() else entry
            return Ct(volume=volume, **settings.model_dump(include={"voxel_mm"}, exclude_none=True))
        if not (geometry and self._projections.exists()):
            return None
        keys = geometry.model_dump(exclude={"clear_lift_mm", "warm_up"})
        keys |= {"file": self._projections, "dark": self.ct_dark, "flat": self.ct_flat}
        return Ct(projections=Projections(angles_deg=settings.angles_deg, **keys))

    def finish(self) -> None:
        if self._singles.exists() and self._projections.exists():
            shutil.rmtree(self._singles)
        self.write_manifest(complete=True)

    def write_manifest(self, complete: bool = False) -> None:
        protocol, filters = self.plan.protocol, self.plan.instrument.filters
        views = [
            self._view(index, stop)
            for index, stop in enumerate(protocol.stops)
            if not self.lacking_channels(index)
        ]
        channels = {
            name: Channel(**filters[exposure.filter].model_dump(exclude_unset=True))
            for name, exposure in protocol.channels.items()
            if name != "white"
        }
        keys: dict[str, Any] = {
            "format": 1,
            "subject": protocol.subject,
            "acquired_at": views[0].fluorescence.acquired_at if views else None,
            "complete": complete,
            "dye": protocol.dye,
            "calibration": protocol.calibration,
            "scanner": self.folder / SCANNER_NAME,
            "ct": self.ct(),
            "channels": Channels(**channels),
            "views": tuple(views),
        }
        given = {key: value for key, value in keys.items() if value is not None}
        # Not validated, as it has no CT until the end.
        self._write_yaml(MANIFEST_NAME, Manifest.model_construct(**given))

    def _write_yaml(self, name: str, content: Model) -> None:
        with _writing(self.folder / name):
            write_yaml(self.folder / name, content)

    def _frame_path(self, view: int, channel: str) -> Path:
        view = self._white_of[view] if channel == "white" else view
        return self.folder / "frames" / f"{channel}_{view:02d}.tif"

    def _single_projections(self) -> list[tuple[float, Path]]:
        angles_deg = self.plan.protocol.ct.angles_deg
        return [(angle, self._singles / f"{i:04d}.tif") for i, angle in enumerate(angles_deg)]

    def _frame(self, view: int, channel: str) -> FrameEntry:
        path = self._frame_path(view, channel)
        if path not in self._frames:
            with tifffile.TiffFile(path) as file:
                (stored,) = file.shaped_metadata or ()
            settings = {key: stored[key] for key in ("exposure_s", "em_gain", "acquired_at")}
            if len(stored["shape"]) == 3:
                settings["frame"] = tuple(range(stored["shape"][0]))
            if channel != "white":
                settings["dark"] = self.dark_path(channel, stored["em_gain"])
            self._frames[path] = FrameEntry(file=path, **settings)
        return self._frames[path]

    def _view(self, index: int, stop: Stop) -> ViewEntry:
        protocol, laser = self.plan.protocol, self.plan.scanner.laser
        keys: dict[str, Any] = {
            channel: self._frame(index, channel) for channel in protocol.channels
        }
        if not protocol.laser:
            keys["laser"] = None
        elif laser and any(stop.beam_shift_mm):
            keys["laser"] = Laser(position_mm=shifted_beam_mm(laser, *stop.beam_shift_mm))
        return ViewEntry(angle_deg=stop.angle_deg, lift_mm=stop.lift_mm, **keys)

    def _scanner_copy(self) -> Scanner:
        """With its flat inside the scan, and no driver's settings, which may hold a password."""
        scanner, instrument = self.plan.scanner, self.plan.instrument
        camera = scanner.camera
        if camera.flat:
            flat = self.folder / "frames" / f"flat{''.join(camera.flat.suffixes)}"
            with _writing(flat), replacing(flat) as partial:
                shutil.copyfile(camera.flat, partial)
            camera = camera.model_copy(update={"flat": flat})
        connections = tuple(
            connection.model_copy(update={"settings": {}}) for connection in instrument.connections
        )
        drivers = instrument.model_copy(update={"connections": connections})
        return scanner.model_copy(update={"camera": camera, "drivers": drivers})


def _content(protocol: ScanProtocol) -> dict[str, Any]:
    """Without the one path, which the copy spells from its own folder."""
    return protocol.model_dump(exclude={"calibration": {"result"}})


def _optics(scanner: Scanner) -> dict[str, Any]:
    """What must not change within a scan. Ports and time-outs may, to mend a fault."""
    return scanner.model_dump(exclude={"camera": {"flat"}, "drivers": {"connections", "time_outs"}})
