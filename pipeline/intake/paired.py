"""The table of what `fmtct init` paired."""

from pathlib import Path
from typing import Any

from fmtct.pipeline.intake.channels import ALL_CHANNELS
from fmtct.pipeline.intake.images import Image
from fmtct.pipeline.intake.views import DraftView


def paired_table(views: list[DraftView], folder: Path) -> str:
    """A line for each view, with each frame's exposure and gain where its file gives them."""
    columns = {
        "view": [str(index) for index in range(len(views))],
        "angle": [_number(view.angle_deg) for view in views],
        "lift": [_number(view.lift_mm) for view in views],
        "laser": [",".join(map(_number, view.point)) for view in views],
    }
    for channel in ALL_CHANNELS:
        columns[channel] = [_cell(view.images.get(channel), folder) for view in views]
    filled = [
        [title, *(cell or "-" for cell in cells)] for title, cells in columns.items() if any(cells)
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in filled]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _number(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _cell(image: Image | None, folder: Path) -> str:
    if not image:
        return ""
    frames = "-".join(map(str, dict.fromkeys(image.indices[:1] + image.indices[-1:])))
    parts = [image.file.relative_to(folder).as_posix() + (f"[{frames}]" if frames else "")]
    for key, form in (("exposure_s", "{:g} s"), ("em_gain", "gain {:g}")):
        if (value := image.get(key)) is not None:
            parts.append(form.format(value))
    return ", ".join(parts)
