"""Whether a scan's channels show the subject in one place, the same way round, and in one order.

A filter that is slightly wedged shifts its image. The light model cannot tell that from a source
that lies elsewhere, so it has to be seen in the frames.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fmtct.core.errors import InputError
from fmtct.devices.correction.edges import Edges, Peak
from fmtct.io.scan.folder import View

Frames = Sequence[tuple[np.ndarray, np.ndarray] | None]
"""For each view, an image and its variance."""

# A channel is held against the first of these references with which it shares edges.
PAIRS = (("excitation", "white"), ("fluorescence", "white"), ("fluorescence", "excitation"))
MIRRORS = {
    "mirrored left to right": (False, True),
    "mirrored top to bottom": (True, False),
    "turned by 180°": (True, True),
}
LEAST_SHIFT_PX = 0.75  # less may come from how the light falls off towards an edge
MOST_SHIFT_MM = 3.0
BETTER = 2.0  # times: how much better another arrangement must match than the stated one
CLEAR_LIKENESS = 0.15  # a correlation coefficient of two frames that noise does not reach


@dataclass(frozen=True)
class Alignment:
    """`shifts` are those to be undone, by channel. `misplaced` says, by a view's index, why."""

    shifts: dict[str, Peak] = field(default_factory=dict)
    misplaced: dict[int, str] = field(default_factory=dict)


def align_channels(
    views: Sequence[View], channels: Mapping[str, Frames], pixel_mm: float
) -> Alignment:
    """`channels` holds the `fluorescence`, `excitation` and `white` frames of the `views`.

    Raises `InputError` where mirroring or reordering a channel makes it match far better.
    """
    places = [(view.angle_deg, view.lift_mm) for view in views]
    taken = {
        name: [number for number, frame in enumerate(frames) if frame]
        for name, frames in channels.items()
    }
    edges = {
        name: Edges.of(own, own[0][0].shape)
        for name, frames in channels.items()
        if (own := list(filter(None, frames)))
    }
    alignment, settled = Alignment(), set()
    for name, other in PAIRS:
        at = {places[number]: row for row, number in enumerate(taken[other])}
        rows = [row for row, number in enumerate(taken[name]) if places[number] in at]
        if name in settled or not rows:
            continue
        shown = [views[taken[name][row]] for row in rows]
        frames = edges[name].picked(rows)
        reference = edges[other].picked([at[view.angle_deg, view.lift_mm] for view in shown])
        peak = frames.peak(reference)
        _refuse_mirror(frames, reference, peak, name, other)
        shift_mm = np.linalg.norm(peak.shift_px) * pixel_mm
        is_far = shift_mm > MOST_SHIFT_MM
        likeness = frames.likeness(reference, np.zeros(2))
        if not is_far:
            likeness = np.maximum(likeness, frames.likeness(reference, peak.shift_px))
        alignment.misplaced.update(_misplaced(shown, likeness, name, other))
        if is_far and peak.sharp_ways == 2:
            raise InputError(
                f"the {name} frames show the subject {shift_mm:.1f} mm from where the "
                f"{other} frames do",
                "Check that they are in order, and taken with the same region of the sensor",
            )
        if is_far or not peak.sharp_ways:
            continue
        settled.add(name)
        if other in alignment.shifts:
            peak = replace(peak, shift_px=peak.shift_px + alignment.shifts[other].shift_px)
        if np.linalg.norm(peak.shift_px) > LEAST_SHIFT_PX:
            alignment.shifts[name] = peak
    return alignment


def _refuse_mirror(frames: Edges, reference: Edges, stated: Peak, name: str, other: str) -> None:
    peaks = {how: frames.mirrored(*axes).peak(reference) for how, axes in MIRRORS.items()}
    how = max(peaks, key=lambda how: peaks[how].height)
    if peaks[how].height > BETTER * stated.height and peaks[how].sharp_ways == 2:
        raise InputError(
            f"the {name} frames match the {other} frames only when they are {how}",
            "Save all frames the same way round. If the camera's EM amplifier reads out from the "
            "other edge, state camera.em_amplifier.flip",
        )


def _misplaced(views: list[View], likeness: np.ndarray, name: str, other: str) -> dict[int, str]:
    """The frames that look like another position's. Raises `InputError` unless most do not."""
    own, best = likeness.diagonal(), likeness.max(axis=1)
    wrong = best > np.maximum(BETTER * own, own + CLEAR_LIKENESS)
    matches = {
        views[row].index: views[likeness[row].argmax()].index for row in np.flatnonzero(wrong)
    }
    if len(matches) > max(np.sum(~wrong & (own > CLEAR_LIKENESS)) / 2, 1):
        first, second = next(iter(matches.items()))
        raise InputError(
            f"the {name} frames are not in the order of the {other} frames: that of view {first} "
            f"shows the subject as it stands in view {second}",
            "Check which file each view names",
        )
    return {
        index: f"its {name} frame shows the subject as the {other} frame of view {match} does"
        for index, match in matches.items()
    }
