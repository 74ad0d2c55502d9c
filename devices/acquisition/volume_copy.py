"""Copies a CT that other software wrote into the scan."""

import shutil
from pathlib import Path

from fmtct.core.errors import InputError
from fmtct.io.volumes.files import volume_files


def copy_volume(volume: Path, target: Path) -> None:
    """Make the folder `target`, whole or not at all, with a subfolder of the volume's name."""
    volume = volume.resolve() if volume.is_dir() else volume.parent.resolve() / volume.name
    if target.is_relative_to(volume):
        raise InputError("this folder holds the scan itself", "Name the CT's own folder", volume)
    before = _stamps(volume)
    if not any(size for size, _ in before.values()):
        remedy = "Name the file or folder that the CT's software wrote"
        raise InputError("there is no CT here", remedy, volume)
    base = volume if volume.is_dir() else volume.parent
    partial = target.with_name(f".partial-{target.name}")
    if any(".." in file.parts or not file.is_relative_to(base) for file in before):
        raise InputError("its voxels are in another folder", "Save the volume as one file", volume)
    shutil.rmtree(partial, ignore_errors=True)
    for file in before:
        copy = partial / volume.name / file.relative_to(base)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    if _stamps(volume) != before:
        remedy = "Resume when its software has finished"
        raise InputError("the CT is still being written", remedy, volume)
    partial.rename(target)


def _stamps(volume: Path) -> dict[Path, tuple[int, int]]:
    """The size and the time of change of each of the volume's files."""
    files = volume.rglob("*") if volume.is_dir() else volume_files(volume)
    return {
        file: (file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()
    }
