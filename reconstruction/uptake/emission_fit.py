"""The dye, and the part of the light model that depends on where it is.

Model errors grow with the light, texture with the levels, and the Monte Carlo correction starts
from the sources. So the two are fitted in turn. Each round is a Gauss-Newton step in the texture,
the organs' shift and the model's relative errors. These are linearised into patterns of the
whitening, so the method that looks for sources has them all marginalised out.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fmtct.reconstruction.light_model import LightModel
from fmtct.reconstruction.noise.error_model import (
    Spread,
    learn_errors,
    patch_errors,
    relative_misfit,
)
from fmtct.reconstruction.noise.uncertainty import born_errors, skin_waves, view_errors
from fmtct.reconstruction.noise.whitening import Whitening
from fmtct.reconstruction.optics import skin as skin_optics
from fmtct.reconstruction.optics.fit import TINY, OpticsFit
from fmtct.reconstruction.uptake.blob_fit import BlobFit, BlobProblem
from fmtct.reconstruction.uptake.blobs import Blob
from fmtct.reconstruction.uptake.diffuse import DiffuseDye
from fmtct.reconstruction.uptake.emission import EmissionModel
from fmtct.reconstruction.uptake.levels import LevelPrior, LevelProblem
from fmtct.reconstruction.uptake.method import Method

MIN_ROUNDS, MAX_ROUNDS = 3, 5
SETTLED_MM = 0.3  # the Monte Carlo correction round a source holds after it has moved this far
MOVED_MM = 1.5  # further off, it counts as another source
# Errors that the data size and no physics explains: the least size, a cautious start, the most.
UNEXPLAINED = ("views", "waves")
LEAST_SIZE, FIRST_SIZE, MOST_SIZE = 0.02, 0.1, 0.5
LONGEST_TEXTURE_STEP = 2.5  # in g, at any knot
LARGEST_LOG_GAIN = 1.0


class EmissionFit:
    """After `run`, `fit` solves `problem`, and `predicted` is the light of the dye that it found.

    `dye` has the texture and the shift, and `misfits` the median relative residual of each round.
    """

    problem: BlobProblem
    fit: BlobFit
    predicted: np.ndarray

    def __init__(self, light: LightModel, optics: OpticsFit, seed: int) -> None:
        self.model, self._optics = EmissionModel(light, optics, seed), optics
        self._readings, experiment = light.fluorescence, light.fine.experiment
        self.dye = DiffuseDye.even(self.model.fine, optics.shift)
        self.shift_root = optics.shift_root
        self.misfits: list[float] = []
        self._skin = skin_optics.SkinOptics(experiment, self._readings)
        # From outside, a sphere looks like a point. Only light from two sides tells them apart.
        self._shows_size = bool(np.ptp(optics.lasers, axis=1).any()) and not experiment.long_path
        self._spread, self._sizes = Spread(), dict.fromkeys(UNEXPLAINED, FIRST_SIZE)
        # Patterns of relative error, of unit size, and the sum of those that the model holds.
        self._relative = {"waves": skin_waves(experiment.patches)[self._readings.patch]}
        self._log_gains = np.zeros(len(self._readings.view))
        self._shift_scores = np.zeros(len(optics.shift))
        self._weighed: list[Blob] = []  # the blobs that the optics' errors were worked out for

    @property
    def levels(self) -> np.ndarray:
        """Those of the tissues and the skin."""
        return np.exp(self.fit.log_levels[:-1])

    @property
    def view_error(self) -> float:
        """How far the model errs in the light that each view gives each source, as a share."""
        return self._sizes["views"]

    @property
    def smooth_error(self) -> float:
        """How far it errs in ways that vary smoothly over the skin, as a share."""
        return self._sizes["waves"]

    def run(self, method: Method) -> "EmissionFit":
        self._start(method)
        traced: list[Blob] = []
        for done in range(MAX_ROUNDS):
            settled = _same_places(self.fit.blobs, traced)
            if done >= MIN_ROUNDS and settled:
                break
            left = self._take_step()
            if done and not settled:
                traced = _halfway(self.fit.blobs, traced)
                self.model.trace(traced)
            self._linearise(left)
            self._pose_problem(protected=self.fit.blobs)
            self.fit = method.refine(self.problem, self.fit)
        self._pose_problem(protected=[])
        self.fit = self.problem.fit(self.fit.blobs, self.fit.log_levels, move=not method.grain_mm)
        self._take_step()
        return self

    def _start(self, method: Method) -> None:
        """With no texture, and errors in proportion to the measured light."""
        self._level_light = self.model.level_light(self.dye)
        measured = np.abs(self._readings.values)
        # The levels' prior lies a decade below those at which each would explain all the light.
        totals = self._level_light[:, :-1].sum(), self._level_light[:, -1].sum()
        body, leak = measured.sum() / 10 / np.maximum(totals, TINY) + TINY
        levels = body * self.dye.usual_levels
        self._level_prior = LevelPrior.of(levels, self.dye.level_spreads, leak)
        self._by_dye: dict[str, np.ndarray] = {}
        self._held = np.zeros(len(measured))

        def fit_levels(light: np.ndarray, log_levels: np.ndarray) -> BlobFit:
            self._dye_light = light
            self._local = patch_errors(self._readings, light, self._spread).whitener()
            self._pose_problem(protected=[])
            return self.problem.fit([], log_levels)

        # Weights from the measured light favour its low readings, so a second pass has the model's.
        rough = fit_levels(measured, self._level_prior.mean)
        even = self._level_light @ np.exp(rough.log_levels)
        even *= measured.sum() / max(even.sum(), TINY)
        sourceless = fit_levels(np.maximum(even, measured / 2), rough.log_levels)
        self.fit = method.start(self.problem, sourceless)

    def _take_step(self) -> np.ndarray:
        """Adopt what the last fit says of the patterns. Give the residual that none explains."""
        problem, fit = self.problem, self.fit
        scores = problem.whitening.amounts(fit.residual.astype(np.float32))
        changes = {name: self._patterns[name] @ own for name, own in scores.items()}
        light = problem.light.each(fit.blobs).sum(axis=1)
        light += self._level_light @ np.exp(fit.log_levels)
        left = problem.data - light - sum(changes.values())
        logs = {
            name: self._sizes.get(name, 1) * (unit @ scores[name])
            for name, unit in self._relative.items()
        }
        unexplained = sum(logs.get(name, 0) for name in UNEXPLAINED)
        self.predicted = (self._readings.values - left) * np.exp(-unexplained)
        if self._by_dye:
            self._log_gains = np.clip(sum(logs.values()), -LARGEST_LOG_GAIN, LARGEST_LOG_GAIN)
            self._shift_scores, step = scores["shift"], scores["texture"] - self.dye.texture
            step /= max(1, np.abs(self.dye.texture_root @ step).max() / LONGEST_TEXTURE_STEP)
            shift = self._optics.shift + self.shift_root @ self._shift_scores
            self.dye = self.dye.changed(self.dye.texture + step, shift)
        for name in self._sizes.keys() & scores.keys():
            size = self._sizes[name] * problem.whitening.likely_size(name, scores[name])
            self._sizes[name] = float(np.clip(size, LEAST_SIZE, MOST_SIZE))
        return left

    def _linearise(self, left: np.ndarray) -> None:
        """The light and its errors, round the dye as it now stands."""
        model, readings, blobs, dye = self.model, self._readings, self.fit.blobs, self.dye
        nodal = model.blob_light.nodal_amounts(blobs) + dye.unit_amounts @ self.levels
        flux = model.matrix.flux(nodal / nodal.max())
        model.gains = self._skin.gains(flux, skin_optics.PRIOR_MEAN) * np.exp(self._log_gains)
        # The optics' errors change little once the blobs are in place, and cost most.
        renew = len(self.misfits) < 2 or not _same_places(blobs, self._weighed, MOVED_MM)
        with ThreadPoolExecutor(1) as pool:
            by_dye = pool.submit(self._dye_patterns)
            self._level_light, each = model.level_light(dye), model.blob_light.each(blobs)
            self._dye_light = each.sum(axis=1) + self._level_light[:, :-1] @ self.levels + TINY
            self._learn_local_errors(left)
            weights = self._dye_light * self._local.weights
            if renew:
                self._weighed = blobs
                self._relative |= model.optics_errors.patterns(model.pools @ nodal, weights)
        shares = each / self._dye_light[:, None]
        self._relative |= {
            "views": view_errors(readings, shares, weights),
            "skin": self._skin.terms(flux) * skin_optics.PRIOR_SPREAD,
            "born": born_errors(self._optics.gains, readings, model.born, shares.sum(axis=1)),
        }
        self._by_dye = by_dye.result()
        self._held = self._by_dye["texture"] @ dye.texture.astype(np.float32)
        self._held += self._by_dye["shift"] @ self._shift_scores

    def _dye_patterns(self) -> dict[str, np.ndarray]:
        """What each score of the texture and of the shift adds to the readings."""
        light, dye = self.model.smooth_light, self.dye
        return {
            "texture": light(dye.by_knot(self.levels)) @ dye.texture_root,
            "shift": light(dye.by_shift(self.levels)) @ self.shift_root,
        }

    def _learn_local_errors(self, left: np.ndarray) -> None:
        readings = self._readings
        level = self._dye_light + self.model.transmitted * np.exp(self.fit.log_levels[-1])
        if not self.misfits:  # these sources may be wrong, and their light no guide to the errors
            level = np.maximum(level, np.abs(readings.values) / 2)
        self.misfits.append(relative_misfit(readings, left, level))
        self._spread, inflation = learn_errors(readings, level, left, self._spread)
        self._local = patch_errors(readings, level, self._spread, inflation).whitener()

    def _pose_problem(self, protected: list[Blob]) -> None:
        """The patterns lose what only scales a `protected` blob, or they could explain it away."""
        light = self.model.blob_light
        each = light.each(protected).astype(np.float32)
        in_proportion = self._dye_light[:, None].astype(np.float32)
        # The best factor on each blob's light, for a relative error of the blobs' light.
        scaling = self._local.transposed(np.linalg.pinv(self._local(each)).T).T * each.sum(axis=1)

        def pattern(relative: np.ndarray) -> np.ndarray:
            relative = relative.astype(np.float32, copy=False)
            return in_proportion * relative - each @ (scaling @ relative)

        self._patterns = {
            name: self._sizes.get(name, 1) * pattern(unit) for name, unit in self._relative.items()
        }
        for name, by_dye in self._by_dye.items():
            self._patterns[name] = self._patterns.get(name, 0) + by_dye
        # What the model holds of each pattern counts against its prior, so it joins the data.
        data = self._readings.values + self._held + pattern(self._log_gains[:, None])[:, 0]
        whitening = Whitening.of(self._local, self._patterns)
        levels = LevelProblem(self._level_light, whitening(self._level_light), self._level_prior)
        outside_mm = self.model.fine.experiment.body.outside_mm
        self.problem = BlobProblem(light, levels, data, whitening, outside_mm, self._shows_size)


def _halfway(blobs: list[Blob], before: list[Blob]) -> list[Blob]:
    """A correction that is traced to one side of a source pushes the fit to the other."""
    if not _same_places(blobs, before, MOVED_MM):
        return blobs
    nearest = [min(before, key=blob.distance_mm) for blob in blobs]
    return [
        blob.at((blob.centre_mm + other.centre_mm) / 2)
        for blob, other in zip(blobs, nearest, strict=True)
    ]


def _same_places(blobs: list[Blob], before: list[Blob], within_mm: float = SETTLED_MM) -> bool:
    return len(blobs) == len(before) and all(
        min(map(blob.distance_mm, before)) < within_mm for blob in blobs
    )
