"""A given number of blobs on top of the diffuse dye, fitted by Levenberg-Marquardt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from fmtct.reconstruction.inputs import Field
from fmtct.reconstruction.noise.whitening import Whitening
from fmtct.reconstruction.uptake.blobs import Blob, BlobLight, sample_points
from fmtct.reconstruction.uptake.levels import LevelProblem

# Radii from 0.4 to 4 mm lie within two standard deviations. Axes differ by up to about 2.5 times.
LOG_RADIUS, LOG_RADIUS_SPREAD = np.log(1.3), 0.56
STRAIN_SPREAD = 0.25
# These pull on nothing to speak of, but keep the covariance finite: log amount, then the centre.
LOOSE_SPREADS = np.array([10.0, 20.0, 20.0, 20.0])
OVERHANG_MM = 0.3  # how far a blob may reach out of the body at the cost of one standard deviation
MAX_STEPS = 25
TOLERANCE = 0.1  # in χ²
NUDGE = 1e-3  # for derivatives, in mm or in logarithms
LONGEST_STEPS = np.array([2.0] * 4 + [0.5] * 6)  # past these, the linearisation no longer holds


@dataclass(frozen=True)
class BlobFit:
    """The unknowns are each blob's log amount and geometry, then the log levels."""

    blobs: list[Blob]
    log_levels: np.ndarray
    cost: float  # χ² of the data and the priors
    residual: np.ndarray  # whitened
    jacobian: np.ndarray  # (rows, unknowns), whitened
    precision: np.ndarray  # of the unknowns
    descent: np.ndarray  # -½ of the cost's gradient

    @cached_property
    def covariance(self) -> np.ndarray:
        """Laplace's approximation."""
        return np.linalg.inv(self.precision)

    @property
    def parts(self) -> list[np.ndarray]:
        """The indices of each blob's unknowns, and last those of the levels."""
        ends = np.cumsum([1 + len(blob.geometry) for blob in self.blobs], dtype=int)
        return np.split(np.arange(len(self.descent)), ends)


@dataclass(frozen=True)
class BlobProblem:
    light: BlobLight
    levels: LevelProblem
    data: np.ndarray  # (readings,)
    whitening: Whitening
    outside_mm: Field  # positive outside the modelled body
    shows_size: bool  # if not, radii stay at their prior

    def fit(
        self, blobs: list[Blob], log_levels: np.ndarray, goal: float = np.inf, move: bool = True
    ) -> BlobFit:
        """Fit from a start. It gives up once a cost of `goal` is out of reach.

        Without `move`, only the amounts and the levels change.
        """
        best, damping = self._linearise(blobs, log_levels), 1e-4
        *of_blobs, of_levels = best.parts
        free = np.concatenate([*(part if move else part[:1] for part in of_blobs), of_levels])
        for _ in range(MAX_STEPS if blobs else 0):
            precision, descent = best.precision[np.ix_(free, free)], best.descent[free]
            step = np.zeros(len(best.descent))
            damped = precision + damping * np.diag(precision.diagonal())
            step[free] = np.linalg.solve(damped, descent)
            linear_gain = descent @ np.linalg.solve(precision, descent)
            if descent @ step[free] < TOLERANCE or best.cost - 2 * linear_gain > goal:
                break
            moved = list(map(_moved, best.blobs, (step[part] for part in of_blobs)))
            trial = self._linearise(moved, best.log_levels)
            if trial.cost < best.cost:
                best, damping = trial, damping / 10
            else:
                damping = max(10 * damping, 1e-3)
        return best

    def _linearise(self, blobs: list[Blob], log_levels: np.ndarray) -> BlobFit:
        """The blobs as they are, with the best levels for them: variable projection."""
        left = self.data - self.levels.light @ np.exp(log_levels)
        columns, prior_cost, pulls, precisions = [], 0.0, [], []
        for blob in blobs:
            nudged = blob.geometry + NUDGE * np.eye(len(blob.geometry) + 1, len(blob.geometry), -1)
            light, scores = blob.amount * self.light.signals(nudged), self._prior_scores(nudged)
            if not self.shows_size:
                light[:, 4] = light[:, 0]
            left = left - light[:, 0]
            columns += [light[:, :1], (light[:, 1:] - light[:, :1]) / NUDGE]
            slopes = (scores - scores[:, :1]) / NUDGE
            loose = np.pad(LOOSE_SPREADS**-2, (0, len(nudged) - 4))
            prior_cost += scores[:, 0] @ scores[:, 0]
            pulls.append(scores[:, 0] @ slopes)
            precisions.append(slopes.T @ slopes + np.diag(loose))
        whitened, prior = self.whitening(np.column_stack([left, *columns])), self.levels.prior
        log_levels, residual = self.levels.settle(log_levels, whitened[:, 0])
        jacobian = np.hstack([whitened[:, 1:], self.levels.whitened * np.exp(log_levels)])
        pulls.append(prior.precision @ (log_levels - prior.mean))
        return BlobFit(
            blobs,
            log_levels,
            float(residual @ residual + prior_cost + prior.cost(log_levels)),
            residual,
            jacobian,
            jacobian.T @ jacobian + block_diag(*precisions, prior.precision),
            residual @ jacobian - np.concatenate(pulls),
        )

    def _prior_scores(self, geometries: np.ndarray) -> np.ndarray:
        """Standard normal scores, (terms, k), of k geometries."""
        size = (geometries[:, 3:4] - LOG_RADIUS) / LOG_RADIUS_SPREAD
        overhang = np.maximum(self.outside_mm(sample_points(geometries)), 0) / OVERHANG_MM
        return np.hstack([size, geometries[:, 4:] / STRAIN_SPREAD, overhang]).T


def _moved(blob: Blob, step: np.ndarray) -> Blob:
    step = step / max(1, np.abs(step / LONGEST_STEPS[: len(step)]).max())
    return Blob(blob.amount * float(np.exp(step[0])), blob.geometry + step[1:])
