"""Whether the laser's light is gone. Many shutters report their last command, not their blade."""

import numpy as np

from fmtct.devices.acquisition.exposure import SHORTEST_EXPOSURE_S, Meter, Shot, despeckled
from fmtct.devices.acquisition.safety import SOURCE_ALARM
from fmtct.devices.correction.noise import robust_variance
from fmtct.devices.drivers.protocols import DeviceError

BLADE_S = 0.1  # Vincent's adapter allows its blade 35 ms, but does not wait for them on closing
# Light is visible above the pattern of a camera's bias, plus its noise. The check aims well above.
PATTERN_COUNTS, NOISE_SIGMAS, AIM_COUNTS = 100, 5, 1000
DARK_PERCENTILE = 10  # the pixels below it stand for the bias


def confirm_closed(meter: Meter, lit: Shot) -> bool:
    """Look for the light of `lit` in a short frame, with its filter and gain, after closing.

    False if `lit` is too dim to tell. If half of its light or more is left, that is a DeviceError.
    """
    image = despeckled(lit.counts)
    floor = np.percentile(image, DARK_PERCENTILE)
    bright, dark = image >= (floor + image.max()) / 2, image <= floor

    def counts_per_s(shot: Shot) -> float:
        """From a difference within the frame, so that the amplifier's bias drops out."""
        counts = np.median(shot.counts[:, bright]) - np.median(shot.counts[:, dark])
        return float(counts / shot.exposure_s)

    before, noise = counts_per_s(lit), np.sqrt(robust_variance(lit.counts[0].astype(np.float32)))
    if before * lit.exposure_s < PATTERN_COUNTS + NOISE_SIGMAS * noise:
        return False
    meter.guard.sleep(BLADE_S)
    exposure_s = max(min(AIM_COUNTS / before, lit.exposure_s), SHORTEST_EXPOSURE_S)
    after = counts_per_s(meter.shoot(exposure_s))
    if after > before / 2:
        raise DeviceError(f"{SOURCE_ALARM} (the shutter says closed, but the camera sees light)")
    return True
