"""Fluorescent dyes, and the yield that a picomole of each gives in a scanner."""

import math
import re
from functools import cached_property

import numpy as np

from fmtct.configs.shipped import load_config, shipped_names
from fmtct.core.errors import InputError
from fmtct.core.loader import Model, Positive
from fmtct.core.problems import suggest

# A decadic extinction of 1 /(M cm) is 1e5 mm² for each mole.
MM2_PER_PICOMOLE = math.log(10) * 1e5 * 1e-12


class Dye(Model):
    name: str
    extinction_per_M_cm: Positive  # decadic, at the peak
    quantum_yield: Positive
    emission_peak_nm: Positive
    absorption: dict[float, float]  # wavelength in nm, rising, to share of the peak

    def absorption_at(self, wavelength_nm: float) -> float:
        """Share of the peak; 0 beyond the table."""
        return float(np.interp(wavelength_nm, *self._absorption_table, left=0, right=0))

    def passed_share(self, centre_nm: float, bandwidth_nm: float) -> float:
        """Share of the emitted photons that lie inside a passband."""
        edges_nm = centre_nm - bandwidth_nm / 2, centre_nm + bandwidth_nm / 2
        low, high = np.interp(edges_nm, *self._emitted_below)
        return float(high - low)

    def yield_mm2_per_picomole(
        self, laser_nm: float, centre_nm: float, bandwidth_nm: float
    ) -> float:
        """Quantum yield × absorption, integrated over the source, for the light in the passband."""
        absorbing_mm2 = MM2_PER_PICOMOLE * self.extinction_per_M_cm * self.absorption_at(laser_nm)
        return absorbing_mm2 * self.quantum_yield * self.passed_share(centre_nm, bandwidth_nm)

    @property
    def _absorption_table(self) -> tuple[list[float], list[float]]:
        return list(self.absorption), list(self.absorption.values())

    @cached_property
    def _emitted_below(self) -> tuple[np.ndarray, np.ndarray]:
        """Wavelengths, and the share of photons below each: emission/ν³ mirrors absorption/ν."""
        absorbed_nm = np.arange(max(self.absorption), min(self.absorption), -1.0)
        absorption = np.interp(absorbed_nm, *self._absorption_table)
        peaks_per_nm = 1 / absorbed_nm[absorption.argmax()] + 1 / self.emission_peak_nm
        emitted_nm = 1 / (peaks_per_nm - 1 / absorbed_nm)
        per_nm = absorption * absorbed_nm / emitted_nm**5
        below = np.cumsum([0, *(np.diff(emitted_nm) * (per_nm[1:] + per_nm[:-1]))])
        return emitted_nm, below / below[-1]


def dye_key(name: str) -> str:
    """A name without case, spaces or marks, so that `IRDye-800CW` and `irdye 800cw` are one."""
    return re.sub(r"[^a-z0-9.]", "", name.lower()).replace("indocyaninegreen", "icg")


def load_dye(name: str) -> Dye:
    names = shipped_names("dyes")
    if dye_key(name) not in names:
        known = [load_dye(key).name for key in names]
        raise InputError(
            f"dye {name!r:.40} is not built in",
            f"{suggest(name, known)}. For another dye, give a calibration",
        )
    return load_config("dyes", dye_key(name), Dye)
