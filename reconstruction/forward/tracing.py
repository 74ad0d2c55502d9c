"""Photons through the fitted animal: from a blob to the skin, and from a laser to the blobs."""

import numpy as np
from scipy.spatial.distance import cdist

from fmtct.reconstruction.forward.diffusion import ANISOTROPY
from fmtct.reconstruction.forward.laser import Rays
from fmtct.reconstruction.forward.model import Experiment
from fmtct.reconstruction.forward.monte_carlo import (
    Medium,
    Photons,
    enter_skin,
    isotropic_directions,
    transport,
)
from fmtct.reconstruction.optics.tissue_model import Light
from fmtct.reconstruction.uptake.blobs import Blob

VOXEL_MM = 0.7
AIR_MM = 1.0
LASER_PHOTONS = 40_000
# Importance makes up for so many e-folds of decay. More would spend the photons on dim light.
MOST_BLOB_DECAYS, MOST_LASER_DECAYS = 5.0, 12.0
# Four points that spread as wide as the voxel, so that a thin bone keeps its volume.
_WITHIN_VOXEL = (
    VOXEL_MM * np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) / np.sqrt(12)
)


class Tracer:
    """It knows each tissue's factors, but not the map."""

    voxel_mm3 = VOXEL_MM**3

    def __init__(self, experiment: Experiment, factors: np.ndarray, light: Light) -> None:
        self._body = body = experiment.body
        origin_mm = body.bounds_mm[0] - AIR_MM
        shape = np.ceil((np.ptp(body.bounds_mm, axis=0) + 2 * AIR_MM) / VOXEL_MM).astype(int) + 1
        self.voxels_mm = origin_mm + VOXEL_MM * np.moveaxis(np.indices(shape), 0, -1)
        distance_mm = body.skin_distance_mm(self.voxels_mm)
        near = distance_mm < 2 * VOXEL_MM
        samples = body.tissue_at(self.voxels_mm[near] + _WITHIN_VOXEL[:, None])
        mua, musp = np.zeros((2, *shape), np.float32)
        mua[near], musp[near] = (
            each[samples].mean(axis=0) for each in experiment.tissues.coefficients(factors, light)
        )
        mus, index = musp / (1 - ANISOTROPY), experiment.refractive_index
        self._medium = Medium(origin_mm, VOXEL_MM, mua, mus, distance_mm, ANISOTROPY, index)
        self._decay_per_mm = np.sqrt(3 * np.median((mua * musp)[near]))

    def importance(self, points_mm: np.ndarray, blob: Blob) -> np.ndarray:
        """Makes up for absorption but not for distance: the camera hardly sees the far skin."""
        distances_mm = np.linalg.norm(points_mm - blob.centre_mm, axis=-1)
        return np.exp(np.minimum(self._decay_per_mm * distances_mm, MOST_BLOB_DECAYS))

    def exits(self, blob: Blob, count: int, seed: int) -> Photons:
        """What leaves the skin of unit power from the blob, launched as so many photons."""
        rng = np.random.default_rng(seed)
        in_ball = isotropic_directions(count, rng) * np.cbrt(rng.random((count, 1)))
        starts_mm = blob.centre_mm + in_ball @ blob.stretch_mm
        photons = Photons(starts_mm, isotropic_directions(count, rng), np.full(count, 1 / count))
        importance = self.importance(self.voxels_mm, blob)
        return transport(self._medium.with_fewer_steps(), photons, seed, importance).exits

    def fluence(self, entries: Rays, aims_mm: np.ndarray, seed: int) -> np.ndarray:
        """A laser's fluence in each voxel, flat. It is precise only around the aims."""
        distances_mm = cdist(self.voxels_mm.reshape(-1, 3), aims_mm).min(axis=1)
        decays = np.minimum(self._decay_per_mm * distances_mm, MOST_LASER_DECAYS)
        importance = np.exp(-decays).reshape(self._medium.mua.shape)
        copies = LASER_PHOTONS // max(len(entries.view), 1) + 1
        rays = entries.points_mm, entries.directions, entries.power_mw / copies
        arriving = Photons(*(each.repeat(copies, axis=0) for each in rays))
        normals = self._body.normals(entries.points_mm).repeat(copies, axis=0)
        inside = enter_skin(arriving, normals, self._medium.refractive_index)
        fluence = transport(self._medium, inside, seed, importance, fluence=True).fluence
        assert fluence is not None
        return fluence.ravel()
