"""Each view's frames onto the skin. Views at one position of the stage share the projection."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from fmtct.devices.correction.frames import CorrectedView
from fmtct.devices.correction.stray_light import StrayLight, remove_stray_light
from fmtct.io.scan.folder import CHANNELS, Scan, View
from fmtct.pipeline.results.evidence import ViewEvidence
from fmtct.pipeline.stages.beams import beams_of
from fmtct.pipeline.stages.pose import position_of
from fmtct.reconstruction.inputs import Projection, Signal, SkinView
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.geometry.transforms import StagePosition
from fmtct.registration.pose.outputs import Correction, Registration
from fmtct.registration.projection.pixels import SkinPixels, skin_pixels


@dataclass(frozen=True)
class ProjectedView:
    skin: SkinView
    evidence: ViewEvidence
    saturated_share: float  # of the skin's pixels
    warnings: tuple[str, ...]  # from the correction of its frames
    misplaced: str | None  # why one of its frames seems to be another view's


def project_scan(
    scan: Scan,
    corrected: list[CorrectedView],
    seen: Anatomy,
    registration: Registration,
    pool: Executor,
) -> tuple[list[ProjectedView], list[Correction]]:
    """The views, and what was taken off their frames."""
    camera, positions = registration.camera, list(map(position_of, scan.views))

    def look(position: StagePosition) -> tuple[SkinPixels, Projection, np.ndarray | None]:
        here = [own for own, at in zip(corrected, positions, strict=True) if at == position]
        white = next((own.white for own in here if own.white is not None), None)
        lit = [own.excitation.signal for own in here if own.excitation]
        excitation = np.sum(lit, axis=0) if lit else None
        pixels = skin_pixels(seen, camera, registration.ct_to_scanner(position), white, excitation)
        return pixels, Projection(pixels.points_mm, pixels.normals, pixels.camera_mm), white

    distinct = list(dict.fromkeys(positions))
    sights = dict(zip(distinct, pool.map(look, distinct), strict=True))
    frames = {
        (view, channel): frame
        for view, own in enumerate(corrected)
        for channel in CHANNELS
        if (frame := getattr(own, channel))
    }
    backgrounds = [sights[positions[view]][0].background for view, _ in frames]
    stray = remove_stray_light(list(frames.values()), backgrounds, camera.pixel_mm)
    signals = dict(zip(frames, stray.signals, strict=True))

    def project(number: int, view: View) -> ProjectedView:
        pixels, projection, white = sights[positions[number]]
        keys = [(number, channel) for channel in CHANNELS]
        fluorescence, excitation = (
            Signal(signals[key][pixels.shown], frames[key].variance[pixels.shown])
            if key in frames
            else None
            for key in keys
        )
        assert fluorescence
        saturated = np.any([frames[key].saturated for key in keys if key in frames], axis=0)
        evidence = ViewEvidence(
            index=view.index,
            angle_deg=view.angle_deg,
            lift_mm=view.lift_mm,
            camera=camera,
            ct_to_scanner=registration.ct_to_scanner(positions[number]),
            fluorescence=signals[keys[0]],
            excitation=signals.get(keys[1]),
            white=white,
            outline=pixels.outline,
            landmarks=[mark for mark in registration.landmarks if mark.view == view.index],
        )
        return ProjectedView(
            SkinView(projection, fluorescence, excitation, beams[number]),
            evidence,
            float(saturated[pixels.shown].sum() / max(len(pixels.points_mm), 1)),
            corrected[number].warnings,
            corrected[number].misplaced,
        )

    beams = beams_of(scan.views, seen, registration)
    views = [project(number, view) for number, view in enumerate(scan.views)]
    names = [f"{channel} baseline, view {scan.views[view].index}" for view, channel in frames]
    return views, [*corrected[0].shifts, *_corrections(stray, names)]


def _corrections(stray: StrayLight, names: list[str]) -> list[Correction]:
    baselines = zip(names, stray.baselines_counts, stray.baseline_errors_counts, strict=True)
    return [
        Correction("lens halo", 100 * stray.halo_share, "%", 100 * stray.halo_error),
        *(
            Correction(name, float(value), "counts", float(error))
            for name, value, error in baselines
        ),
    ]
