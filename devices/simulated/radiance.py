"""From photons that left the skin to the radiance that a camera sees.

Hardly a photon would hit a pinhole, so all of them are pooled: into the exitance over the skin, and
into the first moments of their directions just under it. Fresnel's law then gives the radiance
along any ray.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from fmtct.core.volume import Volume
from fmtct.devices.simulated.grids import normals, sample, splat
from fmtct.devices.simulated.shapes import on_rulers, rulers, shape_of
from fmtct.reconstruction.forward.monte_carlo import Photons, enter_skin

CELL_MM = 1.0
BROAD_MM = 2.0  # Gaussian σ of the first estimate, and of the moments
DETAIL_MM = (1.0, 0.0)  # of the corrections to it
TRUSTED_COUNT = 400  # photons under the kernel at which a correction counts half


@dataclass(frozen=True)
class Exits:
    """Photons where they left the skin. `slants` (n, 4) are their scaled directions under it."""

    points_mm: np.ndarray
    weights: np.ndarray
    slants: np.ndarray


@dataclass(frozen=True)
class Sight:
    """Points of the skin, each seen along one ray."""

    points_mm: np.ndarray
    gain: np.ndarray  # radiance over exitance for isotropic light, in 1/sr
    slants: np.ndarray


class Skin:
    """A body's surface, as small facets. At a `roughness` of 1, light loses its lean along it."""

    def __init__(self, distance: Volume, refractive_index: float, roughness: float) -> None:
        self._distance, self._index = distance, refractive_index
        self._remembered = np.array([1 - roughness] * 3 + [1])
        corners, faces, *_ = marching_cubes(distance.values, 0)
        a, b, c = np.moveaxis(distance.position_mm(corners)[faces], 1, 0)
        self.points_mm = (a + b + c) / 3
        self.normals = normals(distance, self.points_mm)
        areas_mm2 = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
        axes = rulers(distance.bounds_mm + np.array([[-CELL_MM], [CELL_MM]]), CELL_MM)
        self._grid = on_rulers(np.zeros(shape_of(axes)), axes)
        self._area_mm2 = areas_mm2.sum()
        self._pooled_areas = {
            sigma_mm: self._pooled(self.points_mm, areas_mm2, sigma_mm) + 1e-12
            for sigma_mm in (BROAD_MM, *DETAIL_MM)
        }

        # What isotropic light under the skin gives in the air, by the cosine there.
        cosines = (np.arange(200) + 0.5) / 200
        rays = np.column_stack([np.sqrt(1 - cosines**2), 0 * cosines, cosines])
        passed, under = self._refracted(rays, np.array([[0.0, 0.0, 1.0]]))
        flux = 2 * np.pi * passed * cosines / len(cosines)
        self._flux, self._mean_cosine = flux.sum(), np.average(under[:, 2], weights=flux)
        along, across = under[:, 0] ** 2 / 2, (under[:, 2] - self._mean_cosine) ** 2
        self._spreads = np.sqrt(np.average([along, along, along, across], axis=1, weights=flux))

    def exits(self, photons: Photons) -> Exits:
        outwards = normals(self._distance, photons.positions_mm)
        _, slants = self._slants(photons.directions, outwards)
        return Exits(photons.positions_mm, photons.weights, slants)

    def sight(self, points_mm: np.ndarray, outwards: np.ndarray, to_camera: np.ndarray) -> Sight:
        passed, slants = self._slants(to_camera, outwards)
        return Sight(points_mm, passed / self._flux, slants * self._remembered)

    def radiance(self, exits: Exits, sight: Sight) -> np.ndarray:
        """In the exits' weight per mm² and sr, (n,).

        radiance = exitance × gain × (1 + Σₖ the sight's slantₖ × the nearby exits' mean slantₖ)
        """
        if not exits.weights.any():
            return np.zeros(len(sight.points_mm))
        log_exitance = self._log_exitance(exits)
        shares = exits.weights / np.exp(sample(log_exitance, exits.points_mm))
        total = self._pooled(exits.points_mm, shares, BROAD_MM)
        total += total.max() / 100  # where photons are few, no slant is assumed
        lean = np.ones(len(sight.points_mm))
        for theirs, ours in zip(exits.slants.T, sight.slants.T, strict=True):
            moment = self._pooled(exits.points_mm, shares * theirs, BROAD_MM) / total
            lean += ours * sample(self._grid.holding(moment), sight.points_mm)
        return np.exp(sample(log_exitance, sight.points_mm)) * sight.gain * np.maximum(lean, 0)

    def _log_exitance(self, exits: Exits) -> Volume:
        """A broad estimate, then corrections by the ratio of photons found to those expected.

        Plain smoothing would flatten peaks and lift tails. The ratio undoes that, and is exact for
        an exponential.
        """
        faintest = 1e-9 * exits.weights.sum() / self._area_mm2
        estimate = np.log(np.maximum(self._ratio(exits, self._grid.values, BROAD_MM), faintest))
        estimate += np.log(np.maximum(self._ratio(exits, estimate, BROAD_MM), 1e-3))
        for sigma_mm in DETAIL_MM:
            # 1 / Σw² of the blur and the trilinear sharing together: how many cells they pool
            kernel_cells = (4 * np.pi * (sigma_mm / CELL_MM) ** 2 + 2) ** 1.5 / 2
            each = np.full(len(exits.weights), kernel_cells)
            count = self._pooled(exits.points_mm, each, sigma_mm)
            trust = count / (count + TRUSTED_COUNT)
            estimate += np.log1p(trust * (self._ratio(exits, estimate, sigma_mm) - 1))
        return self._grid.holding(estimate)

    def _ratio(self, exits: Exits, log_exitance: np.ndarray, sigma_mm: float) -> np.ndarray:
        expected = np.exp(sample(self._grid.holding(log_exitance), exits.points_mm))
        found = self._pooled(exits.points_mm, exits.weights / expected, sigma_mm)
        return found / self._pooled_areas[sigma_mm]

    def _pooled(self, points_mm: np.ndarray, weights: np.ndarray, sigma_mm: float) -> np.ndarray:
        sums = splat(self._grid, points_mm, weights)
        return ndimage.gaussian_filter(sums, sigma_mm / CELL_MM, mode="constant", truncate=3)

    def _slants(self, in_air: np.ndarray, outwards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Transmittance, and the direction under the skin: its part along it, then its cosine.

        They have mean 0 and variance 1 over isotropic light, so a mean over photons is the
        coefficient of an expansion.
        """
        passed, under = self._refracted(in_air, outwards)
        cosine = np.sum(under * outwards, axis=1, keepdims=True)
        along = under - cosine * outwards
        return passed, np.hstack([along, cosine - self._mean_cosine]) / self._spreads

    def _refracted(self, in_air: np.ndarray, outwards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Light that leaves is light that enters, run backwards."""
        entered = enter_skin(Photons(in_air, -in_air, np.ones(len(in_air))), outwards, self._index)
        return entered.weights, -entered.directions
