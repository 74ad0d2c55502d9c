"""Literature optics of mouse tissues, from 600 to 850 nm."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fmtct.configs.shipped import load_config
from fmtct.core.errors import InputError
from fmtct.core.loader import Model


class Spectra(Model):
    wavelength_nm: list[float]
    oxy_per_mm_mM: list[float]
    deoxy_per_mm_mM: list[float]
    water_per_mm: list[float]


class Composition(Model):
    blood: float
    saturation: float
    water: float
    a_per_mm: float
    b: float


class TissueTable(Model):
    refractive_index: float
    haemoglobin_mM: float
    spectra: Spectra
    pure: dict[str, Composition]
    blends: dict[str, dict[str, float]]


@dataclass(frozen=True)
class TissueOptics:
    """Absorption and reduced scattering, in 1/mm."""

    mua: float
    musp: float
    refractive_index: float


@cache
def _table() -> TissueTable:
    return load_config("tissues", "mouse", TissueTable)


def tissue_names() -> list[str]:
    return sorted([*_table().pure, *_table().blends])


def tissue_optics(tissue: str, wavelength_nm: float) -> TissueOptics:
    """The literature values of one tissue at one wavelength. `mouse.yaml` has the equations."""
    table = _table()
    spectra = table.spectra
    if tissue not in tissue_names():
        raise InputError(
            f"the built-in optics have no tissue {tissue!r}",
            f"Use one of {', '.join(tissue_names())}, or give your own table under `optics`",
        )
    first_nm, last_nm = spectra.wavelength_nm[0], spectra.wavelength_nm[-1]
    if not first_nm <= wavelength_nm <= last_nm:
        raise InputError(
            f"the built-in optics cover {first_nm:g} to {last_nm:g} nm, not {wavelength_nm:g} nm",
            "Give your own table under `optics`",
        )
    oxy, deoxy, water = (
        float(np.interp(wavelength_nm, spectra.wavelength_nm, spectrum))
        for spectrum in (spectra.oxy_per_mm_mM, spectra.deoxy_per_mm_mM, spectra.water_per_mm)
    )
    mua = musp = 0.0
    for name, share in table.blends.get(tissue, {tissue: 1.0}).items():
        part = table.pure[name]
        blood = table.haemoglobin_mM * (part.saturation * oxy + (1 - part.saturation) * deoxy)
        mua += share * (part.blood * blood + part.water * water)
        musp += share * part.a_per_mm * wavelength_nm**-part.b
    return TissueOptics(mua, musp, table.refractive_index)
