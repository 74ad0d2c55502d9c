"""From photoelectrons to counts."""

import numpy as np

from fmtct.configs.cameras import Sensor
from fmtct.devices.drivers.protocols import Counts, as_counts

DARK_DOUBLES_EVERY_C = 7.0
COSMIC_RAYS_PER_S = 0.06
COSMIC_ELECTRONS = (300, 3000)


def read_out(
    electrons: np.ndarray,
    sensor: Sensor,
    rng: np.random.Generator,
    *,
    electrons_per_count: float,
    exposure_s: float = 0.0,
    em_gain: float = 1.0,
    temperature_c: float | None = None,
    creep_counts: float = 0.0,
) -> Counts:
    """One frame, from each pixel's mean photoelectrons. A small frame was binned on the chip."""
    binned = sensor.pixels**2 / electrons.size
    warmth = 0.0 if temperature_c is None else temperature_c - sensor.rated_at_c
    dark = sensor.dark_electrons_per_s * exposure_s * 2 ** (warmth / DARK_DOUBLES_EVERY_C)
    well = sensor.full_well_electrons * binned
    mean = electrons + binned * (dark + sensor.clock_induced_electrons)
    charge = rng.poisson(np.minimum(mean, 2 * well))  # numpy refuses a huge mean
    struck = rng.integers(charge.size, size=rng.poisson(COSMIC_RAYS_PER_S * exposure_s))
    charge.flat[struck] += rng.integers(*COSMIC_ELECTRONS, len(struck))
    charge = np.minimum(charge, well)
    if em_gain > 1:
        charge = rng.gamma(charge, em_gain)  # each electron's own gain is exponential
    read = charge + rng.normal(0, sensor.read_noise_electrons, charge.shape)
    return as_counts(read / electrons_per_count + sensor.offset_counts + creep_counts)


def flat_field(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A lens that darkens the corners, and pixels that differ by 1%. Its mean is 1."""
    rows, columns = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
    response = (1 - 0.5 * (rows**2 + columns**2)) * rng.normal(1, 0.01, shape)
    return (response / response.mean()).astype(np.float32)
