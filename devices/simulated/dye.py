"""The fluorescence outside the sources: the tissues' own glow, and an injected probe."""

from collections.abc import Mapping

import numpy as np

from fmtct.configs.phantoms import ORGANS, TISSUES, Tissue
from fmtct.devices.simulated.randomness import random_field, random_stream
from fmtct.devices.simulated.shapes import Axes, resample, shape_of
from fmtct.devices.simulated.specimen import Specimen

GRAIN_MM = 1.8  # the texture's correlation falls to 0.6 over √2 times this


def yield_per_mm(specimen: Specimen, axes: Axes, edge_mm: float) -> np.ndarray:
    """The yield on a grid of the CT frame. It goes on past the skin, as the optics do."""
    phantom, body = specimen.phantom, specimen.body
    total = np.full(shape_of(axes), phantom.background_yield_per_mm, np.float32)
    kinds = {"autofluorescence": phantom.autofluorescence_per_mm, "uptake": phantom.uptake_per_mm}
    for kind, levels in kinds.items():
        if any(levels.values()):
            field = random_field(body.skin.bounds_mm, GRAIN_MM, random_stream(specimen.seed, kind))
            # log-normal, with a mean of 1
            texture = np.exp(phantom.texture * field.values - phantom.texture**2 / 2)
            painted = body.painted(axes, _completed(levels), edge_mm)
            total += painted * resample(field.holding(texture), axes)
    return total


def _completed(levels: Mapping[Tissue, float]) -> dict[Tissue, float]:
    """An organ that is not named holds none, and any other tissue what the muscle does."""
    soft = levels.get("muscle", 0.0)
    usual = {tissue: 0.0 if tissue in (*ORGANS, "gas") else soft for tissue in TISSUES}
    return usual | dict(levels)
