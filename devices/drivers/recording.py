"""What the camera and the flat panel of a recorded scan saw."""

import math
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from fmtct.devices.acquisition.plan import shifted_beam_mm
from fmtct.devices.correction.exposures import FrameFiles
from fmtct.devices.drivers.protocols import FULL_SCALE_COUNTS, Counts, DeviceError, as_counts
from fmtct.io.frames.files import read_frames
from fmtct.io.scan.folder import Scan, View, paths_in
from fmtct.io.scan.manifest import FrameEntry

SAME_PLACE = 1e-3  # in degrees or millimetres


class Recording:
    """Frames are as recorded at their own exposure and gain, and else scaled, noise and all."""

    def __init__(self, scan: Scan) -> None:
        self.scan, self._files = scan, FrameFiles(paths_in(scan.views))
        self._stack = cache(lambda path: read_frames(path).counts)
        self._turns = count()
        entries = [
            entry for view in scan.views for entry in (view.fluorescence, view.excitation) if entry
        ]
        # The dark of the first frame at each gain.
        self._darks = {self._gain(entry): entry.dark for entry in reversed(entries)}
        self._shape = self._files.image(entries[0]).shape
        self.max_em_gain = max(self._darks)

    def view_at(self, angle_deg: float, lift_mm: float, beam_shift_mm: tuple[float, float]) -> View:
        for view in self.scan.views:
            at_angle = _same_angle(view.angle_deg, angle_deg)
            at_lift = abs(view.lift_mm - lift_mm) < SAME_PLACE
            if at_angle and at_lift and self._lit_as(view, beam_shift_mm):
                return view
        raise DeviceError(
            f"the recording has no view at {angle_deg:g} degrees, {lift_mm:g} mm with this beam"
        )

    def dark(self, em_gain: float) -> Counts:
        """One of the darks whose gain is nearest."""
        path = self._dark_file(em_gain)
        return self._next_of(path) if path else np.zeros(self._shape, np.uint16)

    def frame(self, view: View, channel: str, exposure_s: float, em_gain: float) -> Counts:
        """dark at this gain + (recorded − its dark) × the ratio of exposure × gain."""
        entry: FrameEntry | None = getattr(view, channel)
        if entry is None:
            raise DeviceError(f"view {view.index} of the recording has no {channel} frame")
        counts = self._files.image(entry)
        if channel == "white":  # often a picture with no exposure or dark; only its shapes count
            return as_counts(counts)
        recorded = self._files.exposure(entry)
        scale = exposure_s * em_gain / (recorded.exposure_s * (recorded.em_gain or 1.0))
        light = (counts - self._mean_of(entry.dark)) * scale
        scaled = light + self._mean_of(self._dark_file(em_gain))
        saturation = self.scan.scanner.camera.saturation_counts or FULL_SCALE_COUNTS
        return as_counts(np.where(counts >= saturation, counts, np.minimum(scaled, saturation)))

    def projection(self, angle_deg: float, lift_mm: float, lit: bool) -> Counts:
        """The subject is in the beam at lift 0, and out of it anywhere else."""
        projections = self.scan.ct.projections
        if not (projections and projections.dark and projections.flat):
            raise DeviceError("the recording has no projections with a dark and a flat")
        if not lit or abs(lift_mm) > SAME_PLACE:
            return self._next_of(projections.flat if lit else projections.dark)
        for index, recorded_deg in enumerate(projections.angles_deg):
            if _same_angle(recorded_deg, angle_deg):
                return as_counts(self._stack(projections.file)[index])
        raise DeviceError(f"the recording has no projection at {angle_deg:g} degrees")

    def _gain(self, entry: FrameEntry) -> float:
        return entry.em_gain or self._files.exposure(entry).em_gain or 1.0

    def _lit_as(self, view: View, shift_mm: tuple[float, float]) -> bool:
        beam = self.scan.scanner.laser
        if view.laser is None:
            return True
        if not (beam and beam.position_mm and view.laser.position_mm) or view.laser.spot_mm:
            return False
        position_mm = shifted_beam_mm(beam, *shift_mm) if any(shift_mm) else beam.position_mm
        return math.dist(position_mm, view.laser.position_mm) < SAME_PLACE

    def _dark_file(self, em_gain: float) -> Path | None:
        return self._darks[min(self._darks, key=lambda gain: abs(math.log(gain / em_gain)))]

    def _mean_of(self, path: Path | None) -> np.ndarray | float:
        return self._stack(path).mean(axis=0) if path else 0.0

    def _next_of(self, path: Path) -> Counts:
        stack = self._stack(path)
        return as_counts(stack[next(self._turns) % len(stack)])


def _same_angle(one_deg: float, other_deg: float) -> bool:
    return abs(math.remainder(one_deg - other_deg, 360)) < SAME_PLACE
