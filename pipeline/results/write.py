"""A result's files for other programs. docs/reference/results.md gives their content."""

import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fmtct.io.points.landmarks import write_markups
from fmtct.io.tables.spreadsheet import write_csv
from fmtct.io.volumes.files import write_volume
from fmtct.pipeline.results.arrays import YieldMesh
from fmtct.pipeline.results.folder import CT, LABELS, MARKUPS, MESH, RESULT, TABLES, YIELD
from fmtct.pipeline.results.stored import Result
from fmtct.pipeline.results.tables import flat_table


def file_writers(folder: Path, result: Result) -> list[Callable[[], None]]:
    """A call for each file but result.json and the report. They may run side by side."""
    volumes = {YIELD: result.yield_map, LABELS: result.labels, CT: result.ct}
    return [
        *(partial(write_volume, folder / name, one) for name, one in volumes.items() if one),
        partial(_write_mesh, folder / MESH, result.mesh),
        partial(_write_tables, folder, result),
    ]


def write_record(folder: Path, result: Result) -> None:
    """Write result.json, which `load` turns into this result again."""
    apart = ("folder", "checks", "details", "arrays")
    record = {
        **{key.name: getattr(result, key.name) for key in fields(Result) if key.name not in apart},
        "quality": {"verdict": result.verdict, "checks": result.checks},
        **result.details,
    }
    text = json.dumps(plain(record), indent=1, allow_nan=False)
    (folder / RESULT).write_text(text + "\n", encoding="utf-8")


def _write_tables(folder: Path, result: Result) -> None:
    for file in TABLES:
        write_csv(folder / file, *flat_table(result, Path(file).stem))
    numbered = enumerate(result.sources, 1)
    write_markups(folder / MARKUPS, {f"source {number}": one.centre_mm for number, one in numbered})


def _write_mesh(path: Path, mesh: YieldMesh) -> None:
    import meshio

    meshio.Mesh(
        mesh.nodes_mm,
        [("tetra", mesh.tetrahedra)],
        point_data={"yield": mesh.yield_per_mm},
        cell_data={"tissue": [mesh.tissue]},
    ).write(path, compression=None)


def plain(value: Any) -> Any:
    """As JSON can hold it. A number that is not finite becomes None."""
    match value:
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case float() if not math.isfinite(value):
            return None
        case list() | tuple():
            return list(map(plain, value))
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case datetime():
            return value.isoformat()
        case _ if is_dataclass(value):
            return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return value
