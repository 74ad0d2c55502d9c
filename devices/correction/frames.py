"""A scan's frames, read, checked against each other and corrected."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError, naming
from fmtct.core.problems import noting, raise_all
from fmtct.devices.correction.alignment import align_channels
from fmtct.devices.correction.dark import Dark, dark_from_background, dark_from_frames
from fmtct.devices.correction.exposures import MIN_PIXELS, Exposure, FrameFiles, differ
from fmtct.devices.correction.gain import ChannelGain, gain_warnings, why_gains_give_no_scale
from fmtct.devices.correction.photon_transfer import photon_transfer
from fmtct.devices.correction.repeats import Repeats
from fmtct.devices.correction.signal import (
    CorrectedFrame,
    correct_frame,
    full_scale,
    modelled_variance_per_count,
)
from fmtct.io.scan.folder import CHANNELS, Scan, View
from fmtct.io.scan.manifest import FrameEntry
from fmtct.io.scan.plausibility import camera_problems
from fmtct.registration.geometry.camera import bin_frame
from fmtct.registration.pose.outputs import Correction

PIXEL_MM = 0.2  # finer pixels are binned: light that has diffused holds no such detail
DEAD_BELOW = 0.1  # of the flat field's mean
NOISE_SAMPLES = 3  # frames of a channel in which its noise is measured
WHITE_FLOOR = 0.05  # of a white frame's bright parts: edges in dimmer ones count for little
NO_TRANSMISSION = "transmission is not given for both channels"


@dataclass(frozen=True)
class CorrectedView:
    """All its images have one size: `stored_size`, binned by `binning`."""

    index: int
    fluorescence: CorrectedFrame
    excitation: CorrectedFrame | None
    white: np.ndarray | None  # uncorrected counts, NaN where the view's mask is 0
    warnings: tuple[str, ...]  # conflicts with a file's header or noise, and what was assumed
    why_relative: str | None  # why the scan's yield has no scale; the same in each view
    stored_size: tuple[int, int]  # (rows, columns) of the fluorescence frame in its file
    binning: int
    shifts: tuple[Correction, ...] = ()  # of the channels' images, now undone; alike in all views
    misplaced: str | None = None  # why one of its frames seems to be another view's


def correct_views(scan: Scan, pixel_mm: float = 0.0) -> list[CorrectedView]:
    """Read and correct the frames of each of `scan.views`. The error lists every faulty file.

    Finer pixels are binned to about `pixel_mm` at the rotation axis, one frame at a time, so
    that a large camera's frames are never all in memory.
    """
    corrector, views, reason = _Corrector(scan, pixel_mm), [], None
    errors = list(camera_problems(scan, corrector.files.size))
    with noting(errors), naming(scan.path):
        reason = _why_relative(scan, corrector.gains)
    for view in scan.views:
        with noting(errors):
            views.append(corrector.correct(view, reason))
    raise_all(errors)
    with naming(scan.path):
        return _aligned(scan, views)


def _aligned(scan: Scan, views: list[CorrectedView]) -> list[CorrectedView]:
    def white(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bright = np.percentile(np.nan_to_num(image[::4, ::4]), 99)
        return image, np.full_like(image, (WHITE_FLOOR * bright) ** 2)

    channels = {
        name: [(own := getattr(view, name)) and (own.signal, own.variance) for view in views]
        for name in CHANNELS
    }
    channels["white"] = [None if view.white is None else white(view.white) for view in views]
    binning = views[0].binning
    found = align_channels(scan.views, channels, binning * scan.scanner.camera.pixel_at_axis_mm)
    shifts = tuple(
        Correction(f"{name} image shift, {way}", binning * float(px), "px", binning * float(error))
        for name, peak in found.shifts.items()
        for way, px, error in zip(("down", "right"), peak.shift_px, peak.errors_px, strict=True)
    )

    def undone(view: CorrectedView) -> CorrectedView:
        moved = {
            name: own.moved(-peak.shift_px)
            for name, peak in found.shifts.items()
            if (own := getattr(view, name))
        }
        return replace(view, shifts=shifts, misplaced=found.misplaced.get(view.index), **moved)

    return [undone(view) for view in views]


def _why_relative(scan: Scan, gains: dict[str, ChannelGain]) -> str | None:
    if gains.keys() != set(CHANNELS):
        return "the scan has no excitation frames"
    reason = why_gains_give_no_scale(gains["fluorescence"], gains["excitation"])
    stated = all(entry.transmission for channel in CHANNELS for entry in scan.frames(channel))
    return reason or (None if stated else NO_TRANSMISSION)


class _Corrector:
    """Keeps what the views of a scan share."""

    def __init__(self, scan: Scan, pixel_mm: float) -> None:
        self.camera, self.repeats = scan.scanner.camera, Repeats()
        entries = {channel: scan.frames(channel) for channel in CHANNELS}
        measured = [entry for own in entries.values() for entry in own]
        darks = [entry.dark for entry in measured if entry.dark]
        self.files = FrameFiles([*(entry.file for entry in measured), *darks])
        most = max(min(self.files.size, default=0) // MIN_PIXELS, 1)
        self.binning = min(max(round(pixel_mm / self.camera.pixel_at_axis_mm), 1), most)
        self.flat, self.mask = cache(self._read_flat), cache(self._read_mask)
        self.white, self.dark = cache(self._read_white), cache(self._read_dark)
        # By its header, or else by the first frame that used it.
        self.dark_gains: dict[Path, float] = {}
        self.gains = {
            channel: self._measure_gain(channel, samples)
            for channel in CHANNELS
            if (samples := list(self._samples(entries[channel])))
        }

    def correct(self, view: View, why_relative: str | None) -> CorrectedView:
        errors, warnings = list[InputError](), list[str]()
        flat: np.ndarray | float = 1.0
        white, frames = None, {}
        with noting(errors):
            flat = self.flat(self.camera.flat) if self.camera.flat else flat
        with noting(errors):
            flat = flat * self.mask(view.mask) if view.mask else flat
        with noting(errors):
            white = self.white(view.white, view.mask) if view.white else None
        for channel in CHANNELS:
            if getattr(view, channel):
                with noting(errors):
                    frame = self._correct(view, channel, flat, warnings)
                    frames[channel] = frame.binned(self.binning) if self.binning > 1 else frame
        raise_all(errors)
        if why_relative in (None, NO_TRANSMISSION) and self.gains.keys() == set(CHANNELS):
            warnings += gain_warnings(**self.gains)
        rows, columns = self.files.size
        return CorrectedView(
            index=view.index,
            fluorescence=frames["fluorescence"],
            excitation=frames.get("excitation"),
            white=white,
            warnings=tuple(dict.fromkeys(warnings)),
            why_relative=why_relative,
            stored_size=(rows, columns),
            binning=self.binning,
        )

    def _correct(
        self, view: View, channel: str, flat: np.ndarray | float, warnings: list[str]
    ) -> CorrectedFrame:
        entry, gain = getattr(view, channel), self.gains.get(channel)
        exposure = self.files.exposure(entry)
        self.repeats.add(view, channel, exposure.counts)
        warnings += exposure.conflicts
        stated_elsewhere = self.camera.em_amplifier or (gain and gain.em_gain)
        if exposure.em_gain is None and stated_elsewhere:
            cause = "neither the manifest nor the file's header gives its EM gain"
            remedy = "Add em_gain to this frame or to its channel: 1 is the conventional amplifier"
            raise InputError(cause, remedy, entry.file)
        if gain and gain.em_gain is None and exposure.em_gain:
            cause = f"it has an EM gain, and other {channel} frames have none"
            raise InputError(cause, "Add em_gain to its channel", entry.file)
        noise_ratio = gain.noise_ratio if gain else 1.0
        dark = self._dark_of(entry, exposure, noise_ratio)
        if entry.dark is None:
            warnings.append(
                f"The {channel} channel has no dark frames, so the darkest part of each frame "
                "stands in."
            )
        elif differ(dark_gain := self.dark_gains[entry.dark], exposure.em_gain or 1.0):
            warnings.append(
                f"{entry.dark.name}: conflict in em_gain: it is a dark for {dark_gain:g}, but "
                f"serves frames taken at {exposure.em_gain or 1:g}. Take darks at each gain."
            )
        with naming(entry.file):
            transmission = entry.transmission or 1.0
            return correct_frame(exposure, dark, flat, self.camera, transmission, noise_ratio)

    def _samples(self, entries: tuple[FrameEntry, ...]) -> Iterator[tuple[Exposure, Dark]]:
        """A few frames from across a channel. Faulty ones are reported when their view is read."""
        for entry in entries[:: max(-(-len(entries) // NOISE_SAMPLES), 1)]:
            with suppress(InputError):
                exposure = self.files.exposure(entry)
                yield exposure, self._dark_of(entry, exposure, 1.0)

    def _measure_gain(self, channel: str, samples: list[tuple[Exposure, Dark]]) -> ChannelGain:
        """Of the samples with the highest gain, since a session turns it off for bright views."""
        highest, its_dark = max(samples, key=lambda sample: sample[0].em_gain or 0)
        em_gain, floor, images = highest.em_gain, its_dark.variance + its_dark.error_variance, []
        for exposure, dark in samples:
            if exposure.em_gain == em_gain:
                counts = exposure.counts[0].astype(np.float32)
                counts[counts >= full_scale(exposure, self.camera)] = np.nan
                images.append(counts - dark.counts)
        return ChannelGain(
            channel,
            em_gain,
            self.camera.electrons_per_count is not None,
            modelled_variance_per_count(self.camera, em_gain),
            photon_transfer(images, floor),
        )

    def _dark_of(self, entry: FrameEntry, exposure: Exposure, noise_ratio: float) -> Dark:
        if entry.dark is None:
            return dark_from_background(exposure.counts)
        return self.dark(entry.dark, exposure.em_gain or 1.0, noise_ratio, exposure.readouts)

    def _read_dark(self, path: Path, em_gain: float, noise_ratio: float, readouts: int) -> Dark:
        frames = self.files.measured(path)
        self.repeats.add_dark(path, frames.counts)
        self.dark_gains.setdefault(path, next(iter(frames.em_gains), em_gain))
        variance_per_count = noise_ratio * modelled_variance_per_count(self.camera, em_gain)
        dark = dark_from_frames(frames.counts, variance_per_count)
        return dark.summed(readouts / frames.readouts)

    def _read_white(self, entry: FrameEntry, mask: Path | None) -> np.ndarray:
        white = self.files.image(entry)
        return bin_frame(white * self.mask(mask) if mask else white, self.binning)

    def _read_flat(self, path: Path) -> np.ndarray:
        flat = self.files.flat_field(path)
        if flat.mean() <= 0:
            remedy = "Give a dark-subtracted image of an evenly lit surface"
            raise InputError("the flat field is dark", remedy, path)
        flat /= flat.mean()
        return np.where(flat > DEAD_BELOW, flat, np.float32(np.nan))

    def _read_mask(self, path: Path) -> np.ndarray:
        usable = self.files.mask(path)
        if not usable.any():
            remedy = "Make it 0 only where pixels must not be used"
            raise InputError("the mask is 0 everywhere", remedy, path)
        return np.where(usable, np.float32(1), np.float32(np.nan))
