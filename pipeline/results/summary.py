"""A result in words, for the terminal, a prompt and a notebook."""

import math
import re
import sys
from html import escape
from pathlib import Path

import numpy as np

from fmtct.pipeline.results.amounts import QUANTITIES, Dye, FoundSource, JudgedBead, Region
from fmtct.pipeline.results.folder import REPORT
from fmtct.pipeline.results.stored import Result

STAGES = {
    "anatomy": "Segmenting the CT",
    "pose": "Registering the CT to the frames",
    "projection": "Projecting the frames onto the skin",
    "mesh": "Meshing the body",
    "light": "Fitting the light model",
    "solver": "Finding the sources",
    "report": "Writing the report",
}
NOT_MEASURED = "not measured: too dim, too deep or too little lit"
MOST_SOURCES_IN_BRIEF = 3
CLEAR_STANDARD_ERRORS = 3  # a smaller correction may be noise, and is not mentioned
# A column for each: the first of its quantities that the result has.
_COLUMNS = (
    ("picomoles", "yield_mm2", "relative_amount"),
    ("nanomolar", "mean_yield_per_mm"),
    ("percent_id_per_g",),
    ("suv",),
    ("ratio_to_surroundings",),
)


def announce(stage: str, cached: bool) -> None:
    """Show progress on the error stream, which leaves the output to the result."""
    count = f"[{list(STAGES).index(stage) + 1}/{len(STAGES)}]"
    print(f"{count} {STAGES[stage]}{' (cached)' if cached else ''}", file=sys.stderr, flush=True)


def summary(result: Result, out: Path) -> str:
    """All that the terminal shows of a run into the folder `out`."""
    blocks = [
        [*_sources(result), *map(_bead, result.beads)],
        *map(_aligned, _tables(result)),
        [*_notes(result), f"Report: {out / REPORT}"],
    ]
    return "\n\n".join(map("\n".join, blocks))


def brief(result: Result) -> str:
    """A few lines, however much the result holds."""
    lines = _sources(result)[:MOST_SOURCES_IN_BRIEF]
    if len(result.sources) > MOST_SOURCES_IN_BRIEF:
        lines.append(f"and {len(result.sources) - MOST_SOURCES_IN_BRIEF} more sources")
    for kind, parts in (("Organs", result.organs), ("Regions", result.regions)):
        if parts:
            lines.append(f"{kind}: {sum(part.measured for part in parts)} of {len(parts)} measured")
    return "\n  ".join([_title(result), *lines, result.verdict])


def as_html(result: Result) -> str:
    """As `summary`, for a notebook."""

    def tagged(tag: str, texts: list[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    tables = "".join(
        f"<table><tr>{tagged('th', header)}</tr>"
        + "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
        + "</table>"
        for header, *rows in _tables(result)
    )
    findings = tagged("p", [*_sources(result), *map(_bead, result.beads)])
    return tagged("h4", [_title(result)]) + findings + tables + tagged("p", _notes(result))


def _title(result: Result) -> str:
    return f"Result of {result.subject.id} by {result.method}, in {result.folder}"


def _sources(result: Result) -> list[str]:
    lines = [f"Source {number}: {_source(one)}" for number, one in enumerate(result.sources, 1)]
    return lines or ["No source was found."]


def _source(source: FoundSource) -> str:
    parts = [
        f"{_point(source.centre_mm)} ± {source.reach_mm:.2f} (95%)",
        f"in {source.organ}",
        f"{source.depth_mm:.1f} mm deep",
        f"{source.volume_mm3:.1f} mm³" if source.size_resolved else "size not resolved",
        "relative yield only" if source.yield_mm2 is None else f"yield {source.yield_mm2:.3g} mm²",
    ]
    if source.picomoles is not None:
        parts.append(f"{_number(source.picomoles)} pmol")
    if source.size_resolved and source.percent_id_per_g is not None:
        parts.append(f"{_number(source.percent_id_per_g)} %ID/g")
    if source.size_resolved and source.ratio_to_surroundings is not None:
        parts.append(f"{_number(source.ratio_to_surroundings)} times its surroundings")
    return ", ".join(parts)


def _bead(bead: JudgedBead) -> str:
    place = f"Bead at {_point(bead.centre_mm)}"
    if bead.source is None:
        return f"{place}: no source is near"
    return f"{place}: source {bead.source + 1} is {bead.error_mm:.2f} mm off"


def _tables(result: Result) -> list[list[list[str]]]:
    kinds = (("Organ", result.organs), ("Region", result.regions))
    return [_table(kind, parts) for kind, parts in kinds if parts]


def _table(kind: str, parts: list[Region]) -> list[list[str]]:
    """A header, and a row for each part. That of a part which was not measured is short."""
    had = {name for name in QUANTITIES for part in parts if part.estimate(name)}
    shown = [min(known, key=choices.index) for choices in _COLUMNS if (known := had & {*choices})]
    quantities = [QUANTITIES[name] for name in shown]
    titles = [f"{one.label}, {one.unit}" if one.unit else one.label for one in quantities]
    rows = [
        [part.name, f"{part.volume_mm3:.0f}"]
        + ([_cell(part, name) for name in shown] if part.measured else [NOT_MEASURED])
        for part in parts
    ]
    return [[kind, "mm³", *titles], *rows]


def _aligned(table: list[list[str]]) -> list[str]:
    """A row's last cell sets no width, so that a remark there can run on."""
    widths = [
        max((len(row[column]) for row in table if column < len(row) - 1), default=0)
        for column in range(len(table[0]))
    ]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _notes(result: Result) -> list[str]:
    notes = []
    if result.organs:
        notes.append("Ranges hold 95%. An organ counts its modelled part, with any source in it.")
    notes.append(result.baseline_note)
    if why := result.details.get("why_relative"):
        notes.append(f"The yield is only relative: {why}.")
    if corrected := _corrected(result):
        notes.append(f"Corrected from the frames: {'; '.join(corrected)}.")
    if result.subject.dye or result.subject.dose_pmol or result.picomoles_per_mm2:
        notes.append(result.picomoles_basis)
    headings = {"warn": "Warning", "not checked": "Not checked"}
    notes += [
        f"{heading}, {check.name}: {check.message}"
        for status, heading in headings.items()
        for check in result.checks
        if check.status == status
    ]
    return [*notes, result.verdict]


def _corrected(result: Result) -> list[str]:
    """The clear corrections of the scanner as a whole, and the subject's change of posture."""
    phrases = [
        f"{one['name']} {one['value']:+.2g} {one['unit']}"
        for one in result.details.get("corrections", ())
        if not re.search(r"view \d+$", one["name"])
        and abs(one["value"]) > CLEAR_STANDARD_ERRORS * (one["standard_error"] or math.inf)
    ]
    if posture_mm := result.details.get("registration", {}).get("posture_mm"):
        phrases.append(f"posture {posture_mm:.2g} mm (RMS)")
    return phrases


def _cell(part: Dye, quantity: str) -> str:
    estimate = part.estimate(quantity)
    return "{} ({} to {})".format(*map(_number, estimate)) if estimate else ""


def _number(value: float) -> str:
    """Three figures, with no exponent for thousands."""
    return f"{float(f'{value:.3g}'):g}"


def _point(point_mm: np.ndarray) -> str:
    return f"({', '.join(f'{value:.2f}' for value in point_mm)}) mm"
