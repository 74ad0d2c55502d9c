"""The result folder: what it holds, and how a new result takes the place of an earlier one."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from fmtct.core.atomic import replace_together
from fmtct.core.errors import InputError
from fmtct.pipeline.stages.cache import file_digest

CACHE = "fmtct-cache"
RESULT = "result.json"
REPORT = "report.html"
FIGURES = "figures"
YIELD, LABELS, MESH = "yield.nii.gz", "labels.nii.gz", "mesh.vtu"
CT, MARKUPS = "ct-preview.nii.gz", "sources.mrk.json"
TABLES = "organs.csv", "sources.csv", "regions.csv"
CONTENTS = (RESULT, REPORT, FIGURES, YIELD, LABELS, MESH, CT, MARKUPS, *TABLES)
FORMAT = 2  # that is written; all earlier ones are read
UNFINISHED = ".fmtct-unfinished"
_WRITTEN = f"{CACHE}/written.json"  # each file's SHA-256, by which a rerun knows the user's edits
_FORMAT_1_FIGURES = f"{CACHE}/figures.txt"
_OFTEN_EDITED = (LABELS, MARKUPS, *TABLES)  # kept where no hash says that they are as written
_KEYS = {
    *("subject", "sources", "beads", "wavelengths", "settings"),
    *("scan", "scan_from_here", "inputs", "versions"),
}
_NAME_A_RESULT = "Name a folder that `fmtct run` wrote"
_log = logging.getLogger(__name__)


def result_file(path: Path) -> Path:
    """A result.json, given the file or its folder."""
    file = path / RESULT if path.is_dir() else path
    if not file.is_file():
        raise InputError("there is no result here", _NAME_A_RESULT, path)
    return file


def read_result(path: Path | str) -> dict[str, Any]:
    """The content of a result.json, given the file or its folder."""
    file = result_file(Path(path))
    try:
        result = json.loads(file.read_bytes())
        if result["format"] in range(1, FORMAT + 1) and result.keys() >= _KEYS:
            return result
        if result["format"] > FORMAT and "fmtct" in result["versions"]:
            raise InputError("a later release of fmtct wrote this result", "Upgrade fmtct", file)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise InputError("this is not a result of fmtct, or it is damaged", _NAME_A_RESULT, file)


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Give an empty folder whose files become the result in `out`, only if the block ends well.

    The user's own files stay, and those of the earlier result that the user changed are kept under
    new names. If any file cannot be replaced, the earlier result is left whole.
    """
    work = out / UNFINISHED
    draft = work / "new"
    shutil.rmtree(work, ignore_errors=True)  # what a killed run left
    try:
        for name in (CACHE, FIGURES):
            (draft / name).mkdir(parents=True)
        yield draft
        _move_in(draft, out, work / "old")
    except OSError as error:
        cause = f"the result could not be written: {(error.strerror or str(error)).lower()}"
        remedy = "Make room, or choose another result folder. An earlier result is as it was"
        raise InputError(cause, remedy, out) from error
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _move_in(draft: Path, out: Path, backup: Path) -> None:
    new = {
        file.relative_to(draft).as_posix(): file_digest(file)
        for file in sorted(draft.rglob("*"))
        if file.is_file() and file.parent != draft / CACHE
    }
    (draft / _WRITTEN).write_text(json.dumps(new), encoding="utf-8")
    earlier = _written_earlier(out)
    kept = {
        name: _spare_name(out, name)
        for name in new | earlier
        if _may_hold_edits(out, name, earlier, new.get(name))
    }
    for name, spare in kept.items():
        shutil.copy2(out / name, draft / spare)

    # result.json marks a whole result, so it goes first and comes last.
    changes = [(RESULT, None)] + [
        (name, draft / name if (draft / name).exists() else None)
        for name in (*kept.values(), *sorted((new | earlier).keys() - {RESULT}), _WRITTEN, RESULT)
    ]
    for name in (CACHE, FIGURES):
        (out / name).mkdir(exist_ok=True)
    replace_together([(out / name, file) for name, file in changes], backup)
    for stage in (draft / CACHE).iterdir():
        with suppress(OSError):  # a rerun only computes it again
            stage.replace(out / CACHE / stage.name)
    for name, spare in kept.items():
        _log.warning("%s may hold your edits, so it is kept as %s.", out / name, Path(spare).name)


def _written_earlier(out: Path) -> dict[str, str | None]:
    """The files of the result in `out`, each with its SHA-256 as written, where that is known."""
    present = [*out.glob("*"), *(out / FIGURES).glob("*")]
    names = {file.relative_to(out).as_posix() for file in present if file.is_file()}
    try:
        written = dict(json.loads((out / _WRITTEN).read_bytes()))
    except (OSError, ValueError, TypeError):
        written = dict.fromkeys(CONTENTS)
        with suppress(OSError, ValueError):
            figures = (out / _FORMAT_1_FIGURES).read_text(encoding="utf-8").splitlines()
            written |= dict.fromkeys(f"{FIGURES}/{figure}" for figure in figures)
    return {name: digest for name, digest in written.items() if name in names}


def _may_hold_edits(
    out: Path, name: str, earlier: dict[str, str | None], new_digest: str | None
) -> bool:
    if name == REPORT or not (out / name).is_file():  # a study rewrites its scans' reports
        return False
    if name in earlier and earlier[name] is None and name not in _OFTEN_EDITED:
        return False
    return file_digest(out / name) not in (earlier.get(name), new_digest)


def _spare_name(out: Path, name: str) -> str:
    stem, _, suffixes = name.partition(".")
    spares = (f"{stem}-kept-{number}.{suffixes}" for number in count(1))
    return next(spare for spare in spares if not (out / spare).exists())
