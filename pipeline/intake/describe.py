"""What a file holds, for `fmtct info`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.paths import no_such_file
from fmtct.io.foreign import refuse_foreign
from fmtct.io.frames.files import FRAME_FORMATS, read_frames
from fmtct.io.meshes.files import MESH_SUFFIXES, describe_mesh
from fmtct.io.points.landmarks import POINT_SUFFIXES, read_ct_points
from fmtct.io.scan.folder import MANIFEST_NAME, load_scan
from fmtct.io.tables.files import TABLE_SUFFIXES, NoHeader, read_table
from fmtct.io.tables.label_names import read_label_names
from fmtct.io.volumes.files import read_grid, volume_format
from fmtct.io.volumes.labels import label_names


def describe(path: Path | str) -> dict[str, Any]:
    """Plain data about frames, a volume, a mesh, points, a table or a scan, read in full."""
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.exists():
        raise no_such_file(path)
    if suffix in (".yaml", ".yml") or (path / MANIFEST_NAME).is_file():
        return _scan(path)
    if len(nirfast_meshes := list(path.glob("*.node"))) == 1:
        return describe(nirfast_meshes[0])
    if volume_format(path):
        return _volume(path)
    if suffix in FRAME_FORMATS:
        return _frames(path)
    if suffix in POINT_SUFFIXES:
        points_mm = {name: point.tolist() for name, point in read_ct_points(path).items()}
        return {"kind": "points", "points_mm": points_mm}
    if suffix in TABLE_SUFFIXES:
        with suppress(NoHeader):
            return {"kind": "label names", "labels": read_label_names(path)}
        table = read_table(path, lambda keys: len(keys) > 2, "name,x,y,z")
        columns = list(filter(None, table.units))
        return {"kind": "table", "shape": [len(table.rows), len(columns)], "columns": columns}
    if path.name.lower().endswith(MESH_SUFFIXES):
        return {"kind": "mesh"} | describe_mesh(path)
    refuse_foreign(path)
    remedy = "Name frames, a volume, a mesh, points or a scan"
    raise InputError("its suffix names no known format", remedy, path)


def _scan(path: Path) -> dict[str, Any]:
    scan = load_scan(path)
    return {
        "kind": "scan",
        "subject": scan.subject.id,
        "angles_deg": [view.angle_deg for view in scan.views],
        "excitation_frames": sum(view.excitation is not None for view in scan.views),
        "calibrated_camera": scan.scanner.camera.matrix is not None,
    }


def _frames(path: Path) -> dict[str, Any]:
    frames = read_frames(path)
    found: dict[str, Any] = {"kind": "frames", "format": FRAME_FORMATS[path.suffix.lower()][0]}
    settings = {
        "exposure_s": frames.exposures_s,
        "em_gain": frames.em_gains,
        "spacing_mm": frames.voxel_mm,
    }
    found |= {"shape": list(frames.layout or frames.counts.shape), "frames": len(frames.counts)}
    found |= _statistics(frames.counts)
    for key, values in settings.items():
        if values:
            found[key] = values[0] if len(values) == 1 else list(values)
    return found | ({"readouts": frames.readouts} if frames.readouts > 1 else {})


def _volume(path: Path) -> dict[str, Any]:
    grid = read_grid(path)
    found: dict[str, Any] = {"kind": "volume", "format": volume_format(path)}
    found |= {"shape": list(grid.values.shape)} | _statistics(grid.values)
    found["spacing_mm"] = None if grid.voxel_mm is None else grid.voxel_mm.round(7).tolist()
    found["origin_mm"] = (grid.origin_mm.round(5) + 0.0).tolist()
    if grid.placed:
        main = np.abs(grid.direction).argmax(axis=0)  # of the CT frame, for each stored axis
        found["axes"] = "".join(
            ("LPS" if grid.direction[axis, stored] > 0 else "RAI")[axis]
            for stored, axis in enumerate(main)
        )
    return found | ({"labels": names} if (names := label_names(path)) else {})


def _statistics(values: np.ndarray) -> dict[str, Any]:
    found: dict[str, Any] = {"dtype": values.dtype.name}
    whole = values.dtype.kind != "f"
    if not (whole or np.isfinite(values).all()):
        found["not_finite"] = int(np.count_nonzero(~np.isfinite(values)))
        values = np.nan_to_num(values, posinf=0, neginf=0)
    total = values.sum(dtype=np.int64 if whole else np.float64)
    return found | {"sum": total.item(), "min": values.min().item(), "max": values.max().item()}
