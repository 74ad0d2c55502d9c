"""A CT that has its own software: the operator runs it, and says where it wrote the volume."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmtct.core.errors import InputError
from fmtct.core.loader import Model, NamedPath, validate
from fmtct.devices.drivers.registry import Request


class VendorCtSettings(Model):
    folder: NamedPath | None = None  # where the CT's software saves each volume


@dataclass(frozen=True)
class FinishedCt:
    """A volume that is there already."""

    volume: Path

    def wait_for_volume(self) -> Path:
        return self.volume


@dataclass(frozen=True)
class VendorCt:
    folder: Path | None

    def wait_for_volume(self) -> Path:
        """Enter takes only what appeared in the pause: an older CT may be another animal's."""
        earlier = self._entries()
        lead_in = "Take the CT now, without moving the subject."
        shortcut = f", or press Enter for the new one in {self.folder}" if self.folder else ""
        while True:
            try:
                answer = input(f"{lead_in} Give the saved CT's file or folder{shortcut}: ")
            except EOFError:
                raise InputError(
                    "the frames are saved, but the CT is lacking", "Add --resume --ct VOLUME"
                ) from None
            answer = answer.strip().strip("\"'")  # a path that was dragged in comes in quotes
            found = [Path(answer).expanduser()] if answer else sorted(self._entries() - earlier)
            if len(found) == 1 and found[0].exists():
                return found[0]
            lead_in = f"There is no {answer}." if answer else f"{len(found)} new entries appeared."

    def _entries(self) -> set[Path]:
        return set(self.folder.glob("[!.]*")) if self.folder else set()


@contextmanager
def connect(request: Request) -> Iterator[dict[str, Any]]:
    folder = validate(request.settings, VendorCtSettings, request.scanner_file).folder
    if folder and not folder.is_dir():
        raise InputError(
            f"there is no folder {folder}", "Name the one that the CT's software writes into"
        )
    yield {"external_ct": VendorCt(folder)}
