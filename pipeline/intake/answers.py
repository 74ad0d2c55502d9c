"""The values that no file holds: from options, from an earlier scan, or by asking."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fmtct.core.errors import InputError
from fmtct.core.loader import PLACEHOLDER

QUESTIONS = {
    "pixel_mm": "How many mm does one pixel cover, at the rotation axis?",
    "laser_azimuth_deg": "How far round the axis is the laser from the camera? Opposite is 180.",
    "excitation_nm": "What is the laser's wavelength, in nm?",
    "emission_nm": "What is the emission filter's centre, in nm?",
    "exposure_s": "How many seconds was each fluorescence frame exposed?",
    "excitation_exposure_s": "How many seconds was each excitation frame exposed?",
    "angle_step_deg": "How many degrees did the subject turn from one view to the next?",
    "lifts_mm": "To which heights was the stage raised in turn, in mm? As in 0,5,10.",
    "voxel_mm": "What is the size of the CT's voxels, in mm?",
}
TEXT_KEYS = ("fluorescence", "excitation", "white", "ct")


@dataclass
class Answers:
    """By the names of the options of `fmtct init`.

    Attributes:
        given: The options, and what has been asked so far.
        ask: Puts a question to the user. An empty reply, or no such function, leaves it open.
        unanswered: The open questions, by option.
    """

    given: dict[str, Any] = field(default_factory=dict)
    ask: Callable[[str], str] | None = None
    unanswered: dict[str, str] = field(default_factory=dict)

    def get(self, key: str, known: Any = None, question: str = "") -> Any:
        """The option, or else the value that is `known`, the user's reply, or the placeholder."""
        if key not in self.given and known is not None:
            return known
        question, hint = question or QUESTIONS[key], ""
        while key not in self.given and key not in self.unanswered:
            reply = self.ask(hint + question).strip() if self.ask else ""
            if not reply:
                self.unanswered[key] = question
                continue
            try:
                self.given[key] = parsed(key, reply)
            except InputError as error:
                hint = f"{error} "
        return self.given.get(key, PLACEHOLDER)

    def choose(self, key: str, cause: str, question: str) -> Any:
        """Like `get`, for a choice that nothing can be drafted without."""
        value = self.get(key, question=f"{cause[0].upper()}{cause[1:]}. {question}")
        if value == PLACEHOLDER:
            raise InputError(cause, f"{question} Say so with {option(key)}")
        return value


def fitting(pattern: str, paths: list[Path]) -> int:
    """The index of the one path that a typed pattern fits."""
    found = [index for index, path in enumerate(paths) if path.match(pattern)]
    if len(found) != 1:
        listed = ", ".join(path.name for path in paths)
        raise InputError(f"'{pattern}' fits {len(found)} of {listed}", "Give one that fits one")
    return found[0]


def option(key: str) -> str:
    return "--" + key.replace("_", "-")


def parsed(key: str, text: str) -> Any:
    """The value of a typed answer."""
    if key in TEXT_KEYS:
        return text
    with suppress(ValueError):
        numbers = list(map(float, text.split(",") if key == "lifts_mm" else [text]))
        if all(map(math.isfinite, numbers)):
            return numbers if key == "lifts_mm" else numbers[0]
    cause = f"{option(key)} cannot be '{text:.40}'"
    raise InputError(cause, "Write plain numbers, with a decimal point")
