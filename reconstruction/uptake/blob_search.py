"""`auto`'s sources: how many the data support, and of what shape.

A greedy search over fits, each of which pays a penalty in χ² for its parameters.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from fmtct.reconstruction.light_model import LightModel
from fmtct.reconstruction.uptake.blob_fit import LOG_RADIUS, BlobFit, BlobProblem
from fmtct.reconstruction.uptake.blobs import Blob
from fmtct.reconstruction.uptake.method import CompactDye

# Noise alone gives the best of all places a gain of about 20, and the best of all shapes 11 one
# time in twenty.
SOURCE_PENALTY = 45.0
# Beside a source at most this many times as bright, the question is only how the light is parted.
# That costs less where the optics were measured. In an animal, their errors look like a twin.
TWIN_RATIO, TWIN_PENALTY = 3.0, 20.0
# The model's errors in the light of a bright source look like a faint one. Below this share of the
# brightest, a source's penalty grows as it fades, up to so many times.
FAINT_SHARE, FAINT_FACTOR = 0.2, 3.0
SHAPE_PENALTY = 12.0
MAX_BLOBS = 8
# A body wider than a 0.5 mL tumour is no compact source, and is left to the texture.
LARGEST_RADIUS_MM, NO_SOURCE_PENALTY = 5.0, 500.0
NEAR_MM = 7.0  # two blobs closer than this might be one
TOUCHING = 0.8  # of the sum of two radii: closer than this, two blobs are one
HELD_PRECISION = 1e6  # of a log level that may not change
SHORTLIST = 48  # places for a new blob that are weighed exactly
# A change is not tried if, to first order, it misses its penalty by more than these factors.
ADDITION_MARGIN, REMOVAL_MARGIN = 4.0, 20.0


class BlobSearch:
    grain_mm = 0.0

    def __init__(self, light: LightModel) -> None:
        # The nodes at which a new blob may start.
        self._candidates = light.fine.locator.nearest(light.coarse.mesh.nodes_mm)
        self._optics_measured = light.fine.experiment.tissues.prior.measured

    def start(self, problem: BlobProblem, fit: BlobFit) -> BlobFit:
        """One blob, on trial. Without it, a bead would pass for a bright, uneven organ.

        It is first placed with the levels held low, or the organ round it could crowd it out.
        """
        prior = problem.levels.prior
        rigid = replace(prior, precision=HELD_PRECISION * np.eye(len(prior.mean)))
        held = replace(problem, levels=replace(problem.levels, prior=rigid))
        placed = held.fit([self._best_addition(held, held.fit([], prior.mean))[1]], prior.mean)
        return problem.fit(placed.blobs, prior.mean)

    def refine(self, problem: BlobProblem, fit: BlobFit) -> BlobFit:
        """Add, drop, stretch, split and merge blobs while that pays."""
        best = problem.fit(fit.blobs, fit.log_levels)
        for _ in range(3 * MAX_BLOBS):
            if (better := self._improved(problem, best)) is None:
                break
            best = better
        return best

    def outcome(self, problem: BlobProblem, fit: BlobFit) -> tuple[list[Blob], CompactDye]:
        return fit.blobs, CompactDye(fit.blobs, np.zeros(len(problem.light.mesh.nodes_mm)), [])

    def _improved(self, problem: BlobProblem, fit: BlobFit) -> BlobFit | None:
        # Where the fit is worse than the errors explain, a gain means less.
        unit = max(1.0, float(fit.residual @ fit.residual) / len(problem.data))
        goal = fit.cost + unit * (self._penalty(fit.blobs) - 1)
        for start in self._changes(problem, fit, unit * SOURCE_PENALTY):
            trial = problem.fit(start, fit.log_levels, goal - unit * self._penalty(start))
            if _apart(trial.blobs) and trial.cost + unit * self._penalty(trial.blobs) < goal:
                return trial
        return None

    def _changes(self, problem: BlobProblem, fit: BlobFit, penalty: float) -> Iterator[list[Blob]]:
        """Starting points one step from a fit, the simplifications first."""
        blobs = fit.blobs

        def without(*indices: int) -> list[Blob]:
            return [blob for index, blob in enumerate(blobs) if index not in indices]

        losses = _losses_without(fit)
        for index in np.argsort(losses):
            if losses[index] < REMOVAL_MARGIN * penalty:
                yield without(index)
        for first, second in combinations(range(len(blobs)), 2):
            if blobs[first].distance_mm(blobs[second]) < NEAR_MM:
                yield [*without(first, second), _merged(blobs[first], blobs[second])]
        if len(blobs) < MAX_BLOBS:
            gain, new = self._best_addition(problem, fit)
            if gain > penalty / ADDITION_MARGIN:
                yield [*blobs, new]
        for index, blob in enumerate(blobs):
            if blob.is_sphere:
                yield [*without(index), blob.free_in_shape()]
            else:
                yield [*without(index), Blob(blob.amount, blob.geometry[:4])]
                if len(blobs) < MAX_BLOBS:
                    yield [*without(index), *_halves(blob)]

    def _best_addition(self, problem: BlobProblem, fit: BlobFit) -> tuple[float, Blob]:
        """The node whose light is most like the residual, and the χ² that it gains at least."""
        matrix, whitening = problem.light.matrix.at(self._candidates), problem.whitening
        pull = matrix.correlate(whitening.transposed(fit.residual))
        likely = np.argsort(-pull / (matrix.column_norms(whitening.weights) + 1e-300))[:SHORTLIST]
        columns = whitening(matrix.at(likely).dense()).astype(float)
        lengths = np.linalg.norm(columns, axis=0) + 1e-300
        scores = np.maximum(fit.residual @ columns / lengths, 1e-6)
        best = scores.argmax()
        centre_mm = problem.light.mesh.nodes_mm[self._candidates[likely[best]]]
        new = Blob.sphere(scores[best] / lengths[best], centre_mm, np.exp(LOG_RADIUS))
        return scores[best] ** 2, new

    def _penalty(self, blobs: list[Blob]) -> float:
        penalty = SHAPE_PENALTY * sum(not blob.is_sphere for blob in blobs)
        penalty += NO_SOURCE_PENALTY * sum(blob.radius_mm > LARGEST_RADIUS_MM for blob in blobs)
        ranked = sorted(blobs, key=lambda blob: -blob.amount)
        for rank, blob in enumerate(ranked):
            twin = self._optics_measured and any(
                blob.distance_mm(other) < NEAR_MM and other.amount < TWIN_RATIO * blob.amount
                for other in ranked[:rank]
            )
            faintness = np.clip(FAINT_SHARE * ranked[0].amount / blob.amount, 1, FAINT_FACTOR)
            penalty += TWIN_PENALTY if twin else SOURCE_PENALTY * faintness
        return penalty


def _apart(blobs: list[Blob]) -> bool:
    return all(
        a.distance_mm(b) > TOUCHING * (a.radius_mm + b.radius_mm) for a, b in combinations(blobs, 2)
    )


def _losses_without(fit: BlobFit) -> np.ndarray:
    """What χ² loses with each blob, if the levels and the other blobs' amounts may change."""
    linear = np.r_[[part[0] for part in fit.parts[:-1]], fit.parts[-1]].astype(int)
    return 1 / np.linalg.inv(fit.precision[np.ix_(linear, linear)]).diagonal()[: len(fit.blobs)]


def _merged(first: Blob, second: Blob) -> Blob:
    amounts = [first.amount, second.amount]
    centre_mm = np.average([first.centre_mm, second.centre_mm], axis=0, weights=amounts)
    return Blob.sphere(sum(amounts), centre_mm, np.exp(LOG_RADIUS)).free_in_shape()


def _halves(blob: Blob) -> list[Blob]:
    """Two spheres with the blob's spread along its longest axis."""
    radii_mm, axes = np.linalg.eigh(blob.stretch_mm)
    offset_mm = axes[:, 2] * np.sqrt((radii_mm[2] ** 2 - radii_mm[0] ** 2) / 5)
    centres_mm = blob.centre_mm - offset_mm, blob.centre_mm + offset_mm
    return [Blob.sphere(blob.amount / 2, centre_mm, radii_mm[0]) for centre_mm in centres_mm]
