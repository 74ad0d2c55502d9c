"""Why no pose fits: each common mistake is undone in turn, to see whether one then does."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from fmtct.core.errors import InputError
from fmtct.registration.geometry.camera import UncalibratedCamera
from fmtct.registration.geometry.transforms import StagePosition
from fmtct.registration.pose.choice import finished_fits, rough_fits
from fmtct.registration.pose.evidence import LEAST_CLICKS, Evidence
from fmtct.registration.pose.verdict import is_flawless, misfit, support

DECISIVE_GAIN = 1.1  # undoing a mistake must make the frames fit this much better than before
QUICK_STARTS = 2
MOST_FINISHED = 2  # of the mistakes: those whose rough fits are best
FEW_CLICKS = 6
WRONG_CLICK = "a click is wrong, and there are too few to tell which", "Check them, and add more"
WRONG_CT = (
    "this is the wrong CT, or the subject moved too far between the frames and the CT",
    "Check ct.volume, and the camera's calibration",
)

Mistake = tuple[Evidence, str, str]
"""The evidence with a mistake undone, what the mistake is, and its remedy."""


def diagnose(evidence: Evidence, symptom: str) -> InputError:
    """The error for frames that contradict the scan's description, and that no mix-up explains."""
    few = len(evidence.clicks) <= FEW_CLICKS and not evidence.is_measured
    cause, remedy = _likeliest(_foreign_parts(evidence), 0, 0) or (WRONG_CLICK if few else WRONG_CT)
    return InputError(f"no pose fits: {symptom}. Likely cause: {cause}", remedy)


def refuse_if_mixed_up(evidence: Evidence, rough_support: float, best_support: float) -> None:
    """Raise if undoing a wrong sign, mirror or scale beats the supports of the scan as it is."""
    if finding := _likeliest(_mix_ups(evidence), rough_support, best_support):
        cause, remedy = finding
        raise InputError(f"the frames fit the CT poorly. Likely cause: {cause}", remedy)


def _likeliest(
    mistakes: Iterable[Mistake], rough_support: float, best_support: float
) -> tuple[str, str] | None:
    """The cause and remedy of the mistake without which the frames fit, and clearly better."""
    suspects = []
    for mended, cause, remedy in mistakes:
        rough = rough_fits(mended, QUICK_STARTS)
        if rough and rough[0][0] > rough_support:
            suspects.append((mended, rough, (cause, remedy)))
            if is_flawless(mended.thinned, rough[0][1]):
                break
    finding = None
    suspects.sort(key=lambda suspect: -round(suspect[1][0][0], 1))
    for mended, rough, named in suspects[:MOST_FINISHED]:
        fit = finished_fits(mended, rough)[0]
        fitness = support(mended, fit).mean()
        if fitness > DECISIVE_GAIN * best_support and not misfit(mended, fit):
            best_support, finding = fitness, named
    return finding


def _mix_ups(evidence: Evidence) -> Iterator[Mistake]:
    """Wrong signs, mirrors and scales, the commonest first."""
    if isinstance(camera := evidence.rig.device, UncalibratedCamera):
        for factor in (2, 4, 0.5):
            rig = replace(evidence.rig, device=replace(camera, pixel_mm=factor * camera.pixel_mm))
            remedy = f"Give a stored, binned pixel's size: about {factor:g} times as much"
            yield replace(evidence, rig=rig), "camera.pixel_mm is wrong", remedy
    reversed_turn = _staged(evidence, -1, 1)
    yield reversed_turn, "the rotation is reversed", "Negate each angle_deg"
    for axis, flip in enumerate(("horizontal", "vertical")):
        mirrored, stated = partial(_mirrored, evidence, axis), evidence.rig.device.flip == flip
        remedy = "Remove camera.flip" if stated else f"Set camera.flip: {flip}"
        yield mirrored("clicks", "spots", "edges"), "the frames are mirrored", remedy
        if evidence.clicks and evidence.is_measured:
            cause = "the frames are mirrored, but not the clicks"
            yield mirrored("spots", "edges"), cause, f"{remedy}, and click on the stored frames"
            remedy = "Count u and v from the stored frame's top left corner"
            yield mirrored("clicks"), f"the clicks are mirrored in {'uv'[axis]}", remedy
    if any(position.lift_mm for position in evidence.rig.positions):
        yield _staged(evidence, 1, -1), "the lift is reversed", "Negate each lift_mm"
        cause = "both the rotation and the lift are reversed"
        yield _staged(evidence, -1, -1), cause, "Negate both, or camera.up"
    cause = "the CT is mirrored, or else the frames are and the rotation is reversed"
    remedy = "Check the order of the CT's slices"
    yield _mirrored(reversed_turn, 0, "clicks", "spots", "edges"), cause, remedy


def _foreign_parts(evidence: Evidence) -> Iterator[Mistake]:
    """Inputs that may belong to another scan, where the rest can do without them."""
    if evidence.given_pose and (evidence.is_measured or len(evidence.clicks) >= LEAST_CLICKS):
        remedy = "Remove it, and the pose is found"
        yield replace(evidence, given_pose=None), "ct_to_stage is not this scan's", remedy
    if evidence.clicks and evidence.is_measured:
        cause = "the landmarks are not this scan's, or their names or views are mixed up"
        remedy = "Correct them, or remove `landmarks`"
        yield replace(evidence, clicks=evidence.clicks[:0]), cause, remedy


def _staged(evidence: Evidence, turn_sign: int, lift_sign: int) -> Evidence:
    positions = tuple(
        StagePosition(turn_sign * p.angle_deg, lift_sign * p.lift_mm)
        for p in evidence.rig.positions
    )
    return replace(evidence, rig=replace(evidence.rig, positions=positions))


def _mirrored(evidence: Evidence, axis: int, *fields: str) -> Evidence:
    shape = evidence.rig.device.shape
    changes = {field: getattr(evidence, field).mirrored(axis, shape) for field in fields}
    return replace(evidence, **changes)
