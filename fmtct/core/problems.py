"""Several faults in the user's input, reported together."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from fmtct.core.errors import InputError

MOST_LISTED = 50


class Problems(InputError):
    """More than one `InputError`. Its own cause, remedy and file are those of the first."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__(errors[0].cause, errors[0].remedy, errors[0].file)
        self.errors, self.args = list(errors), (errors,)

    def __str__(self) -> str:
        lines = [f"{len(self.errors)} problems:", *map(str, self.errors[:MOST_LISTED])]
        if len(self.errors) > MOST_LISTED:
            lines.append(f"and {len(self.errors) - MOST_LISTED} more")
        return "\n  ".join(lines)


def as_one(errors: Sequence[InputError]) -> InputError:
    """One or more errors, of which repeats count once."""
    distinct = list({str(error): error for error in errors}.values())
    return distinct[0] if len(distinct) == 1 else Problems(distinct)


def raise_all(errors: Iterable[InputError]) -> None:
    """Raise the errors as one, if there are any."""
    if errors := list(errors):
        raise as_one(errors)


@contextmanager
def noting(errors: list[InputError]) -> Iterator[None]:
    """Add what the block raises to `errors`, and go on."""
    try:
        yield
    except InputError as error:
        errors.extend(error.errors if isinstance(error, Problems) else [error])


def nearest(wrong: str, choices: Iterable[str]) -> str | None:
    """The choice that a misspelt or shortened name most likely means."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    wrong = wrong.lower()
    found = [choice for choice in by_lower_case if choice.startswith(f"{wrong}_")]
    found += difflib.get_close_matches(wrong, by_lower_case, n=1)
    return by_lower_case[found[0]] if found else None


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A remedy for a name that is not among the choices: the nearest one, or else all of them."""
    choices = list(choices)
    if meant := nearest(wrong, choices):
        return f"Write '{meant}', if that is what you mean"
    return f"Use one of: {', '.join(choices)}"
