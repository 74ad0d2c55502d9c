"""Dataclasses of arrays, in an .npz file. No pickles: loading builds only fmtct's dataclasses."""

import dataclasses
import importlib
import json
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

# Points and matrices stay in the tree: a member of the archive for each would be slow to read.
SMALL_ARRAY = 16


def save(file: Path, value: Any, label: str) -> None:
    tree, arrays = flatten(value)
    members = {
        "label": np.array(label),
        "tree": np.frombuffer(json.dumps(tree).encode(), np.uint8),
        **{str(index): array for index, array in enumerate(arrays)},
    }
    with ZipFile(file, "w", compresslevel=1) as archive:
        for name, array in members.items():
            # Labels, masks and greys pack well. Real numbers would only take time.
            archive.compression = ZIP_STORED if array.dtype.kind == "f" else ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)


def load(file: Path, label: str) -> Any:
    """What `save` wrote. Raises KeyError, having read no array, if it has another label."""
    with ZipFile(file) as archive:
        if _read(archive, "label") != label:
            raise KeyError(label)
        arrays = [_read(archive, str(index)) for index in range(len(archive.namelist()) - 2)]
        return _build(json.loads(_read(archive, "tree").tobytes()), arrays)


def flatten(value: Any) -> tuple[Any, list[np.ndarray]]:
    """A tree that JSON can hold, and the arrays to which it points, each listed once."""
    arrays: dict[int, tuple[int, np.ndarray]] = {}

    def branch(item: Any) -> Any:
        match item:
            case np.ndarray() if item.size <= SMALL_ARRAY and item.dtype == float:
                return ["floats", branch(item.shape), item.tobytes().hex()]
            case np.ndarray():
                return ["array", arrays.setdefault(id(item), (len(arrays), item))[0]]
            case np.generic():
                return item.item()
            case None | str() | int() | float():
                return item
            case list():
                return ["list", *map(branch, item)]
            case tuple():
                return ["tuple", *map(branch, item)]
            case dict():
                return ["dict", *map(branch, item.items())]
            case _ if dataclasses.is_dataclass(item):
                fields = {
                    field.name: getattr(item, field.name)
                    for field in dataclasses.fields(item)
                    if field.init
                }
                return ["dataclass", type(item).__module__, type(item).__name__, branch(fields)]
        raise TypeError(f"cannot store a {type(item).__name__}")

    return branch(value), [array for _, array in arrays.values()]


def _read(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as stream:
        array = np.lib.format.read_array(stream, allow_pickle=False)
        stream.read()  # to the checksum, which a damaged header could keep numpy from reaching
    return array


def _build(tree: Any, arrays: list[np.ndarray]) -> Any:
    if not isinstance(tree, list):
        return tree
    kind, *parts = tree
    match kind, [_build(part, arrays) for part in parts]:
        case "array", [index]:
            return arrays[index]
        case "floats", [shape, digits]:
            return np.frombuffer(bytearray.fromhex(digits)).reshape(shape)
        case "list", items:
            return items
        case "tuple", items:
            return tuple(items)
        case "dict", items:
            return dict(items)
        case "dataclass", [module, name, fields] if module.startswith("fmtct."):
            record = getattr(importlib.import_module(module), name, None)
            if isinstance(record, type) and dataclasses.is_dataclass(record):
                return record(**fields)
    raise ValueError(f"cannot load a {kind}")
