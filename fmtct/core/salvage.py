"""The sound part of a faulty YAML file, so that a check can go on to the files that it names."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fmtct.core.loader import M, deepest_faults, meant_key

MAX_ROUNDS = 20


def salvage(data: Any, model: type[M], path: Path, stand_ins: Mapping[str, Any]) -> M | None:
    """Mend `data` until it passes. The result is for finding more faults, never for a run.

    A misspelt key takes the nearest name. A faulty value gives way to its stand-in, or to 1, and
    if that fails too it is dropped. `stand_ins` is by key; the entries of a list have their list's
    key followed by `[]`.
    """
    data, tries = _copied(data), Counter[tuple]()
    for _ in range(MAX_ROUNDS):
        try:
            return model.model_validate(data, context=path.absolute().parent)
        except ValidationError as error:
            faults = {fault["loc"]: fault["type"] for fault in deepest_faults(error)}
        if unknown := [place for place, kind in faults.items() if kind == "extra_forbidden"]:
            for place in unknown:
                mapping, key = _holder(data, place)
                value = mapping.pop(key)
                if meant := meant_key(model, place):
                    mapping.setdefault(meant, value)
            continue
        for place in faults:
            # A list's entry cannot be dropped, so it has one try. Then what holds it is at fault.
            while place and tries[place] >= (1 if isinstance(place[-1], int) else 2):
                place = place[:-1]
            if not place or not isinstance(data, dict):
                return None
            tries[place] += 1
            holder, key = _holder(data, place)
            if tries[place] > 1 and isinstance(holder, dict) and key not in stand_ins:
                holder.pop(key, None)
            else:
                name = f"{place[-2]}[]" if isinstance(key, int) else key
                holder[key] = _copied(stand_ins.get(name, 1))
    return None


def _copied(data: Any) -> Any:
    """Unlike `deepcopy`, it gives each YAML alias a value of its own."""
    return json.loads(json.dumps(data, skipkeys=True))


def _holder(data: Any, place: tuple) -> tuple[Any, Any]:
    """The deepest mapping or list on the way to a place, and the key there that leads on."""
    holder, key = data, place[0]
    for step in place[1:]:
        inner = holder.get(key) if isinstance(holder, dict) else holder[key]
        if not (isinstance(inner, dict) or (isinstance(inner, list) and step in range(len(inner)))):
            break
        holder, key = inner, step
    return holder, key
