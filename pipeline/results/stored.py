"""The result of a run, which is the same whether it is fresh or read from its folder."""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainValidator, TypeAdapter, ValidationError

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.pipeline.results.amounts import FoundSource, JudgedBead, Matrix, Region
from fmtct.pipeline.results.arrays import Arrays, StoredArrays, YieldMesh
from fmtct.pipeline.results.folder import read_result, result_file
from fmtct.registration.pose.outputs import Check

if TYPE_CHECKING:
    import pyvista
    from matplotlib.figure import Figure

NANOMOLAR_PER_PMOL_MM3 = 1000


@dataclass(frozen=True)
class Wavelengths:
    """Each is None where the scan does not say."""

    laser_nm: float | None
    filter_nm: float | None
    bandwidth_nm: float | None


@dataclass(frozen=True)
class SubjectRecord:
    id: str
    kind: str
    group: str | None
    injected_at: datetime | None
    acquired_at: datetime | None
    dye: str | None
    simulated: bool  # by fmtct's own simulator
    weight_g: float | None = None
    dose_pmol: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """Where the dye is, how much, and how sure. docs/reference/api.md gives every name.

    Positions are in mm in the CT frame, and intervals hold 95%.
    """

    folder: Path
    format: int
    method: str
    subject: SubjectRecord
    sources: list[FoundSource]  # brightest first
    organs: list[Region]  # largest first; format 1 measured none
    regions: list[Region]
    beads: list[JudgedBead]
    checks: list[Check]
    absolute: bool  # whether yields are in 1/mm; else they are in arbitrary units
    picomoles_per_mm2: float | None  # for each unit of `relative_amount`, if not `absolute`
    picomoles_basis: str  # a sentence: where that factor comes from, or why there is none
    baseline: str | None  # the result whose organ levels were taken off
    wavelengths: Wavelengths
    tissues: dict[int, str]  # the names of `labels`
    ct_to_stage: Matrix  # (3, 4)
    bounds_mm: Matrix  # (2, 3), the part that was modelled
    settings: dict[str, Any]
    versions: dict[str, str]
    stage_seconds: dict[str, float]
    details: dict[str, Any]  # the other keys of result.json, as they stand there
    arrays: Annotated[Arrays | StoredArrays, PlainValidator(lambda arrays: arrays)]

    @property
    def yield_map(self) -> Volume:
        """All fluorescence yield: in 1/mm if `absolute`. In format 1, that of the sources alone."""
        return self.arrays.yield_map

    @property
    def labels(self) -> Volume:
        """The organs that the light model used, by the numbers of `tissues`; 0 outside."""
        return self.arrays.labels

    @property
    def ct(self) -> Volume | None:
        """A reduced CT to draw on, with air at -1000 and soft tissue at 0. None in format 1."""
        return self.arrays.ct

    @property
    def mesh(self) -> YieldMesh:
        return self.arrays.mesh

    @property
    def verdict(self) -> str:
        """All the checks in a sentence or two. One that could not be made has not passed."""
        warned, skipped = (
            ", ".join(check.name for check in self.checks if check.status == status)
            for status in ("warn", "not checked")
        )
        unwarned = "No check failed." if skipped else "All checks passed."
        made = f"Use with care. Look at: {warned}." if warned else unwarned
        return f"{made} Not checked: {skipped}." if skipped else made

    @property
    def baseline_note(self) -> str:
        """A sentence on whether the amounts include autofluorescence."""
        if self.format == 1:
            return "This result of release 0.1.0 holds the sources alone, and no organ's uptake."
        if self.baseline:
            return "The baseline's organ levels are taken off the amounts, but not off the map."
        return "Amounts include the tissue's own glow, as the scan names no baseline."

    def table(self, name: str = "organs") -> list[dict[str, Any]]:
        """The rows of "organs", "regions" or "sources", as in their CSV files, for a DataFrame."""
        from fmtct.pipeline.results.tables import flat_table

        columns, rows = flat_table(self, name)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def plot(self, **options: Any) -> "Figure":
        """Slices of the map over the CT. The options are those of `fmtct figure`."""
        from fmtct.pipeline.report.slices import plot_slices

        return plot_slices(self, **options)

    def to_pyvista(self) -> "pyvista.MultiBlock":
        """The blocks `mesh`, `map`, `ct`, `skin`, `organs` and `sources`. It needs no display."""
        from fmtct.pipeline.results.scene import to_pyvista

        return to_pyvista(self)

    def __repr__(self) -> str:
        from fmtct.pipeline.results.summary import brief

        return brief(self)

    def _repr_html_(self) -> str:
        from fmtct.pipeline.results.summary import as_html

        return as_html(self)


def load(path: Path | str) -> Result:
    """Open the result of any release, given its folder or its result.json.

    Volumes and the mesh are read when they are first used. Raises `InputError` if there is no
    whole result, or if a later run has replaced it by then.
    """
    file = result_file(Path(path)).absolute()
    record = read_result(file)
    names = {field.name for field in fields(Result)}
    quality = record.get("quality")
    content: dict[str, Any] = (
        ({"organs": [], "regions": [], "baseline": None} if record["format"] == 1 else {})
        | record
        | {
            "folder": file.parent,
            "checks": quality.get("checks") if isinstance(quality, dict) else None,
            "details": {key: record[key] for key in record if key not in {*names, "quality"}},
            "arrays": StoredArrays(file, record),
        }
    )
    try:
        result = _schema().validate_python(content)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        remedy = "Restore it, or run the scan anew"
        raise InputError(f"this result is damaged at {place}", remedy, file) from None
    return _from_format_1(result) if result.format == 1 else result


def _from_format_1(result: Result) -> Result:
    """It gave a source's interval only as a yield, and its picomoles only for an absolute one."""
    return replace(
        result,
        sources=[replace(one, relative_interval=one.yield_interval_mm2) for one in result.sources],
        picomoles_per_mm2=result.picomoles_per_mm2 if result.absolute else None,
    )


@cache
def _schema() -> TypeAdapter[Result]:
    return TypeAdapter(Result)
