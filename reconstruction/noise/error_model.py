"""How far a reading may stray from the model: by noise, and by errors that the data reveal."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from fmtct.reconstruction.forward.readings import Readings
from fmtct.reconstruction.noise.whitening import LocalWhitening

OUTLIER_SIGMAS = 3.0  # a reading further off than this loses weight
DIM_SIGMAS = 10.0  # in light dimmer than this, errors count against the noise and not the light
PRIOR_SPREAD = 4.0  # of each log variance, round its default
MEDIAN_DEVIATION = 0.6745  # of a standard normal


@dataclass(frozen=True)
class Spread:
    """Standard deviations of the model's errors. The defaults are a cautious start."""

    relative: float = 0.1  # of each reading by itself
    patch: float = 0.1  # of a patch, alike in all views: fur, pigment, a rib under the skin
    speckle: float = 0.01  # of the geometric mean of a reading and its view's brightest
    stray: float = 0.002  # of the view's brightest: light scattered in the lens and the box

    def variance(self, readings: Readings, level: np.ndarray) -> np.ndarray:
        """Of each reading by itself, where the light is at `level`."""
        fixed, terms = _variance_terms(readings, level)
        return fixed + np.square([self.relative, self.speckle, self.stray]) @ terms


LEAST_SPREAD = Spread(0.003, 0.01, 1e-4, 1e-6)


def _variance_terms(readings: Readings, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    brightest = np.empty_like(level)
    for _, rows in readings.runs:
        brightest[rows] = level[rows].max()
    fixed = readings.variance + (readings.mismatch * level) ** 2
    return fixed, np.array([level**2, level * brightest, brightest**2])


def _likeliest_spread(
    readings: Readings, level: np.ndarray, residual: np.ndarray, inflation: np.ndarray
) -> Spread:
    """By maximum likelihood, with a weak pull to the defaults where the light is too dim."""
    fixed, terms = _variance_terms(readings, level)
    start, least = (
        np.log([s.relative, s.speckle, s.stray, s.patch]) * 2 for s in (Spread(), LEAST_SPREAD)
    )
    terms *= inflation
    fixed *= inflation

    def cost(log_variances: np.ndarray) -> tuple[float, np.ndarray]:
        own, shared = np.exp(log_variances[:3]), np.exp(log_variances[3])
        weight = 1 / (fixed + own @ terms)
        seen = np.bincount(readings.patch, weight * level**2)
        pull = np.bincount(readings.patch, weight * level * residual)
        # Σ⁻¹r and diag Σ⁻¹ by Sherman and Morrison, for Σ = diag(1/weight) + shared·level·levelᵀ
        # on each patch. The cost is rᵀΣ⁻¹r + log|Σ|.
        left = 1 / (1 + shared * seen)
        whitened = weight * (residual - level * (shared * left * pull)[readings.patch])
        diagonal = weight - (weight * level) ** 2 * (shared * left)[readings.patch]
        by_own = terms @ (diagonal - whitened**2)
        by_shared = (seen * left - (pull * left) ** 2).sum()
        value = residual @ whitened - np.log(weight * fixed).sum() - np.log(left).sum()
        gradient = np.append(own * by_own, shared * by_shared)
        scores = (log_variances - start) / PRIOR_SPREAD
        return value + scores @ scores, gradient + 2 * scores / PRIOR_SPREAD

    bounds = [(low, 0) for low in least]
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-9)
    relative, speckle, stray, patch = np.exp(best.x / 2).tolist()
    return Spread(relative, patch, speckle, stray)


@dataclass(frozen=True)
class PatchErrors:
    """A `variance` for each reading, plus a standard normal for each patch, times `loading`."""

    patch: np.ndarray
    variance: np.ndarray
    loading: np.ndarray

    def whitener(self) -> LocalWhitening:
        return LocalWhitening.of(self.variance, self.patch, self.loading)

    def patch_estimates(self, residual: np.ndarray, patches: int = 0) -> np.ndarray:
        """The most likely value of each patch's normal, given a residual."""
        left = 1 / (1 + np.bincount(self.patch, self.loading**2 / self.variance, patches))
        return left * np.bincount(self.patch, self.loading * residual / self.variance, patches)

    def inflation(self, residual: np.ndarray) -> np.ndarray:
        """Factors on `variance` that bring every reading within `OUTLIER_SIGMAS`."""
        own = residual - self.loading * self.patch_estimates(residual)[self.patch]
        return np.maximum(own**2 / self.variance / OUTLIER_SIGMAS**2, 1)


def patch_errors(
    readings: Readings, level: np.ndarray, spread: Spread, inflation: np.ndarray | float = 1
) -> PatchErrors:
    variance = spread.variance(readings, level) * inflation
    return PatchErrors(readings.patch, variance, spread.patch * level)


def learn_errors(
    readings: Readings, level: np.ndarray, residual: np.ndarray, before: Spread
) -> tuple[Spread, np.ndarray]:
    """The spread that a residual shows, and the inflation of its outliers."""
    rough = patch_errors(readings, level, before)
    # Outliers are judged against the bulk, which may be wider than `before` says.
    bulk = max(1.0, float(np.median(np.abs(rough.whitener()(residual)))) / MEDIAN_DEVIATION)
    spread = _likeliest_spread(readings, level, residual, rough.inflation(residual / bulk))
    return spread, patch_errors(readings, level, spread).inflation(residual)


def relative_misfit(readings: Readings, residual: np.ndarray, level: np.ndarray) -> float:
    """The median of the residual over the light."""
    scale = np.sqrt(level**2 + DIM_SIGMAS**2 * readings.variance)
    return float(np.median(np.abs(residual) / scale))
