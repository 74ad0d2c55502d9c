"""One exposure's counts to signal, with a variance for each pixel."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fmtct.core.errors import InputError
from fmtct.devices.correction.dark import Dark
from fmtct.devices.correction.exposures import Exposure
from fmtct.devices.correction.noise import (
    Noise,
    cosmic_rays,
    expected_variance,
    shot_variance_per_count,
)
from fmtct.io.scan.scanner_file import CameraSettings
from fmtct.registration.geometry.camera import bin_frame

# A share of the pixels this far below the dark is more than any offset drifts.
BELOW_DARK_SHARE, BELOW_DARK_SIGMAS, BELOW_DARK_COUNTS = 0.1, 10, 50
FULL_SCALES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]


@dataclass(frozen=True)
class CorrectedFrame:
    """Images are (rows, columns). The signal may be negative, as clipping noise would bias it."""

    signal: np.ndarray  # electrons per second, NaN where masked
    variance: np.ndarray
    saturated: np.ndarray
    mean_per_count: float  # `per_count` where the flat field is 1
    flat: np.ndarray | float  # frames share it

    @property
    def per_count(self) -> np.ndarray | float:
        """The signal that one raw count amounts to, NaN where the flat field is."""
        return self.mean_per_count / self.flat

    def moved(self, shift_px: np.ndarray) -> "CorrectedFrame":
        """By (down, right). The variance is not lowered, as that of a sum of pixels is not."""
        matrix, size = np.c_[np.eye(2), shift_px[::-1]], self.signal.shape[::-1]
        signal, variance, saturated = (
            cv2.warpAffine(each.astype(np.float32), matrix, size, borderValue=np.nan)
            for each in (self.signal, self.variance, self.saturated)
        )
        return replace(self, signal=signal, variance=variance, saturated=saturated > 0)

    def binned(self, factor: int) -> "CorrectedFrame":
        """The mean of each block of `factor`² pixels. One masked pixel masks its block."""
        return replace(
            self,
            signal=bin_frame(self.signal, factor),
            variance=bin_frame(self.variance, factor) / factor**2,
            saturated=bin_frame(self.saturated.astype(np.float32), factor) > 0,
            flat=bin_frame(self.flat, factor) if isinstance(self.flat, np.ndarray) else self.flat,
        )


def modelled_variance_per_count(camera: CameraSettings, em_gain: float | None) -> float:
    """The shot noise that the stated settings imply. Each that is not stated counts as 1."""
    gain = em_gain or 1.0
    return shot_variance_per_count(gain, camera.electrons_per_count_at(gain) or 1.0)


def full_scale(exposure: Exposure, camera: CameraSettings) -> np.float32:
    """The count from which a pixel is saturated."""
    limit = camera.saturation_counts or float(exposure.counts.max()) / exposure.readouts
    known = camera.saturation_counts or limit in FULL_SCALES
    return np.float32(limit * exposure.readouts if known else np.inf)


def correct_frame(
    exposure: Exposure,
    dark: Dark,
    flat: np.ndarray | float,
    camera: CameraSettings,
    transmission: float = 1.0,
    noise_ratio: float = 1.0,
) -> CorrectedFrame:
    """signal = (counts − dark) × electrons_per_count / (em_gain × flat × exposure × transmission).

    flat         (rows, columns) with mean 1, NaN in pixels that must not be used; or 1.
    noise_ratio  the shot noise's variance over that which the settings imply.
    """
    em_gain = exposure.em_gain or 1.0
    noise = Noise(dark.variance, noise_ratio * modelled_variance_per_count(camera, em_gain))
    signal, saturated, rays = _summed_light(exposure, dark, noise, full_scale(exposure, camera))
    frames = len(exposure.counts)
    hit, misses = np.unique(rays, return_counts=True)
    # Where rays struck, the mean is of fewer frames, and its variance is larger by this factor.
    fewer = frames / (frames - misses).clip(1)
    signal /= frames
    signal.flat[hit] *= fewer
    variance = expected_variance(signal, noise)
    variance /= frames
    variance.flat[hit] *= fewer
    variance += dark.error_variance
    unusable = saturated | np.isnan(dark.counts)
    unusable.flat[hit[misses == frames]] = True
    signal[unusable] = variance[unusable] = np.nan
    if em_gain > 1 and (amplifier := camera.em_amplifier):
        signal, variance, saturated = map(amplifier.mirrored, (signal, variance, saturated))

    conversion = camera.electrons_per_count_at(em_gain) or 1.0
    mean_per_count = conversion / (em_gain * exposure.exposure_s * transmission)
    per_count = mean_per_count / flat
    signal *= per_count
    variance *= per_count
    variance *= per_count
    saturated &= np.isfinite(flat)
    return CorrectedFrame(signal, variance, saturated, mean_per_count, flat)


def _summed_light(
    exposure: Exposure, dark: Dark, noise: Noise, full_scale: np.float32
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sum above the dark without cosmic rays, the saturated pixels, and each ray's pixels."""
    total = np.zeros(exposure.counts.shape[1:], np.float32)
    light, saturated, rays = np.empty_like(total), np.zeros(total.shape, bool), []
    lowest = -max(BELOW_DARK_SIGMAS * dark.variance**0.5, BELOW_DARK_COUNTS)
    for counts in exposure.counts:
        light[:] = counts
        light -= dark.counts
        cv2.patchNaNs(light, 0)
        if np.count_nonzero(light < lowest) > BELOW_DARK_SHARE * light.size:
            raise InputError(
                "its counts lie far below those of its dark frames",
                "Check that this is the channel's frame, and give darks from the same camera "
                "settings. If the dark is already subtracted, name none",
            )
        rays.append(cosmic_rays(light, noise))
        full = counts >= full_scale
        light.flat[rays[-1]] = full.flat[rays[-1]] = 0
        saturated |= full
        total += light
    return total, saturated, np.concatenate(rays)
