"""The user's table of tissue optics."""

from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError
from fmtct.io.tables.files import Row, Table, read_table
from fmtct.reconstruction.inputs import Optics

EXAMPLE = "tissue,mua_excitation,musp_excitation,mua_emission,musp_emission,n"
BANDS = ("excitation", "emission")
COEFFICIENTS = ("mua_", "mus_", "musp_")
TO_PER_MM = {
    spelling.format(length): factor
    for length, factor in (("mm", 1.0), ("cm", 0.1))
    for spelling in ("1/{}", "/{}", "{}-1", "per{}")
}
# Wide of any tissue or phantom, yet narrow enough to catch a slipped point or a misplaced column.
RANGES = {"mua": (0.0, 10.0), "musp": (0.01, 50.0), "g": (0.0, 0.9999), "n": (1.0, 2.0)}
# Of the clearest tissue, in 1/mm. Soft tissue has a μs′ near 1 and a μeff near 0.3; at the second
# limit, 20 mm would let through one photon in 10¹³.
MOST_SCATTERING, MOST_ATTENUATION = 4.0, 1.5


def read_optics(path: Path, living: bool = False) -> Optics:
    """Coefficients in 1/mm, in the file's order and with names in lower case.

    Args:
        path: A table like `EXAMPLE`. μs and g may stand in for μs′ = μs (1 − g). A heading may give
            its unit, 1/mm or 1/cm; without one it is 1/mm.
        living: Whether the table is an animal's, whose scattering must fall with wavelength.
    """
    table = read_table(path, lambda keys: "tissue" in keys and len(keys) > 2, EXAMPLE)
    _check_columns(table)
    factors = _factors_to_per_mm(table)
    tissues: dict[str, list[float]] = {}
    for row in table.rows:
        tissue, values = row.text("tissue").lower(), _values(row, factors)
        if tissues.setdefault(tissue, values) != values:
            raise row.error(f"{tissue} stands twice, with different values", "Remove one")
    columns = np.array(list(tissues.values())).T
    absorption, scattering = columns[[0, 2]], columns[[1, 3]]
    if not any(table.units[key] for key in factors):
        _refuse_per_cm(absorption, scattering, path)
    for row in table.rows:
        values = tissues[row.text("tissue").lower()]
        for column, value in zip(EXAMPLE.split(",")[1:], values, strict=True):
            _check_range(row, column, value)
    rise = scattering[1] - scattering[0]
    if living and rise.min() >= 0 and np.median(rise) > 0:
        cause = "it has more scattering at emission than at excitation, which no tissue has"
        raise InputError(cause, "Swap the excitation and emission columns back", path)
    return Optics(tuple(tissues), *columns)


def _check_columns(table: Table) -> None:
    columns = table.units.keys()
    missing = [key for key in ("mua_excitation", "mua_emission", "n") if key not in columns]
    missing += [
        f"musp_{band} (or mus_{band} and g)"
        for band in BANDS
        if f"musp_{band}" not in columns
        and not (f"mus_{band}" in columns and columns & {"g", f"g_{band}"})
    ]
    if missing:
        cause = f"it has no column {', '.join(missing)}"
        raise InputError(cause, f"Use the columns {EXAMPLE}", table.path)


def _factors_to_per_mm(table: Table) -> dict[str, float]:
    """For each column of coefficients. A unit in some headings holds for the others too."""
    units = {key: unit for key, unit in table.units.items() if key.startswith(COEFFICIENTS)}
    table.require_unit(list(units), *TO_PER_MM)
    stated = {TO_PER_MM[unit] for unit in units.values() if unit}
    if len(stated) > 1 and not all(units.values()):
        raise InputError("its columns differ in unit", "Give each heading its unit", table.path)
    return {key: TO_PER_MM.get(unit, min(stated, default=1.0)) for key, unit in units.items()}


def _values(row: Row, factors: dict[str, float]) -> list[float]:
    """In the order of `EXAMPLE`."""

    def per_mm(column: str) -> float:
        return row.number(column) * factors[column]

    values = []
    for band in BANDS:
        if row.cells.get(f"musp_{band}") or f"mus_{band}" not in row.cells:
            scattering = per_mm(f"musp_{band}")
        else:
            column = f"g_{band}" if f"g_{band}" in row.cells else "g"
            _check_range(row, column, row.number(column))
            scattering = per_mm(f"mus_{band}") * (1 - row.number(column))
        values += [per_mm(f"mua_{band}"), scattering]
    return [*values, row.number("n")]


def _refuse_per_cm(absorption: np.ndarray, scattering: np.ndarray, path: Path) -> None:
    # μeff² = 3 μa (μa + μs′)
    attenuation_squared = 3 * absorption * (absorption + scattering)
    if scattering.min() > MOST_SCATTERING or attenuation_squared.min() > MOST_ATTENUATION**2:
        cause = "its values are ten times those of tissue, so they seem to be in 1/cm"
        remedy = "Put the unit in the headings, as in mua_excitation (1/cm) or (1/mm)"
        raise InputError(cause, remedy, path)


def _check_range(row: Row, column: str, value: float) -> None:
    low, high = RANGES[column.partition("_")[0]]
    if not low <= value <= high:
        cause = f"{column} comes to {value:g}, but must lie between {low:g} and {high:g}"
        raise row.error(cause, "Correct it. Coefficients are in 1/mm unless the heading says 1/cm")
