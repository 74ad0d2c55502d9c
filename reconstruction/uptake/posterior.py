"""How well the fit knows each source, and the amount in any part of the body.

It is Laplace's approximation, over the blobs and levels θ and the patterns' amounts a. For a
quantity with the gradient h in θ and g in a,

    variance = gᵀ·cov(a | θ)·g + (h - Bᵀg)ᵀ·cov(θ)·(h - Bᵀg),   where B = -∂a/∂θ.

Floors stand for what diffusion gets wrong without leaving a residual.
"""

import numpy as np

from fmtct.reconstruction.outputs import Source
from fmtct.reconstruction.uptake.blob_fit import LOG_RADIUS_SPREAD
from fmtct.reconstruction.uptake.blobs import Blob
from fmtct.reconstruction.uptake.emission_fit import EmissionFit

SIGMAS_95 = 1.96
# Standard deviations, set on simulated mice.
AMOUNT_FLOOR = 0.18  # of its logarithm
CENTRE_FLOOR = 0.13  # in free paths
SQUARED_RADIUS_FLOOR = 0.1  # in squared free paths
RADIUS_PER_VIEW_ERROR = 4.0  # of a log radius: a size shows only in how each view lights it
# Those floors hold where the smooth errors that do show are up to this size, and grow with them
# beyond. Under a lamp, where diffusion is poor, they are often three times as large.
USUAL_SMOOTH_ERROR = 0.08
# The factor on a centre's variance for the errors that the patterns only resemble.
CENTRE_INFLATION = 2.0


class Posterior:
    def __init__(self, emission: EmissionFit, free_path_mm: float, decay_factor: float) -> None:
        """`decay_factor` is the fitted rate of decay over that of the optics table."""
        # A table that far off says little of μa/μs′, which sets the yield. The cube is next to
        # nothing for the ways in which animals differ, and as large as the departure at e-fold.
        table_error = abs(np.log(decay_factor)) ** 3
        growth = max(1.0, emission.smooth_error / USUAL_SMOOTH_ERROR)
        self._amount_variance = (growth * AMOUNT_FLOOR) ** 2 + table_error**2
        self._centre_floor_mm = growth * CENTRE_FLOOR * free_path_mm
        self._emission, self._free_path_mm = emission, free_path_mm
        self._whitening, self._fit = emission.problem.whitening, emission.fit
        self._blobs = [emission.problem.light.nodal_amounts([blob]) for blob in self._fit.blobs]

    def source(self, index: int, blob: Blob, grain_mm: float) -> Source:
        """`blob`, with the error bars of the fit's blob of that index."""
        own = self._fit.parts[index]
        covariance = self._fit.covariance[np.ix_(own, own)]
        centre_floor_mm2 = self._centre_floor_mm**2 + grain_mm**2
        amount_variance = covariance[0, 0] + self._amount_variance
        radius_floor = SQUARED_RADIUS_FLOOR * (self._free_path_mm / blob.radius_mm) ** 2 / 2
        radius_floor += RADIUS_PER_VIEW_ERROR * self._emission.view_error
        radius_variance = min(covariance[4, 4] + radius_floor**2, LOG_RADIUS_SPREAD**2)
        is_answer = not grain_mm
        return Source(
            centre_mm=blob.centre_mm,
            volume_mm3=4 / 3 * np.pi * blob.radius_mm**3,
            amount=blob.amount,
            covariance_mm2=CENTRE_INFLATION * covariance[1:4, 1:4] + centre_floor_mm2 * np.eye(3),
            amount_interval=interval(blob.amount, amount_variance),
            radius_interval_mm=interval(blob.radius_mm, radius_variance) if is_answer else None,
            shape_mm2=blob.stretch_mm @ blob.stretch_mm if is_answer else None,
            size_resolved=is_answer and bool(radius_variance < (LOG_RADIUS_SPREAD / 2) ** 2),
        )

    def log_variance(self, weights: np.ndarray, blobs: bool = True) -> float:
        """Of the amount that `weights`, (nodes, tissues), pick from each tissue at each node."""
        amount, by_unknown, by_pattern = self._gradients(weights, blobs)
        variance = by_unknown @ self._fit.covariance @ by_unknown
        variance += by_pattern @ self._whitening.covariance @ by_pattern
        return float(variance / max(amount, 1e-150) ** 2 + self._amount_variance)

    def excess(self, weights: np.ndarray) -> tuple[float, float]:
        """What a region gains if it may hold more dye than the map's prior allows, and its error.

        An amount e ≥ 0, even over the region, joins the unknowns. For its whitened light d, the
        others give way by cov(θ)·Jᵀd for each unit of e, and take some of their own dye out of
        the region.
        """
        fit, emission = self._fit, self._emission
        volumes_mm3 = np.vecdot(weights, emission.dye.mesh.node_fractions)
        volumes_mm3 *= emission.dye.mesh.node_volumes_mm3
        if not volumes_mm3.any():
            return 0.0, 0.0
        even = (volumes_mm3 / volumes_mm3.sum())[:, None]
        light = self._whitening(emission.model.diffuse_light(even)[:, 0].astype(float))
        given_way = fit.covariance @ (light @ fit.jacobian)
        precision = max(light @ (light - fit.jacobian @ given_way), 1e-300)
        extra = max(light @ fit.residual - given_way @ fit.descent, 0) / precision
        _, by_unknown, by_pattern = self._gradients(weights, blobs=True)
        net = 1 - by_unknown @ given_way - by_pattern @ light[-len(by_pattern) :]
        return float(max(net, 0) * extra), float(abs(net) / np.sqrt(precision))

    def _gradients(self, weights: np.ndarray, blobs: bool) -> tuple[float, np.ndarray, np.ndarray]:
        """The amount that `weights` pick, with its gradients h - Bᵀg and g."""
        emission, fit, dye = self._emission, self._fit, self._emission.dye
        whole = np.vecdot(weights, dye.mesh.node_fractions)  # for the skin and the blobs
        picked = np.column_stack([weights, whole]) * emission.levels
        by_level = (picked * dye.unit_amounts).sum(axis=0)
        by_blob = np.array([blobs * (whole @ amounts) for amounts in self._blobs])
        by_unknown = np.zeros(len(fit.descent))
        by_unknown[fit.parts[-1][:-1]] = by_level
        by_unknown[[part[0] for part in fit.parts[:-1]]] = by_blob
        by_pattern, groups = np.zeros(len(self._whitening.covariance)), self._whitening.groups
        by_pattern[groups["texture"]] = dye.by_knot(picked).sum(axis=0) @ dye.texture_root
        by_pattern[groups["shift"]] = dye.by_shift(picked).sum(axis=0) @ emission.shift_root
        by_unknown -= by_pattern @ fit.jacobian[-len(by_pattern) :]
        return by_level.sum() + by_blob.sum(), by_unknown, by_pattern


def interval(middle: float, log_variance: float) -> tuple[float, float]:
    """That of a log-normal, at 95%."""
    factor = float(np.exp(SIGMAS_95 * np.sqrt(min(log_variance, 100))))
    return middle / factor, middle * factor
