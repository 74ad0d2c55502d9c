"""The anatomy of a CT alone, as files to look at and to correct."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from fmtct.core.atomic import replace_together
from fmtct.core.errors import InputError, naming
from fmtct.core.loader import validate
from fmtct.core.volume import Volume
from fmtct.io.scan.manifest import Ct
from fmtct.io.volumes.atlas import read_atlas
from fmtct.io.volumes.files import read_volume, write_volume
from fmtct.io.volumes.segmentation import write_segmentation
from fmtct.pipeline.report.colours import organ_colours
from fmtct.pipeline.stages.anatomy import read_beads_mm, write_picture
from fmtct.pipeline.stages.cache import file_digest
from fmtct.registration.anatomy.body import find_subjects
from fmtct.registration.anatomy.checks import ImplausibleAnatomyError
from fmtct.registration.anatomy.filters import box_round
from fmtct.registration.anatomy.grey import Grey, normalised
from fmtct.registration.anatomy.model import Anatomy, Bead
from fmtct.registration.anatomy.segment import segment

SUMMARY, LABELS = "segmentation.json", "labels.nii.gz"
OWN_FILES = re.compile(r"labels(\.nii\.gz|(-\d+)?\.(png|seg\.nrrd))")
LABELS_PER_ANIMAL = 10


@dataclass(frozen=True)
class _Animal:
    anatomy: Anatomy
    beads: list[Bead]
    refusal: InputError | None = None


def segment_file(
    ct: Path,
    out: Path,
    kind: Literal["mouse", "phantom"] = "mouse",
    atlas: Path | None = None,
    beads: Path | None = None,
    voxel_mm: float | Sequence[float] | None = None,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
    subject: int | None = None,
) -> dict[str, Any]:
    """Segment a CT, write its labels and their picture, and return what SUMMARY holds.

    Args:
        ct: A volume file, or a folder of slices.
        out: The folder to write to.
        kind: A phantom gets no fat and no soft organs.
        atlas: A labelled mouse, in place of the built-in prior.
        beads: A file of bead centres, in place of the search.
        voxel_mm, shape, dtype: For files that do not say, as under `ct` in a manifest.
        subject: Which of several animals to label. By default each is.
    """
    if atlas and kind == "phantom":
        raise InputError("a phantom has no organs to take from an atlas", "Leave out --atlas")
    _check_destination(out, ct)
    beads_mm, guide = read_beads_mm(beads), read_atlas(atlas) if atlas else None
    with _keys_as_options(), naming(ct):
        keys = {"voxel_mm": voxel_mm, "shape": shape, "dtype": dtype, "subject": subject}
        stated = validate({"volume": ct.absolute(), **keys}, Ct, ct)
        grey = normalised(read_volume(ct, stated.voxel_mm, stated.shape, stated.dtype))
        found = find_subjects(grey, kind == "mouse")
        animals, every = [], range(1, len(found.bodies) + 1)
        for number in [subject] if subject or beads else every:  # given beads are one animal's
            try:
                animals.append(_Animal(*segment(found, kind, None, None, guide, beads_mm, number)))
            except ImplausibleAnatomyError as error:
                remedy = f"See why in {out}. Check the voxel size, or correct the labels there"
                animals.append(_Animal(error.anatomy, [], InputError(error.cause, remedy, ct)))
    summary = _write(out, found.grey, animals)
    for animal in animals:
        if animal.refusal:
            raise animal.refusal
    return summary


@contextmanager
def _keys_as_options() -> Iterator[None]:
    """The readers ask for keys of a manifest, and here there is none."""

    def reworded(text: str) -> str:
        keys = r"\bct\.(voxel_mm|shape|dtype|subject)\b:?"
        text = re.sub(keys, lambda key: f"--{key[1]}".replace("_", "-"), text)
        return text.replace(" in the manifest", "")

    try:
        yield
    except InputError as error:
        raise InputError(reworded(error.cause), reworded(error.remedy), error.file) from None


def _write(out: Path, grey: Grey, animals: list[_Animal]) -> dict[str, Any]:
    """Replace all that an earlier call wrote. A refused anatomy is written only to be corrected."""
    summaries = [_summary(animal) for animal in animals]
    summary: dict[str, Any] = summaries[0] if len(animals) == 1 else {"subjects": summaries}
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out) as temporary:
        draft = Path(temporary)
        for number, animal in enumerate(animals, start=1):
            stem, anatomy = "labels" if len(animals) == 1 else f"labels-{number}", animal.anatomy
            colours = organ_colours(list(anatomy.tissues.values()), "muscle")
            write_segmentation(draft / f"{stem}.seg.nrrd", anatomy.labels, anatomy.tissues, colours)
            write_picture(draft / f"{stem}.png", grey, anatomy, animal.beads)
        if not any(animal.refusal for animal in animals):
            labels, summary["tissues"] = _together(grey.volume, [a.anatomy for a in animals])
            write_volume(draft / LABELS, labels)
        summary["sha256"] = {file.name: file_digest(file) for file in sorted(draft.iterdir())}
        (draft / SUMMARY).write_text(json.dumps(summary, indent=1) + "\n")
        changes: dict[Path, Path | None] = dict.fromkeys(_own_files(out))
        changes |= {out / file.name: file for file in draft.iterdir()}
        replace_together(list(changes.items()), draft / "backup")
    return summary


def _summary(animal: _Animal) -> dict[str, Any]:
    anatomy, labels = animal.anatomy, animal.anatomy.labels
    if animal.refusal:
        return {"refused": animal.refusal.cause}
    volumes_mm3 = np.bincount(labels.values.ravel()) * labels.voxel_mm3
    return {
        "tissues": anatomy.tissues,
        "bounds_mm": labels.part(box_round(labels.values > 0)).bounds_mm.round(1).tolist(),
        "volumes_mm3": {name: round(volumes_mm3[n], 1) for n, name in anatomy.tissues.items()},
        "spreads_mm": {name: round(mm, 2) for name, mm in anatomy.spreads_mm.items()},
        "markers_mm": anatomy.markers_mm.round(3).tolist(),
        "beads": [
            {"centre_mm": bead.centre_mm.round(3).tolist(), "radius_mm": round(bead.radius_mm, 2)}
            for bead in animal.beads
        ],
    }


def _together(grid: Volume, anatomies: list[Anatomy]) -> tuple[Volume, dict[int, str]]:
    """The labels of all animals in one volume, and their names. The second's are 11 to 18."""
    corners_mm = np.vstack([anatomy.labels.bounds_mm for anatomy in anatomies])
    grid = grid.part(grid.box(corners_mm.min(axis=0), corners_mm.max(axis=0)))
    values = np.zeros(grid.values.shape, np.min_scalar_type(LABELS_PER_ANIMAL * len(anatomies)))
    names: dict[int, str] = {}
    for index, anatomy in enumerate(anatomies):
        own, offset = anatomy.labels.values.astype(values.dtype), LABELS_PER_ANIMAL * index
        np.copyto(values[grid.box(*anatomy.labels.bounds_mm)], own + offset, where=own > 0)
        names |= {number + offset: name for number, name in anatomy.tissues.items()}
    return grid.holding(values), names


def _own_files(out: Path) -> list[Path]:
    return [file for file in sorted(out.glob("labels*")) if OWN_FILES.fullmatch(file.name)]


def _check_destination(out: Path, ct: Path) -> None:
    """Only files that are as this command wrote them may go: a correction by hand takes hours."""
    if out.resolve() == ct.resolve():
        raise InputError("the result would lie among the CT's slices", "Choose another folder", out)
    try:
        written = dict(json.loads((out / SUMMARY).read_bytes())["sha256"])
    except (OSError, ValueError, LookupError, TypeError):
        written = {}
    changed = [file for file in _own_files(out) if file_digest(file) != written.get(file.name)]
    if changed or ((out / SUMMARY).exists() and not written):
        cause = "it was edited, or is not from `fmtct segment`, and would be overwritten"
        raise InputError(cause, "Move it, or choose another folder", [*changed, out / SUMMARY][0])
