"""Which file of a lab's folder is what, and which folders of a study are scans."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from fmtct.core.errors import InputError
from fmtct.core.yaml_file import read_yaml
from fmtct.io.frames.files import FRAME_FORMATS, read_frames
from fmtct.io.points.landmarks import POINT_SUFFIXES, read_ct_points
from fmtct.io.reading import reading
from fmtct.io.scan.folder import MANIFEST_NAME
from fmtct.io.tables.files import TABLE_SUFFIXES, read_table
from fmtct.io.tables.label_names import read_label_names
from fmtct.io.volumes.files import volume_format
from fmtct.io.volumes.headers import voxel_file
from fmtct.io.volumes.slices import files_in, is_dicom, numbered_series
from fmtct.pipeline.intake.logbook import read_logbook
from fmtct.pipeline.intake.names import CHANNEL_WORDS, ROLE_WORDS, named_role

MAX_DEPTH = 3  # of folders within a scan, and of scans within a study
MAX_FILES = 5000  # not counting the slices of a CT
MANY_SLICES = 60  # more images in one series than most scans have
RECONSTRUCTION_WORDS = r"rec|recon\w*"
CT_WORDS = rf"[uµ]?ct|microct|slices?|volume|{RECONSTRUCTION_WORDS}"
TABLE_READERS: list[tuple[str, Callable[[Path], object]]] = [
    ("label_names", read_label_names),
    ("logbook", read_logbook),
    ("ct_points", read_ct_points),
    ("optics", lambda path: read_table(path, {"tissue", "n"}.issubset, "")),
    ("clicks", lambda path: read_table(path, {"u", "v"}.issubset, "")),
    ("clicks", lambda path: read_table(path, {"x", "y"}.issubset, "")),
]


def survey(folder: Path) -> dict[str, list[Path]]:
    """Paths by role, in the natural order of their names.

    The roles are "frames", "ct", "beads", "scanner", "other", and those of `ROLE_WORDS` and of
    `TABLE_READERS`. A long series or a calibrated stack of unnamed images is the CT only if
    nothing else is.
    """
    found = _survey(folder, long_series=True)
    if len(found["ct"]) > 1 and len(found["frames"]) < 2:
        found = _survey(folder, long_series=False)
    if not found["ct"] and len(found["frames"]) > 1:
        largest = max(found["frames"], key=lambda path: path.stat().st_size)
        if _passes(lambda: read_frames(largest).voxel_mm):
            found["frames"].remove(largest)
            found["ct"].append(largest)
    voxel_files = set()
    for path in filter(Path.is_file, found["ct"] + found["labels"]):
        with suppress(InputError), reading(path, "a volume"):
            if (voxels := voxel_file(path)) != path:
                voxel_files.add(voxels)
    for role in ("ct", "labels"):
        found[role] = [path for path in found[role] if path not in voxel_files]
    described = [path for path in found["ct"] if volume_format(path) != "raw"] or found["ct"]
    made = [path for path in described if named_role(path.name, {"ct": RECONSTRUCTION_WORDS})]
    found["ct"] = made or described
    return found


def scans_in(folder: Path, depth: int = MAX_DEPTH) -> list[Path]:
    """The innermost folders that hold both frames and a CT, or a manifest."""
    if (folder / MANIFEST_NAME).exists():
        return [folder]
    children = [path for path in _listed(folder) if path.is_dir() and depth]
    inner = [
        scan
        for child in children
        if not (named_role(child.name, {"ct": CT_WORDS}) and _holds_slices(child, True))
        for scan in scans_in(child, depth - 1)
    ]
    if len(inner) > 1 or any((scan / MANIFEST_NAME).exists() for scan in inner):
        return inner
    # One inner folder may be just the CT's, with a preview beside it.
    found = survey(folder)
    own = [path for path in found["frames"] if not any(map(path.is_relative_to, inner))]
    return [folder] if own and found["ct"] else inner


def _survey(folder: Path, long_series: bool) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    paths = _walk(folder, MAX_DEPTH, long_series)
    if len(loose_slices := set(filter(is_dicom, files_in(folder)))) > 1:
        found["ct"].append(folder)
        paths = (path for path in paths if path not in loose_slices)
    for count, path in enumerate(paths):
        if count > MAX_FILES:
            cause = f"it holds more than {MAX_FILES} files"
            raise InputError(cause, "Name the folder of one scan", folder)
        found[_role(path, path.relative_to(folder).with_suffix("").as_posix())].append(path)
    return found


def _listed(folder: Path) -> list[Path]:
    """In natural order, without hidden files and the results of earlier runs."""
    paths = [
        path
        for path in folder.iterdir()
        if path.name.isprintable()
        and not path.name.startswith((".", "__MACOSX"))
        and not (path / "result.json").exists()
    ]
    return sorted(paths, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(12), p.name.lower()))


def _walk(folder: Path, depth: int, long_series: bool) -> Iterator[Path]:
    """Files, and each folder of slices as one."""
    for path in _listed(folder):
        if path.is_file() or (path.is_dir() and _holds_slices(path, long_series)):
            yield path
        elif path.is_dir() and depth:
            yield from _walk(path, depth - 1, long_series)


def _holds_slices(folder: Path, long_series: bool) -> bool:
    files = files_in(folder)
    if sum(map(is_dicom, files[:10])) > 2:
        return True
    series = max(numbered_series(files).values(), key=len, default={})
    if not series:
        return False
    role = _image_role(f"{folder.name}/{min(series.values()).stem}")
    return role in ("ct", "labels") or (long_series and not role and len(series) > MANY_SLICES)


def _image_role(text: str) -> str | None:
    if role := named_role(text, ROLE_WORDS):
        return role
    optical = named_role(text.rpartition("/")[2], CHANNEL_WORDS | {"frames": r"deg\w*|angle"})
    return optical or named_role(text, CHANNEL_WORDS | {"ct": CT_WORDS})


def _role(path: Path, text: str) -> str:
    suffix = path.suffix.lower()
    if volume_format(path):
        labelled = named_role(text, {"labels": ROLE_WORDS["labels"]}) or suffix == ".am"
        return "labels" if labelled else "ct"
    if suffix in FRAME_FORMATS:
        role = _image_role(text)
        return role if role and role in (*ROLE_WORDS, "ct") else "frames"
    if suffix in (".yaml", ".yml") and _passes(partial(_camera, path)):
        return "scanner"
    for role, read in TABLE_READERS if suffix in TABLE_SUFFIXES + POINT_SUFFIXES else ():
        if _passes(partial(read, path)):
            beads = role == "ct_points" and named_role(text, {"beads": r"beads?"})
            return "beads" if beads else role
    return "other"


def _camera(path: Path) -> bool:
    return isinstance(data := read_yaml(path), dict) and "camera" in data


def _passes(read: Callable[[], object]) -> bool:
    try:
        return bool(read())
    except InputError:
        return False
