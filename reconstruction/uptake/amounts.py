"""Amounts in organs and regions: the map's integral, with the fit's uncertainty."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fmtct.core.volume import Volume
from fmtct.reconstruction.forward.model import Forward
from fmtct.reconstruction.inputs import CtGrid, Field
from fmtct.reconstruction.outputs import Amount, Source
from fmtct.reconstruction.uptake.posterior import SIGMAS_95, Posterior, interval
from fmtct.reconstruction.uptake.yield_map import DiffuseMap

# An interval wider than this factor each way is mostly the prior's, and only an upper bound.
WIDEST_MEASURED = 3.0
WIDEST_SURROUNDINGS = 10.0  # the same for the little tissue round a source, which its light drowns
FAINTEST = 0.01  # of all the dye: errors in the sources' light can give this much diffuse dye
SURROUNDINGS_MM = 3.0  # past a source's radius
MOST_SAMPLES = 20_000  # of a region's voxels: enough to say which nodes it covers


@dataclass(frozen=True)
class Amounts:
    yields: Volume  # the whole map
    diffuse: DiffuseMap
    grid: CtGrid
    fine: Forward
    posterior: Posterior
    modelled: np.ndarray  # (nodes,), true for those that the map covers

    def of_organs(self, names: tuple[str, ...]) -> dict[str, Amount]:
        inside = self.diffuse.inside | (self.yields.values > 0)  # a source may touch the skin
        rows = self.diffuse.tissues.values
        values = np.bincount(rows[inside], self.yields.values[inside], len(names))
        counts = np.bincount(rows[self.diffuse.inside], minlength=len(names))
        return {
            name: self._amount(value, count, np.outer(self.modelled, own))
            for name, value, count, own in zip(
                names, values, counts, np.eye(len(names)), strict=True
            )
        }

    def of_region(self, region: Field, own_level: bool = True) -> Amount:
        """With `own_level`, it may hold more than the map does, as a faint tumour would."""
        inside, mesh = region(self._points_mm), self.fine.mesh
        within = np.flatnonzero(inside)
        stride = len(within) // MOST_SAMPLES + 1
        nodes = self.fine.locator.nearest(self.grid.to_seen(self._points_mm[within[::stride]]))
        voxels = stride * np.bincount(nodes, inside[within[::stride]], len(mesh.nodes_mm))
        weights = self._of_every_tissue(voxels * self.yields.voxel_mm3 / mesh.node_volumes_mm3)
        summed = self.yields.values[self.diffuse.inside] @ inside.astype(float)
        excess = self.posterior.excess(weights) if own_level else (0.0, 0.0)
        return self._amount(summed, inside.sum(), weights, *excess)

    def of_source(self, source: Source) -> Source:
        """A source of the seen body, in the CT, with the diffuse dye within it and round it."""
        assert source.amount_interval
        diffuse, mesh = self.diffuse.yields, self.fine.mesh
        centre_mm = self.grid.to_ct(source.centre_mm[None])[0]
        reach_mm = source.radius_mm + SURROUNDINGS_MM
        box, points_mm = diffuse.patch(centre_mm, reach_mm)
        inside = self.diffuse.inside[box]
        distances_mm = np.linalg.norm(points_mm[inside] - centre_mm, axis=-1)
        yields, near = diffuse.values[box][inside], distances_mm < reach_mm
        within = float(yields[distances_mm < source.radius_mm].sum() * diffuse.voxel_mm3)
        nodes = np.linalg.norm(mesh.nodes_mm - source.centre_mm, axis=1) < reach_mm
        variance = self.posterior.log_variance(self._of_every_tissue(nodes), blobs=False)
        told = near.any() and interval(1, variance)[1] < WIDEST_SURROUNDINGS
        low, high = source.amount_interval
        return replace(
            source,
            centre_mm=centre_mm,
            amount=source.amount + within,
            amount_interval=(low + within, high + within),
            surrounding_per_mm=float(yields[near].mean()) if told else 0.0,
        )

    def _of_every_tissue(self, shares: np.ndarray) -> np.ndarray:
        return np.outer(shares, np.ones(self.fine.mesh.tissue_fractions.shape[1]))

    @cached_property
    def _points_mm(self) -> np.ndarray:
        return self.yields.position_mm(np.argwhere(self.diffuse.inside))

    @cached_property
    def _drowned_below(self) -> float:
        """The sum over voxels under which a part may be only errors in the sources' light."""
        faintest = FAINTEST * self.yields.values.sum()
        return faintest if self.diffuse.yields.values.sum() < faintest else 0.0

    def _amount(
        self,
        summed: float,
        voxels: float,
        weights: np.ndarray,
        excess: float = 0.0,
        excess_error: float = 0.0,
    ) -> Amount:
        value = float(summed * self.yields.voxel_mm3) + excess
        low, high = interval(value, self.posterior.log_variance(weights))
        # The excess's error is no share of the value, so it widens each end in quadrature.
        low, high = (
            max(value + side * float(np.hypot(end - value, SIGMAS_95 * excess_error)), 0)
            for side, end in ((-1, low), (1, high))
        )
        drowned = summed < self._drowned_below
        measured = bool(voxels and high < WIDEST_MEASURED * value and not drowned)
        volume_mm3 = float(voxels * self.yields.voxel_mm3)
        return Amount(value, (low * measured, high), volume_mm3, measured)
