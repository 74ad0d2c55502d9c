"""Paths that the user names."""

import errno
import os
from pathlib import Path

from fmtct.core.errors import InputError


def resolved(path: Path | str) -> Path:
    """The absolute path without links. It need not exist."""
    try:
        Path(path).stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError("its links lead round in a loop", "Remove one", path) from None
    return Path(os.path.realpath(path))


def no_such_file(path: Path, remedy: str = "Check the path") -> InputError:
    return InputError("there is no such file", remedy, path)


def require_file(path: Path, most_mb: int, remedy: str = "Check that it is the right file") -> None:
    """Refuse a file that is missing, or too large to read whole. `remedy` is for the latter."""
    if not path.is_file():
        raise no_such_file(path)
    if path.stat().st_size > most_mb * 2**20:
        raise InputError(f"it is larger than {most_mb} MB", remedy, path)
