"""Soft organs that a prior placed, moved by a smooth displacement that the light can tell.

    u(x) = Σⱼ spreadⱼ · bumpⱼ(x) · scoreⱼ,   with three standard normal scores for each bump

The tissue at x is then the one that was placed at x - u(x). Bone and lung were seen, and stay.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fmtct.reconstruction.inputs import Body, Optics
from fmtct.reconstruction.mesh.random_fields import Bumps
from fmtct.reconstruction.mesh.tetrahedra import Mesh

SEEN_TISSUES = ("bone", "lung")
BUMP_WIDTH_MM = 5.0  # about a kidney's half length, so that each organ can move by itself
# Of an organ's spread. The fit takes some of the light model's errors for a shift, so it moves too
# far. Simulated organs end nearest to the truth with half, whether they start 0.5 or 2 mm off.
TRUSTED_SHARE = 0.5
FAINT = 0.03  # a bump this low, or its square as a share of the steepest border, moves nothing


@dataclass(frozen=True)
class OrganShift:
    body: Body
    soft: np.ndarray  # (tissues,), true for those that can move
    bumps: Bumps
    spreads_mm: np.ndarray  # (bumps,)

    @classmethod
    def of(cls, body: Body, optics: Optics, mesh: Mesh) -> "OrganShift":
        soft = ~np.isin(optics.tissues, SEEN_TISSUES)
        placed_mm = mesh.nodes_mm[np.isin(body.tissue_at(mesh.nodes_mm), [*body.organ_spreads_mm])]
        if not len(placed_mm):
            return cls(body, soft, Bumps(placed_mm, BUMP_WIDTH_MM, 1.0), np.zeros(0))
        bumps = Bumps.over(placed_mm, BUMP_WIDTH_MM)
        spreads_mm = [body.organ_spreads_mm[row] for row in body.tissue_at(bumps.centres_mm)]
        return cls(body, soft, bumps, TRUSTED_SHARE * np.array(spreads_mm))

    @property
    def size(self) -> int:
        return 3 * len(self.spreads_mm)

    def displacement_mm(self, points_mm: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """u at points (n, 3)."""
        return self.bumps(points_mm) @ (self.spreads_mm[:, None] * scores.reshape(-1, 3))

    def moved(self, here: np.ndarray, there: np.ndarray) -> np.ndarray:
        """The row of the tissue at x, from those that were placed at x and at x - u(x)."""
        return np.where(self.soft[here] & self.soft[there], there, here)

    def refill(self, mesh: Mesh, scores: np.ndarray) -> Mesh:
        """The mesh, filled with the moved tissues."""
        if not scores.any():
            return mesh
        moves_mm = self.displacement_mm(mesh.nodes_mm, scores)[mesh.tetrahedra[:, 0]]
        here, there = map(self.body.tissue_at, (mesh.samples_mm, mesh.samples_mm - moves_mm))
        return mesh.filled(self.moved(here, there), len(self.soft))

    def changes(self, mesh: Mesh, densities: np.ndarray) -> sparse.csc_array:
        """What each score adds to each node's amount, (nodes, scores): -u·∇density × volume.

        `densities`, (nodes, tissues), is what each tissue would hold in a mm³ at each node.
        """
        if not self.size:
            return sparse.csc_array((len(mesh.nodes_mm), 0))
        fractions = mesh.node_fractions[:, self.soft]
        room = fractions.sum(axis=1, keepdims=True)
        # Only borders between soft tissues move: the contrast is against their local mean.
        contrast = densities[:, self.soft] - np.average(
            densities[:, self.soft], axis=1, weights=fractions + 1e-9, keepdims=True
        )
        slopes = np.einsum("nt,nta->na", contrast * room, mesh.fraction_gradients[:, self.soft])
        heights, steepness = self.bumps(mesh.nodes_mm), np.abs(slopes).max(axis=1, keepdims=True)
        node, bump = np.nonzero((heights > FAINT) & (steepness > FAINT**2 * steepness.max()))
        weights = -heights[node, bump] * self.spreads_mm[bump] * mesh.node_volumes_mm3[node]
        places = np.repeat(node, 3), (3 * bump[:, None] + np.arange(3)).ravel()
        values = (weights[:, None] * slopes[node]).ravel()
        return sparse.csc_array((values, places), (len(heights), self.size))
