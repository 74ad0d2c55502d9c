"""The images of a folder, each with what its name, its header and its content say."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.problems import noting
from fmtct.io.contents import Frames
from fmtct.io.frames.files import read_frames
from fmtct.io.scan.manifest import MAX_VIEWS
from fmtct.pipeline.intake.names import Name, read_names

MOST_CHANNELS = 3
MAX_FRAMES = MOST_CHANNELS * MAX_VIEWS
SAMPLED_ROWS = 128
LIT_ABOVE = 0.3  # of the peak
BASELINE_PERCENTILE, PEAK_PERCENTILE = 10, 99.5
SAME_LIGHT = 1.25  # the most by which the peaks of repeated frames differ


@dataclass(frozen=True)
class Look:
    """What tells the channels apart when names do not."""

    peak_counts: float  # above the baseline
    lit_share: float  # of the pixels
    variance_per_count: float  # in the bright parts. It grows with EM gain
    noise_counts: float
    picture: bool  # 8 bits or colour


@dataclass(frozen=True)
class Image:
    """One frame, or the repeated frames of one file."""

    file: Path
    indices: tuple[int, ...]  # within the file; empty if that holds one frame
    name: Name
    header: dict[str, float]
    look: Look

    def get(self, key: str) -> float | None:
        """What the header states, or else the name."""
        return self.header.get(key, self.name.facts.get(key))


def read_images(files: list[Path], folder: Path, unreadable: list[InputError]) -> list[Image]:
    """The images in `files`, which lie in `folder`. A file that fails is added to `unreadable`."""
    texts = [file.relative_to(folder).with_suffix("").as_posix() for file in files]
    texts = [text.removesuffix(".ome") for text in texts]
    names = read_names(texts)
    alike = Counter(name.words for name in names)
    images: list[Image] = []
    for file, text, name in zip(files, texts, names, strict=True):
        with noting(unreadable):
            one_view = "angle_deg" in name.facts or alike[name.words] > MOST_CHANNELS
            images += _images_in(file, text, read_frames(file), one_view)
        if len(images) > MAX_FRAMES:
            cause = f"it holds more than {MAX_FRAMES} frames"
            raise InputError(cause, "Name the folder of one scan", folder)
    # Again, now that each frame's caption is part of its name.
    names = read_names([image.name.rest for image in images])
    return [replace(image, name=name) for image, name in zip(images, names, strict=True)]


def _images_in(file: Path, text: str, frames: Frames, one_view: bool) -> Iterator[Image]:
    """A series is of views, unless its file is one view's. Then it is of repeats or channels."""
    count = len(frames.counts)
    looks = [_look(counts, frames.photograph) for counts in frames.counts]
    settings = {"exposure_s": frames.exposures_s, "em_gain": frames.em_gains}
    headers = [
        {key: values[index % len(values)] for key, values in settings.items() if values}
        for index in range(count)
    ]
    captions = list(frames.captions or [""] * count)
    if len(set(captions)) == 1 and count > 1:
        peaks = [look.peak_counts for look in looks]
        same = max(peaks) <= SAME_LIGHT * min(peaks) and headers == headers[:1] * count
        if one_view and same:
            yield Image(file, tuple(range(count)), Name(text), headers[0], looks[0])
            return
        channels = count if one_view and not frames.layout else (frames.layout or (1, 1, 1))[-3]
        if 1 < channels <= MOST_CHANNELS:
            captions = [f"ch{index % channels}" for index in range(count)]
    for index, caption in enumerate(captions):
        indices = (index,) if count > 1 else ()
        yield Image(file, indices, Name(f"{text}/{caption}"), headers[index], looks[index])


def _look(counts: np.ndarray, photograph: bool) -> Look:
    rows = np.nan_to_num(counts[:: max(len(counts) // SAMPLED_ROWS, 1)].astype(np.float32))
    rows = np.pad(rows, [(0, 0), (1, 1)], mode="edge")
    neighbours = np.stack([rows[:, :-2], rows[:, 1:-1], rows[:, 2:]])
    light = np.median(neighbours, axis=0)  # without cosmic rays
    light -= np.percentile(light, BASELINE_PERCENTILE)
    peak = max(float(np.percentile(light, PEAK_PERCENTILE)), 1e-9)
    # The second difference of white noise has variance 6σ², and its median square is 0.455 of that.
    variance = np.diff(neighbours, 2, axis=0)[0] ** 2 / (6 * 0.455)
    lit = light > LIT_ABOVE * peak
    per_count = float(np.median(variance[lit] / light[lit])) if lit.any() else 0.0
    picture = photograph or counts.dtype == np.uint8
    return Look(peak, float(lit.mean()), per_count, float(np.median(variance)) ** 0.5, picture)
