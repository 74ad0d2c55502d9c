"""Stages kept in the result folder, each under a key made from everything that it depends on."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from fmtct.pipeline.stages import store

T = TypeVar("T")
Progress = Callable[[str, bool], None]
"""Hears each stage's name as the stage begins, and whether it came from the cache."""


def digest(value: Any) -> str:
    """SHA-256 of the content of anything that the store can hold."""
    tree, arrays = store.flatten(value)
    layouts = [(array.dtype.str, array.shape) for array in arrays]
    content = hashlib.sha256(json.dumps([tree, layouts]).encode())
    for array in arrays:
        content.update(np.ascontiguousarray(array).data)
    return content.hexdigest()


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Cache:
    """Reads earlier stages from `folders`. New ones wait in memory, so a failure changes none."""

    def __init__(
        self, folders: Sequence[Path], versions: Any, progress: Progress | None = None
    ) -> None:
        self._folders, self._versions = folders, versions
        self._progress = progress or (lambda stage, cached: None)
        self._fresh: dict[str, tuple[Any, str]] = {}  # each stage's outcome and key
        self.seconds: dict[str, float] = {}

    def get(self, stage: str, depends_on: Any, compute: Callable[[], T]) -> T:
        """The outcome of `stage` from the same code and the same `depends_on`, or a new one."""
        key = digest([self._versions, stage, depends_on])
        for folder in self._folders:
            try:
                value = store.load(folder / f"{stage}.npz", key)
            except Exception:  # absent, outdated, or damaged, which shows as nearly any error
                continue
            self._progress(stage, True)
            self.seconds[stage] = 0.0
            return value
        with self.timing(stage):
            value = compute()
        self._fresh[stage] = value, key
        return value

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Announce and time a stage that is computed."""
        self._progress(stage, False)
        start = perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + perf_counter() - start

    def save(self, folder: Path) -> None:
        """Write the stages that were computed."""
        for stage, (value, key) in self._fresh.items():
            store.save(folder / f"{stage}.npz", value, key)
