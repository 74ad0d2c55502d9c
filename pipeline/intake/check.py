"""Everything that is wrong with a scan's files, found without reconstructing anything."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.loader import M, load_yaml
from fmtct.core.problems import noting
from fmtct.core.salvage import salvage
from fmtct.core.volume import Volume
from fmtct.core.yaml_file import read_yaml
from fmtct.devices.correction.clicks import scan_clicks
from fmtct.devices.correction.ct import read_ct
from fmtct.devices.correction.frames import PIXEL_MM, correct_views
from fmtct.io.points.landmarks import read_ct_points
from fmtct.io.scan.folder import (
    Scan,
    load_manifest,
    manifest_path,
    manifest_problems,
    merge_scan,
    missing_file,
    with_tissues,
)
from fmtct.io.scan.manifest import Manifest, Sphere
from fmtct.io.scan.plausibility import implausible_values
from fmtct.io.scan.scanner_file import Scanner
from fmtct.io.volumes.labels import read_labels
from fmtct.pipeline.results.build import plan_measurements
from fmtct.pipeline.stages.optics import prior_optics
from fmtct.registration.anatomy.model import LABELS

MARGIN_MM = 2.0  # by which a point may lie outside the CT
NOWHERE = "(unknown)"  # the path in stand-ins. Errors about it are not the user's
ANY_CAMERA = {"pixel_mm": 1}
STAND_INS = {
    **dict.fromkeys(["scanner", "volume", "file"], NOWHERE),
    "ct": {"volume": NOWHERE},
    "channels": {"fluorescence": {"exposure_s": 1}},
    "views": [],
    "views[]": {"angle_deg": 0, "fluorescence": NOWHERE, "skip": True},
    "camera": ANY_CAMERA,
    "wavelength_nm": 700,
}


@dataclass(frozen=True)
class Findings:
    problems: list[InputError]
    warnings: list[str]  # what a run would assume, and conflicts with a file's header


def check_scan(scan: Path | str) -> Findings:
    """Read every file of a scan as a run would, and go on after each fault."""
    errors, warnings = list[InputError](), list[str]()
    loaded = _load_what_is_sound(manifest_path(scan), errors)
    if loaded is None:
        return Findings(errors, [])
    as_written, ct = not errors, None
    with noting(errors):
        loaded = replace(loaded, ct=with_tissues(loaded.ct, loaded.path))
    with noting(errors):
        views = correct_views(loaded, PIXEL_MM) if loaded.views else []
        warnings += [warning for view in views for warning in view.warnings]
        if loaded.frames("excitation") and views[0].why_relative:
            warnings.append(f"The yield will be relative only: {views[0].why_relative}.")
    with noting(errors):
        ct = read_ct(loaded.ct)
        if loaded.ct.labels and loaded.ct.tissues:
            read_labels(loaded.ct, ct)
    for check in (_check_optics, plan_measurements):
        with noting(errors):
            check(loaded)
    errors += _point_problems(loaded, ct)

    missing = [path for path in loaded.named_paths() if not path.exists()]
    errors = [error for error in errors if error.file not in missing]
    errors += map(missing_file, missing)
    problems = {str(error): error for error in errors if NOWHERE not in str(error.file)}
    return Findings(list(problems.values()), list(dict.fromkeys(warnings)) if as_written else [])


def _load_what_is_sound(path: Path, errors: list[InputError]) -> Scan | None:
    manifest = scanner = None
    with noting(errors):
        manifest = load_manifest(path)
    manifest = manifest or _salvaged(path, Manifest)
    if manifest is None or not manifest.complete:
        return None
    with noting(errors):
        scanner = load_yaml(manifest.scanner, Scanner)
    sound = scanner or _salvaged(manifest.scanner, Scanner)
    scan = merge_scan(path, manifest, sound or Scanner.model_validate({"camera": ANY_CAMERA}))
    faulty = " ".join(error.cause for error in errors)
    # Neither may report what only follows from a stand-in.
    if not errors or (scanner and scan.views and "laser" not in faulty):
        errors.extend(manifest_problems(scan))
    if "wavelength_nm" not in faulty:
        errors.extend(implausible_values(scan))
    return scan


def _salvaged(path: Path, model: type[M]) -> M | None:
    try:
        return salvage(read_yaml(path), model, path, STAND_INS)
    except InputError:
        return None


def _check_optics(scan: Scan) -> None:
    segmented = LABELS if scan.subject.kind == "mouse" and not scan.ct.labels else ()
    named = [tissue for label, tissue in (scan.ct.tissues or {}).items() if label]
    prior_optics(scan, list(dict.fromkeys([*named, *segmented])))


def _point_problems(scan: Scan, ct: Volume | None) -> list[InputError]:
    errors, landmarks = list[InputError](), {}
    with noting(errors):
        if scan.landmarks.ct:
            landmarks = read_ct_points(scan.landmarks.ct)
            _require_in_ct(landmarks, ct, scan.landmarks.ct)
    with noting(errors):
        if scan.ct.beads:
            _require_in_ct(read_ct_points(scan.ct.beads), ct, scan.ct.beads)
    with noting(errors):
        spots = {
            f"views[{view.index}].laser.spot_mm": np.array(view.laser.spot_mm)
            for view in scan.views
            if view.laser and view.laser.spot_mm
        }
        spheres = {
            f"regions.{name}": np.array(region.centre_mm)
            for name, region in scan.regions.items()
            if isinstance(region, Sphere)
        }
        _require_in_ct(spots | spheres, ct, scan.path)
    with noting(errors):
        if scan.views:
            scan_clicks(scan, list(landmarks))
    return errors


def _require_in_ct(points_mm: dict[str, np.ndarray], ct: Volume | None, file: Path) -> None:
    if ct is None:
        return
    low, high = ct.bounds_mm
    outside = [
        name
        for name, point in points_mm.items()
        if np.abs(point.clip(low, high) - point).max() > MARGIN_MM
    ]
    if outside:
        remedy = "Give points in the CT's own frame, in mm. From RAS, negate x and y to get LPS"
        raise InputError(f"outside the CT: {', '.join(outside[:12])}", remedy, file)
