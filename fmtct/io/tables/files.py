"""Text tables as people and spreadsheets save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from fmtct.core.errors import InputError
from fmtct.core.paths import require_file
from fmtct.io.foreign import refuse_foreign

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".label", ".ctbl")
MAX_MB = 4
MAX_TITLE_LINES = 50
SEPARATORS = (",", ";", "\t", "|", " ")
SUMMARIES = ("total", "sum", "mean", "average")
# But #3 is a name, and #DIV/0! a spreadsheet's error.
COMMENT = re.compile(r"#(?!\d+$|[A-Z/0]+[!?]$|N/A$)")
_UNIT = r"(?:1?/|per[ _]?)?(?:[cmun]m|px|pixels?|m?s|sec|deg|degrees|°)(?:\^?-1)?"
UNIT_CELL = re.compile(rf"[(\[]?(-?|{_UNIT})[)\]]?")
UNIT = re.compile(rf"[(\[]([^()\[\]]*)[)\]]$|[ _]({_UNIT})$")  # at the end of a heading
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")


class NoHeader(InputError):
    """No line of the file is the header that was looked for, so it is not such a table."""


@dataclass(frozen=True)
class Row:
    """A line of a table. Its errors name the line."""

    path: Path
    line: int
    cells: dict[str, str]  # by column key
    units: dict[str, str]  # the table's

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(f"line {self.line}: {cause}", remedy, self.path)

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise self.error(f"{column} is empty", "Fill it in, or remove the line")
        return self.cells[column]

    def number(self, column: str) -> float:
        text = _plain(self.text(column)).removesuffix(self.units[column]).rstrip()
        if not NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            cause = f"{column} is '{self.cells[column]:.30}', which is not a number"
            raise self.error(cause, "Write a plain number, such as 12.5")
        return value

    def whole_number(self, column: str) -> int:
        value = self.number(column)
        if value < 0 or not value.is_integer():
            raise self.error(f"{column} is {value:g}", "Write a whole number that is not negative")
        return int(value)


@dataclass(frozen=True)
class Table:
    path: Path
    units: dict[str, str]  # for each column key, what its heading has in brackets, or ""
    rows: list[Row]

    def require_unit(self, columns: list[str], *spellings: str) -> None:
        """Refuse these columns if they state a unit that is none of the spellings."""
        for column in columns:
            if self.units[column] not in ("", *spellings):
                cause = f"the column {column} is in {self.units[column]}"
                raise InputError(cause, f"Give it in {spellings[0]}", self.path)


def read_text(path: Path) -> str:
    """A UTF-8 file of modest size, with a line feed between its lines."""
    refuse_foreign(path)
    require_file(path, MAX_MB)
    remedy = "Save it as plain text in UTF-8 (in Excel, as CSV UTF-8)"
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text", remedy, path) from None
    if "\0" in text or not text.strip():
        raise InputError("it is empty, or not UTF-8 text", remedy, path)
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    # A program that adds columns to Windows lines leaves their old ends within the rows.
    return re.sub(r"\r\n?", "\n", text.replace("\r,", ",") if "\n" in text else text)


def read_table(path: Path, is_header: Callable[[set[str]], bool], example: str) -> Table:
    """The rows under a table's header, whatever its separator, title lines and letter case.

    Args:
        path: A text file.
        is_header: Tells the header by its column keys. A key is a heading in lower case, without
            its unit, and with `_` between words.
        example: Such a header, for messages.
    """
    return parse_table(read_text(path), path, is_header, example)


def parse_table(
    text: str, path: Path, is_header: Callable[[set[str]], bool], example: str
) -> Table:
    """`read_table`, for the text of a file."""
    lines = text.split("\n")
    try:
        for (start, line), separator in product(enumerate(lines[:MAX_TITLE_LINES]), SEPARATORS):
            headings = list(map(_heading, next(_reader([line.lstrip("#")], separator), [])))
            keys = [key for key, _ in headings]
            if is_header(set(keys)) and not (line.startswith("#") and separator == " "):
                if twice := [key for key in keys if key and keys.count(key) > 1]:
                    raise InputError(f"the column {twice[0]} stands twice", "Remove one", path)
                units = dict(headings)
                rows = list(_rows(lines, start, separator, keys, units, path))
                return _checked(Table(path, units, rows))
    except csv.Error as error:
        cause = f"it is not a table ({error})"
        raise InputError(cause, "Check its quotation marks", path) from None
    remedy = f"Start it with a line such as {example}"
    raise NoHeader("no line names all the columns that are needed", remedy, path)


def _reader(lines: list[str], separator: str) -> Any:
    lines = [line.strip() for line in lines] if separator == " " else lines
    return csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)


def _plain(cell: str) -> str:
    """In lower case, with μm as um, μa as mua, and ⁻¹ as -1."""
    text = unicodedata.normalize("NFKC", cell).lower().strip()
    return text.replace("μm", "um").replace("μ", "mu").replace("−", "-")


def _heading(cell: str) -> tuple[str, str]:
    """Its key and its unit: `μs′ emission (1/mm)` gives `musp_emission` and `1/mm`."""
    text = _plain(cell)
    unit = UNIT.search(text)
    name = re.sub(r"(?<=s)['′’]|(?<=s)_prime", "p", text[: unit.start()] if unit else text)
    key = re.sub(r"^mu_", "mu", "_".join(re.findall(r"[^\W_]+", name)))
    return key, re.sub(r"[ _^]", "", unit[1] or unit[2] or "") if unit else ""


def _rows(
    lines: list[str], start: int, separator: str, keys: list[str], units: dict[str, str], path: Path
) -> Iterator[Row]:
    """The rows under the header in line `start`. A row of units is added to `units`."""
    width = max(index for index, key in enumerate(keys) if key) + 1
    # The empty line that is added comes back only if every quotation is closed.
    reader, cells = _reader([*lines[start + 1 :], ""], separator), []
    for record in reader:
        cells, number = [cell.strip() for cell in record], start + 1 + reader.line_num
        header_again = lines[number - 1 : number] == [lines[start]]
        if not any(cells) or COMMENT.match(cells[0]) or header_again:
            continue
        if number == start + 2 and all(found := [UNIT_CELL.fullmatch(_plain(c)) for c in cells]):
            stated = [re.sub(r"^-$|[ ^]", "", match[1]) for match in found if match]
            units |= {key: unit for key, unit in zip(keys, stated, strict=False) if unit}
            continue
        row = Row(path, number, dict(zip(keys, cells + [""] * len(keys), strict=False)), units)
        if cells[0].lower() in SUMMARIES:
            raise row.error(f"'{cells[0]}' is a summary of the other rows", "Remove the line")
        if any(cells[width:]):
            cause = "it has more cells than the header has columns"
            raise row.error(cause, "Write numbers with a decimal point")
        yield row
    if any(cells):
        raise csv.Error("a quotation never ends")


def _checked(table: Table) -> Table:
    if not table.rows:
        raise InputError("the table has no rows", "Fill it in", table.path)
    numbers = [
        (row, cell) for row in table.rows for cell in row.cells.values() if NUMBER.fullmatch(cell)
    ]
    if any("." in cell for _, cell in numbers):
        for row, cell in numbers:
            if "," in cell:
                cause = f"'{cell}' has a comma, but other numbers have a decimal point"
                raise row.error(cause, "Write them all alike")
    return table
