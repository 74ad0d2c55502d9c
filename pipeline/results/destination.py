"""Whether a run may write to a folder, and its sole use of the folder while it does."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fmtct.core.errors import InputError
from fmtct.core.lock import Locked, holding
from fmtct.core.paths import resolved
from fmtct.io.scan.folder import Scan
from fmtct.pipeline.results.folder import CACHE, CONTENTS, read_result

LOCK = ".fmtct-lock"
ANOTHER = "Choose another result folder"
Hashes = Mapping[Path, Mapping[Path, str]]  # for each path of a run, its files' SHA-256


@contextmanager
def claiming(out: Path, scan: Scan, hashes: Hashes) -> Iterator[None]:
    """Keep other runs out of `out`, and refuse it if its use would lose something.

    Folders that are made here are removed again if they stay empty.
    """
    folder = resolved(out)
    if folder.is_relative_to(scan.path.parent):
        cause = "the result would go inside the scan, which is never changed"
        raise InputError(cause, ANOTHER, out)
    absent = [path for path in (folder, *folder.parents) if not path.exists()]
    nearest = absent[-1].parent if absent else folder
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError("this is not a folder that can be written to", ANOTHER, nearest)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, absent)
        try:
            stack.enter_context(holding(folder / LOCK))
        except Locked:
            remedy = "Wait for it, or choose another result folder"
            raise InputError("another run is writing here", remedy, out) from None
        _refuse_overwriting(folder, (file for files in hashes.values() for file in files))
        _refuse_another_scan(folder, scan, hashes)
        yield


def _remove_if_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _refuse_overwriting(folder: Path, inputs: Iterable[Path]) -> None:
    taken = [folder / name for name in CONTENTS if (folder / name).exists()]
    if not taken:
        return
    for file in inputs:
        if not {resolved(file), resolved(file).parent}.isdisjoint(taken):
            cause = "the run reads this file, and its result would overwrite it"
            raise InputError(cause, "Use a copy of it", file)
    if not (folder / CACHE).is_dir():
        try:
            read_result(folder)
        except InputError:
            cause = "fmtct did not write this, and would overwrite it"
            raise InputError(cause, ANOTHER, taken[0]) from None


def _refuse_another_scan(folder: Path, scan: Scan, hashes: Hashes) -> None:
    """A rerun may follow a move, a new name or newly exported frames, but only one of the three."""
    try:
        past = read_result(folder)
        subject, places = past["subject"]["id"], (past["scan"], folder / past["scan_from_here"])
        contents = set(past["inputs"].values())
    except (InputError, KeyError, TypeError, AttributeError):  # none, or too damaged to be kept
        return
    same_frames = any(
        contents.intersection(hashes[view.fluorescence.file].values()) for view in scan.views
    )
    # A subject without an id is named after its folder, so a move renames it too.
    same_name = subject == scan.subject.id or (same_frames and not scan.manifest.subject.id)
    same_place = any(os.path.realpath(place) == str(scan.path) for place in places)
    if same_frames + same_name + same_place < 2:
        whose = "another scan of" if same_name else "another subject,"
        cause = f"it holds the result of {whose} {subject}"
        raise InputError(cause, f"{ANOTHER}, or remove this one", folder)
