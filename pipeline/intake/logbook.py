"""A lab's own table of what was taken: a row for each file, or for each view in order."""

import re
from pathlib import Path, PureWindowsPath

from fmtct.core.errors import InputError
from fmtct.io.tables.files import Row, Table, read_table
from fmtct.pipeline.intake.images import Image
from fmtct.pipeline.intake.names import CHANNEL_WORDS, named_role
from fmtct.pipeline.intake.views import DraftView

# For each fact, its headings, and the factor for each unit. "" is no unit.
COLUMNS: dict[str, tuple[tuple[str, ...], dict[str, float]]] = {
    "angle_deg": (("angle", "theta", "rotation"), dict.fromkeys(["deg", "degrees", "°", ""], 1)),
    "lift_mm": (("height", "lift", "z"), {"mm": 1, "cm": 10, "um": 1e-3, "": 1}),
    "exposure_s": (("exposure", "exposure_time", "exp"), {"s": 1, "sec": 1, "ms": 1e-3}),
    "em_gain": (("gain", "em_gain"), {"": 1}),
    "laser_nm": (("laser", "excitation", "ex"), {"nm": 1}),
    "filter_nm": (("filter", "emission", "em"), {"nm": 1}),
}
FILE_COLUMNS = ("file", "filename", "file_name", "image")
THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")  # 2,000 ms may be 2 or 2000
IMAGEJ_COLUMNS = {"area", "length", "counter"}  # its measurements may have an angle too


def read_logbook(path: Path) -> Table:
    """Any table with a column of angles."""

    def is_header(keys: set[str]) -> bool:
        angled = len(keys) > 1 and not keys.isdisjoint(COLUMNS["angle_deg"][0])
        return angled and keys.isdisjoint(IMAGEJ_COLUMNS)

    return read_table(path, is_header, "file,angle")


def log_images(table: Table, images: list[Image]) -> None:
    """Add to the images' names what the rows that name their files say."""
    column = next((key for key in FILE_COLUMNS if key in table.units), None)
    rows = {PureWindowsPath(row.text(column).lower()).name: row for row in table.rows if column}
    for image in images:
        if row := rows.get(image.file.name.lower()) or rows.get(image.file.stem.lower()):
            image.name.rest += f"/{row.cells.get('channel') or row.cells.get('type', '')}".lower()
            image.name.facts |= _facts(table, row, None)


def log_views(table: Table, views: list[DraftView]) -> None:
    """The same for a table that names no files. `excitation_exposure` is for that channel."""
    if not table.units.keys().isdisjoint(FILE_COLUMNS):
        return
    if len(table.rows) != len(views):
        cause = f"it has {len(table.rows)} rows for {len(views)} views"
        raise InputError(cause, "Give it a column of file names, or move it away", table.path)
    for row, view in zip(table.rows, views, strict=True):
        for channel, image in view.images.items():
            image.name.facts |= _facts(table, row, channel)


def _facts(table: Table, row: Row, channel: str | None) -> dict[str, float]:
    facts = {}
    for column, unit in table.units.items():
        heading, (first, _, rest) = column, column.partition("_")
        if rest and column != "em_gain" and (owner := named_role(first, CHANNEL_WORDS)):
            heading = rest if owner == channel else ""
        for key, (headings, factors) in COLUMNS.items():
            if heading in headings and row.cells[column]:
                if unit == "ms" and THOUSANDS.fullmatch(row.cells[column]):
                    cause = f"{row.cells[column]} ms may have a decimal sign or count thousands"
                    raise row.error(cause, "Write it without the sign, or with fewer decimals")
                if unit in factors:
                    facts[key] = round(row.number(column) * factors[unit], 9)
                elif not key.endswith("_nm"):  # "filter" may as well hold a name
                    remedy = f"Head it as in {column} ({next(iter(factors))})"
                    raise InputError(f"the unit of {column} is unknown", remedy, table.path)
    return facts
