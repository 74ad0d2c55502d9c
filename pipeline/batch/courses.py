"""The amount in each region and organ over time, and how the groups differ in it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fmtct.pipeline.batch.outcome import SUMMED
from fmtct.pipeline.batch.timeline import Timeline, Visit
from fmtct.pipeline.report.uptake import is_spread, shared_quantity
from fmtct.pipeline.results.amounts import Dye, Region
from fmtct.pipeline.results.estimates import Estimate

# The part of an organ that is modelled varies from scan to scan, and its concentration does not.
CONCENTRATIONS = ("percent_id_per_g", "nanomolar", "mean_yield_per_mm")


@dataclass(frozen=True)
class GroupMean:
    """One group at one time. Comparisons are with the group's reference, and hold 95%."""

    group: str
    time_point: float
    animals: int
    mean: float
    deviation: float  # between the animals; NaN for one
    difference: Estimate | None
    ratio: Estimate | None  # of the geometric means


@dataclass(frozen=True)
class Course:
    kind: str  # "region", "sources" or "organ"
    name: str
    quantity: str  # a key of QUANTITIES
    points: list[tuple[Visit, Estimate]]
    gaps: list[Visit]  # scans that failed, or did not measure this part
    means: list[GroupMean]


def courses_of(timeline: Timeline) -> list[Course]:
    """Regions first. Then organs where dye is spread, and sources where it is compact."""
    parts: dict[tuple[str, str], list[tuple[Visit, Dye]]] = defaultdict(list)
    results = [(visit, visit.outcome.result) for visit in timeline.visits if visit.outcome.result]
    any_source = any(result.sources for _, result in results)
    for visit, result in results:
        for kind, regions in ("region", result.regions), ("organ", result.organs):
            for region in regions:
                parts[kind, region.name].append((visit, region))
        if any_source and (all_sources := visit.outcome.all_sources):
            parts["sources", "all sources"].append((visit, all_sources))
    spread = any(is_spread(result) for _, result in results)
    order = ["region", "organ", "sources"] if spread else ["region", "sources", "organ"]
    courses = [_course(kind, name, found, timeline) for (kind, name), found in parts.items()]
    return sorted((c for c in courses if c.points), key=lambda course: order.index(course.kind))


def welch(values: Sequence[float], reference: Sequence[float]) -> Estimate | None:
    """The difference of two means, with Welch's 95% interval. It needs two values on each side.

    d ± t(ν) √(v₁ + v₂), with vᵢ = sᵢ² / nᵢ and ν = (v₁ + v₂)² / Σ vᵢ² / (nᵢ - 1).
    """
    counts = np.array([len(values), len(reference)])
    if counts.min() < 2:
        return None
    variances = np.array([np.var(values, ddof=1), np.var(reference, ddof=1)]) / counts
    difference = float(np.mean(values) - np.mean(reference))
    if not variances.any():
        return Estimate(difference, np.nan, np.nan)
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / (counts - 1))
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
    return Estimate(difference, difference - reach, difference + reach)


def _course(kind: str, name: str, found: list[tuple[Visit, Dye]], timeline: Timeline) -> Course:
    measured = [pair for pair in found if not isinstance(pair[1], Region) or pair[1].measured]
    choices = SUMMED if kind == "sources" else CONCENTRATIONS
    quantity = shared_quantity([part for _, part in measured], choices)
    points = [
        (visit, estimate) for visit, part in measured if (estimate := part.estimate(quantity))
    ]
    drawn = {visit for visit, _ in points}
    gaps = [v for v in timeline.visits if v not in drawn and v.outcome.status != "pending"]
    return Course(kind, name, quantity, points, gaps, _means(points, timeline))


def _means(points: list[tuple[Visit, Estimate]], timeline: Timeline) -> list[GroupMean]:
    cells: dict[tuple[float, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for visit, estimate in points:
        cells[visit.time_point, visit.group][visit.animal].append(estimate.value)
    # An animal counts once, though it was scanned twice.
    samples = {key: [float(np.mean(own)) for own in cell.values()] for key, cell in cells.items()}
    means = []
    for time_point, group in sorted(samples, key=lambda k: (k[0], timeline.groups.index(k[1]))):
        values, against = samples[time_point, group], timeline.references[group]
        reference = samples.get((time_point, against), []) if against != group else []
        positive = min([*values, *reference]) > 0
        logs = welch(np.log(values).tolist(), np.log(reference).tolist()) if positive else None
        means.append(
            GroupMean(
                group,
                time_point,
                len(values),
                float(np.mean(values)),
                float(np.std(values, ddof=1)) if len(values) > 1 else np.nan,
                welch(values, reference),
                Estimate(*np.exp(logs).tolist()) if logs else None,
            )
        )
    return means
