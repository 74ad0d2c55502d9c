"""Trials as rows: one for each target, or a single one for a scan that holds none."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from fmtct.pipeline.report.numerals import MISSING, fixed
from fmtct.pipeline.validate.scores import Score, Trial

COLUMNS = (
    *("scan", "method", "against", "added_noise", "sources_found", "targets", "target"),
    *("true_x_mm", "true_y_mm", "true_z_mm", "x_mm", "y_mm", "z_mm"),
    *("le_mm", "dice", "nmse", "volume_ratio", "yield_ratio", "time_s"),
    *("paper_le_mm", "paper_dice", "paper_nmse", "paper_volume_ratio"),
    *("light", "node_dice", "location_nmse", "diffusion_le_mm", "diffusion_dice"),
)
# What is printed: a title for each column of words, and a title and decimals for each of figures.
_WORDS = {
    "scan": "scan",
    "method": "method",
    "against": "against",
    "sources_found": "found",
    "target": "target",
}
_FIGURES = {
    "le_mm": ("LE mm", 3),
    "paper_le_mm": ("paper", 3),
    "diffusion_le_mm": ("diffusion", 3),
    "dice": ("Dice", 3),
    "node_dice": ("nodes", 3),
    "paper_dice": ("paper", 3),
    "diffusion_dice": ("diffusion", 3),
    "nmse": ("map NMSE", 3),
    "location_nmse": ("location NMSE", 5),
    "paper_nmse": ("paper", 4),
    "volume_ratio": ("VR", 2),
    "paper_volume_ratio": ("paper", 2),
    "yield_ratio": ("yield/true", 2),
    "time_s": ("time s", 2),
}


def records(trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
    """Each has all `COLUMNS`, with None for what is not known."""
    for trial in trials:
        case, printed = trial.case, trial.case.printed.get(trial.method, ())
        shared = dict.fromkeys(COLUMNS) | {
            "scan": case.name,
            "method": trial.method,
            "against": "beads" if case.targets is None else "truth",
            "added_noise": case.added_noise,
            "sources_found": trial.sources_found,
            "targets": len(trial.scores),
            "time_s": trial.seconds,
            "light": trial.light,
        }
        if not trial.scores:
            yield shared
        for index, score in enumerate(trial.scores):
            row = shared | {"target": index + 1} | _measures(score)
            if index < len(printed):
                row |= {f"paper_{name}": value for name, value in printed[index]}
            if trial.diffusion:
                plain = _measures(trial.diffusion.scores[index])
                row |= {f"diffusion_{name}": plain.get(name) for name in ("le_mm", "dice")}
            yield row


def cells(trials: Sequence[Trial]) -> list[list[str]]:
    """The heading and the rows to show, without columns that are empty."""
    rows = list(records(trials))
    columns = [
        [title, *(str(MISSING if r[key] is None else r[key]) for r in rows)]
        for key, title in _WORDS.items()
    ]
    columns += [
        [title, *(fixed(r[key], decimals) for r in rows)]
        for key, (title, decimals) in _FIGURES.items()
    ]
    filled = [column for column in columns if set(column[1:]) != {MISSING}]
    return [list(row) for row in zip(*filled, strict=True)]


def as_text(trials: Sequence[Trial]) -> str:
    rows = cells(trials)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _measures(score: Score) -> dict[str, Any]:
    measures = {
        "le_mm": score.error_mm,
        "yield_ratio": score.yield_ratio,
        "node_dice": score.node_dice,
    }
    if score.error_mm is not None and (true_mm := score.target.centre_mm).any():
        # Equation 23 of the SCBO paper, as it is worded. It depends on where the origin is.
        measures["location_nmse"] = score.error_mm**2 / float(true_mm @ true_mm)
    for prefix, centre_mm in ("true_", score.target.centre_mm), ("", score.centre_mm):
        if centre_mm is not None:
            names = (f"{prefix}{axis}_mm" for axis in "xyz")
            measures.update(zip(names, centre_mm.tolist(), strict=True))
    return measures | (asdict(score.overlap) if score.overlap else {})
