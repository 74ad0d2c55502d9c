"""Which images were taken together, where the stage then stood, and which dark serves each."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fmtct.core.loader import PLACEHOLDER
from fmtct.io.scan.folder import Scan
from fmtct.pipeline.intake.answers import Answers
from fmtct.pipeline.intake.channels import named_channel
from fmtct.pipeline.intake.images import Image
from fmtct.pipeline.intake.names import read_names

POINT_KEYS = ("point", "point_x", "point_y")
STAGE_KEYS = ("angle_deg", "angle_index", "lift_mm", "lift_index")


@dataclass
class DraftView:
    """The angle and the lift may be the placeholder."""

    images: dict[str, Image]  # by channel
    angle_deg: Any = 0.0
    lift_mm: Any = 0.0

    def get(self, key: str) -> float | None:
        """What any of its images states."""
        values = (image.get(key) for image in self.images.values())
        return next((value for value in values if value is not None), None)

    @property
    def point(self) -> tuple[float, ...]:
        """What the names say of the laser's point."""
        return tuple(value for key in POINT_KEYS if (value := self.get(key)) is not None)


def pair(channels: dict[str, list[Image]]) -> list[DraftView]:
    """One view for each fluorescence image, in the order of their counters or else their angles."""
    leading = _in_order(channels["fluorescence"])
    views = [DraftView({"fluorescence": image}) for image in leading]
    for channel in ("excitation", "white"):
        others = _in_order(channels[channel])
        shared = [
            key
            for key in STAGE_KEYS + POINT_KEYS
            if all(image.get(key) is not None for image in leading + others)
        ]
        groups: dict[tuple, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, images in enumerate((leading, others)):
            for index, image in enumerate(images):
                groups[_place(image, shared)][side].append(index)
        counters = _counters(leading), _counters(others)
        for ours, theirs in groups.values():
            if len(theirs) == 1 and len({_place(leading[i], STAGE_KEYS) for i in ours}) == 1:
                pairs = [(0, 0)]  # such as the one white frame of a raster
            else:
                pairs = _matched([counters[0][i] for i in ours], [counters[1][i] for i in theirs])
            for one, other in pairs:
                views[ours[one]].images[channel] = others[theirs[other]]
    return views


def place_stage(views: list[DraftView], answers: Answers, earlier: Scan | None) -> None:
    """Set each view's angle and lift: from its names, the options, or the same earlier view."""
    entries = earlier.manifest.views if earlier else ()
    for key, option, flag, from_options in (
        ("angle_deg", "angle_step_deg", "clockwise", _angles),
        ("lift_mm", "lifts_mm", "downwards", _lifts),
    ):
        values: list[Any] = [view.get(key) for view in views]
        sense = -1 if answers.given.get(flag) else 1
        if None not in values:
            sense = min(sense, _sense(earlier, key))
        elif len(entries) == len(views) and option not in answers.given:
            values, sense = [getattr(entry, key) for entry in entries], 1
        else:
            values = from_options(views, answers)
        for view, value in zip(views, values, strict=True):
            setattr(view, key, value if value == PLACEHOLDER else round(sense * value, 6) + 0.0)


def dark_for(image: Image, channel: str, darks: list[Image]) -> Path | None:
    """The dark that was taken most like an image. One for another channel or gain never serves."""

    def agreement(dark: Image, key: str) -> int:
        """1 if they agree, -1 if they differ, and 0 if either does not say."""
        values = {dark.get(key), image.get(key)}
        return 0 if None in values else 1 if len(values) == 1 else -1

    def likeness(dark: Image) -> tuple:
        keys = ("em_gain", "channel_index", "exposure_s", "angle_deg", "lift_mm")
        # Where nothing else tells, the noisier dark is that of the channel with EM gain.
        noise = dark.look.noise_counts * (1 if channel == "fluorescence" else -1)
        return named_channel(dark) == channel, *(agreement(dark, key) for key in keys), noise

    darks = [dark for dark in darks if named_channel(dark) in (channel, None)]
    darks = [dark for dark in darks if agreement(dark, "em_gain") >= 0]
    return max(darks, key=likeness).file if darks else None


def _place(image: Image, keys: Sequence[str]) -> tuple:
    """Angles count to the nearest degree, since names may round them differently."""
    values = [image.get(key) for key in keys]
    return tuple(
        round(value) if value and key == "angle_deg" else value
        for key, value in zip(keys, values, strict=True)
    )


def _counters(images: list[Image]) -> list[tuple[int, ...]]:
    """The unexplained numbers in each name that differ between the images, then the frame."""
    numbers = [(*image.name.numbers, *image.indices[:1]) for image in images]
    if len(set(map(len, numbers))) > 1:
        return numbers
    varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    return list(zip(*varying, strict=True)) or [()] * len(images)


def _in_order(images: list[Image]) -> list[Image]:
    keys = [
        (counter, [image.get(key) or 0 for key in STAGE_KEYS + POINT_KEYS])
        for image, counter in zip(images, _counters(images), strict=True)
    ]
    return [images[index] for index in sorted(range(len(images)), key=keys.__getitem__)]


def _matched(ours: list[tuple], theirs: list[tuple]) -> list[tuple[int, int]]:
    """Pairs of indices: in order where the counters run side by side, or else by equal counters."""
    if len(ours) == len(theirs) and (
        set(ours).isdisjoint(theirs)
        or len({sum(one) - sum(other) for one, other in zip(ours, theirs, strict=True)}) == 1
    ):
        return [(index, index) for index in range(len(ours))]
    if len(set(ours)) < len(ours) or len(set(theirs)) < len(theirs):
        return []
    places = {counter: index for index, counter in enumerate(theirs)}
    return [(index, places[counter]) for index, counter in enumerate(ours) if counter in places]


def _sense(earlier: Scan | None, key: str) -> int:
    """-1 if the earlier scan counts against the numbers in its own names."""
    if not earlier:
        return 1
    files = [view.fluorescence.file.with_suffix("").as_posix() for view in earlier.views]
    texts = [file.removeprefix(earlier.path.parent.as_posix()) for file in files]
    named = [name.facts.get(key, 0) for name in read_names(texts)]
    return -1 if np.dot(named, [getattr(view, key) for view in earlier.views]) < 0 else 1


def _ranks(views: list[DraftView], key: str) -> list[int] | None:
    """Counted from 0, if every name has this counter."""
    counts = [count for view in views if (count := view.get(key)) is not None]
    return [int(count - min(counts)) for count in counts] if len(counts) == len(views) else None


def _angles(views: list[DraftView], answers: Answers) -> list:
    steps = _ranks(views, "angle_index")
    if steps is None:
        # Each height and laser point has its own round of angles.
        rounds = [(view.get("lift_index"), view.point) for view in views]
        steps = _occurrences(rounds)
        counters = _counters([view.images["fluorescence"] for view in views])
        if len(set(rounds)) == 1 and {len(counter) for counter in counters} == {1}:
            # A lost frame leaves a gap in the counter, and so in the angles.
            counts = np.ravel(counters) - counters[0][0]
            strides = counts // max(np.gcd.reduce(counts), 1)
            steps = strides.tolist() if strides[-1] < 2 * len(views) else steps
    if not any(steps):
        return [0.0] * len(views)
    step_deg = answers.get("angle_step_deg")
    return [step_deg if step_deg == PLACEHOLDER else step * step_deg for step in steps]


def _lifts(views: list[DraftView], answers: Answers) -> list:
    """The stage stands still unless names count heights, or the angles come round again."""
    ranks = _ranks(views, "lift_index")
    if not ranks and views[0].angle_deg != PLACEHOLDER:
        rounds = _occurrences([(round(view.angle_deg) % 360, view.point) for view in views])
        ranks = rounds if 2 * rounds.count(0) <= len(views) else None
    lifts_mm = answers.get("lifts_mm", None if ranks else [0.0])
    if lifts_mm == PLACEHOLDER:
        return [PLACEHOLDER] * len(views)
    if not ranks or len(lifts_mm) == len(views):
        ranks = list(range(len(views)))
    return [lifts_mm[rank % len(lifts_mm)] for rank in ranks]


def _occurrences(items: list[tuple]) -> list[int]:
    """How often each item has come before."""
    counters: dict[tuple, Iterator[int]] = defaultdict(itertools.count)
    return [next(counters[item]) for item in items]
