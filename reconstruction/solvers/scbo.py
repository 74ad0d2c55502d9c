"""SCBO: the elastic-net objective, minimised by Bayesian optimisation over a few balls of dye.

Equation numbers are those of Cao et al., doi:10.1016/j.bspc.2026.110940. docs/methods/solvers.md
lists the departures.
"""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers.active_set import weighted_lasso
from fmtct.reconstruction.solvers.balls import Balls
from fmtct.reconstruction.solvers.bayesian_search import search
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import chance_gain, least_misfit
from fmtct.reconstruction.solvers.system import Solution, System
from fmtct.reconstruction.uptake.blob_fit import LOG_RADIUS
from fmtct.reconstruction.uptake.blobs import Blob

MAX_BALLS = 6
MAX_PASSES = 3  # of searching again, while that gains
FIRST_REACH_MM, LATER_REACH_MM = 3.0, 1.0  # of the trust region, as a search starts
UNITS = np.array([1, 1, 1, 0.5])  # of a step of the search: mm, and the log radius
SPLIT_MM = 1.5  # a smaller ball cannot stand for two sources
NEAR_MM = 8.0  # balls that are closer than this share their light, so they move together
EVALUATIONS_PER_BALL = 110  # in one search, for each ball that moves
NUDGE = 0.1  # in mm or in the log radius, to see how a ball's signal changes


class Objective:
    """Equation 5 for the balls' geometries, (balls, 4). Their amounts are solved inside.

    X is measured by its signal: a ball whose signal has the length t has ‖X‖₁ = t, and
    ‖X‖² = t² over its volume in mm³.
    """

    def __init__(self, system: System, dictionary: Dictionary) -> None:
        self.system, self.dictionary, self.balls = system, dictionary, Balls(system)
        self.chance_gain = chance_gain(system, least_misfit(system, dictionary))
        length = np.sqrt(self.chance_gain + system.data @ system.data)
        # αβ and α(1 - β). Heavier penalties pull the balls off the source, and swell them.
        self.l1, self.l2 = self.chance_gain / length / 2, 1 / length**2

    def fit(self, geometries: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective, and each ball's amount."""
        if not len(geometries):
            return self.system.misfit(self.system.data), np.zeros(0)
        signals, priors = self.balls.columns(geometries)
        lengths = np.linalg.norm(signals, axis=0) + 1e-300
        volumes_mm3 = 4 / 3 * np.pi * np.exp(3 * self.balls.as_seen(geometries)[:, 3])
        # The L2 term is a row of the fit for each ball.
        columns = np.vstack([signals / lengths, np.diag(np.sqrt(self.l2 / volumes_mm3))])
        target = np.pad(self.system.data, (0, len(geometries)))
        t = weighted_lasso(columns, target, np.full(len(geometries), self.l1))
        value = self.system.misfit(target - columns @ t) + self.l1 * t.sum() + priors.sum() / 2
        return float(value), t / lengths

    def __call__(self, geometries: np.ndarray) -> float:
        return self.fit(geometries)[0]


class BallSearch:
    """Moves balls downhill. `history` has the objective at every point that was tried."""

    def __init__(self, objective: Objective, seed: int) -> None:
        self.objective, self.rng = objective, np.random.default_rng(seed)
        self.history = [objective(np.zeros((0, 4)))]

    def move(
        self, balls: np.ndarray, group: tuple[int, ...], reach_mm: float
    ) -> tuple[float, np.ndarray]:
        """One search over the balls of the `group`: the least objective, and all balls there."""

        def placed(point: np.ndarray) -> np.ndarray:
            trial = balls.copy()
            trial[list(group)] += point.reshape(-1, 4) * UNITS
            return trial

        start, budget = np.zeros(4 * len(group)), EVALUATIONS_PER_BALL * len(group)
        points, values = search(
            lambda point: self.objective(placed(point)), start, reach_mm, budget, self.rng
        )
        self.history.extend(values.tolist())
        return values.min(), placed(points[values.argmin()])

    def settle(self, balls: np.ndarray, groups: set[tuple[int, ...]]) -> np.ndarray:
        """Search round each group of balls until that gains little, then drop the needless."""
        for group in sorted(groups):
            for _ in range(MAX_PASSES):
                before = self.objective(balls)
                value, balls = self.move(balls, group, LATER_REACH_MM)
                if before - value < self.objective.chance_gain / 2:
                    break
        return needed(self.objective, balls)


def solve(system: System, settings: Settings) -> Solution:
    """Add balls one at a time, while each lowers the objective by more than chance would."""
    system.geometry("scbo")
    objective = Objective(system, Dictionary.of(system, settings.device))
    searcher = BallSearch(objective, settings.seed)
    earlier = system.previous.balls if system.previous else []
    balls = needed(objective, np.reshape([ball.geometry for ball in earlier], (-1, 4)))
    balls = searcher.settle(balls, {with_neighbour(balls, index) for index in range(len(balls))})
    history = searcher.history.copy()  # without the searches for a ball that is then not added
    while (count := len(balls)) < MAX_BALLS:
        starts = one_more(objective, balls)
        trials = [searcher.move(each, with_neighbour(each, -1), FIRST_REACH_MM) for each in starts]
        value, trial = min(trials, key=itemgetter(0), default=(np.inf, balls))
        if objective(balls) - value < objective.chance_gain:
            break
        balls = searcher.settle(trial, {with_neighbour(trial, -1)})
        history = searcher.history.copy()
        if len(balls) <= count:
            break
    found = map(Blob, objective.fit(balls)[1], objective.balls.as_seen(balls))
    steps = np.minimum.accumulate(history).tolist()
    return Solution(np.zeros(system.matrix.shape[1]), steps, [b for b in found if b.amount > 0])


def with_neighbour(balls: np.ndarray, index: int) -> tuple[int, ...]:
    """A ball, and its nearest neighbour if that is near."""
    distances_mm = np.linalg.norm(balls[:, :3] - balls[index, :3], axis=1)
    return tuple(sorted(i for i in np.argsort(distances_mm)[:2] if distances_mm[i] < NEAR_MM))


def needed(objective: Objective, balls: np.ndarray) -> np.ndarray:
    """Without those that gain no more than chance would."""
    while len(balls):
        fewer = min((np.delete(balls, i, axis=0) for i in range(len(balls))), key=objective)
        if objective(fewer) - objective(balls) > objective.chance_gain:
            break
        balls = fewer
    return balls


def one_more(objective: Objective, balls: np.ndarray) -> Iterator[np.ndarray]:
    """Where searches may start: with a new ball where the residual points, or the widest halved."""
    # The old balls will move as well, so what their amounts and shifts could explain is left out.
    nudged = (balls[:, None] + NUDGE * np.eye(5, 4)).reshape(-1, 4)
    data, nodes_mm = objective.system.data, objective.system.geometry("scbo")[0]
    signals = objective.balls.columns(nudged)[0] if len(balls) else np.zeros((len(data), 0))
    scores = objective.dictionary.correlate_beyond(data, np.linalg.qr(signals)[0])
    if scores.max() ** 2 < objective.chance_gain:  # half of what it must gain, in the objective
        return
    yield np.vstack([balls, [*nodes_mm[scores.argmax()], LOG_RADIUS]])
    if len(balls) and balls[:, 3].max() > np.log(SPLIT_MM):
        widest = balls[:, 3].argmax()
        half = balls[widest] - (0, 0, 0, np.log(2))
        yield np.vstack([np.delete(balls, widest, axis=0), half, half])
