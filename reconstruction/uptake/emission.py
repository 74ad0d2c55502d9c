"""What the camera would see of any dye, under the fitted optics."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import sparse

from fmtct.reconstruction.forward.system_matrix import SystemMatrix
from fmtct.reconstruction.forward.transport import TransportCorrection
from fmtct.reconstruction.light_model import LightModel
from fmtct.reconstruction.mesh.interpolation import sparse_rows
from fmtct.reconstruction.noise.uncertainty import OpticsErrors
from fmtct.reconstruction.optics.fit import TINY, OpticsFit
from fmtct.reconstruction.uptake.blobs import Blob, BlobLight
from fmtct.reconstruction.uptake.diffuse import DiffuseDye

EXCITATION_ERROR = 0.15  # the model's usual error in one reading: noise above this hides it
LARGEST_BORN_RATIO = 3.0
# Diffuse dye sends its light much the way that the laser's came, so it shares most of that error.
DIFFUSE_BORN_SHARE = 0.5


class EmissionModel:
    """`gains`, one for each reading, is what the fit of the fluorescence has added so far."""

    def __init__(self, light: LightModel, optics: OpticsFit, seed: int) -> None:
        self.readings = readings = light.fluorescence
        self.fine = fine = light.fine.shifted(optics.shift)
        with ThreadPoolExecutor(1) as pool:
            patches = pool.submit(
                lambda: fine.patch_fields(fine.solver(optics.factors, "emission"))
            )
            self.optics_errors = OpticsErrors(light.coarse.shifted(optics.shift), optics, readings)
            self._correction = None
            if fine.experiment.transport:
                self._correction = TransportCorrection(light.fine, optics, seed)
        own = readings.view, readings.patch
        self.matrix = SystemMatrix(optics.lasers, patches.result(), optics.gains[own], readings)
        self.gains, self._transport = np.ones((2, len(readings.view)))
        nearest = light.coarse.locator.nearest(fine.mesh.nodes_mm)
        pools = sparse_rows(np.ones((len(nearest), 1)), nearest, len(light.coarse.mesh.nodes_mm))
        self.pools = sparse.csr_array(pools.T)  # (coarse nodes, fine nodes)
        self._pooled = self.matrix.pooled(self.pools, fine.mesh.node_volumes_mm3)
        self.transmitted, self.born = (table[own] for table in _excitation_tables(light, optics))

    @property
    def blob_light(self) -> BlobLight:
        matrix = replace(self.matrix, gains=self.matrix.gains * self.gains * self._transport)
        return BlobLight(matrix, self.fine.mesh, self.fine.locator)

    def level_light(self, dye: DiffuseDye) -> np.ndarray:
        """The readings (readings, levels) of each level of the dye and of the leak, at 1."""
        return np.column_stack([self.diffuse_light(dye.unit_amounts), self.transmitted])

    def diffuse_light(self, amounts: np.ndarray) -> np.ndarray:
        """The readings (readings, k) of diffuse amounts (nodes, k)."""
        return replace(self.matrix, gains=self._diffuse_gains).signals(amounts)

    def smooth_light(self, amounts: sparse.sparray) -> np.ndarray:
        """The same on the coarse mesh, which is enough for derivatives."""
        return replace(self._pooled, gains=self._diffuse_gains).signals(self.pools @ amounts)

    def trace(self, blobs: list[Blob]) -> None:
        """Renew the Monte Carlo correction. A reading takes it from the blobs that light it."""
        self._transport = np.ones(len(self._transport))
        if self._correction and blobs:
            factors = self._correction.factors(self.readings, blobs)
            self._transport = np.average(factors, 1, self.blob_light.each(blobs) + TINY)

    @property
    def _diffuse_gains(self) -> np.ndarray:
        return self.matrix.gains * self.gains * np.exp(DIFFUSE_BORN_SHARE * self.born)


def _excitation_tables(light: LightModel, optics: OpticsFit) -> tuple[np.ndarray, np.ndarray]:
    """For each view and patch: the laser's light, and the log of measured over predicted."""
    readings, lit = light.excitation, light.fine.experiment.lit
    transmitted = (light.fine.detectors @ optics.lasers).T * optics.gains * lit[:, None]
    transmitted[readings.view, readings.patch] = np.maximum(readings.values, 0)
    errors = (EXCITATION_ERROR * optics.predicted) ** 2
    ratios = 1 + (readings.values / optics.predicted - 1) * errors / (errors + readings.variance)
    born = np.zeros(transmitted.shape)
    born[readings.view, readings.patch] = ratios.clip(1 / LARGEST_BORN_RATIO, LARGEST_BORN_RATIO)
    return transmitted, np.log(born, out=born, where=born > 0)
