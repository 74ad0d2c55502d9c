"""Monte Carlo photon transport in a voxel grid under a smooth skin."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy import ndimage

from fmtct.reconstruction.forward.photon_walk import DRAWS, REACH, reflectance, walk

BATCHES = 32  # fixed, so that the answer does not depend on the number of threads
# Of weight × importance: below the first a photon plays roulette, and above the second it splits.
PLAIN_WINDOW, STEERED_WINDOW = (0.01, 1e30), (0.5, 2.0)


@dataclass(frozen=True)
class Medium:
    """Tissue on a grid, with voxel `[i, j, k]` at `origin_mm + (i, j, k) * voxel_mm`, in air.

    `mua` and `mus` (1/mm; mus is not reduced) are read from the nearest voxel, so they must go on
    for a voxel past the skin. The skin is where the trilinear `skin_distance_mm`, negative inside,
    is zero. `anisotropy` is the mean cosine of Henyey and Greenstein's phase function, or with
    `fixed_angle` the cosine of every scattering.
    """

    origin_mm: np.ndarray
    voxel_mm: float
    mua: np.ndarray
    mus: np.ndarray
    skin_distance_mm: np.ndarray
    anisotropy: float
    refractive_index: float
    fixed_angle: bool = False

    def with_fewer_steps(self) -> "Medium":
        """The same medium to second order, which scatters less often, through one wide angle.

        Transport depends on mus × (1 - f) for each Legendre moment f of the phase function. This
        keeps the first two.
        """
        cosine = (2 * self.anisotropy - 1) / 3
        return replace(
            self,
            mus=self.mus * (1 - self.anisotropy) / (1 - cosine),
            anisotropy=cosine,
            fixed_angle=True,
        )


@dataclass(frozen=True)
class Photons:
    positions_mm: np.ndarray  # (n, 3)
    directions: np.ndarray  # (n, 3), of unit length
    weights: np.ndarray  # (n,)


@dataclass(frozen=True)
class Tally:
    """What became of the launched weight. Light that has left the skin does not come back."""

    exits: Photons  # on the skin, with their directions in air
    launch_index: np.ndarray  # of each exit
    # Weight / mm², averaged over the whole voxel, of which air counts as 0.
    fluence: np.ndarray | None
    lost: float  # weight that passed the outermost voxel centres inside tissue
    steps: int


def transport(
    medium: Medium,
    photons: Photons,
    seed: int = 0,
    importance: np.ndarray | None = None,
    fluence: bool = False,
) -> Tally:
    """Follow photons that start in tissue or on the skin, on all cores.

    `importance` is a positive number for each voxel. Photons split or play roulette to keep weight
    × importance near its value at their launch, so 1 / (a rough fluence) spreads the effort evenly.
    It changes the noise, never the mean.
    """
    voxels = _pack(medium, importance)
    skin = np.ascontiguousarray(medium.skin_distance_mm / medium.voxel_mm, np.float32)
    positions = (photons.positions_mm - medium.origin_mm) / medium.voxel_mm
    starts = np.ascontiguousarray(np.hstack([positions, photons.directions]), np.float32)
    isotropic = medium.anisotropy == 0 and not medium.fixed_angle
    draws = _draws(medium.anisotropy, medium.fixed_angle)
    window = PLAIN_WINDOW if importance is None else STEERED_WINDOW
    fixed = voxels, skin, draws, isotropic, float(medium.refractive_index), *window
    edges = np.linspace(0, len(starts), min(BATCHES, 1 + len(starts) // 256) + 1).astype(int)
    seeds = np.random.SeedSequence(seed).generate_state(len(edges) - 1, np.uint64)

    def run(batch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
        span = slice(edges[batch], edges[batch + 1])
        weights = np.ascontiguousarray(photons.weights[span], float)
        return walk(*fixed, starts[span], weights, seeds[batch], fluence)

    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        records, indices, paths, lost, steps = zip(*pool.map(run, range(len(seeds))), strict=True)
    exits = np.concatenate(records)
    exits_mm = medium.origin_mm + exits[:, :3] * medium.voxel_mm
    return Tally(
        exits=Photons(exits_mm, exits[:, 3:6], exits[:, 6]),
        launch_index=np.concatenate(list(map(np.add, indices, edges))),
        fluence=np.reshape(sum(paths), skin.shape) / medium.voxel_mm**2 if fluence else None,
        lost=sum(lost),
        steps=sum(steps),
    )


def enter_skin(photons: Photons, normals: np.ndarray, refractive_index: float) -> Photons:
    """Refract photons from the air, less their specular reflection. `normals` (n, 3) point out."""
    cos_air = np.clip(-np.sum(photons.directions * normals, axis=1), 0, 1)
    cos_tissue = np.sqrt(1 - (1 - cos_air**2) / refractive_index**2)
    outward = cos_air / refractive_index - cos_tissue
    directions = photons.directions / refractive_index + outward[:, None] * normals
    reflected = reflectance.py_func(cos_tissue, cos_air, refractive_index)
    return Photons(photons.positions_mm, directions, photons.weights * (1 - reflected))


def isotropic_directions(count: int, rng: np.random.Generator) -> np.ndarray:
    directions = rng.standard_normal((count, 3), np.float32)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _pack(medium: Medium, importance: np.ndarray | None) -> np.ndarray:
    """What a step reads, (voxels, 4): mua, mus, importance, and the shortest free path nearby.

    The free path is negative in voxels that are not wholly inside the skin.
    """
    voxels = np.empty((*medium.skin_distance_mm.shape, 4), np.float32)
    voxels[..., 0], voxels[..., 1] = medium.mua * medium.voxel_mm, medium.mus * medium.voxel_mm
    voxels[..., 2] = 1 if importance is None else importance
    distance_mm, voxel_mm = medium.skin_distance_mm, medium.voxel_mm
    attenuation = np.where(distance_mm < voxel_mm, voxels[..., 0] + voxels[..., 1], 0)
    free_path = 1 / np.maximum(ndimage.maximum_filter(attenuation, 2 * REACH + 1), 1 / REACH)
    voxels[..., 3] = np.where(distance_mm < -0.9 * voxel_mm, free_path, -free_path)
    return voxels.reshape(-1, 4)


def _draws(anisotropy: float, fixed_angle: bool) -> np.ndarray:
    """(5, DRAWS): x, y, z of even directions; exponential flights; cosines of scattering."""
    quantiles = (np.arange(DRAWS) + 0.5) / DRAWS
    height, azimuth = 2 * quantiles - 1, np.arange(DRAWS) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - height**2)
    g = anisotropy
    cosines = (1 + g**2 - ((1 - g**2) / (1 + g * height)) ** 2) / (2 * g) if g else height
    if fixed_angle:
        cosines = np.full(DRAWS, g)
    directions = across * np.cos(azimuth), across * np.sin(azimuth), height
    return np.array([*directions, -np.log(quantiles), cosines], np.float32)
