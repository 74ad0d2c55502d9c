"""Where diffusion fails, short Monte Carlo runs around the estimated sources correct it.

The photons are too few to draw the light itself, but enough to draw its ratio to diffusion's, which
is smooth. That ratio hardly depends on the details, so both models get rounded optics and sources.
Then a change in the last digit, as on another machine, draws the very same photons.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fmtct.reconstruction.forward.laser import onto_skin, rays_of
from fmtct.reconstruction.forward.model import Forward
from fmtct.reconstruction.forward.readings import Readings
from fmtct.reconstruction.forward.tracing import Tracer
from fmtct.reconstruction.optics.fit import TINY, OpticsFit
from fmtct.reconstruction.uptake.blobs import SHARES, Blob, sample_points

ROUNDING = 0.2  # of log factors, and of a blob's centre in mm
PHOTONS, LONG_PATH_PHOTONS = 120_000, 400_000  # from all sources together
# Standard deviations over which the ratios are smoothed.
ALONG_SKIN_MM = 2.2
AROUND_SOURCE_MM = 0.7, 1.8  # near a beam, and far from it
# How far the ratio is expected to stray, per mm of free path: locally, and in each term of a trend.
LOCAL_SPREAD_PER_MM, TREND_SPREAD_PER_MM = 0.02, 0.15
FEWEST_EXITS = 500  # with fewer, diffusion stands
RATIO_LIMITS = 0.3, 3.0  # beyond these lies only noise
AIMED_MM = 4.0  # lasers that were traced towards one place serve for a source this far from it


class TransportCorrection:
    def __init__(self, fine: Forward, optics: OpticsFit, seed: int) -> None:
        self._fine, self._experiment, self._seed = fine, fine.experiment, seed
        self._factors = _rounded(optics.factors)
        self._offsets_mm = _rounded(optics.offsets_mm)
        fine.experiment.tissues.split(self._factors)[2][:] = 0
        self._tracer = Tracer(fine.experiment, self._factors, "emission")
        self._solver = fine.solver(self._factors, "emission")
        self._aims_mm = np.full((1, 3), np.inf)
        self._fluences: list[np.ndarray] = []

    def factors(self, readings: Readings, blobs: list[Blob]) -> np.ndarray:
        """Monte Carlo over diffusion, (readings, blobs)."""
        blobs = [Blob(1, _rounded(blob.geometry)) for blob in blobs]
        long_path = self._experiment.long_path
        photons = (LONG_PATH_PHOTONS if long_path else PHOTONS) // len(blobs)
        ratios = np.transpose([self._at_patches(blob, photons) for blob in blobs])[readings.patch]
        # With a short path, diffusion has the lasers' light better than photons would.
        if long_path and self._experiment.lit.all():
            ratios *= self._of_lasers(np.array([blob.centre_mm for blob in blobs]))[readings.view]
        return ratios.clip(*RATIO_LIMITS)

    @cached_property
    def _inward(self) -> tuple[Tracer, np.ndarray]:
        solver = self._fine.solver(self._factors, "excitation")
        fields = self._fine.laser_fields(solver, self._offsets_mm)
        return Tracer(self._experiment, self._factors, "excitation"), fields

    def _at_patches(self, blob: Blob, photons: int) -> np.ndarray:
        """The ratio of the flux from one blob, at each patch."""
        fine, diffusion = self._fine, self._fine.diffusion
        skin = np.flatnonzero(diffusion.skin_areas_mm2)
        skin_mm, areas_mm2 = fine.mesh.nodes_mm[skin], diffusion.skin_areas_mm2[skin]
        loads = fine.locator.weights(sample_points(blob.geometry[None])[0]).T @ SHARES[:, None]
        fluence = np.maximum(self._solver.solve(loads)[skin, 0], TINY)
        power = fluence * diffusion.flux_per_fluence * areas_mm2
        exits = self._tracer.exits(blob, photons, self._seed)
        distances_mm, nodes = KDTree(skin_mm).query(exits.positions_mm)
        kept = distances_mm < fine.mesh.spacing_mm
        if kept.sum() < FEWEST_EXITS:
            return np.ones(len(self._experiment.patches.normals))
        ratios = np.bincount(nodes[kept], exits.weights[kept], len(skin)) / power
        # Each node counts by the exits that it expects, so that chance does not set the weights.
        expected = power * self._tracer.importance(skin_mm, blob)
        return self._smoothed(blob, skin_mm, ratios, expected * (kept.sum() / expected.sum()))

    def _smoothed(
        self, blob: Blob, skin_mm: np.ndarray, ratios: np.ndarray, exits: np.ndarray
    ) -> np.ndarray:
        """From noisy ratios on the skin to the patches: a trend over it all, and what is local."""
        experiment, patches = self._experiment, self._experiment.patches
        normals = experiment.body.normals(skin_mm)
        terms = _trend_terms(blob, skin_mm, normals)
        # A prior counts as the number of photons that would leave the same uncertainty.
        local_prior = (LOCAL_SPREAD_PER_MM * experiment.free_path_mm) ** -2
        trend_prior = (TREND_SPREAD_PER_MM * experiment.free_path_mm) ** -2
        precision = terms.T * exits @ terms + trend_prior * np.diag([0, 1, 1, 1, 1])
        trend = np.linalg.solve(precision, terms.T * exits @ ratios)
        places = np.hstack([patches.centres_mm, patches.normals]), np.hstack([skin_mm, normals])
        near, local = _nearness(*places, ALONG_SKIN_MM), np.zeros(len(patches.normals))
        # The second kernel is half as wide, and counts only where photons are dense.
        for kernel in near, np.square(near * near):
            seen = kernel @ (exits * (ratios - terms @ trend))
            local = (seen + local_prior * local) / (kernel @ exits + local_prior)
        return _trend_terms(blob, patches.centres_mm, patches.normals) @ trend + local

    def _of_lasers(self, centres_mm: np.ndarray) -> np.ndarray:
        """The ratio of each laser's fluence around each centre, (views, centres)."""
        (tracer, fields), mesh, experiment = self._inward, self._fine.mesh, self._experiment
        entries = onto_skin(rays_of(experiment.beams, self._offsets_mm), experiment.body)
        beams = [entries.of_view(view) for view in range(fields.shape[1])]
        if cdist(centres_mm, self._aims_mm).min(axis=1).max() > AIMED_MM:
            self._aims_mm = centres_mm
            self._fluences = [tracer.fluence(beam, centres_mm, self._seed) for beam in beams]
        ratios = np.empty((len(beams), len(centres_mm)))
        for view, (beam, traced) in enumerate(zip(beams, self._fluences, strict=True)):
            # Near the beam the ratio changes fast, and there are photons to spare.
            distances_mm = cdist(centres_mm, beam.points_mm).min(axis=1, initial=np.inf)
            widths_mm = np.clip(distances_mm / 7, *AROUND_SOURCE_MM)
            nodes = _nearness(mesh.nodes_mm, centres_mm, widths_mm)
            voxels = _nearness(tracer.voxels_mm.reshape(-1, 3), centres_mm, widths_mm)
            diffuse = fields[:, view] * mesh.node_volumes_mm3 @ nodes
            ratios[view] = tracer.voxel_mm3 * traced @ voxels / (diffuse + TINY)
        # What all lasers share was in the excitation frames too, and the camera's scale took it up.
        return ratios / (np.median(ratios) + TINY)


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.round(values / ROUNDING) * ROUNDING


def _nearness(
    first_mm: np.ndarray, second_mm: np.ndarray, width_mm: np.ndarray | float
) -> np.ndarray:
    return np.exp(cdist(first_mm, second_mm, "sqeuclidean") / (-2 * width_mm**2))


def _trend_terms(blob: Blob, points_mm: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Smooth functions of how near the skin is to a source, and how squarely it faces it."""
    offsets_mm = points_mm - blob.centre_mm
    distances_mm = np.hypot(np.linalg.norm(offsets_mm, axis=1), blob.radius_mm)
    near, facing = 1 / (1 + distances_mm / 5), np.vecdot(offsets_mm, normals) / distances_mm
    return np.column_stack([np.ones(len(near)), near, near**2, facing, facing * near])
