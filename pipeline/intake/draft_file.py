"""Drafted YAML files. Each carries a checksum, so that an edited one is never replaced."""

import os
import zlib
from pathlib import Path
from typing import Any

from fmtct.core.loader import PLACEHOLDER, Model, validate
from fmtct.core.yaml_file import yaml_text

NULL = object()  # is written as null, where None leaves the key out


def drafted_text(
    path: Path, content: dict[str, Any], model: type[Model], comments: list[str]
) -> str:
    """The text for `path`, with paths relative to it. Finished content must fit `model`."""
    data = _plain(content, path.parent)
    body = yaml_text(data, width=200)
    if not _has_placeholder(body):
        validate(data, model, path)
    text = "".join(f"# {line}\n" for comment in comments for line in comment.splitlines()) + body
    return f"{_first_line(text)}\n{text}"


def is_untouched(path: Path) -> bool:
    """Whether it is a draft, just as it was written."""
    first, _, text = path.read_text("utf-8", "replace").partition("\n")
    return first == _first_line(text)


def is_unfinished(path: Path) -> bool:
    """Whether it exists, and still has a placeholder."""
    return path.is_file() and _has_placeholder(path.read_text("utf-8", "replace"))


def _has_placeholder(text: str) -> bool:
    return f": {PLACEHOLDER}" in text


def _first_line(text: str) -> str:
    return f"# Drafted by `fmtct init` ({zlib.crc32(text.encode()):08x}). Edit it freely."


def _plain(value: Any, folder: Path) -> Any:
    if isinstance(value, dict | Model):
        items = value.items() if isinstance(value, dict) else value.given().items()
        return {key: _plain(part, folder) for key, part in items if part is not None}
    if isinstance(value, list | tuple):
        return [_plain(part, folder) for part in value]
    if isinstance(value, Path):
        same_drive = value.drive == folder.drive
        return Path(os.path.relpath(value, folder) if same_drive else value).as_posix()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if value is NULL else value
