"""What makes a patch of skin look different from view to view, beyond Fresnel's law.

Through smooth skin a slanted pixel looks about one free path sideways into the tissue. Rough skin
scrambles directions, and shows less of that: the first term is the share that it shows. Two more
shape the radiance's fall with angle.
"""

import numpy as np
from scipy.spatial import KDTree

from fmtct.reconstruction.forward.boundary import sideways_in_tissue
from fmtct.reconstruction.forward.model import Experiment
from fmtct.reconstruction.forward.readings import Patches, Readings

PRIOR_MEAN, PRIOR_SPREAD = np.array([0.5, 0, 0]), np.array([0.5, 0.15, 0.3])
USUAL_COSINE = 0.75
NEIGHBOURS = 9
STEEPEST_PER_MM = 1.0  # light that the model has changing faster is too dim to be trusted


class SkinOptics:
    """`flux` is always the light that leaves each patch in each view, (patches, views)."""

    def __init__(self, experiment: Experiment, readings: Readings) -> None:
        patches, self._readings = experiment.patches, readings
        normals = patches.normals[readings.patch]
        rays = patches.centres_mm[readings.patch] - experiment.cameras_mm[readings.view]
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        self._steepness = -np.vecdot(rays, normals) - USUAL_COSINE
        self._sideways_mm = experiment.free_path_mm * sideways_in_tissue(
            rays, normals, experiment.refractive_index
        )
        self._near, self._stencils = (each[readings.patch] for each in _stencils(patches))

    def terms(self, flux: np.ndarray) -> np.ndarray:
        """What a unit amount of each fitted term adds to the log of each reading, (readings, 3)."""
        sideways = np.vecdot(self._sideways_mm, self._gradients(flux))
        return np.column_stack([sideways, self._steepness, self._steepness**2])

    def gains(self, flux: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Each reading over its patch's flux, also where a view shows only one side of it."""
        off_centre = np.vecdot(self._readings.offsets_mm, self._gradients(flux))
        return np.exp(off_centre + self.terms(flux) @ amounts)

    def _gradients(self, flux: np.ndarray) -> np.ndarray:
        """Of the log flux along the skin, at each reading."""
        logs = np.log(np.maximum(flux, 1e-7 * flux.max(axis=0) + 1e-37))
        logs = logs[self._near, self._readings.view[:, None]]
        return np.vecdot(self._stencils, logs[:, None]).clip(-STEEPEST_PER_MM, STEEPEST_PER_MM)


def _stencils(patches: Patches) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's neighbours, and weights (patches, 3, neighbours) that give a gradient.

    They come from a weighted least-squares fit of a plane and a bowl to the neighbours' values.
    """
    places = np.hstack([patches.centres_mm, 2 * patches.normals])
    distances_mm, near = KDTree(places).query(places, range(1, min(NEIGHBOURS, len(places)) + 1))
    offsets_mm = patches.centres_mm[near] - patches.centres_mm[:, None]
    normals = patches.normals[:, None]
    along_mm = offsets_mm - np.vecdot(offsets_mm, normals)[..., None] * normals
    basis = np.dstack([along_mm, np.vecdot(offsets_mm, offsets_mm) / 4, np.ones(near.shape)])
    weighted = basis.mT / (1 + distances_mm[:, None] ** 2)
    return near, np.linalg.solve(weighted @ basis + np.diag([0.02] * 4 + [0]), weighted)[:, :3]
