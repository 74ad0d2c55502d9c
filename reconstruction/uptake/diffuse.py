"""Dye that is spread through the body: a level for each tissue and for the skin, with texture.

    yield(x) = level[t] · exp(contrast · g(x)),   for the tissue t at x

g is a smooth Gaussian field of unit variance, so the yield is log-normal and never negative. The
skin is one more tissue, a thin layer on top of the others.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fmtct.reconstruction.forward.model import Forward
from fmtct.reconstruction.mesh.random_fields import KnotGrid
from fmtct.reconstruction.mesh.tetrahedra import Mesh
from fmtct.reconstruction.optics.organ_shift import OrganShift

SKIN_MM = 0.4  # a mouse's epidermis and dermis
# The skin's dye sits on the surface nodes, but lies a little deeper. There the fluence is 1.2 times
# higher, both on the way in and on the way out, and the beam adds a fifth before it scatters.
SKIN_BRIGHTNESS = 1.7
TEXTURE_MM = 7.0  # the correlation length of g
# The standard deviation of the log yield within a tissue, with its vessels and, in "muscle", the
# gut. Any more, and the texture would take up a tumour; any less, and the gut would be a source.
CONTRAST = 0.55
# That of a log level round the body's. An organ that clears a probe may hold 30 times as much.
LEVEL_SPREADS = {"muscle": 0.5, "fat": 0.7, "bone": 1.0, "lung": 1.0, "heart": 1.0, "skin": 0.8}
ORGAN_LEVEL_SPREAD = 1.7
# The usual level over the body's. Skin glows by itself, and liver and kidneys clear any probe.
USUAL_LEVELS = {"skin": 2.5, "liver": 3.0, "kidney": 3.0}


@dataclass(frozen=True)
class DiffuseDye:
    """The map's shape, for any levels. There is one level for each tissue, then the skin's.

    mesh     filled with the organs as `shift` moves them.
    texture  the standard normal scores of g, and `texture_root` the matrix from them to the knots.
    """

    mesh: Mesh
    tissues: tuple[str, ...]
    skin_areas_mm2: np.ndarray
    grid: KnotGrid
    knot_weights: sparse.csr_array
    texture_root: np.ndarray
    texture: np.ndarray
    organs: OrganShift
    shift: np.ndarray

    @classmethod
    def even(cls, fine: Forward, shift: np.ndarray) -> "DiffuseDye":
        """With no texture yet. `fine` has its organs moved by `shift` already."""
        tissues = fine.experiment.tissues
        root = np.linalg.cholesky(tissues.grid.correlation(TEXTURE_MM)).astype(np.float32)
        return cls(
            fine.mesh,
            tissues.prior.tissues,
            fine.diffusion.skin_areas_mm2,
            tissues.grid,
            fine.knot_weights,
            root,
            np.zeros(len(root)),
            fine.experiment.organs,
            shift,
        )

    def changed(self, texture: np.ndarray, shift: np.ndarray) -> "DiffuseDye":
        mesh = self.organs.refill(self.mesh, shift)
        return replace(self, mesh=mesh, texture=texture, shift=shift)

    @property
    def level_spreads(self) -> np.ndarray:
        names = *self.tissues, "skin"
        return np.array([LEVEL_SPREADS.get(name, ORGAN_LEVEL_SPREAD) for name in names])

    @property
    def usual_levels(self) -> np.ndarray:
        """As shares of the body's."""
        return np.array([USUAL_LEVELS.get(name, 1) for name in (*self.tissues, "skin")])

    def texture_at(self, points_mm: np.ndarray) -> np.ndarray:
        """contrast · g at points (n, 3)."""
        return CONTRAST * self.grid.weights(points_mm) @ (self.texture_root @ self.texture)

    @cached_property
    def unit_yields(self) -> np.ndarray:
        """The yield at each node, (nodes, 1), for a level of 1."""
        return np.exp(CONTRAST * self.knot_weights @ (self.texture_root @ self.texture))[:, None]

    @cached_property
    def unit_amounts(self) -> np.ndarray:
        """What gives each tissue's light, as amounts (nodes, levels), for levels of 1."""
        tissues_mm3 = self.mesh.node_fractions * self.mesh.node_volumes_mm3[:, None]
        skin_mm3 = SKIN_BRIGHTNESS * SKIN_MM * self.skin_areas_mm2
        return np.column_stack([tissues_mm3, skin_mm3]) * self.unit_yields

    def amounts(self, levels: np.ndarray) -> np.ndarray:
        """The yield × volume at each node."""
        return self.unit_amounts @ np.r_[levels[:-1], levels[-1] / SKIN_BRIGHTNESS]

    def by_knot(self, levels: np.ndarray) -> sparse.csr_array:
        """Of each node's amount by g at each knot. `levels` may differ from node to node."""
        amounts = (self.unit_amounts * levels).sum(axis=1, keepdims=True)
        return self.knot_weights * (CONTRAST * amounts)

    def by_shift(self, levels: np.ndarray) -> sparse.csc_array:
        """Of each node's amount by each score of the shift."""
        return self.organs.changes(self.mesh, (self.unit_yields * levels)[:, :-1])
