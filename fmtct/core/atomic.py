"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fmtct.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, with the same suffix. It replaces `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        _replace(path, partial)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")


def replace_together(changes: Sequence[tuple[Path, Path | None]], backup: Path) -> None:
    """Move each new file onto its target in turn, or remove the target if the new file is None.

    If one step fails, those before it are undone. The new folder `backup` takes copies of the
    targets, and must be on their file system.
    """
    backup.mkdir()
    copies: dict[Path, Path] = {}
    for number, target in enumerate(dict(changes)):
        if target.is_file():
            copies[target] = backup / str(number)
            shutil.copy2(target, copies[target])
    changed: list[Path] = []
    try:
        for target, new in changes:
            changed.append(target)  # before the step, as Ctrl-C may strike right after it
            try:
                _replace(target, new)
            except (InputError, OSError):
                changed.pop()
                raise
    except BaseException:
        for target in reversed(dict.fromkeys(changed)):
            _replace(target, copies.get(target))
        raise


def _replace(target: Path, new: Path | None) -> None:
    try:
        if new:
            new.replace(target)
        else:
            target.unlink(missing_ok=True)
    except PermissionError:
        cause = "it is open in another program, or protected, so nothing was replaced"
        raise InputError(cause, "Close it, and run again", target) from None
