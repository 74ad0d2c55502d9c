"""Measuring a specimen for its truth file, and writing that with the volumes that it names."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from skimage.transform import downscale_local_mean

from fmtct.configs.phantoms import TISSUES
from fmtct.core.loader import write_yaml
from fmtct.core.volume import Volume
from fmtct.devices.simulated.dye import yield_per_mm
from fmtct.devices.simulated.grids import splat
from fmtct.devices.simulated.randomness import random_stream
from fmtct.devices.simulated.settings import NO_FLAWS
from fmtct.devices.simulated.shapes import FINE_VOXEL_MM, rulers_of
from fmtct.devices.simulated.specimen import LABELS, Specimen, labels_of, points_in, tissue_volume
from fmtct.devices.simulated.truth import TrueSource, Truth
from fmtct.devices.simulated.user_files import write_shifted
from fmtct.devices.simulated.world import World
from fmtct.io.tables.spreadsheet import write_csv
from fmtct.registration.geometry.transforms import Rigid, StagePosition

CLEARING_ORGANS = ("liver", "kidney")
MOTION_SPACING_VOXELS = 10
POINTS_PER_SOURCE = 20_000  # that carry its dye into the map
STATED_KEYS = {
    "background_yield_per_mm",
    "uptake_per_mm",
    "sag_mm",
    "slip_mm_per_view",
    "bleaching_per_view",
}


class TruthPaths(NamedTuple):
    labels: Path
    map: Path
    motion: Path


def truth_paths(truth: Path) -> TruthPaths:
    """The files that may go beside a truth file."""
    return TruthPaths(*map(truth.with_suffix, (".labels.nii.gz", ".yield.nii.gz", ".motion.csv")))


def write_truth(
    world: World, positions: list[StagePosition], path: Path, ct_shift_mm: np.ndarray
) -> None:
    """`positions` are the views' true ones. `ct_shift_mm` takes the specimen's frame to the CT."""
    specimen, phantom, paths = world.specimen, world.specimen.phantom, truth_paths(path)
    tissues = tissue_volume(specimen.body, FINE_VOXEL_MM)
    labels, sources = labels_of(tissues), list(specimen.sources)
    to_stage = specimen.to_stage @ Rigid("ct", "ct", np.eye(3), -ct_shift_mm)
    keys = phantom.model_dump(include=STATED_KEYS, exclude_defaults=True) | {
        "labels": write_shifted(paths.labels, labels, ct_shift_mm),
        "tissues": {0: "air"} | {LABELS[name]: name for name in phantom.tissues if name in LABELS},
        "filter_leak": phantom.filter_leak,
        "optics": world.optics,
        "ct_to_stage": to_stage.matrix.round(6).tolist(),
        "markers_mm": (specimen.markers_mm + ct_shift_mm).round(3).tolist(),
    }
    if phantom.uptake_per_mm or phantom.autofluorescence_per_mm:
        dye = tissues.holding(yield_per_mm(specimen, rulers_of(tissues), 0) * (tissues.values > 0))
        keys["yield_per_mm"] = _mean_yields(dye, tissues)
        if "tumour" in phantom.uptake_per_mm:
            sources.append(_tumour(dye, tissues))
        keys |= _amounts(specimen, dye, labels, paths.map, ct_shift_mm)
    if specimen.motion:
        keys |= _motion(specimen, labels, paths.motion, ct_shift_mm)
    if world.settings.flaws != NO_FLAWS:
        angles_deg = [round(position.angle_deg, 3) for position in positions]
        keys["scanner_errors"] = world.errors.model_dump() | {"angles_deg": angles_deg}
    keys["sources"] = [_in_ct(source, specimen, ct_shift_mm) for source in sources]
    write_yaml(path, Truth.model_validate(keys))


def _in_ct(source: TrueSource, specimen: Specimen, ct_shift_mm: np.ndarray) -> dict[str, Any]:
    centres = {"centre_mm": np.array(source.centre_mm)}
    if specimen.motion:
        centres["seen_centre_mm"] = specimen.seen_at(np.array([source.centre_mm]))[0]
    shifted = {key: (centre + ct_shift_mm).round(4).tolist() for key, centre in centres.items()}
    return source.model_dump(exclude_defaults=True) | shifted


def _mean_yields(dye: Volume, tissues: Volume) -> dict[str, float]:
    sums, counts = (np.bincount(tissues.values.ravel(), w) for w in (dye.values.ravel(), None))
    return {TISSUES[n - 1]: _rounded(sums[n] / counts[n]) for n in np.flatnonzero(counts) if n}


def _tumour(dye: Volume, tissues: Volume) -> TrueSource:
    """At its dye's centre, with the radii of the ellipsoid that has its spread along each axis."""
    inside = tissues.values == TISSUES.index("tumour") + 1
    points, yields = tissues.position_mm(np.argwhere(inside)), dye.values[inside].astype(float)
    return TrueSource(
        centre_mm=np.average(points, axis=0, weights=yields if yields.any() else None).tolist(),
        radii_mm=np.sqrt(5 * points.var(axis=0)).round(2).tolist(),
        yield_mm2=_rounded(yields.sum() * dye.voxel_mm3),
        in_ct=False,
    )


def _amounts(
    specimen: Specimen, dye: Volume, labels: Volume, path: Path, ct_shift_mm: np.ndarray
) -> dict[str, Any]:
    """The integral over each label, sources included. With a probe, also the whole map."""
    amounts, rng = dye.values * dye.voxel_mm3, random_stream(specimen.seed, "map")
    for source in specimen.sources:
        points = points_in(source, POINTS_PER_SOURCE, rng)
        amounts += splat(dye, points, np.full(len(points), source.yield_mm2 / len(points)))
    sums = np.bincount(labels.values.ravel(), amounts.ravel())
    by_label = {name: _rounded(sums[n]) for name, n in LABELS.items() if (labels.values == n).any()}
    if not specimen.phantom.uptake_per_mm:
        return {"label_yield_mm2": by_label}
    halved = downscale_local_mean(amounts / dye.voxel_mm3, 2).astype(np.float32)
    coarse = Volume(halved, 2 * dye.spacing_mm, dye.origin_mm + dye.spacing_mm / 2)
    return {
        "map": write_shifted(path, coarse, ct_shift_mm),
        "organ_yield_mm2": {name: by_label[name] for name in CLEARING_ORGANS if by_label.get(name)},
        "label_yield_mm2": by_label,
    }


def _motion(
    specimen: Specimen, labels: Volume, path: Path, ct_shift_mm: np.ndarray
) -> dict[str, Any]:
    """A lattice of points in the body, as the CT and the camera saw them."""
    step = MOTION_SPACING_VOXELS
    before = labels.position_mm(step * np.argwhere(labels.values[::step, ::step, ::step]))
    after = specimen.seen_at(before)
    rows = np.hstack([before + ct_shift_mm, after + ct_shift_mm]).round(3).tolist()
    write_csv(path, ("x", "y", "z", "seen_x", "seen_y", "seen_z"), rows)
    rms_mm = np.sqrt(np.mean(np.sum((after - before) ** 2, axis=1)))
    return {"moved_mm": _rounded(rms_mm), "motion": path}


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
