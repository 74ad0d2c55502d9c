"""Digital subjects for the simulated scanner. docs/how-to/simulator.md gives each key's meaning."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from fmtct.configs.shipped import config_path, shipped_names
from fmtct.core.errors import InputError
from fmtct.core.loader import Model, Number, Positive, Vector, validate
from fmtct.core.problems import suggest
from fmtct.core.yaml_file import read_yaml

Organ = Literal["muscle", "bone", "heart", "lung", "liver", "stomach", "kidney"]
SoftTissue = Literal["fat", "skin", "gut", "gas"]
Tissue = Literal[Organ, SoftTissue, "tumour"]
ORGANS: tuple[Organ, ...] = get_args(Organ)
SOFT_TISSUES: tuple[SoftTissue, ...] = get_args(SoftTissue)
TISSUES: tuple[Tissue, ...] = get_args(Tissue)

Holder = Literal["rods", "bed", "tape", "nose_cone"]
SeenBy = Literal["ct", "camera", "both"]

Amount = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Length = Annotated[Number, Field(ge=0.2, le=100)]
Shift = Annotated[Number, Field(ge=0, le=3)]
Radii = Annotated[
    tuple[Length, Length, Length],
    BeforeValidator(lambda size: size if isinstance(size, list | tuple) else (size,) * 3),
]
Absorption = Annotated[Number, Field(ge=0.001, le=2)]
Scattering = Annotated[Positive, Field(le=20)]


class Placement(Model):
    """Without `centre_mm` the seed chooses a place, in `organ` and at `depth_mm` if given."""

    centre_mm: Vector | None = None
    depth_mm: Positive | None = None
    organ: Organ | None = None

    @model_validator(mode="after")
    def _placed_once(self) -> Self:
        if self.centre_mm and (self.depth_mm or self.organ):
            raise ValueError("centre_mm leaves no choice of depth_mm or organ. Remove it, or them")
        return self


class Source(Placement):
    """A uniform ellipsoid."""

    radii_mm: Radii = (1.0, 1.0, 1.0)
    yield_mm2: Amount = 0.002
    glow_photons_per_s: Amount = 0.0
    in_ct: bool = True


class Tumour(Placement):
    """A lobed lump that the CT does not show. Its dye is the tissue `tumour`'s uptake."""

    volume_mm3: Annotated[Number, Field(ge=4, le=500)] = 70.0


class Inclusion(Model):
    """An ellipsoid, or with `rod` an elliptic rod along z."""

    tissue: Organ
    centre_mm: Vector
    radii_mm: Radii
    rod: bool = False


class Cylinder(Model):
    """Muscle about the z axis, from z = 0 up."""

    radius_mm: Annotated[Number, Field(ge=3, le=20)]
    height_mm: Annotated[Number, Field(ge=8, le=60)]
    inclusions: tuple[Inclusion, ...] = Field((), max_length=100)


class Phantom(Model):
    """A cylinder, or without one a mouse."""

    cylinder: Cylinder | None = None
    soft_tissues: bool = False
    organ_stray_mm: Shift = 0.0
    tumour: Tumour | None = None

    sources: tuple[Source, ...] = Field((), max_length=20)
    background_yield_per_mm: Amount = 0.0
    autofluorescence_per_mm: dict[Tissue, Amount] = Field(default_factory=dict)
    uptake_per_mm: dict[Tissue, Amount] = Field(default_factory=dict)
    texture: Share = 0.0
    filter_leak: Share = 2e-7
    bleaching_per_view: Share = 0.0

    # Rows are μa and μs′ for the laser, then for the emission.
    optics: dict[Organ, tuple[Absorption, Scattering, Absorption, Scattering]] | None = None
    optics_spread: Share = 0.0
    anisotropy: Annotated[Number, Field(ge=0, le=0.97)] = 0.8
    refractive_index: Annotated[Number, Field(ge=1, le=1.6)] = 1.37
    skin_roughness: Annotated[Number, Field(ge=0, le=1)] = 0.0
    pigmented_share: Share = 0.0

    visit: NonNegativeInt = 0
    markers: int = Field(12, ge=0, le=30)
    holders: dict[Holder, SeenBy] = Field(default_factory=dict)
    sag_mm: Shift = 0.0
    slip_mm_per_view: Shift = 0.0

    @property
    def organs(self) -> tuple[Organ, ...]:
        if not self.cylinder:
            return ORGANS
        present = {"muscle", *(inclusion.tissue for inclusion in self.cylinder.inclusions)}
        return tuple(organ for organ in ORGANS if organ in present)

    @property
    def tissues(self) -> tuple[Tissue, ...]:
        tumour: tuple[Tissue, ...] = ("tumour",) if self.tumour else ()
        return (*self.organs, *(SOFT_TISSUES if self.soft_tissues else ()), *tumour)

    def changed(self, **changes: Any) -> Self:
        """A checked copy, as in `mouse.changed(markers=0, sources=[{"depth_mm": 4}])`."""
        return self.model_validate(self.model_dump(exclude_unset=True) | changes)

    @model_validator(mode="after")
    def _tissues_agree(self) -> Self:
        if self.cylinder and (self.soft_tissues or self.organ_stray_mm):
            raise ValueError("soft_tissues and organ_stray_mm are for a mouse. Remove them")
        if self.optics is not None and (lacking := sorted(set(self.organs) - set(self.optics))):
            raise ValueError(f"optics lacks {', '.join(lacking)}. Give a row for each tissue")
        placed = [thing.organ for thing in (*self.sources, self.tumour) if thing and thing.organ]
        named = {*self.uptake_per_mm, *self.autofluorescence_per_mm, *placed}
        if absent := sorted(named - set(self.tissues)):
            remedy = f"Name some of {', '.join(self.tissues)}"
            raise ValueError(f"the subject has no {', '.join(absent)}. {remedy}")
        return self


def load_phantom(name_or_path: str | Path) -> Phantom:
    """A built-in subject by its name, or the user's own by its path.

    A file with `based_on` gives only the keys in which it differs from that built-in subject.
    """
    path = config_path("phantoms", name_or_path)
    keys = read_yaml(path)
    if isinstance(keys, dict) and "based_on" in keys:
        base, names = str(keys.pop("based_on")), shipped_names("phantoms")
        if base not in names:
            raise InputError(f"based_on {base!r:.40} is not built in", suggest(base, names), path)
        keys = load_phantom(base).model_dump(exclude_unset=True) | keys
    return validate(keys, Phantom, path)
