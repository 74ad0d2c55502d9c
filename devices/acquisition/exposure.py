"""Auto-exposure, and the rules that keep an EMCCD from harm."""

import time
from dataclasses import dataclass

import cv2
import numpy as np

from fmtct.devices.acquisition.plan import Plan
from fmtct.devices.acquisition.protocol import Exposure
from fmtct.devices.acquisition.safety import Guard
from fmtct.devices.drivers.protocols import FULL_SCALE_COUNTS, Counts, DeviceError

SHORTEST_EXPOSURE_S = 0.001
TEST_EXPOSURE_S = 0.05
TARGET_LEVEL, LOWEST_LEVEL, HIGHEST_LEVEL = 0.5, 0.25, 0.9  # of `Shot.level`
CLIPPED_STEP = 0.1  # a frame that may be clipped does not tell by how much
MOST_TRIES = 6


@dataclass(frozen=True)
class Shot:
    """One exposure, in one frame or several. `exposure_s` and `level` are those of each."""

    counts: Counts  # (frames, rows, columns)
    exposure_s: float
    em_gain: float
    level: float  # of the brightest part, above the bias, as a share of the camera's range


class Meter:
    """The camera, with the range of its counts. Make it with every source off."""

    def __init__(self, guard: Guard, plan: Plan) -> None:
        self.guard, self.plan = guard, plan
        # A slow CCD takes most of a minute to read. The first frame shows how long this one does.
        guard.readout_s, started_s = guard.time_outs.readout_s, time.monotonic()
        self._bias_counts = float(np.median(self._expose(SHORTEST_EXPOSURE_S)))
        guard.readout_s = time.monotonic() - started_s
        saturation_counts = plan.scanner.camera.saturation_counts or FULL_SCALE_COUNTS
        self._range_counts = saturation_counts - self._bias_counts

    def shoot(self, exposure_s: float) -> Shot:
        """Expose for this long in all, at the gain that is set."""
        guard = self.guard
        frames = self.plan.frames_in(exposure_s, guard.em_gain)
        counts = np.stack([self._expose(exposure_s / frames) for _ in range(frames)])
        taken_s = float(f"{guard.call(guard.devices.camera.last_exposure_s):.6g}")
        peak = max(float(despeckled(counts).max()) - self._bias_counts, 1.0)
        return Shot(counts, taken_s, guard.em_gain, peak / self._range_counts)

    def raise_gain(self, em_gain: float, min_exposure_s: float = 0.0) -> bool:
        """Switch the EM gain on, unless a short frame without it shows too much light."""
        camera, test = self.plan.scanner.camera, self.shoot(TEST_EXPOSURE_S)
        conventional, amplified = camera.electrons_per_count, camera.electrons_per_count_at(em_gain)
        counts_ratio = em_gain * (conventional or 1) / (amplified or 1)
        # The level that the shortest frame allowed would have under gain, or at least the test's.
        frame_s = min_exposure_s / self.plan.frames_in(min_exposure_s, em_gain)
        safe = test.level * counts_ratio * max(1.0, frame_s / test.exposure_s) < HIGHEST_LEVEL
        if safe:
            self.guard.set_em_gain(em_gain)
        return safe

    def auto_expose(self, limits: Exposure) -> Shot:
        """The best exposure of the scene as it is lit, at the gain that is set."""
        exposure_s = limits.nearest(TEST_EXPOSURE_S)
        shot = self.shoot(exposure_s)
        for _ in range(MOST_TRIES):
            summed_level = shot.level * len(shot.counts)
            if shot.level > HIGHEST_LEVEL:
                next_s = limits.nearest(exposure_s * CLIPPED_STEP)
            elif summed_level < LOWEST_LEVEL:
                next_s = limits.nearest(TARGET_LEVEL * shot.exposure_s / shot.level)
            else:
                break
            if next_s == exposure_s:
                break
            exposure_s, shot = next_s, self.shoot(next_s)
        return shot

    def _expose(self, exposure_s: float) -> Counts:
        guard = self.guard
        expose = guard.devices.camera.expose
        counts = guard.call(expose, exposure_s, extra_s=exposure_s + guard.readout_s)
        guard.check_interlock()
        return checked_frame(counts, "camera")


def despeckled(counts: np.ndarray) -> np.ndarray:
    """The mean of frames (n, rows, columns), without cosmic rays and hot pixels."""
    return cv2.medianBlur(counts.mean(axis=0, dtype=np.float32), 3)


def checked_frame(counts: object, device: str) -> Counts:
    match counts:
        case np.ndarray(dtype=np.uint16, ndim=2) if counts.size:
            return counts
    raise DeviceError(f"the {device} gave no 16-bit grey frame. Check its pixel type")
