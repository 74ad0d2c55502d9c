"""What a registration tells its user: residuals, corrections, and verdicts in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from fmtct.registration.geometry.rig import ANGLES, ROLL, SIDEWAYS, TILT, ZOOM
from fmtct.registration.pose.evidence import Evidence
from fmtct.registration.pose.fit import Fit, noise_mm
from fmtct.registration.pose.outputs import Check, Correction, LandmarkResidual

REJECTED_SIGMAS = 4.5  # a right click passes it once in 25,000
LOOSE_MM = 0.5  # a pose or posture known no better than this gets a warning
SUSPECT_VOLUME_CHANGE = 0.025  # more than a breath
MEASURED = 0.9  # the frames have measured an offset if they narrow its prior to this share
MOST_LISTED = 6
DEGREES = 180 / np.pi


def landmark_residuals(evidence: Evidence, fit: Fit) -> Iterator[LandmarkResidual]:
    """Each click, and then each sighting of a marker."""
    for kind, gaps in fit.gaps.items():
        if kind == "silhouettes":
            continue
        if clicked := kind == "clicks":
            labels = [(click.name, click.view) for click in evidence.named_clicks]
        else:
            sights = zip(gaps.targets, gaps.pixels.views, strict=True)
            labels = [(f"marker {t + 1}", evidence.views[view].index) for t, view in sights]
        predicted = fit.pose.project(gaps.ct_mm, gaps.pixels.views)
        limit_mm = REJECTED_SIGMAS * noise_mm("clicks", gaps, fit.pose.rig.device.pixel_mm)
        rejected = (gaps.hidden | (gaps.lengths_mm > limit_mm)).tolist()
        for label, seen, due, out in zip(labels, gaps.pixels.uv, predicted, rejected, strict=True):
            yield LandmarkResidual(*label, seen, due, float(np.hypot(*seen - due)), clicked, out)


def corrections(evidence: Evidence, fit: Fit) -> Iterator[Correction]:
    """The rig's offsets that the frames measured. An uncalibrated camera has only a scale."""
    rig, errors = fit.pose.rig, fit.rig_errors
    if rig.calibrated:
        named = [
            (ZOOM, "camera focal length", 100, "%"),
            (SIDEWAYS, "camera axis", 1, "mm"),
            (TILT, "camera tilt", DEGREES, "deg"),
            (ROLL, "camera roll", DEGREES, "deg"),
        ]
    else:
        named = [(ZOOM, "camera pixel size", -100, "%")]
    for place, view in enumerate(evidence.views, ANGLES.start):
        named.append((place, f"angle of view {view.index}", DEGREES, "deg"))
    for place, name, scale, unit in named:
        if errors[place] < MEASURED * rig.spreads[place] or abs(rig.offsets[place]) > errors[place]:
            value, error = scale * rig.offsets[place], abs(scale) * errors[place]
            yield Correction(name, float(value), unit, float(error))


def pose_check(fit: Fit, symmetric: bool, spread_mm: float, dropped: str) -> Check:
    """`spread_mm` is the rigid pose's uncertainty. `dropped` names evidence that was not used."""
    parts = [f"the {kind} to {gaps.scatter_mm:.2f} mm" for kind, gaps in fit.gaps.items() if gaps]
    if not parts:
        message = "The pose is ct_to_stage as given: the frames hold nothing to check it against."
        return Check("pose", "not checked", message)
    message = f"The pose fits {', '.join(parts)}, and is known to {spread_mm:.2f} mm."
    if symmetric:
        message += " It fits as well upside down; the CT's z was taken to point up the axis."
    if dropped:
        message += f" The frames' {dropped} did not agree with these, and were not used."
    return Check("pose", "warn" if symmetric or dropped or spread_mm > LOOSE_MM else "ok", message)


def click_checks(landmarks: Sequence[LandmarkResidual], pixel_mm: float) -> Iterator[Check]:
    clicks = [(mark, mark.residual_px * pixel_mm) for mark in landmarks if mark.clicked]
    wrong = [f"{c.name} in view {c.view} ({mm:.1f} mm)" for c, mm in clicks if c.rejected]
    if wrong:
        listed = ", ".join(wrong[:MOST_LISTED]) + (", …" if len(wrong) > MOST_LISTED else "")
        message = f"Rejected {len(wrong)} of {len(clicks)} clicks as wrong: {listed}."
        yield Check("landmarks", "warn", message)
    elif clicks:
        rms_mm = np.sqrt(np.mean([mm**2 for _, mm in clicks]))
        yield Check("landmarks", "ok", f"All {len(clicks)} clicks agree, to {rms_mm:.2f} mm RMS.")


def motion_check(
    evidence: Evidence, fit: Fit, slid_mm: float, between_views_mm: float, spread_mm: float
) -> Check:
    """`slid_mm` is from a given pose. `spread_mm` is a place's uncertainty, RMS over the body."""
    if not any(fit.gaps.values()):
        return Check("motion", "not checked", "The frames show neither markers nor an outline.")
    sag_mm, sentences = fit.pose.posture.rms_mm, []
    if sag_mm:
        sentences.append(
            f"The subject's posture differs from the CT's by {sag_mm:.1f} mm RMS. The model "
            f"follows it, which leaves a place in the body known to {spread_mm:.2f} mm."
        )
    swollen = fit.pose.posture.strain(evidence.body_mm)[0]
    if suspect := abs(swollen) > SUSPECT_VOLUME_CHANGE:
        sentences.append(
            f"Its volume differs by {swollen:+.0%}: check that the CT is this subject's."
        )
    if slid_mm:
        sentences.append(
            f"The subject is {slid_mm:.1f} mm from where ct_to_stage puts it, so the pose follows "
            "the frames."
        )
    if between_views_mm:
        sentences.append(
            f"The subject moved by about {between_views_mm:.1f} mm from view to view. The error "
            "bars are widened by as much."
        )
    troubling = suspect or slid_mm or between_views_mm or (sag_mm and spread_mm > LOOSE_MM)
    message = " ".join(sentences) or "No motion shows between the frames and the CT."
    return Check("motion", "warn" if troubling else "ok", message)
