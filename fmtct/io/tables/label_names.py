"""Tables that name the numbers of a label volume."""

import re
from pathlib import Path

from fmtct.io.tables.files import parse_table, read_text

# The number, then red, green, blue, opacity, two flags for showing it, and the name.
ITK_SNAP_ROW = re.compile(r'^ *(\d+)(?:[ \t]+[\d.]+){6}[ \t]+"(.*)"[ \t]*$', re.MULTILINE)
# The number, the name, then red, green, blue and opacity.
SLICER_ROW = re.compile(r"^ *(\d+)[ \t]+([^\W\d]\S*)(?:[ \t]+\d+){4}[ \t]*$", re.MULTILINE)
NUMBER_COLUMNS = ("label", "labelvalue")


def read_label_names(path: Path) -> dict[int, str]:
    """Names by number, without the background's 0.

    It reads ITK-SNAP's label descriptions, 3D Slicer's colour tables, and tables of `label,name`.
    """
    text = read_text(path)
    if rows := ITK_SNAP_ROW.findall(text) or SLICER_ROW.findall(text):
        names = {int(number): name for number, name in rows}
    else:
        table = parse_table(text, path, _is_header, "label,name")
        column = next(key for key in NUMBER_COLUMNS if key in table.units)
        names = {}
        for row in table.rows:
            number, name = row.whole_number(column), row.text("name")
            if names.setdefault(number, name) != name:
                raise row.error(f"label {number} has two names", "Remove one")
    return {number: name.strip().lower() for number, name in names.items() if number}


def _is_header(keys: set[str]) -> bool:
    return "name" in keys and not keys.isdisjoint(NUMBER_COLUMNS)
