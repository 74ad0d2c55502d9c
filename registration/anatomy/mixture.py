"""The borders of the organs, moved to wherever the CT has contrast between them."""

from dataclasses import dataclass

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import blurred, grown, on_halved_grid
from fmtct.registration.anatomy.prior import ORGANS

ROUNDS = 5
COHESION = 4.0  # log odds that a voxel gains from having neighbours of its own kind
SOFT = (-250.0, 200.0)  # the grey values that soft tissue can have


@dataclass(frozen=True)
class SoftGrey:
    """The local grey value of soft tissue, clear of the blur of all else, on the halved grid."""

    grey: Volume
    weight: np.ndarray  # 1 amid soft tissue, 0 where there is none to measure

    @classmethod
    def of(cls, grey: Volume, soft: np.ndarray) -> "SoftGrey":
        clear = ~grown(~soft, 2)
        weight = blurred(clear, 1.5, halve=True)
        total = blurred(np.clip(grey.values, *SOFT) * clear, 1.5, halve=True)
        return cls(on_halved_grid(grey, total / (weight + 1e-6)), weight)

    def at(self, points_mm: np.ndarray) -> np.ndarray:
        """The values at those of the points, (n, 3), that lie amid soft tissue."""
        trusted = self.grey.holding(self.weight).sample(points_mm, order=0) > 0.5
        return self.grey.sample(points_mm[trusted], order=0)


def organ_shares(
    odds: np.ndarray, cells: np.ndarray, grey: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each of ORGANS, by mean-field EM.

    The grey level of each tissue is measured in this CT. Where they are alike, or the CT's own
    shading is larger than their differences, the evidence cancels and the prior stands.

    Args:
        odds: The prior's log odds against other tissue, (4, n).
        cells: A mask of the n cells.
        grey, weight: Those of `SoftGrey`, on the mask's grid.

    Returns:
        The probabilities, (4, *cells.shape), and each organ's contrast against other tissue, (4,),
        in units of the scatter of the grey values.
    """
    grey, weight = grey[cells], weight[cells]
    prior = np.vstack([odds, np.zeros_like(odds[:1])])
    lattice = np.zeros_like(cells)
    lattice[::2, ::2] = True  # a quarter of the cells gives the levels as well
    trusted = np.flatnonzero(lattice[cells] & (weight > 0.8))
    trusted = trusted[np.argsort(grey[trusted])]
    maps = np.zeros((len(prior), *cells.shape), np.float32)
    shares, cohesion, contrasts = _softmax(prior), np.zeros_like(prior), np.zeros(len(ORGANS))
    for turn in range(ROUNDS if len(trusted) > 100 else 0):
        if turn:
            maps[:, cells] = shares
            cohesion = COHESION * np.array([blurred(share, 1.2)[cells] for share in maps])
        levels, spread = _levels(grey[trusted], shares[:, trusted], first=not turn)
        squares = ((grey - levels[:, None]) / spread) ** 2
        squares[-2] = squares[-2:].min(axis=0)  # other tissue takes the nearer of its two levels
        # The log of Student's t with 7 degrees of freedom, which forgives a streak.
        shares = _softmax(prior + cohesion - 4 * np.log1p(squares[:-1] * weight / 4))
        contrasts = np.abs(levels[:-2, None] - levels[-2:]).min(axis=1) / spread
    maps[:, cells] = shares
    return maps[:-1], contrasts


def _levels(ranked: np.ndarray, shares: np.ndarray, first: bool) -> tuple[np.ndarray, np.float32]:
    """The grey level of each organ and two of other tissue, such as gut and muscle; the scatter."""
    # The stomach's shape may hold more liver than stomach, so it starts from its darker part.
    quantiles = [0.15 if first and name == "stomach" else 0.5 for name in ORGANS] + [0.25, 0.75]
    totals = np.cumsum(np.vstack([shares, shares[-1]]) ** 2, axis=1, dtype=float)
    ranks = [np.searchsorted(t, q * t[-1]) for t, q in zip(totals, quantiles, strict=True)]
    levels = ranked[ranks]
    strays = np.abs(ranked - levels[:, None])
    strays[-2] = strays[-2:].min(axis=0)
    # Wider than the noise, or EM would find tissues in it.
    return levels, np.float32(2.5 * np.median(np.choose(shares.argmax(axis=0), strays)) + 1)


def _softmax(log_odds: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(log_odds - log_odds.max(axis=0), -20))
    return odds / odds.sum(axis=0)
