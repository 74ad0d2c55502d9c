"""The sparse pseudo-input Gaussian process (FITC): squared-exponential kernel, zero mean."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

JITTER = 1e-10
LENGTHS, NOISE_SHARES = (0.1, 100.0), (1e-9, 1.0)  # bounds, for inputs near 1
# The likelihood is far stiffer in the pseudo-inputs than in the logarithms of the rest.
INDUCING_STEP = 0.1


@dataclass(frozen=True)
class Prior:
    """Covariances are over the signal's variance, whose likeliest value has a closed form."""

    inducing: np.ndarray  # (m, dimensions), the pseudo-inputs
    lengths: np.ndarray  # (dimensions,)
    noise_share: float

    def kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(a / self.lengths, b / self.lengths, "sqeuclidean") / 2)

    def packed(self) -> np.ndarray:
        return np.append(self.inducing / INDUCING_STEP, np.log([*self.lengths, self.noise_share]))

    def unpacked(self, vector: np.ndarray) -> "Prior":
        inducing, logs = np.split(vector, [self.inducing.size])
        inducing = INDUCING_STEP * inducing.reshape(self.inducing.shape)
        return Prior(inducing, np.exp(logs[:-1]), np.exp(logs[-1]))


class Posterior:
    """The process, given `values`, (n,), at the `points` x, (n, dimensions).

    They are N(0, Q + Λ), with Q = Kxz Kzz⁻¹ Kzx for the pseudo-inputs z, and Λ = diag(K - Q) + σ²I.
    """

    def __init__(self, prior: Prior, points: np.ndarray, values: np.ndarray) -> None:
        self.prior, self.points, self.values = prior, points, values
        identity = np.eye(len(prior.inducing))
        self._kzz = prior.kernel(prior.inducing, prior.inducing)
        self._kzx = prior.kernel(prior.inducing, points)
        self._whiten = _inverse_root(self._kzz + JITTER * identity)
        self._v = self._whiten @ self._kzx  # Q = VᵀV
        self._diagonal = np.maximum(1 - np.sum(self._v**2, axis=0), 0) + prior.noise_share
        self._shrink = _inverse_root(identity + (self._v / self._diagonal) @ self._v.T)
        self._u = self._shrink @ (self._v / self._diagonal)  # (Q + Λ)⁻¹ = Λ⁻¹ - UᵀU
        self._weights = self._shrink.T @ (self._u @ values)
        self._alpha = (values - self._weights @ self._v) / self._diagonal  # (Q + Λ)⁻¹ values
        energy = self._alpha**2 @ self._diagonal + self._weights @ self._weights
        self.signal_variance = max(float(energy) / len(values), JITTER)

    def mean(self, points: np.ndarray) -> np.ndarray:
        return self._weights @ self._whiten @ self.prior.kernel(self.prior.inducing, points)

    def covariance(self, points: np.ndarray) -> np.ndarray:
        """K** - K*z Kzz⁻¹ Kz* + K*z (Kzz + Kzx Λ⁻¹ Kxz)⁻¹ Kz*, for the `points` *."""
        v = self._whiten @ self.prior.kernel(self.prior.inducing, points)
        w = self._shrink @ v
        return self.signal_variance * (self.prior.kernel(points, points) - v.T @ v + w.T @ w)

    def negative_log_likelihood(self) -> tuple[float, np.ndarray]:
        """Of the marginal likelihood, with its gradient in `Prior.packed`. Both cost O(nm²)."""
        prior, z, x, u = self.prior, self.prior.inducing, self.points, self._u
        log_determinant = np.log(self._diagonal).sum() - 2 * np.log(self._shrink.diagonal()).sum()
        value = (log_determinant + len(x) * (1 + np.log(2 * np.pi * self.signal_variance))) / 2
        # The differential is ½ tr(W d(Q + Λ)), with W = (Q + Λ)⁻¹ - ααᵀ. Λ cancels Q's diagonal.
        alpha, b = self._alpha / np.sqrt(self.signal_variance), self._whiten.T @ self._v
        w_diagonal = 1 / self._diagonal - np.sum(u**2, axis=0) - alpha**2
        bw = self._whiten.T @ (self._shrink.T @ u) - np.outer(b @ alpha, alpha) - b * w_diagonal
        # `by_` is a derivative with respect to what follows. ln k(z, x) = -Σ (z - x)² / 2 length².
        by_log_kzx, by_log_kzz = bw * self._kzx, -(bw @ b.T) * self._kzz / 2
        by_z, by_lengths = np.zeros(z.shape), np.zeros(z.shape[1])
        for by_log_k, others, sides in (by_log_kzx, x, 1), (by_log_kzz, z, 2):
            rows, mixed = by_log_k.sum(axis=1), by_log_k @ others
            by_z += sides * (mixed - rows[:, None] * z)
            by_lengths += rows @ z**2 - 2 * (z * mixed).sum(0) + by_log_k.sum(0) @ others**2
        by_kernel = np.vstack([INDUCING_STEP * by_z, by_lengths]) / prior.lengths**2
        return float(value), np.append(by_kernel, prior.noise_share * w_diagonal.sum() / 2)


def fit(start: Prior, points: np.ndarray, values: np.ndarray, evaluations: int) -> Posterior:
    """Move the pseudo-inputs and the kernel's parameters uphill in marginal likelihood."""
    bounds = np.log([LENGTHS] * len(start.lengths) + [NOISE_SHARES])
    found = minimize(
        lambda vector: Posterior(start.unpacked(vector), points, values).negative_log_likelihood(),
        start.packed(),
        jac=True,
        method="L-BFGS-B",
        bounds=np.vstack([np.tile([-np.inf, np.inf], (start.inducing.size, 1)), bounds]),
        options={"maxfun": evaluations},
    )
    return Posterior(start.unpacked(found.x), points, values)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """L⁻¹, where LLᵀ is the matrix."""
    return dtrtri(cholesky(matrix, lower=True, check_finite=False), lower=True)[0]
