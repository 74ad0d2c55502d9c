"""Fits from all the starts, and the one among them that the evidence singles out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice, product

from fmtct.core.errors import InputError
from fmtct.registration.pose.evidence import Evidence
from fmtct.registration.pose.fit import Fit, refine
from fmtct.registration.pose.gaps import Pose
from fmtct.registration.pose.motion import shows_motion
from fmtct.registration.pose.search import poses_from_clicks, poses_from_outline, poses_from_spots
from fmtct.registration.pose.verdict import is_flawless, misfit, support

CONVINCING_SIGHTS, CONVINCING_SHARE = 6, 0.6  # fewer may match by chance
ROUGH_STEPS, RIGID_STEPS, ELASTIC_STEPS = 8, 6, 16
ROUGH_LOOSENESS = 4.0  # a rigid fit of a body that sagged leaves gaps of a millimetre
ROUGH_MM, ROUGH_GAP_MM = 2.5, 2.0  # the tolerance with which such a fit starts, and its gaps
REACH_SIGMAS = 5.0  # of a rigid fit's scatter: the tolerance with which the elastic one starts
SERIOUS_SUPPORT = 0.8  # of the best: a rough fit with less is not finished
RIVAL_SUPPORT = 0.9  # of the best, in every kind of evidence
RIVAL_LOOSENESS = 2.0  # so that the way the light falls on an outline decides nothing
RIVAL_APART_MM = 1.0
MOST_BENT = 3  # elastic fits
LEAST_SAG_MM = 0.1  # RMS. A smaller posture is within the errors of the CT's skin
UPRIGHT_COSINE = 0.85  # between the CT's z and the rotation axis

Search = Callable[[Evidence], Iterable[Pose]]


@dataclass(frozen=True)
class Choice:
    """`symmetric` says that the subject fits as well upside down, and was taken to be upright."""

    fit: Fit
    symmetric: bool


def rough_fits(evidence: Evidence, most_starts: int | None = None) -> list[tuple[float, Fit]]:
    """Short rigid fits from all the starts, each with its mean support, the best first."""
    trial = evidence.thinned
    rigs = evidence.rig.first_guesses(max(trial.edges, trial.spots, trial.clicks, key=len))
    if given := evidence.given_pose:
        searches: list[Search] = [lambda guess: [Pose(given, guess.rig)]]
    else:
        searches = [poses_from_clicks] if trial.clicks else [poses_from_spots, poses_from_outline]
    fits = []
    for search, rig in product(searches, rigs):
        starts = islice(search(replace(trial, rig=rig)), most_starts)
        fits += [refine(trial, start, ROUGH_STEPS, ROUGH_MM) for start in starts]
        if any(_is_convincing(trial, fit) for fit in fits):
            break
    scored = [(float(support(trial, fit, ROUGH_LOOSENESS).mean()), fit) for fit in fits if fit.gaps]
    return sorted(scored, key=lambda pair: -round(pair[0], 2)) or [(1.0, fit) for fit in fits]


def finished_fits(evidence: Evidence, rough: list[tuple[float, Fit]]) -> list[Fit]:
    """The serious ones among `rough_fits`, finished, the best first. A body bends if it must."""
    serious = [(score, fit) for score, fit in rough if score >= SERIOUS_SUPPORT * rough[0][0]]
    fits = [refine(evidence, fit.pose, RIGID_STEPS, tolerance_mm=0.2) for _, fit in serious]
    if all(shows_motion(evidence, fit) or misfit(evidence, fit) for fit in fits):
        for place, (score, _) in enumerate(serious[:MOST_BENT]):
            if score < RIVAL_SUPPORT * rough[0][0] and not misfit(evidence, fits[0]):
                break
            if shows_motion(evidence, fits[place]):
                fits[place] = _bent(evidence, fits[place])
    return sorted(fits, key=lambda fit: -round(support(evidence, fit).sum(), 2))


def _bent(evidence: Evidence, rigid: Fit) -> Fit:
    """The elastic fit. It reaches no farther than the rigid fit's gaps, so not for a holder."""
    tolerance_mm = REACH_SIGMAS * max(gaps.scatter_mm for gaps in rigid.gaps.values())
    bent = refine(evidence, rigid.pose, ELASTIC_STEPS, min(tolerance_mm, ROUGH_MM), elastic=True)
    return bent if bent.pose.posture.rms_mm > LEAST_SAG_MM else rigid


def _is_convincing(evidence: Evidence, fit: Fit) -> bool:
    """Whether a rough fit is too good to be chance, so that no other search need be made."""
    kind, sights = ("clicks", evidence.clicks) if evidence.clicks else ("markers", evidence.spots)
    matches = (fit.gaps[kind].lengths_mm < ROUGH_GAP_MM).sum() if sights else 0
    many = matches >= max(CONVINCING_SIGHTS, CONVINCING_SHARE * len(sights))
    return bool(many) or is_flawless(evidence, fit)


def choose(evidence: Evidence, fits: list[Fit]) -> Choice:
    """The first of the fits, unless another that differs from it is as good."""
    best, *others = fits
    bar = RIVAL_SUPPORT * support(evidence, best, RIVAL_LOOSENESS)
    rivals = (fit for fit in others if (support(evidence, fit, RIVAL_LOOSENESS) >= bar).all())
    equals = [best, *rivals]
    # Markers on a regular helix round a cylinder look the same from either end. Scanners put the
    # CT's z up the axis.
    upright = [fit for fit in equals if fit.pose.ct_to_stage.rotation[2, 2] > UPRIGHT_COSINE]
    inverted = [fit for fit in equals if fit.pose.ct_to_stage.rotation[2, 2] < -UPRIGHT_COSINE]
    turned_over = bool(upright and inverted and len(upright) + len(inverted) == len(equals))
    sides = [upright, inverted] if turned_over else [equals]
    best = sides[0][0]
    apart_mm = max(_farthest_mm(evidence, side[0], side[1:]) for side in sides)
    if apart_mm > RIVAL_APART_MM:
        raise InputError(
            f"the pose is ambiguous: poses {apart_mm:.0f} mm apart fit the frames equally well",
            "Give more landmarks or ct_to_stage, or put on markers in an irregular pattern",
        )
    return Choice(best, turned_over and _farthest_mm(evidence, best, inverted) > RIVAL_APART_MM)


def _farthest_mm(evidence: Evidence, fit: Fit, others: list[Fit]) -> float:
    apart_mm = (fit.pose.seen_apart_mm(other.pose, evidence.body_mm) for other in others)
    return max(apart_mm, default=0.0)
