"""The files of a comparison."""

import re
from collections.abc import Sequence
from pathlib import Path

from fmtct.core.errors import InputError
from fmtct.io.tables.spreadsheet import write_csv
from fmtct.pipeline.report.pages import write_page
from fmtct.pipeline.validate.figures import draw_figures
from fmtct.pipeline.validate.scores import Trial
from fmtct.pipeline.validate.table import COLUMNS, cells, records

CSV, PAGE, FIGURES = "validation.csv", "validation.html", "validation-figures"


def check_folder(out: Path) -> None:
    """Refuse to overwrite anything but an earlier comparison."""
    taken = [out / name for name in (CSV, PAGE, FIGURES) if (out / name).exists()]
    heading = ",".join(COLUMNS[:7]).encode()  # every release's starts so
    if taken and not ((out / CSV).is_file() and (out / CSV).read_bytes().startswith(heading)):
        cause = "fmtct did not write this, and would overwrite it"
        raise InputError(cause, "Choose another folder", taken[0])


def write_validation(out: Path, trials: Sequence[Trial], remarks: Sequence[str]) -> None:
    figures = draw_figures(trials)
    write_csv(out / CSV, COLUMNS, (list(record.values()) for record in records(trials)))
    write_page(
        out / PAGE,
        "validation.html",
        table=cells(trials),
        figures=figures,
        trials=trials,
        csv=CSV,
        folder=FIGURES,
        remarks=remarks,
    )
    for earlier in (out / FIGURES).glob("*"):
        if re.fullmatch(r"(noise|slices)-.+\.(svg|png)", earlier.name):
            earlier.unlink()
    for stem, figure in figures.items():
        figure.write(out / FIGURES, stem)
