"""YAML files to checked, frozen models, and back."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import ErrorDetails

from fmtct.core.atomic import write_text
from fmtct.core.errors import InputError
from fmtct.core.problems import as_one, nearest, suggest
from fmtct.core.yaml_file import read_yaml, yaml_text

PLACEHOLDER = "TODO"  # stands in a drafted file for what only the user knows
MAX_NAME_LENGTH = 255  # of a file or folder, on any usual file system
M = TypeVar("M", bound=BaseModel)


class Model(BaseModel):
    """A mapping in a YAML file. A validator refuses with `ValueError("Cause. Remedy")`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    def given(self) -> dict[str, Any]:
        """The keys that the file gave, without the defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set}


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"it is {str(value).lower()}. Write a number")
    return value


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) and value != PLACEHOLDER else value


def _from_folder(path: Path, info: ValidationInfo) -> Path:
    if not info.context:
        return path
    too_long = any(len(part) > MAX_NAME_LENGTH for part in path.parts)
    if too_long or str(path) == PLACEHOLDER or not str(path).isprintable():
        raise ValueError("it is no file name. Write a path")
    path = Path(str(path).replace("\\", "/"))
    with suppress(RuntimeError):  # a name that starts with ~ and is no user's
        path = path.expanduser()
    return info.context / path


def _to_folder(path: Path, info: SerializationInfo) -> str:
    if info.context and path.is_absolute():
        path = Path(os.path.relpath(path, info.context))
    return path.as_posix()


ANY_CASE = BeforeValidator(_lower_case)  # for a choice among words
Number = Annotated[float, BeforeValidator(_refuse_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_refuse_boolean)]
Vector = tuple[Number, Number, Number]
NamedPath = Annotated[Path, AfterValidator(_from_folder), PlainSerializer(_to_folder)]
"""Absolute once loaded; in the file, relative to that file's folder."""


def load_yaml(path: Path, model: type[M]) -> M:
    """Read and check a YAML file. The error lists every problem in it."""
    return validate(read_yaml(path), model, path)


def validate(data: Any, model: type[M], path: Path) -> M:
    """Check data that came from the file `path`."""
    try:
        return model.model_validate(data, context=path.absolute().parent)
    except ValidationError as error:
        faults = deepest_faults(error)
    # A misspelt key is one fault, and not also a missing one.
    unknown = [fault["loc"] for fault in faults if fault["type"] == "extra_forbidden"]
    meant = {(*place[:-1], meant_key(model, place)) for place in unknown}
    faults = [fault for fault in faults if fault["type"] != "missing" or fault["loc"] not in meant]
    raise as_one([InputError(*_explain(fault, model), path) for fault in faults])


def deepest_faults(error: ValidationError) -> list[ErrorDetails]:
    """pydantic also calls a list too short when it has refused the list's entries."""
    faults = error.errors()
    parents = {fault["loc"][:depth] for fault in faults for depth in range(len(fault["loc"]))}
    return [fault for fault in faults if fault["loc"] not in parents]


def meant_key(model: type[BaseModel], place: Sequence[str | int]) -> str | None:
    """The schema's key that is most like the unknown one at a place in the file."""
    return nearest(str(place[-1]), _keys_at(model, place[:-1]))


def write_yaml(path: Path, content: BaseModel) -> None:
    """Write the keys that were set, so that `load_yaml` gives the same content."""
    data = content.model_dump(mode="json", exclude_unset=True, context=path.absolute().parent)
    write_text(path, yaml_text(_numbered(data), width=120))


def _numbered(data: Any) -> Any:
    """With whole numbers as keys again, which JSON made into text."""
    if not isinstance(data, dict):
        return data
    return {int(key) if key.isdecimal() else key: _numbered(value) for key, value in data.items()}


def _explain(fault: ErrorDetails, model: type[BaseModel]) -> tuple[str, str]:
    """Cause and remedy, in the file's own terms."""
    kind, place, given = fault["type"], fault["loc"], fault["input"]
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    where = "".join(steps).lstrip(".") or "the file"
    if kind == "invalid_key" or (kind == "float_parsing" and re.fullmatch(r"[-+]?\d+,\d+", given)):
        return f"{where} seems to come from a decimal comma", "Write numbers with a decimal point"
    if kind == "extra_forbidden":
        return f"{where} is not a known key", suggest(str(place[-1]), _keys_at(model, place[:-1]))
    if given == PLACEHOLDER:
        return f"{where} is still {PLACEHOLDER}", "Fill it in"
    if kind == "missing":
        return f"{where} is missing", "Add it"
    if kind == "value_error":
        cause, _, remedy = str(fault["ctx"]["error"]).partition(". ")
        return f"{where}: {cause}", remedy or "Correct it"
    found = f"{where} is {'empty' if given is None else f'{given!r:.60}'}"
    if kind == "model_type":
        return found, f"It should hold keys: {', '.join(_keys_at(model, place))}"
    remedy = re.sub(r"^(Input|Tuple)", "It", fault["msg"]).replace("tuple", "list")
    return found, remedy.partition(", unable")[0]


def _keys_at(annotation: Any, place: Sequence[str | int]) -> list[str]:
    """The keys that the schema allows at a place in the file."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in get_args(annotation) for key in _keys_at(inner, place)]
    fields = annotation.model_fields
    for depth, step in enumerate(place):
        if isinstance(step, str) and step in fields:
            return _keys_at(fields[step].annotation, place[depth + 1 :])
    return list(fields)
