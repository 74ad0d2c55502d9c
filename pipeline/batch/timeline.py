"""A study's design, as its scans tell it: who was scanned when, and in which group."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import datetime

import numpy as np

from fmtct.pipeline.batch.outcome import Outcome
from fmtct.pipeline.results.stored import Result

# Scans are of one time point if they lie within this share of their time, or of the first hour
# or so, and within half a day: a session takes a while, and animals go through it in turn.
SPAN_SHARE, MOST_SPAN_H = 0.25, 12.0
NO_GROUP = "no group"


@dataclass(frozen=True, eq=False)
class Visit:
    """A scan at its place in the study."""

    outcome: Outcome
    group: str  # with the dye, wavelengths or baseline, where those differ within the study
    hours: float
    time_point: float  # the mean hours of the scans that are compared with it

    @property
    def animal(self) -> str:
        return self.outcome.member.subject.id


@dataclass(frozen=True)
class Timeline:
    visits: list[Visit]  # in order of time
    groups: list[str]  # the control first
    references: dict[str, str]  # for each group, the one that it is compared with
    clock: str  # what the hours count from
    left_out: list[str]  # scans with a result, but with no time or no unit that the others share

    @property
    def time_points(self) -> list[float]:
        return sorted({visit.time_point for visit in self.visits})


def timeline_of(outcomes: Sequence[Outcome]) -> Timeline:
    timed = zip(_hours(outcomes), outcomes, _share_a_unit(outcomes), strict=True)
    placed = [(at, scan) for at, scan, shares in timed if at is not None and shares]
    placed.sort(key=lambda pair: pair[0])
    scans = [outcome for _, outcome in placed]
    groups = _groups(scans)
    animals = [(scan.member.subject.id, group) for scan, group in zip(scans, groups, strict=True)]
    points = time_points([at for at, _ in placed], animals)
    visits = [
        Visit(scan, group, at, point)
        for (at, scan), group, point in zip(placed, groups, points, strict=True)
    ]
    ordered = sorted(set(groups), key=lambda group: ("control" not in group.lower(), group))
    injected = {scan.member.subject.id for scan in outcomes if scan.member.subject.injected_at}
    clocks = {"injection" if visit.animal in injected else "the first scan" for visit in visits}
    names = {scan.member.name for scan in scans}
    return Timeline(
        visits,
        ordered,
        _references(visits, ordered),
        f"Hours after {' or '.join(sorted(clocks))}",
        [scan.member.name for scan in outcomes if scan.result and scan.member.name not in names],
    )


def time_points(hours: Sequence[float], animals: Sequence[object]) -> list[float]:
    """The time point of each scan, given their rising hours.

    The scans are split at their widest gap, until each part is close in time and holds no animal
    twice.
    """
    stretched = np.arcsinh(hours)  # even near 0, and logarithmic after an hour or two
    points: list[float] = []
    parts = [slice(0, len(hours))] if len(hours) else []
    while parts:
        part = parts.pop()
        span_h, repeats = np.ptp(hours[part]), len(set(animals[part])) < len(hours[part])
        close = np.ptp(stretched[part]) <= np.log1p(SPAN_SHARE) and span_h <= MOST_SPAN_H
        if span_h == 0 or (close and not repeats):
            points += [float(np.mean(hours[part]))] * len(hours[part])
        else:
            cut = part.start + 1 + int(np.diff(stretched[part]).argmax())
            parts += [slice(cut, part.stop), slice(part.start, cut)]
    return points


def _share_a_unit(outcomes: Sequence[Outcome]) -> list[bool]:
    """A calibration makes a relative yield fit to draw, if the others have picomoles too."""
    results = [outcome.result for outcome in outcomes]
    in_picomoles = all(one.picomoles_per_mm2 for one in results if one and one.absolute)
    return [
        not one or one.absolute or (in_picomoles and bool(one.picomoles_per_mm2)) for one in results
    ]


def _hours(outcomes: Sequence[Outcome]) -> list[float | None]:
    """From the animal's injection, or else from its first scan. An only scan needs no date."""
    dates: dict[str, list[datetime]] = defaultdict(list)
    injections: dict[str, datetime] = {}
    for outcome in outcomes:
        subject = outcome.member.subject
        dates[subject.id] += [outcome.acquired_at] if outcome.acquired_at else []
        if subject.injected_at:  # a scan from before the injection seldom names it
            injections.setdefault(subject.id, subject.injected_at)
    scans = Counter(outcome.member.subject.id for outcome in outcomes)
    hours = []
    for outcome in outcomes:
        subject = outcome.member.subject
        first = min(dates[subject.id], key=lambda date: date.timestamp(), default=None)
        start = subject.injected_at or injections.get(subject.id) or first
        hours.append(0.0 if scans[subject.id] == 1 and not start else outcome.hours_since(start))
    return hours


def _groups(scans: Sequence[Outcome]) -> list[str]:
    """Scans that measured different things are never averaged."""
    conditions = [_conditions(scan.result) if scan.result else None for scan in scans]
    varies = [len(set(column)) > 1 for column in zip(*filter(None, conditions), strict=True)]
    names: list[str] = []
    usual = {}
    for scan, own in zip(scans, conditions, strict=True):
        told = [part for part, differs in zip(own or (), varies, strict=False) if differs]
        names.append(", ".join(filter(None, [scan.member.subject.group, *told])) or NO_GROUP)
        if own:
            usual[scan.member.subject.id, scan.member.subject.group] = names[-1]
    # A scan without a result stands with its animal's others.
    return [
        name
        if scan.result
        else usual.get((scan.member.subject.id, scan.member.subject.group), name)
        for scan, name in zip(scans, names, strict=True)
    ]


def _references(visits: Sequence[Visit], groups: list[str]) -> dict[str, str]:
    """The control animals that were scanned as a group was, if any were, or else the first group.

    Baselines make this matter: they split the control into before and after the injection.
    """
    stated = {visit.group: visit.outcome.member.subject.group for visit in visits}
    conditions = {v.group: _conditions(v.outcome.result) for v in visits if v.outcome.result}
    controls = {own: name for name, own in conditions.items() if stated[name] == stated[groups[0]]}
    alike = {name: controls.get(own, name) for name, own in conditions.items()}
    return {name: groups[0] if other == name else other for name, other in alike.items()}


def _conditions(result: Result) -> tuple[str, ...]:
    wavelengths = "/".join(f"{value:g}" for value in astuple(result.wavelengths) if value)
    baseline = "less baseline" if result.baseline else ""
    return result.subject.dye or "", wavelengths and f"{wavelengths} nm", baseline
