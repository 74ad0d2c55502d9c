"""What kind of uptake a result shows, which decides what its report and figures lead with."""

from collections.abc import Sequence

import numpy as np

from fmtct.pipeline.results.amounts import QUANTITIES, Dye, Region
from fmtct.pipeline.results.stored import Result

# No whole organ is taken to glow by itself above this yield, which some 2 nM of Cy5.5 would give.
# It orders the page and scales the colours, and changes no number.
OWN_GLOW_PER_MM = 5e-6
LEAST_TOP_SHARE = 0.01  # of the peak: where one small source holds all the dye, the rest is noise
CONCENTRATIONS = ("percent_id_per_g", "nanomolar", "mean_yield_per_mm", "relative_amount")


def is_spread(result: Result) -> bool:
    """Whether there is dye in the organs, and not only in compact sources."""
    subject = result.subject
    if subject.dose_pmol or result.baseline:
        return bool(result.organs)
    in_sources_mm2 = sum(source.yield_mm2 or 0 for source in result.sources)
    return any(
        organ.yield_interval_mm2[0] - in_sources_mm2 > OWN_GLOW_PER_MM * organ.volume_mm3
        for organ in result.organs
        if organ.measured and organ.yield_interval_mm2
    )


def shows_dye(result: Result) -> bool:
    return bool(result.sources) or is_spread(result)


def richest_organs(result: Result) -> list[Region]:
    """Those that were measured, by falling concentration."""
    measured = [organ for organ in result.organs if organ.measured and organ.volume_mm3]
    return sorted(measured, key=lambda organ: -organ.relative_amount / organ.volume_mm3)


def shared_quantity(parts: Sequence[Dye], choices: Sequence[str] = CONCENTRATIONS) -> str:
    """The first of `choices` that all parts have, or else the last."""
    shared = (name for name in choices if all(part.estimate(name) for part in parts))
    return next(shared, choices[-1])


def quantity_label(name: str) -> str:
    quantity = QUANTITIES[name]
    return f"{quantity.label} ({quantity.unit})" if quantity.unit else quantity.label


def top_of_scale(result: Result) -> float:
    """The yield that gets the brightest colour.

    Where no dye shows, the scale is one on which the tissue's own glow stays faint.
    """
    values = result.yield_map.values
    if is_spread(result):  # so that a few bright voxels do not dim the organs
        sample = values[::3, ::3, ::3]
        top = np.quantile(sample[sample > 0], 0.999) if (sample > 0).any() else 0
        top = max(top, LEAST_TOP_SHARE * values.max())
    elif result.sources:
        top = values.max()
    else:
        top = max(3 * values.max(), 10 * OWN_GLOW_PER_MM if result.absolute else 0)
    return float(top) or 1.0


def focus_mm(result: Result) -> np.ndarray:
    """Where slices first cross: the brightest source, the brightest dye, a bead or the middle."""
    if result.sources:
        return result.sources[0].centre_mm
    if is_spread(result):
        values = result.yield_map.values
        brightest = np.unravel_index(values.argmax(), values.shape)
        return result.yield_map.position_mm(np.array(brightest))
    return result.beads[0].centre_mm if result.beads else result.bounds_mm.mean(axis=0)
