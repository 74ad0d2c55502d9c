"""Whether a past result still follows from its scan."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fmtct.core.errors import InputError
from fmtct.io.scan.folder import load_scan
from fmtct.io.volumes.files import read_volume
from fmtct.pipeline.results.folder import CONTENTS, YIELD, read_result, result_file
from fmtct.pipeline.run import DEFAULTS, run
from fmtct.pipeline.stages.cache import Progress
from fmtct.pipeline.stages.provenance import describe_job, versions
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import METHODS, installed_solvers

COMPARED = ("sources", "beads", "ct_to_stage", "tissues")
MOST_LISTED = 5
TOLERANCE = 1e-3  # another machine rounds differently, and the fits carry that along


@dataclass(frozen=True)
class Replay:
    differences: list[str]  # none where the result is the same
    other_versions: list[str]


def replay(
    out: Path | str, scan: Path | str | None = None, progress: Progress | None = None
) -> Replay:
    """Repeat the run that wrote `out`, with its settings and no cache, and compare.

    `out` is left as it is. `scan` is needed only if the scan has moved. Raises `InputError` if an
    input is no longer what it was.
    """
    folder, past = result_file(Path(out)).resolve().parent, read_result(out)
    try:
        options = dict(past["settings"])
        atlas, mesh = options.pop("atlas"), options.pop("mesh")
        settings = Settings(**options)
    except (KeyError, TypeError, ValueError):
        cause = "its settings are damaged, or of another version"
        raise InputError(cause, "Run the scan anew", out) from None
    if settings.method not in (*METHODS, *installed_solvers()):
        cause = f"it was made by the solver {settings.method!r:.40}, which is not installed"
        raise InputError(cause, "Install it under that name, as an entry point", out)
    scan = scan or _find_scan(folder, past)
    job = describe_job(load_scan(scan), settings, atlas, mesh)
    if changed := _changed(past["inputs"], job.inputs):
        listed = ", ".join(changed[:MOST_LISTED]) + " and more" * (len(changed) > MOST_LISTED)
        cause = f"the inputs have changed since this run: {listed}"
        raise InputError(cause, "Restore them, or run the scan anew", out)
    past_map = read_volume(folder / YIELD).values
    with TemporaryDirectory() as scratch:
        result = run(scan, scratch, settings, atlas=atlas, mesh=mesh, progress=progress)
        new, new_map = read_result(scratch), result.yield_map.values
    differences = [line for key in COMPARED for line in _differences(key, past.get(key), new[key])]
    same_grid = past_map.shape == new_map.shape
    if not (same_grid and np.allclose(past_map, new_map, atol=TOLERANCE * new_map.max())):
        differences.append(f"{YIELD} differs")
    return Replay(differences, _changed(past["versions"], new["versions"]))


def is_current(
    out: Path | str,
    scan: Path | str,
    settings: Settings = DEFAULTS,
    atlas: Path | str | None = None,
    mesh: Path | str | None = None,
) -> bool:
    """Whether `out` holds a whole result that came from these very inputs, settings and code."""
    if settings.method not in METHODS:  # a change to someone else's solver would go unseen
        return False
    try:
        past, job = read_result(out), describe_job(load_scan(scan), settings, atlas, mesh)
    except (InputError, OSError):
        return False
    whole = all((Path(out) / name).exists() for name in CONTENTS)
    now = {"inputs": job.inputs, "settings": job.options, "versions": versions()}
    return whole and all(past[key] == value for key, value in now.items())


def _find_scan(folder: Path, past: dict[str, Any]) -> Path:
    for path in (folder / past["scan_from_here"], Path(past["scan"])):
        if path.exists():
            return path
    raise InputError("the scan is no longer here", "Say where it is with --scan", past["scan"])


def _changed(past: dict[str, str], new: dict[str, str]) -> list[str]:
    return [name for name in past | new if past.get(name) != new.get(name)]


def _differences(place: str, past: Any, new: Any) -> Iterator[str]:
    if isinstance(past, dict) and isinstance(new, dict):
        for key in new:
            yield from _differences(f"{place}.{key}", past.get(key), new[key])
    elif isinstance(past, list) and isinstance(new, list) and len(past) != len(new):
        yield f"{place} held {len(past)}, and now holds {len(new)}"
    elif isinstance(past, list) and isinstance(new, list):
        for index, pair in enumerate(zip(past, new, strict=True)):
            yield from _differences(f"{place}[{index}]", *pair)
    elif isinstance(past, float) and isinstance(new, float):
        if not _close(place, past, new):
            yield f"{place} was {past:.6g}, and is now {new:.6g}"
    elif past != new:
        yield f"{place} was {past!r:.40}, and is now {new!r:.40}"


def _close(place: str, past: float, new: float) -> bool:
    """Amounts, of any size, by their ratio. Geometry, which may be near 0, by its difference."""
    if any(word in place for word in ("yield", "amount", "picomoles", "volume")):
        return math.isclose(past, new, rel_tol=TOLERANCE)
    return abs(past - new) <= TOLERANCE
