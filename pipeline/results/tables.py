"""A result's sources, organs and regions as flat rows, for CSV files and data frames."""

from typing import Any, NamedTuple

from fmtct.core.errors import InputError
from fmtct.pipeline.results.amounts import QUANTITIES, Dye, FoundSource
from fmtct.pipeline.results.stored import Result

AMOUNT_COLUMNS = ["volume_mm3"] + [
    column
    for name, quantity in QUANTITIES.items()
    for column in (name, *(quantity.interval.replace("interval", end) for end in ("low", "high")))
]
_PLACE_COLUMNS = ("x_mm", "y_mm", "z_mm", "reach_mm", "organ", "depth_mm", "size_resolved")


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]


def flat_table(result: Result, name: str) -> Table:
    """The table of "sources", "organs" or "regions". Sources are counted from 1."""
    subject = result.subject.id
    if name == "sources":
        rows = [
            [subject, number, *place_cells(source).values(), *amount_cells(source).values()]
            for number, source in enumerate(result.sources, 1)
        ]
        return Table(["subject", "source", *_PLACE_COLUMNS, *AMOUNT_COLUMNS], rows)
    if name not in ("organs", "regions"):
        raise InputError(f"there is no table {name!r:.40}", "Choose sources, organs or regions")
    total, rows = sum(organ.relative_amount for organ in result.organs), []
    for part in result.organs if name == "organs" else result.regions:
        share = part.relative_amount / total if total > 0 else None
        rows.append([subject, part.name, part.measured, *amount_cells(part).values(), share])
    return Table(["subject", name.removesuffix("s"), "measured", *AMOUNT_COLUMNS, "share"], rows)


def amount_cells(part: Dye) -> dict[str, float | None]:
    """A value for each of `AMOUNT_COLUMNS`."""
    cells: list[float | None] = [part.volume_mm3]
    for name, quantity in QUANTITIES.items():
        cells += [getattr(part, name), *(getattr(part, quantity.interval) or (None, None))]
    return dict(zip(AMOUNT_COLUMNS, cells, strict=True))


def place_cells(source: FoundSource) -> dict[str, Any]:
    cells = source.reach_mm, source.organ, source.depth_mm, source.size_resolved
    return dict(zip(_PLACE_COLUMNS, (*source.centre_mm.tolist(), *cells), strict=True))
