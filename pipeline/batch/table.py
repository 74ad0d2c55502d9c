"""The study's tidy table: a row for each scan and each of its organs, regions and sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fmtct.io.tables.spreadsheet import write_csv
from fmtct.pipeline.batch.outcome import Outcome
from fmtct.pipeline.results.amounts import Dye
from fmtct.pipeline.results.tables import AMOUNT_COLUMNS, amount_cells, place_cells

COLUMNS = (
    *("scan", "subject", "group", "dye", "acquired_at", "hours_after_injection"),
    *("kind", "name", "measured", *AMOUNT_COLUMNS),
    *("x_mm", "y_mm", "z_mm", "organ", "depth_mm", "size_resolved", "bead_error_mm"),
    *("baseline", "status", "message"),
)


def write_table(path: Path, outcomes: Sequence[Outcome]) -> None:
    rows = (_scan(outcome) | part for outcome in outcomes for part in _parts(outcome))
    write_csv(path, COLUMNS, ([row.get(column) for column in COLUMNS] for row in rows))


def _scan(outcome: Outcome) -> dict[str, Any]:
    subject, result = outcome.member.subject, outcome.result
    return {
        "scan": outcome.member.name,
        "subject": subject.id,
        "group": subject.group,
        "dye": result and result.subject.dye,
        "acquired_at": outcome.acquired_at and outcome.acquired_at.isoformat(),
        "hours_after_injection": outcome.hours_since(subject.injected_at),
        "baseline": result and bool(result.baseline),
        "status": outcome.status,
        "message": outcome.message,
    }


def _parts(outcome: Outcome) -> Iterator[dict[str, Any]]:
    result, all_sources = outcome.result, outcome.all_sources
    if not (result and all_sources):
        yield {}
        return
    for kind, regions in ("organ", result.organs), ("region", result.regions):
        for region in regions:
            yield _part(kind, region.name, region) | {"measured": region.measured}
    bead_errors_mm = {bead.source: bead.error_mm for bead in result.beads}
    for index, source in enumerate(result.sources):
        place = place_cells(source) | {"bead_error_mm": bead_errors_mm.get(index)}
        yield _part("source", index + 1, source) | place
    yield _part("all sources", "all sources", all_sources)


def _part(kind: str, name: str | int, part: Dye) -> dict[str, Any]:
    return {"kind": kind, "name": name, "measured": True, **amount_cells(part)}
