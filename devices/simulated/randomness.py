"""Seeded random numbers and smooth random fields."""

import numpy as np
from scipy import ndimage

from fmtct.core.volume import Volume
from fmtct.devices.simulated.shapes import Axes, on_rulers, rulers, shape_of


def random_stream(seed: int, purpose: str, visit: int = 0) -> np.random.Generator:
    """Each purpose has its own stream, so that other sources, say, leave the animal as it was.

    `visit` is given for what differs when the same animal is scanned again.
    """
    return np.random.default_rng([seed, *purpose.encode(), *([visit] if visit else [])])


def random_waves(at: Axes, wavelength_mm: float, rng: np.random.Generator) -> np.ndarray:
    """The mean of four plane waves: a smooth field between -1 and 1."""
    waves = rng.normal(0, 2 * np.pi / wavelength_mm / np.sqrt(3), (4, 3)).tolist()
    x, y, z = at
    sines = [np.sin(a * x + b * y + c * z + rng.uniform(0, 2 * np.pi)) for a, b, c in waves]
    return np.mean(sines, axis=0)


def random_field(box_mm: np.ndarray, grain_mm: float, rng: np.random.Generator) -> Volume:
    """White noise in a box (2, 3), blurred by a Gaussian of σ `grain_mm`, with unit variance."""
    axes = rulers(box_mm, grain_mm / 2)
    noise = rng.standard_normal(shape_of(axes), np.float32)
    blurred = ndimage.gaussian_filter(noise, 2, mode="wrap")
    return on_rulers((blurred - blurred.mean()) / blurred.std(), axes)
