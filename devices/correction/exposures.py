"""The frames that a manifest's entry names, with the exposure and gain that hold for them."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from fmtct.core.errors import InputError
from fmtct.io.contents import Frames
from fmtct.io.frames.files import read_frames
from fmtct.io.reading import refuse_non_finite
from fmtct.io.scan.manifest import FrameEntry

SAME_SETTING = 0.02  # relative: a camera rounds the exposure to its clock
OPEN_FILES = 4  # one series for each channel, and a mask
MIN_PIXELS = 4  # along each side


@dataclass(frozen=True)
class Exposure:
    counts: np.ndarray  # (frames to average, rows, columns)
    exposure_s: float
    em_gain: float | None  # None where neither the manifest nor the header gives it
    conflicts: tuple[str, ...]
    readouts: int = 1  # that the camera summed in each frame


class FrameFiles:
    """Reads the images of one scan, and gives them all one size. A series is read once."""

    def __init__(self, paths: Iterable[Path]) -> None:
        """The first three readable `paths` vote on the size, so that an odd one is the fault."""
        self._read = lru_cache(OPEN_FILES)(_read_sound)
        sizes: list[tuple[int, ...]] = []
        for path in dict.fromkeys(paths):
            with suppress(InputError):
                sizes.append(self._read(path).counts.shape[1:])
            if len(sizes) == 3:
                break
        self.size = max(sizes, key=sizes.count, default=())

    def measured(self, path: Path) -> Frames:
        """Frames of the scan's own size, whose counts are proportional to light."""
        frames = self._read(path)
        if frames.counts.shape[1:] != self.size:
            raise self._wrong_size(frames.counts.shape[1:], path)
        return _proportional(frames, path)

    def image(self, entry: FrameEntry) -> np.ndarray:
        """The mean of the entry's frames, uncorrected."""
        frames = self._read(entry.file)
        return self._binned_mean(frames.counts[_indices(entry, frames)], entry.file)

    def flat_field(self, path: Path) -> np.ndarray:
        return self._binned_mean(_proportional(self._read(path), path).counts, path)

    def mask(self, path: Path) -> np.ndarray:
        """True where the image is nowhere 0."""
        return self._binned_mean(self._read(path).counts == 0, path) == 0

    def exposure(self, entry: FrameEntry) -> Exposure:
        """The manifest's settings hold. Where it is silent, the header's do."""
        frames = self.measured(entry.file)
        indices, conflicts = _indices(entry, frames), list[str]()
        exposure_s = _setting(entry, "exposure_s", frames.exposures_s, indices, conflicts)
        em_gain = _setting(entry, "em_gain", frames.em_gains, indices, conflicts)
        if exposure_s is None:
            cause = "neither the manifest nor the file's header gives its exposure"
            raise InputError(cause, "Add exposure_s to this frame or to its channel", entry.file)
        counts = frames.counts[indices]
        return Exposure(counts, exposure_s, em_gain, tuple(conflicts), frames.readouts)

    def _binned_mean(self, counts: np.ndarray, path: Path) -> np.ndarray:
        mean = counts.mean(axis=0, dtype=np.float32)
        rows, columns = self.size or mean.shape
        if not (factor := binning(mean.shape, (rows, columns))):
            raise self._wrong_size(mean.shape, path)
        whole = mean[: rows * factor, : columns * factor]
        return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)

    def _wrong_size(self, size: tuple[int, ...], path: Path) -> InputError:
        cause = "its size is {} × {} pixels, but that of the other frames is {} × {}"
        remedy = (
            "Use one sensor area and binning for all images. Only white frames, masks and the "
            "flat field may be binned more finely"
        )
        return InputError(cause.format(*size, *self.size), remedy, path)


def binning(fine: tuple[int, ...], coarse: tuple[int, ...]) -> int | None:
    """The whole factor that bins images of one size to another, as a camera does, if any."""
    factor = fine[0] // coarse[0]
    return factor if factor and tuple(size // factor for size in fine) == coarse else None


def _setting(
    entry: FrameEntry,
    key: str,
    recorded: tuple[float, ...],
    indices: list[int],
    conflicts: list[str],
) -> float | None:
    """The entry's value of `key`, or else the header's. Adds to `conflicts` if they differ."""
    values = [recorded[index] for index in indices] if len(recorded) > 1 else list(recorded)
    if any(differ(value, values[0]) for value in values):
        remedy = "Average only frames that were taken alike"
        raise InputError(f"frames {indices} differ in {key}", remedy, entry.file)
    stated = getattr(entry, key)
    if stated and values and key == "exposure_s" and not differ(stated, 1000 * values[0]):
        cause = f"its header says {values[0]:g} s, and the manifest's exposure_s is {stated:g}"
        raise InputError(cause, "Give seconds, not milliseconds", entry.file)
    if stated and values and differ(stated, values[0]):
        conflicts.append(
            f"{entry.file.name}: conflict in {key}: the manifest's {stated:g} is used, but the "
            f"header says {values[0]:g}. If the header is right, remove {key} from the manifest."
        )
    return stated or next(iter(values), None)


def _proportional(frames: Frames, path: Path) -> Frames:
    if frames.photograph:
        cause = "it is a colour or JPEG picture, not the camera's counts"
        raise InputError(cause, "Export it as 16-bit TIFF", path)
    return frames


def differ(one: float, other: float) -> bool:
    return not math.isclose(one, other, rel_tol=SAME_SETTING)


def _read_sound(path: Path) -> Frames:
    frames = read_frames(path)
    _, rows, columns = frames.counts.shape
    if min(rows, columns) < MIN_PIXELS:
        cause = f"its size is {rows} × {columns} pixels"
        raise InputError(cause, "Record images, not spectra", path)
    refuse_non_finite(frames.counts, path)
    return frames


def _indices(entry: FrameEntry, frames: Frames) -> list[int]:
    count = len(frames.counts)
    if entry.frame is None and count > 1:
        remedy = "Say which to use, as in frame: 0, or which to average, as in frame: [0, 1]"
        raise InputError(f"it holds a series of {count} frames", remedy, entry.file)
    indices = list(dict.fromkeys(entry.frame or [0]))
    if max(indices) >= count:
        remedy = f"Count its {count} frames from 0"
        raise InputError(f"it has no frame {max(indices)}", remedy, entry.file)
    return indices
