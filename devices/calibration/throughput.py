"""What a filter, or the second amplifier, makes of a steady light: the ratio of two frames."""

import cv2
import numpy as np

from fmtct.core.errors import InputError
from fmtct.devices.calibration.calibration_file import AmplifierFrames, FilterFrames
from fmtct.devices.correction.exposures import FrameFiles
from fmtct.io.scan.manifest import FrameEntry
from fmtct.io.scan.scanner_file import EmAmplifier
from fmtct.registration.geometry.camera import Flip

LIT_SHARE = 0.25  # of the peak: the part of a frame over which light is summed
LEAST_COUNTS = 500  # at the peak, so that a bias that drifts by 2 counts stays near 1% of the sum
MOST_TRANSMISSION = 1.05  # more than a clear window and a drifting lamp explain
# The right mirror leaves less than this of the variance, and under a quarter of what another does.
WORST_MISMATCH, CLEAR_LEAD = 0.1, 4
SMOOTHING_PIXELS = 2.0


def measure_transmission(frames: FilterFrames, saturation_counts: float) -> float:
    """T = QE × (counts per second with the filter) / (counts per second without)."""
    files = FrameFiles([frames.unfiltered.file])
    unfiltered = _counts_per_s(files, frames.unfiltered, saturation_counts)
    ratio = _ratio(_counts_per_s(files, frames.filtered, saturation_counts), unfiltered)
    if not 0 < ratio <= MOST_TRANSMISSION:
        cause = f"it shows {ratio:.3g} times the light of the unfiltered frame"
        raise InputError(cause, "Check which is which, and their exposures", frames.filtered.file)
    return float(f"{min(ratio, 1) * frames.quantum_efficiency:.3g}")


def measure_amplifier(
    frames: AmplifierFrames, electrons_per_count: float, saturation_counts: float
) -> EmAmplifier:
    """K_em = K × (counts per second without gain) / (counts per second with it, over the gain).

    So it takes in the error of the gain that the camera states.
    """
    files = FrameFiles([frames.conventional.file])
    conventional = _counts_per_s(files, frames.conventional, saturation_counts)
    amplified = _counts_per_s(files, frames.amplified, saturation_counts, amplified=True)

    def mismatch(amplifier: EmAmplifier) -> float:
        """1 − r² between the two frames."""
        pixels = amplifier.mirrored(amplified).ravel(), conventional.ravel()
        return 1 - np.corrcoef(*pixels)[0, 1] ** 2

    flips: tuple[Flip, ...] = (None, "horizontal", "vertical")
    best, second, _ = sorted(
        (EmAmplifier(flip=flip, electrons_per_count=1) for flip in flips), key=mismatch
    )
    if not mismatch(best) < min(WORST_MISMATCH, mismatch(second) / CLEAR_LEAD):
        raise InputError(
            "it does not show whether the amplifier mirrors the frame without gain",
            "Take both of one scene, with a bright patch towards one corner",
            frames.amplified.file,
        )
    conversion = electrons_per_count / _ratio(best.mirrored(amplified), conventional)
    return best.model_copy(update={"electrons_per_count": float(f"{conversion:.4g}")})


def _counts_per_s(
    files: FrameFiles, entry: FrameEntry, saturation_counts: float, amplified: bool = False
) -> np.ndarray:
    """Above the dark, over the gain, and smoothed."""
    exposure = files.exposure(entry)
    em_gain = exposure.em_gain or 1.0
    if (em_gain > 1) != amplified:
        remedy = "Give the em_gain that it was taken with" if amplified else "Take it with no gain"
        raise InputError(f"its EM gain is {em_gain:g}", remedy, entry.file)
    if not entry.dark:
        raise InputError("it has no dark", "Name one at its exposure and gain", entry.file)
    if cv2.medianBlur(exposure.counts.max(0).astype(np.float32), 3).max() >= saturation_counts:
        raise InputError("it is saturated", "Take it with a shorter exposure", entry.file)
    light = exposure.counts.mean(0) - files.measured(entry.dark).counts.mean(0)
    light = cv2.GaussianBlur(light, (0, 0), SMOOTHING_PIXELS)
    if light.max() < LEAST_COUNTS:
        raise InputError("it is too dim", "Take it with a longer exposure", entry.file)
    return light / (exposure.exposure_s * em_gain)


def _ratio(image: np.ndarray, reference: np.ndarray) -> float:
    lit = reference > LIT_SHARE * reference.max()
    return float(image[lit].sum() / reference[lit].sum())
