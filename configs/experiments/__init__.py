"""The papers' experiments, as the simulator can make them, with their printed figures."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from fmtct.configs.phantoms import Share, Source
from fmtct.configs.shipped import load_config, shipped_names
from fmtct.core.loader import Model, Number


def _shipped_or_beside(phantom: str, info: ValidationInfo) -> str:
    if phantom in shipped_names("phantoms") or not info.context:
        return phantom
    return str(info.context / phantom)


class Printed(Model):
    """A paper's figures for one method and one source."""

    le_mm: Number | None = None
    dice: Number | None = None
    nmse: Number | None = None
    volume_ratio: Number | None = None


class Experiment(Model):
    name: Annotated[str, Field(pattern=r"^\w[\w-]{0,59}$")]  # also that of its folder
    phantom: Annotated[str, AfterValidator(_shipped_or_beside)]
    sources: tuple[Source, ...] | None = None  # in place of the phantom's own
    added_noise: Share = 0.0
    methods: tuple[str, ...] | None = None  # in place of the paper's
    # By method, in the order of the sources.
    printed: dict[str, tuple[Printed, ...]] = Field(default_factory=dict)


class Paper(Model):
    citation: str
    note: str = ""
    methods: tuple[str, ...] = Field(min_length=1)
    experiments: tuple[Experiment, ...] = Field(min_length=1, max_length=100)


def load_paper(name_or_path: str | Path) -> Paper:
    return load_config("experiments", name_or_path, Paper)
