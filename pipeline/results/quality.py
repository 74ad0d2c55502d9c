"""Checks on the light. The registration brings those on the geometry.

docs/how-to/running.md lists them all.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from fmtct.core.errors import InputError
from fmtct.io.scan.folder import Scan
from fmtct.pipeline.stages.agreement import (
    LEAST_CLEAR_READINGS,
    MOST_MISFIT,
    channels,
    clear_readings,
    misfit,
    shape_misfit,
)
from fmtct.pipeline.stages.body import Selection
from fmtct.pipeline.stages.prepare import Prepared
from fmtct.reconstruction.inputs import Body, SkinView
from fmtct.reconstruction.outputs import ChannelFit, Reconstruction
from fmtct.registration.geometry.transforms import unit
from fmtct.registration.pose.outputs import Check
from fmtct.registration.pose.posture import Posture

MOST_QUOTED = 5
MOST_SATURATED = 0.001  # of a view's skin
# Nothing is published past either. Plain diffusion may miss the views' gains by a half.
GROSS_MISFIT, GROSS_SHAPE_MISFIT = 0.8, 0.3
FAR_FROM_TABLE = 2.0  # as a factor on the rate of decay: animals stray by less
MOST_BLEACHING = 0.15
MODEL_DRIFT = 0.05  # errors that follow the stage round and up can give a trend of this size
LEAST_TO_CUT_MM = 2.0
LEAST_SPREAD_DEG = 45.0


def check_quality(scan: Scan, prepared: Prepared, reconstruction: Reconstruction) -> list[Check]:
    """All the checks. Raises `InputError` where the light contradicts the manifest."""
    selection, fits = prepared.selection, channels(reconstruction)
    shown = [view.evidence for view in selection.used]
    views = {view.index: view for view in scan.views}
    times = [views[view.index].fluorescence.acquired_at for view in shown]
    order = [time.timestamp() for time in times if time] if all(times) else range(len(times))
    light = fit_check(fits, pose_confirmed=prepared.registration.evidence != ("ct_to_stage",))
    angles_deg = np.array([view.angle_deg for view in shown])
    return [
        organs_check(scan, prepared.optics.tissues),
        *prepared.registration.checks,
        frames_check(selection),
        views_check(selection),
        coverage_check([view.skin for view in selection.used]),
        saturation_check({view.evidence.index: view.saturated_share for view in selection.used}),
        signal_check(fits, excitation_taken=any(view.excitation for view in scan.views)),
        light,
        optics_check(reconstruction),
        bleaching_check(np.array(order), angles_deg, reconstruction.view_gains, light),
        lit_region_check(reconstruction, prepared.body, prepared.registration.posture),
    ]


def organs_check(scan: Scan, tissues: Sequence[str]) -> Check:
    if scan.subject.kind == "mouse" and not scan.ct.labels and "liver" not in tissues:
        found = "No soft organs could be placed, so yields may be two times off"
        remedy = "Let the CT show the spine and the lungs' base, or give ct.labels"
        return Check("organs", "warn", f"{found}. {remedy}.")
    return Check("organs", "ok", f"The light model holds {', '.join(tissues)}.")


def frames_check(selection: Selection) -> Check:
    warnings = list(dict.fromkeys(warning for view in selection.used for warning in view.warnings))
    if len(warnings) > MOST_QUOTED:
        warnings[MOST_QUOTED:] = [f"There are {len(warnings) - MOST_QUOTED} more like these."]
    return _check("frames", warnings, "Every frame has its dark, its exposure and its gain.")


def views_check(selection: Selection) -> Check:
    faults = [f"View {index} was left out: {why}." for index, why in selection.left_out.items()]
    if selection.shaded:
        shaded = _listed("view", selection.shaded)
        faults.append(f"In {shaded} the beam strikes a marker or the holder, which may dim it.")
    return _check("views", faults, f"Every view was used ({len(selection.used)}).")


def coverage_check(views: Sequence[SkinView]) -> Check:
    projections = list(dict.fromkeys(view.projection for view in views))
    towards = unit(np.array([own.camera_mm - own.points_mm.mean(axis=0) for own in projections]))
    if (towards @ towards.T).min() > np.cos(np.radians(LEAST_SPREAD_DEG)):
        found = "The subject was seen from one side only, so depth is less certain."
        return Check("coverage", "warn", found)
    return Check("coverage", "ok", f"The subject was seen from {len(projections)} positions.")


def saturation_check(shares: dict[int, float]) -> Check:
    """`shares` holds, for each view's index, the share of its skin that is saturated."""
    worst = max(shares.values())
    if saturated := [index for index, share in shares.items() if share > MOST_SATURATED]:
        found = f"Up to {worst:.1%} of the skin is saturated in {_listed('view', saturated)}"
        message = f"{found}, so its brightest light was lost. Shorten the exposure."
        return Check("saturation", "warn", message)
    return Check("saturation", "ok", f"At most {worst:.1%} of a view's skin is saturated.")


def signal_check(fits: dict[str, ChannelFit], excitation_taken: bool = False) -> Check:
    counts = {name: int(clear_readings(fit).sum()) for name, fit in fits.items()}
    faults = [
        f"Only {count} {name} readings stand clear of the noise, so a source may be missed or "
        "misplaced. Expose longer."
        for name, count in counts.items()
        if count < LEAST_CLEAR_READINGS
    ]
    if excitation_taken and "excitation" not in fits:
        found = "The excitation frames hold no usable light, so the yield is relative"
        faults.append(f"{found}. Check their exposure.")
    found = " and ".join(f"{count} {name}" for name, count in counts.items())
    return _check("signal", faults, f"{found} readings stand clear of the noise.")


def fit_check(fits: dict[str, ChannelFit], pose_confirmed: bool) -> Check:
    """A model that does not explain the frames publishes nothing.

    Where no landmark or outline has confirmed the pose, only the light can show a wrong one, so
    less is let pass.
    """
    misfits = {name: value for name, fit in fits.items() if np.isfinite(value := misfit(fit))}
    if not misfits:
        return Check("light model", "not checked", "There is too little light to hold it against.")
    found = " and ".join(f"{value:.0%} off the {name}" for name, value in misfits.items())
    most_shape = GROSS_SHAPE_MISFIT if pose_confirmed else MOST_MISFIT
    shapes = [shape_misfit(fits[name]) for name in misfits]
    if max(misfits.values()) > GROSS_MISFIT or max(shapes) > most_shape:
        if not pose_confirmed:
            remedy = "Add white-light frames or landmarks, which tell whether the pose is wrong"
        elif misfits.get("excitation", 0) > MOST_MISFIT:
            remedy = "Check the laser's direction, and mask light that is not the skin's"
        else:
            remedy = "Check the fluorescence frames for room light, and mask what is not the skin's"
        raise InputError(f"the best light model is {found} readings", remedy)
    if max(misfits.values()) > MOST_MISFIT:
        remedy = "Check the optics, the organs and the laser, and mask what glows but is not skin"
        return Check("light model", "warn", f"It is {found} readings (median). {remedy}.")
    return Check("light model", "ok", f"It is {found} readings (median).")


def optics_check(reconstruction: Reconstruction) -> Check:
    if not reconstruction.excitation:
        return Check("optics", "not checked", "Only excitation frames can test the optics.")
    factor = reconstruction.decay_factor
    found = f"Light dies away {factor:.2g} times as fast as the optics table says"
    if abs(np.log(factor)) > np.log(FAR_FROM_TABLE):
        return Check("optics", "warn", f"{found}, so the intervals are wide. Check the table.")
    return Check("optics", "ok", f"{found}.")


def bleaching_check(
    times: np.ndarray, angles_deg: np.ndarray, gains: np.ndarray, fit: Check
) -> Check:
    """A steady trend in each view's measured over predicted fluorescence, at times of any unit.

    Where the model does not `fit`, its own errors would pass for one.
    """
    known = (gains > 0) & (fit.status == "ok")
    times, angles, levels = times[known], np.radians(angles_deg[known]), np.log(gains[known])
    if len(np.unique(times)) < 4:
        found = "Too few views show dye that the model explains to tell whether it fades."
        return Check("bleaching", "not checked", found)
    terms = [(times - times.min()) / np.ptp(times), np.ones(len(times))]
    if len(times) >= 7:  # a source that is placed a little off makes one side too bright
        terms += [np.cos(angles), np.sin(angles)]
    design = np.transpose(terms)
    weights = np.linalg.pinv(design, rtol=1e-6)
    freedom = len(times) - np.linalg.matrix_rank(design, rtol=1e-6)
    scatter = np.linalg.norm(levels - design @ weights @ levels) / np.sqrt(freedom)
    trend, trend_error = weights[0] @ levels, scatter * np.linalg.norm(weights[0])
    change = np.expm1(trend)
    is_clear = abs(trend) > MODEL_DRIFT + stdtrit(freedom, 0.99) * trend_error
    if abs(change) > MOST_BLEACHING and is_clear:
        how, why = ("fell", "bleaches or washes out") if change < 0 else ("rose", "is taken up")
        found = f"The fluorescence {how} by {abs(change):.0%} during the scan, as dye that {why}"
        message = f"{found}. Amounts are averages, and positions may be drawn aside."
        return Check("bleaching", "warn", message)
    found = f"The fluorescence shows no clear trend during the scan ({change:+.0%})."
    return Check("bleaching", "ok", found)


def lit_region_check(reconstruction: Reconstruction, body: Body, posture: Posture) -> Check:
    faults = []
    if reconstruction.unlit_sources:
        found = "Some light seems to come from where the laser hardly reaches, and is not counted"
        faults.append(f"{found}. If dye may lie there, aim the laser nearer to it.")
    for number, source in enumerate(reconstruction.sources, 1):
        centre_mm = posture.to_seen(source.centre_mm)
        # The source's foot on each face of the bounds. A foot inside the body lies on a cut.
        feet = np.where(np.eye(3), body.bounds_mm[:, None], centre_mm).reshape(-1, 3)
        near = np.linalg.norm(feet - centre_mm, axis=1) < LEAST_TO_CUT_MM
        if (body.skin_distance_mm(feet[near]) < 0).any():
            faults.append(f"Source {number} lies where the modelled part ends, and may lie beyond.")
    return _check("lit region", faults, "No source lies outside it.")


def _check(name: str, faults: list[str], otherwise: str) -> Check:
    return Check(name, "warn", " ".join(faults)) if faults else Check(name, "ok", otherwise)


def _listed(noun: str, numbers: list[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
