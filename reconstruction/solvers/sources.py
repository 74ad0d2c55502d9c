"""Sources picked out of a solution: its peaks and its balls, where the data need them."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist, squareform

from fmtct.reconstruction.outputs import Source
from fmtct.reconstruction.solvers.active_set import nonnegative_fit
from fmtct.reconstruction.solvers.balls import Balls
from fmtct.reconstruction.solvers.noise import chance_gain
from fmtct.reconstruction.solvers.system import Solution, System
from fmtct.reconstruction.uptake.blobs import Blob

# Sparse solvers draw one body as several spikes, so centres closer than this are one source.
RESOLUTION_MM = 3.0
ECHO_MM = 6.0  # within this of a source, dye that the data do not need is an echo of it
MAX_PEAKS, MAX_SOURCES = 200, 30
SHIFT_NODES = 20  # those nearest to a source's centre, onto which it may shift
MISFIT_SHARE = 0.5  # a source must explain this much of what all sources leave unexplained


@dataclass(frozen=True)
class Cluster:
    """Nodes and balls that count as one body of dye."""

    amount: float
    centre_mm: np.ndarray  # of mass
    signal: np.ndarray  # (rows,)
    nodes: list[int] = field(default_factory=list)
    balls: list[Blob] = field(default_factory=list)

    def __add__(self, other: "Cluster") -> "Cluster":
        amount = self.amount + other.amount
        return Cluster(
            amount,
            (self.amount * self.centre_mm + other.amount * other.centre_mm) / amount,
            self.signal + other.signal,
            self.nodes + other.nodes,
            self.balls + other.balls,
        )


def pick_sources(system: System, solution: Solution) -> list[Source]:
    """The sources that the data support, largest amount first."""
    volumes_mm3 = system.geometry("picking sources")[1]

    def volume_mm3(cluster: Cluster) -> float:
        """Above half the maximum. For balls, that of one with the same second moment."""
        if not cluster.balls:
            values = solution.nodal_yield[cluster.nodes]
            return float(volumes_mm3[cluster.nodes][values >= values.max() / 2].sum())
        amounts = [ball.amount for ball in cluster.balls]
        centres_mm = np.array([ball.centre_mm for ball in cluster.balls])
        offsets_mm = centres_mm - np.average(centres_mm, 0, amounts)
        # A ball's mean squared distance from its centre is ⅗ radius².
        squares = [ball.radius_mm**2 for ball in cluster.balls] + 5 / 3 * (offsets_mm**2).sum(1)
        return float(4 / 3 * np.pi * np.average(squares, weights=amounts) ** 1.5)

    return [
        Source(cluster.centre_mm, volume_mm3(cluster), cluster.amount)
        for cluster in source_clusters(system, solution)
    ]


def source_clusters(system: System, solution: Solution) -> list[Cluster]:
    """What each source that `pick_sources` gives is made of, in the same order."""
    nodes_mm, volumes_mm3, edges = system.geometry("picking sources")
    clusters = []
    for nodes in _watershed(solution.nodal_yield, edges)[:MAX_PEAKS]:
        values = solution.nodal_yield[nodes]
        amounts, signal = values * volumes_mm3[nodes], system.matrix[:, nodes] @ values
        centre_mm = np.average(nodes_mm[nodes], 0, amounts)
        clusters.append(Cluster(float(amounts.sum()), centre_mm, signal, nodes.tolist()))
    if solution.balls:
        signals = Balls(system).columns(np.array([ball.geometry for ball in solution.balls]))[0]
        clusters += [
            Cluster(ball.amount, ball.centre_mm, ball.amount * signal, balls=[ball])
            for ball, signal in zip(solution.balls, signals.T, strict=True)
        ]
    clusters = _without_echoes(_significant(_merge_close(clusters), system), system)
    return sorted(clusters, key=lambda cluster: -cluster.amount)


def _watershed(values: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    """Split the positive nodes by the peak that they climb to, highest first.

    Two peaks are one if the saddle between them is above half the height of the higher.
    """
    edges = edges[(values[edges] > 0).all(axis=1)]
    start, end = np.concatenate([edges, edges[:, ::-1]]).T
    highest_near = values.copy()
    np.maximum.at(highest_near, start, values[end])
    climbs = values[end] == highest_near[start]
    peak = components(start[climbs], end[climbs], len(values))
    height = np.zeros(len(values))
    np.maximum.at(height, peak, values)
    saddles = np.minimum(values[start], values[end])
    joined = climbs | (saddles >= np.maximum(height[peak[start]], height[peak[end]]) / 2)
    peak = components(start[joined], end[joined], len(values))
    nodes = np.argsort(-values, kind="stable")[: np.count_nonzero(values > 0)]
    return [nodes[peak[nodes] == label] for label in dict.fromkeys(peak[nodes].tolist())]


def components(start: np.ndarray, end: np.ndarray, count: int) -> np.ndarray:
    """A label for each of `count` nodes, which those that the edges join share."""
    graph = coo_array((np.ones(len(start)), (start, end)), (count, count))
    return connected_components(graph, directed=False)[1]


def _merge_close(clusters: list[Cluster]) -> list[Cluster]:
    while len(clusters) > 1:
        distances_mm = squareform(pdist([cluster.centre_mm for cluster in clusters]))
        np.fill_diagonal(distances_mm, np.inf)
        if distances_mm.min() >= RESOLUTION_MM:
            break
        first, second = divmod(int(distances_mm.argmin()), len(clusters))
        clusters[first] += clusters.pop(second)
    return clusters


def _significant(clusters: list[Cluster], system: System) -> list[Cluster]:
    """Drop the weakest while the others, with their amounts refitted, fit nearly as well."""
    kept = sorted(clusters, key=lambda cluster: -np.linalg.norm(cluster.signal))[:MAX_SOURCES]
    while (spare := _dispensable([each.signal[:, None] for each in kept], system)) is not None:
        del kept[spare]
    return kept


def _without_echoes(clusters: list[Cluster], system: System) -> list[Cluster]:
    """An echo is not needed once the others may shift a little. A near one joins its source."""
    nodes_mm = system.geometry("picking sources")[0]
    while len(clusters) > 1:
        centres_mm = np.array([cluster.centre_mm for cluster in clusters])
        around = np.argsort(cdist(centres_mm, nodes_mm), axis=1)[:, :SHIFT_NODES]
        signals = [
            np.column_stack([cluster.signal, system.matrix[:, near]])
            for cluster, near in zip(clusters, around, strict=True)
        ]
        if (spare := _dispensable(signals, system)) is None:
            break
        echo = clusters.pop(spare)
        distances_mm = np.linalg.norm(np.delete(centres_mm, spare, 0) - echo.centre_mm, axis=1)
        if distances_mm.min() < ECHO_MM:
            clusters[distances_mm.argmin()] += echo
    return clusters


def _dispensable(signals: list[np.ndarray], system: System) -> int | None:
    """Which group of signals, each (rows, k), the fit misses least; None if it needs them all."""

    def misfit(groups: list[np.ndarray]) -> float:
        if not groups:
            return float(system.data @ system.data)
        columns = np.hstack(groups, dtype=float)
        columns /= np.linalg.norm(columns, axis=0).clip(min=np.finfo(float).tiny)
        return float(nonnegative_fit(columns, system.data)[1] ** 2)

    with_all = misfit(signals)
    gains = [misfit(signals[:i] + signals[i + 1 :]) - with_all for i in range(len(signals))]
    needed = max(2 * chance_gain(system, with_all), MISFIT_SHARE * (with_all - len(system.data)))
    return int(np.argmin(gains)) if gains and min(gains) <= needed else None
