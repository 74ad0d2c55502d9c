"""Named points in the CT: 3D Slicer's markups (.mrk.json, .fcsv), or a table."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fmtct.core.atomic import write_text
from fmtct.core.errors import InputError
from fmtct.io.contents import MM_PER_UNIT
from fmtct.io.reading import reading
from fmtct.io.tables.files import Table, parse_table, read_text

POINT_SUFFIXES = (".json", ".fcsv")  # besides those of tables
MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
TO_LPS = {"LPS": np.ones(3), "RAS": np.array([-1.0, -1.0, 1.0])}
FCSV_SYSTEMS = {"0": "RAS", "1": "LPS"}
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
AXES = ("xyz", "lps", "ras")


def read_ct_points(path: Path) -> dict[str, np.ndarray]:
    """Positions (3,) in the CT frame, which is LPS, by name and in the file's order."""
    text = read_text(path)
    read = {".json": _markups, ".fcsv": _fiducials}.get(path.suffix.lower(), _table_points)
    points: dict[str, np.ndarray] = {}
    for name, position_mm in read(text, path):
        if not np.array_equal(points.setdefault(name, position_mm), position_mm):
            raise InputError(f"two points are named {name}", "Give each its own name", path)
    if not points:
        raise InputError("it holds no points", "Place them, and save the list again", path)
    return points


def write_markups(path: Path, points: dict[str, np.ndarray]) -> None:
    """Write a point list that 3D Slicer opens."""
    control_points = [
        {"label": name, "position": np.round(point, 4).tolist()} for name, point in points.items()
    ]
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": control_points,
    }
    text = json.dumps({"@schema": MARKUPS_SCHEMA, "markups": [markup]}, indent=1)
    write_text(path, text + "\n")


def _markups(text: str, path: Path) -> Iterable[tuple[str, np.ndarray]]:
    with reading(path, "a point list of 3D Slicer"):
        markups = json.loads(text)["markups"]
        return [point for markup in markups for point in _control_points(markup, path)]


def _control_points(markup: dict, path: Path) -> Iterator[tuple[str, np.ndarray]]:
    unit = markup.get("coordinateUnits", "mm")
    unit = unit if isinstance(unit, str) else unit[0]  # a list is a coded term
    scale = _to_lps(markup.get("coordinateSystem", "LPS"), path) * MM_PER_UNIT[unit.lower()]
    for number, point in enumerate(markup.get("controlPoints", []), 1):
        if point.get("positionStatus", "defined") == "defined":
            name = str(point.get("label") or number).strip()
            position = np.array(point["position"], float)
            if position.shape != (3,) or not np.isfinite(position).all():
                cause = f"the position of {name} is not three numbers"
                raise InputError(cause, "Place it again", path)
            yield name, position * scale


def _fiducials(text: str, path: Path) -> Iterable[tuple[str, np.ndarray]]:
    system = re.search(r"CoordinateSystem *= *(\w+)", text, re.IGNORECASE)
    if not system:
        remedy = "Add the line # CoordinateSystem = LPS, or RAS"
        raise InputError("it does not say whether it is in LPS or RAS", remedy, path)
    lines, named = re.subn(r'(?im)^"?# *columns *= *', "", text)
    lines = lines if named else FCSV_COLUMNS + "\n" + text
    # Slicer writes two more cells than its header names
    lines = re.sub(r"associatedNodeID.*", "associatedNodeID,status,automatic", lines, count=1)
    table = _point_table(lines, path)
    placed = [row for row in table.rows if row.cells.get("status", "") in ("", "2")]
    signs = _to_lps(FCSV_SYSTEMS.get(system[1], system[1]), path)
    return _positions(Table(path, table.units, placed), "xyz", signs)


def _table_points(text: str, path: Path) -> Iterable[tuple[str, np.ndarray]]:
    if re.search(r"CoordinateSystem *=", text, re.IGNORECASE):
        return _fiducials(text, path)
    table = _point_table(text, path)
    axes = next(axes for axes in AXES if set(axes) <= table.units.keys())
    table = Table(path, table.units, [row for row in table.rows if row.cells.get("defined") != "0"])
    return _positions(table, axes, TO_LPS["RAS" if axes == "ras" else "LPS"])


def _point_table(text: str, path: Path) -> Table:
    def is_header(keys: set[str]) -> bool:
        return bool(keys & {"name", "label"}) and any(set(axes) <= keys for axes in AXES)

    return parse_table(text, path, is_header, "name,x,y,z")


def _positions(table: Table, axes: str, signs: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    table.require_unit(list(axes), "mm")
    column = "name" if "name" in table.units else "label"
    for row in table.rows:
        yield row.text(column), signs * [row.number(axis) for axis in axes]


def _to_lps(system: str, path: Path) -> np.ndarray:
    if system.upper() not in TO_LPS:
        raise InputError(f"its coordinate system is {system:.20}", "Save it in LPS or RAS", path)
    return TO_LPS[system.upper()]
