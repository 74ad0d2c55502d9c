"""The `ct` section of a drafted manifest."""

from pathlib import Path
from typing import Any

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.loader import PLACEHOLDER
from fmtct.core.problems import noting
from fmtct.io.foreign import refuse_foreign
from fmtct.io.scan.folder import Scan
from fmtct.io.tables.label_names import read_label_names
from fmtct.io.volumes.files import read_grid, volume_format
from fmtct.io.volumes.labels import label_names
from fmtct.pipeline.intake.answers import Answers, fitting

MOST_LABELS = 50


def ct_section(
    found: dict[str, list[Path]],
    answers: Answers,
    earlier: Scan | None,
    notes: list[str],
    questions: list[str],
) -> dict[str, Any]:
    """`found` is the folder's survey. Files that cannot be read are added to `notes`."""
    kept = earlier.ct.given() if earlier else {}
    section: dict[str, Any] = {"volume": _volume(found["ct"], answers)}
    errors: list[InputError] = []
    with noting(errors):
        if section["volume"] != PLACEHOLDER:
            section |= _voxels(section["volume"], answers, kept)
        elif not found["ct"]:
            questions.append("No CT was found. Put it in the folder, or give its path. (--ct)")
            for path in found["other"]:
                refuse_foreign(path)
    with noting(errors):
        if found["labels"]:
            section["labels"] = found["labels"][0]
            section["tissues"] = _tissues(found["labels"][0], found["label_names"], kept)
    if section.get("shape") == PLACEHOLDER:
        questions.append("The CT is raw. Fill in its shape, [x, y, z], and its dtype.")
    if PLACEHOLDER in (section.get("tissues") or {}).values():
        questions.append("Name each label's tissue, such as muscle, under ct.tissues.")
    notes += map(str, errors)
    return section


def _volume(candidates: list[Path], answers: Answers) -> Any:
    if (given := answers.given.get("ct")) and Path(given).exists():
        return Path(given).resolve()
    if len(candidates) < 2 and not given:
        return next(iter(candidates), PLACEHOLDER)
    listed = ", ".join(path.name for path in candidates)
    pattern = answers.get("ct", question=f"Which of {listed} is the CT?")
    return pattern if pattern == PLACEHOLDER else candidates[fitting(pattern, candidates)]


def _voxels(volume: Path, answers: Answers, kept: dict[str, Any]) -> dict[str, Any]:
    """The keys for what the file does not say of itself."""
    raw = volume_format(volume) == "raw"
    if not raw and read_grid(volume).sized:
        return {}
    keys = {key: kept.get(key, PLACEHOLDER) for key in ("shape", "dtype") if raw}
    return {"voxel_mm": answers.get("voxel_mm", kept.get("voxel_mm"))} | keys


def _tissues(labels: Path, tables: list[Path], kept: dict[str, Any]) -> dict[int, str] | None:
    """None where the labels name themselves."""
    if label_names(labels):
        return None
    if names := (read_label_names(tables[0]) if tables else kept.get("tissues")):
        return names
    present = np.setdiff1d(read_grid(labels).values, [0])[:MOST_LABELS]
    return dict.fromkeys(map(int, present), PLACEHOLDER)
