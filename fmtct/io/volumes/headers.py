"""What headers say that SimpleITK does not tell: where the voxels are, and Slicer's segments."""

import re
from dataclasses import dataclass
from pathlib import Path

from fmtct.core.errors import InputError
from fmtct.io.reading import read_start


@dataclass(frozen=True)
class Segment:
    """The voxels of `layer` that equal `value`. In a label volume they get `label`."""

    name: str
    layer: int
    value: int
    label: int


def nrrd_header(path: Path) -> tuple[dict[str, str], int]:
    """Its fields, and its length in bytes."""
    start = read_start(path)
    if not start.startswith(b"NRRD"):
        raise ValueError("no NRRD header")
    end = blank_line.end() if (blank_line := re.search(rb"\n\r?\n", start)) else len(start)
    fields = re.findall(r"(?m)^([^#:\n]+):[ =](.*)", start[:end].decode("utf-8", "replace"))
    return {key: value.strip() for key, value in fields}, end


def metaimage_header(path: Path) -> tuple[dict[str, str], int]:
    """Its fields, and its length in bytes."""
    start = read_start(path)
    last_line = re.search(rb"ElementDataFile *=.*\n?", start)
    if not last_line:
        raise ValueError("no whole header")
    end = last_line.end()
    fields = re.findall(r"(?m)^\s*(\w+) *=(.*)", start[:end].decode("utf-8", "replace"))
    return {key: value.strip() for key, value in fields}, end


def voxel_file(path: Path) -> Path:
    """The file that holds a volume's voxels: the one that its header pairs with, or its own."""
    name = "LOCAL"
    if path.suffix.lower() in (".nrrd", ".nhdr"):
        header, _ = nrrd_header(path)
        name = header.get("data file", header.get("datafile", name))
    elif path.suffix.lower() in (".mha", ".mhd"):
        name = metaimage_header(path)[0]["ElementDataFile"]
    elif pair := re.fullmatch(r"(?i)(.*?)(\.img)?\.hdr(\.gz)?", path.name):
        found = _beside(path, pair[1], (".img", ".img.gz"))
        name = found.name if found else f"{pair[1]}.img"
    if name.upper() == "LOCAL":
        return path
    if not (path.parent / name).is_file():
        cause = f"its voxels are in '{name}', which is not a file beside it"
        raise InputError(cause, "Copy the two together", path)
    return path.parent / name


def header_file(path: Path) -> Path:
    """The header that pairs with an .img file, if there is one. Any other path comes back."""
    pair = re.fullmatch(r"(?i)(.*)\.img(\.gz)?", path.name)
    return (pair and _beside(path, pair[1], (".img.hdr", ".hdr", ".hdr.gz"))) or path


def _beside(path: Path, stem: str, suffixes: tuple[str, ...]) -> Path | None:
    spellings = (*suffixes, *map(str.upper, suffixes))
    return next(filter(Path.is_file, (path.with_name(stem + end) for end in spellings)), None)


def slicer_segments(header: dict[str, str]) -> list[Segment]:
    """The segments of a .seg.nrrd. Before Slicer 4.11 each had its own layer, unstated."""
    numbers = [match[1] for key in header if (match := re.fullmatch(r"Segment(\d+)_Name", key))]
    values = [int(header.get(f"Segment{number}_LabelValue", 1)) for number in numbers]
    labels = values if len(set(values)) == len(values) else range(1, len(values) + 1)
    names = [header[f"Segment{number}_Name"] for number in numbers]
    layers = [int(header.get(f"Segment{number}_Layer", number)) for number in numbers]
    return list(map(Segment, names, layers, values, labels))
