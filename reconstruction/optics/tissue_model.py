"""The optics that are fitted to an animal, as one vector of log factors on their prior values.

It holds absorption and scattering for each tissue, then a smooth map of absorption on a coarse
grid. The map takes up what varies within an organ, and what the segmentation got wrong. Both
wavelengths share the factors.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import block_diag

from fmtct.reconstruction.inputs import Optics
from fmtct.reconstruction.mesh.random_fields import KnotGrid
from fmtct.reconstruction.mesh.tetrahedra import Mesh

Light = Literal["excitation", "emission"]

KNOT_MM, MOST_KNOTS = 4.0, 1000
CORRELATION_MM = 5.0
# Standard deviations of the log factors, for an animal.
ORGAN_SPREAD = 0.25
BLOOD_SPREAD = 0.4  # of μa alone, in any tissue but the largest: organs differ most in their blood
MAP_SPREAD = 0.15
BORDER_SPREAD = 0.7  # of the contrast in log μa round a knot: there a misplaced border costs most
# Steady light tells μa·μs′. It tells their ratio so weakly that the model's own errors would set
# it, and with it the yield. So the fit moves both along one line, and the uncertainty across that
# line goes to the error bars.
ORGAN_CORRELATION = 0.998
SCATTERING_SHARE = 0.25  # of the change in log μa: scattering varies less than blood does
FAINT_MUA = 1e-3  # 1/mm; below this, absorption no longer shows


@dataclass(frozen=True)
class TissueModel:
    prior: Optics
    grid: KnotGrid

    @classmethod
    def covering(cls, mesh: Mesh, prior: Optics) -> "TissueModel":
        return cls(prior, KnotGrid.covering(mesh, KNOT_MM, MOST_KNOTS))

    @property
    def size(self) -> int:
        return 2 * len(self.prior.tissues) + len(self.grid.knots)

    def split(self, factors: np.ndarray) -> list[np.ndarray]:
        """The parts of a vector: absorption, scattering and map."""
        tissues = len(self.prior.tissues)
        return np.split(factors, [tissues, 2 * tissues])

    def coefficients(self, factors: np.ndarray, light: Light) -> tuple[np.ndarray, np.ndarray]:
        """Each tissue's μa and μs′ in 1/mm, before the map."""
        absorption, scattering, _ = self.split(factors)
        mua, musp = getattr(self.prior, f"mua_{light}"), getattr(self.prior, f"musp_{light}")
        return mua * np.exp(absorption), musp * np.exp(scattering)

    def optics(self, factors: np.ndarray) -> Optics:
        both = *self.coefficients(factors, "excitation"), *self.coefficients(factors, "emission")
        return Optics(self.prior.tissues, *both, self.prior.refractive_index, self.prior.measured)

    def decay_factor(self, factors: np.ndarray, mesh: Mesh) -> float:
        """The largest tissue's fitted rate of decay, √(3·μa·μs′), over its prior's."""
        absorption, scattering, _ = self.split(factors)
        return float(np.exp((absorption + scattering)[_largest(mesh)] / 2))

    def prior_covariance(self, mesh: Mesh) -> np.ndarray:
        """Of the factors, (size, size)."""
        line = ORGAN_SPREAD * np.array([1, SCATTERING_SHARE])
        pair = np.outer(line, line) + np.eye(2) * ORGAN_SPREAD**2 * (1 - ORGAN_CORRELATION)
        tissues = np.arange(len(self.prior.tissues))
        organs = np.diag((tissues != _largest(mesh)) & (not self.prior.measured))
        blood = np.kron(np.diag([BLOOD_SPREAD**2, 0]), organs)
        return block_diag(np.kron(pair, np.eye(len(tissues))) + blood, self._map_covariance(mesh))

    def _map_covariance(self, mesh: Mesh) -> np.ndarray:
        weights = self.grid.weights(mesh.nodes_mm).T * mesh.node_volumes_mm3
        log_mua = np.log(self.prior.mua_excitation + FAINT_MUA)
        mean, square = (
            weights @ (mesh.node_fractions @ log_mua**power) / weights.sum(axis=1)
            for power in (1, 2)
        )
        border = BORDER_SPREAD * np.sqrt(np.maximum(square - mean**2, 0))
        by_knot = self.grid.correlation(CORRELATION_MM) * (MAP_SPREAD**2 + np.outer(border, border))
        # The map averages to zero over the largest tissue, or it would change that tissue's ratio.
        average = weights @ mesh.node_fractions[:, _largest(mesh)]
        shared = by_knot @ average
        return by_knot - ORGAN_CORRELATION * np.outer(shared, shared) / (average @ shared)

    def unfitted_modes(self) -> np.ndarray:
        """A standard deviation of each tissue's μa/μs′, (size, tissues), which is not fitted."""
        opposed = np.kron([[1], [-1]], np.eye(len(self.prior.tissues)))
        spread = ORGAN_SPREAD * np.sqrt(ORGAN_CORRELATION / 2)
        return np.pad(spread * opposed, ((0, len(self.grid.knots)), (0, 0)))


def _largest(mesh: Mesh) -> int:
    return int(np.argmax(mesh.node_volumes_mm3 @ mesh.node_fractions))
