"""YAML text to plain data, within limits, and back."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from fmtct.core.errors import InputError, naming
from fmtct.core.paths import require_file

MAX_MB = 2
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
MAX_DEPTH = 20
MAX_VALUES = 200_000  # with every alias written out


class _Loader(yaml.CSafeLoader):
    """Leaves YAML 1.1's traps as text: there `030` is 24, `1:30` is 90 and `no` is false."""

    yaml_implicit_resolvers: ClassVar[dict] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key '{key.value}' stands twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as `2E5`, which only `_Loader` would take for a number."""


for tag, pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?[0-9]+[eE][-+]?[0-9]+",
    "merge": r"<<",
}.items():
    for kind in (_Loader, _Dumper):
        kind.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)


def read_yaml(path: Path) -> Any:
    """The content of a YAML file, as dictionaries, lists, numbers and text."""
    require_file(path, MAX_MB)
    text = path.read_bytes()
    try:
        with naming(path):
            _check_limits(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, not tabs, and put text that holds : or # in single quotes"
        if b"```" in text:
            remedy = "Remove the ``` lines that were pasted into it"
        elif NO_BREAK_SPACE in text:
            remedy = "Replace the no-break spaces that were pasted into it with plain ones"
        raise InputError(f"line {line} is not valid YAML: {error.problem}", remedy, path) from None
    except yaml.YAMLError:
        raise InputError("it is not UTF-8 text", "Save it as plain text in UTF-8", path) from None


def yaml_text(data: Any, width: int) -> str:
    """Text that `read_yaml` reads as `data`. The innermost lists and mappings stand on one line."""
    style: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "allow_unicode": True}
    return yaml.dump(data, Dumper=_Dumper, width=width, **style)


def _check_limits(text: bytes) -> None:
    """Count on the parser's events, which neither recurse nor expand aliases."""
    values = 0
    anchored_values: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if tag := getattr(event, "tag", None):
            raise InputError(f"it holds the YAML tag {tag}", "Write plain values, with no tags")
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            anchored_values[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = unclosed.pop()
            anchored_values[anchor] = values - values_before
        values += anchored_values.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(unclosed) > MAX_DEPTH or values > MAX_VALUES:
            cause = f"it nests over {MAX_DEPTH} deep, or expands to over {MAX_VALUES:,} values"
            raise InputError(cause, "Write it out plainly")
