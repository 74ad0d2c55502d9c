"""The animal's optics, its organs' places and the laser's offset, from the excitation light.

Gauss-Newton steps are taken on a coarse mesh, and the fine mesh corrects the coarse one's
predictions.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve, solve_triangular

from fmtct.reconstruction.forward.model import Forward
from fmtct.reconstruction.forward.readings import Readings
from fmtct.reconstruction.noise.error_model import (
    DIM_SIGMAS,
    Spread,
    learn_errors,
    patch_errors,
    relative_misfit,
)
from fmtct.reconstruction.optics import skin as skin_optics
from fmtct.reconstruction.optics.laser_search import search_offsets

GAIN_SPREAD = 0.05  # of a view's log gain: drift in power, and what lies under the spot
OFFSET_SPREAD_MM = 1.0  # of a laser, round where the search put it
OFFSET_STEP_MM = 0.5  # half the baseline of its derivative: a coarse mesh shows no less
LONG_PATH_ERROR = 0.3  # with a long free path, a smaller log gain is diffusion's own error
# The prior's width for a table that was measured, against that for literature values. Any wider,
# the fit would mostly take up the errors of diffusion.
MEASURED_WIDTH = 0.004
CONTRADICTION = 2.5  # how much better the free fit must be: diffusion's errors do not give so much
LONG_PATH_MISFIT = 0.15  # what diffusion leaves with a long free path, though the table is right
STEPS = 4
# At first the model may be decades off. Until this step the measured light sets the weights, and
# the coarse mesh needs no correction.
ROUGH_STEPS = 2
DIMMEST_SHARE = 10.0  # a reading this far below the model may be in a shadow, and weighs no more
# Diffusion's errors are alike over many readings, so they do not average out as noise would. A fit
# that took them for noise would chase them. This is added to each reading's relative error.
TEMPERING = 0.08
LONGEST_STEP = 1.5  # in any log factor of the tissues
FIRST_SPREAD = Spread(relative=0.2)  # until the fit is near enough for its residuals to tell
TINY = 1e-30


@dataclass(frozen=True)
class OpticsFit:
    """Arrays alone, so that it can be stored.

    factors      of the tissue model.
    shift        the scores of the organs' shift.
    offsets_mm   (lasers, 2), aside and up, and their `offset_errors_mm`.
    prior_width  1 for literature values, and far less for a measured table that stood.
    error_modes  (factors + shift + views + 1, modes): of the factors, the shift, the views' log
                 gains and the camera's. Each column is one independent standard deviation, and
                 only the last `len(shift)` columns move the organs.
    lasers       (nodes, views), the beams' fluence on the fine mesh.
    gains        (views, patches), from modelled flux to the camera's signal.
    view_gains   (views,), the part of them that is each view's own.
    predicted    the excitation readings.
    misfits      the median relative residual, step by step. Empty without readings.
    """

    factors: np.ndarray
    shift: np.ndarray
    offsets_mm: np.ndarray
    offset_errors_mm: np.ndarray
    prior_width: float
    error_modes: np.ndarray
    lasers: np.ndarray
    gains: np.ndarray
    view_gains: np.ndarray
    predicted: np.ndarray
    misfits: list[float]

    @property
    def shift_root(self) -> np.ndarray:
        """The square matrix from standard normal scores to errors of `shift`."""
        first, size = len(self.factors), len(self.shift)
        return self.error_modes[first : first + size, self.error_modes.shape[1] - size :]


def gain_derivatives(readings: Readings, views: int) -> np.ndarray:
    """Of each log reading, by the views' log gains and the camera's."""
    return np.c_[np.eye(views), np.ones(views)].astype(np.float32)[readings.view]


def fit_optics(coarse: Forward, fine: Forward, readings: Readings) -> OpticsFit:
    """Without readings, this gives the prior. A measured table stands unless it is refuted."""
    free = _GaussNewton(coarse, fine, readings, 1).run()
    if not coarse.experiment.tissues.prior.measured or not free.misfits:
        return free
    held = _GaussNewton(coarse, fine, readings, MEASURED_WIDTH).run()
    excused = max(CONTRADICTION * free.misfits[-1], LONG_PATH_MISFIT * fine.experiment.long_path)
    return free if held.misfits[-1] > excused else held


class _GaussNewton:
    """`flux` is always the modelled light that leaves each patch in each view, (patches, views)."""

    def __init__(self, coarse: Forward, fine: Forward, readings: Readings, width: float) -> None:
        self._coarse, self._fine, self._readings, self._width = coarse, fine, readings, width
        self._experiment = experiment = fine.experiment
        views, lasers = experiment.laser_of_view.shape
        sizes = experiment.tissues.size, experiment.organs.size, views, 1, 2 * lasers, 3
        self._unknowns = np.zeros(sum(sizes))
        # These are views of the unknowns, and change with them.
        self._factors, self._shift, self._gains, self._scale, self._aim_mm, self._skin_terms = (
            np.split(self._unknowns, np.cumsum(sizes)[:-1])
        )
        self._searched_mm = np.zeros((lasers, 2))
        covariance = experiment.tissues.prior_covariance(coarse.mesh) * width**2
        self._tissue_precision = np.linalg.inv(covariance)
        self._precision = self._prior()
        self._skin = skin_optics.SkinOptics(experiment, readings)
        self._spread, self._inflation = FIRST_SPREAD, np.ones(len(readings.values))
        self._misfits: list[float] = []

    @property
    def _offsets_mm(self) -> np.ndarray:
        return self._searched_mm + self._aim_mm.reshape(-1, 2)

    def run(self) -> OpticsFit:
        readings, correction = self._readings, np.ones(1)
        with ThreadPoolExecutor(1) as pool:
            for step in range(STEPS if len(readings.values) else 0):
                fine_fields = pool.submit(self._fine_fields) if step == ROUGH_STEPS else None
                flux, by_tissue, by_offset = self._linearise(search=step == 0)
                if fine_fields:
                    correction = self._flux(fine_fields.result()) / flux
                self._step(step, flux * correction, by_tissue, by_offset)
            fine_fields = pool.submit(self._fine_fields)
            return self._outcome(self._error_modes(), fine_fields.result())

    def _linearise(self, search: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coarse mesh's flux, and each log reading's derivatives by tissue and by offset."""
        readings, coarse = self._readings, self._coarse.shifted(self._shift)
        solver = coarse.solver(self._factors, "excitation")
        adjoints = coarse.patch_fields(solver)
        if search:
            self._searched_mm = search_offsets(coarse, adjoints, readings)
        fields = coarse.laser_fields(solver, self._offsets_mm)
        flux = np.maximum(coarse.detectors @ fields, TINY)
        by_tissue = coarse.derivatives(self._factors, "excitation", adjoints, fields, readings)
        own = flux[readings.patch, readings.view, None].astype(np.float32)
        return flux, by_tissue / own, self._by_offset(adjoints) / own

    def _by_offset(self, adjoints: np.ndarray) -> np.ndarray:
        """Of each reading by each laser's offset, (readings, 2 × lasers): central differences."""
        readings, lasers = self._readings, self._experiment.laser_of_view
        slopes = np.zeros((len(readings.view), lasers.shape[1], 2), np.float32)
        for axis, step_mm in enumerate(OFFSET_STEP_MM * np.eye(2) if lasers.size else []):
            ahead = self._coarse.beam_loads(self._offsets_mm + step_mm)
            behind = self._coarse.beam_loads(self._offsets_mm - step_mm)
            change = ((ahead - behind).T @ adjoints)[readings.view, readings.patch]
            slopes[..., axis] = change[:, None] * lasers[readings.view] / (2 * OFFSET_STEP_MM)
        return slopes.reshape(len(slopes), -1)

    def _step(
        self, step: int, flux: np.ndarray, by_tissue: np.ndarray, by_offset: np.ndarray
    ) -> None:
        readings, level = self._readings, np.abs(self._readings.values)
        if step == 0:
            ratios = (level / self._predict(flux))[level >= np.median(level)]
            self._scale += np.log(np.median(ratios) + TINY)
        predicted, near = self._predict(flux), step >= ROUGH_STEPS
        level = predicted if near else np.maximum(level, predicted / DIMMEST_SHARE)
        residual, slope = self._compare(predicted, level, learn=near)
        tempered = replace(self._spread, relative=np.hypot(self._spread.relative, TEMPERING))
        whiten = patch_errors(readings, level, tempered, self._inflation).whitener()
        by_gain = gain_derivatives(readings, len(self._gains))
        by_unknown = np.hstack([by_tissue, by_gain, by_offset, self._skin.terms(flux)], dtype="f4")
        jacobian, prior = whiten.scaled(slope)(by_unknown), self._prior()
        self._precision = jacobian.T @ jacobian + prior
        self._precision[np.diag_indices_from(prior)] *= 1 + 1e-6  # for single precision's rounding
        pull = whiten(residual).astype(np.float32) @ jacobian - prior @ self._unknowns
        change = cho_solve(cho_factor(self._precision), pull)
        self._unknowns += change / max(1, np.abs(change[: len(self._factors)]).max() / LONGEST_STEP)

    def _outcome(self, modes: np.ndarray, fields: np.ndarray) -> OpticsFit:
        experiment, readings = self._experiment, self._readings
        by_patch, predicted = np.ones(len(experiment.patches.normals)), readings.values
        if self._misfits:
            predicted = self._predict(self._flux(fields))
            by_patch = self._born_gains(predicted)
        log_gains = self._gains.copy()
        if experiment.long_path:
            log_gains *= log_gains**2 / (log_gains**2 + LONG_PATH_ERROR**2)
        lasers_from = len(modes) - len(self._skin_terms) - len(self._aim_mm)
        aim_modes = modes[lasers_from:][: len(self._aim_mm)]
        return OpticsFit(
            factors=self._factors,
            shift=self._shift,
            offsets_mm=self._offsets_mm,
            offset_errors_mm=np.linalg.norm(aim_modes, axis=1).reshape(-1, 2),
            prior_width=self._width,
            error_modes=modes[:lasers_from].astype(np.float32),
            lasers=fields,
            gains=np.outer(np.exp(log_gains + self._scale), by_patch),
            view_gains=np.exp(self._gains),
            predicted=predicted * by_patch[readings.patch],
            misfits=self._misfits,
        )

    def _born_gains(self, predicted: np.ndarray) -> np.ndarray:
        """The Born ratio, less its noise: what a patch does to the laser's light in all views."""
        residual, _ = self._compare(predicted, predicted, learn=True)
        errors = patch_errors(self._readings, predicted, self._spread, self._inflation)
        scores = errors.patch_estimates(residual, len(self._experiment.patches.normals))
        return np.exp(self._spread.patch * scores)

    def _error_modes(self) -> np.ndarray:
        """The errors that a prior held too tight passes on, then a root of the covariance.

        The root is triangular with the shift ordered last, so no other column moves the organs.
        """
        shift = len(self._factors) + np.arange(len(self._shift))
        order = np.r_[np.setdiff1d(np.arange(len(self._unknowns)), shift), shift]
        lower = np.linalg.cholesky(self._precision[np.ix_(order, order)])
        root = solve_triangular(lower, np.eye(len(lower)), lower=True).T[np.argsort(order)]
        pulls = self._tissue_precision @ self._experiment.tissues.unfitted_modes() * self._width
        others = root[:, : len(root) - len(shift)]
        return np.hstack([others @ (others[: len(pulls)].T @ pulls), root])

    def _compare(
        self, predicted: np.ndarray, level: np.ndarray, learn: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        readings = self._readings
        residual, slope = _log_like_residual(readings, predicted, level)
        self._misfits.append(relative_misfit(readings, residual, level))
        if learn:
            self._spread, self._inflation = learn_errors(readings, level, residual, self._spread)
        return residual, slope

    def _prior(self) -> np.ndarray:
        """The unknowns' precision. A gain's prior widens with it: its beam may have met tape."""
        others = np.r_[
            np.ones(len(self._shift)),
            1 / (GAIN_SPREAD**2 + self._gains**2 / 4),
            1e-6 if len(self._readings.values) else 1e6,  # the scale is free, or else 1
            np.full(len(self._aim_mm), OFFSET_SPREAD_MM**-2),
            skin_optics.PRIOR_SPREAD**-2,
        ]
        return block_diag(self._tissue_precision, np.diag(others))

    def _predict(self, flux: np.ndarray) -> np.ndarray:
        view, patch = self._readings.view, self._readings.patch
        by_skin = self._skin.gains(flux, skin_optics.PRIOR_MEAN + self._skin_terms)
        return flux[patch, view] * by_skin * np.exp(self._gains + self._scale)[view]

    def _fine_fields(self) -> np.ndarray:
        fine = self._fine.shifted(self._shift)
        return fine.laser_fields(fine.solver(self._factors, "excitation"), self._offsets_mm)

    def _flux(self, fine_fields: np.ndarray) -> np.ndarray:
        return np.maximum(self._fine.detectors @ fine_fields, TINY)


def _log_like_residual(
    readings: Readings, predicted: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Measured less predicted, and its slope against the log prediction.

    Light falls exponentially with the optics, so the difference is taken between logarithms, which
    turn linear where the noise takes over. It is the plain difference for readings near `level`.
    """
    knee = DIM_SIGMAS * np.sqrt(readings.variance) + TINY
    scale = np.hypot(knee, level)
    residual = scale * (np.arcsinh(readings.values / knee) - np.arcsinh(predicted / knee))
    return residual, scale * predicted / np.hypot(knee, predicted)
