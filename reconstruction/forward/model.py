"""The experiment on one mesh: beams in, patches of skin out, and the readings' derivatives."""

from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fmtct.reconstruction.forward.diffusion import Diffusion, diffusion_coefficient_mm
from fmtct.reconstruction.forward.laser import first_scattering, onto_skin, rays_of
from fmtct.reconstruction.forward.readings import Patches, Readings
from fmtct.reconstruction.forward.slabs import SlabSolver
from fmtct.reconstruction.forward.system_matrix import field_products
from fmtct.reconstruction.inputs import Beam, Body
from fmtct.reconstruction.mesh.locating import Locator
from fmtct.reconstruction.mesh.tetrahedra import Mesh
from fmtct.reconstruction.optics.organ_shift import OrganShift
from fmtct.reconstruction.optics.tissue_model import Light, TissueModel

LONG_PATH_MM = 1.5  # with a transport free path above this, diffusion is poor even deep in the body


@dataclass(frozen=True)
class Experiment:
    """All that is the same on any mesh."""

    body: Body
    tissues: TissueModel
    organs: OrganShift
    refractive_index: float
    free_path_mm: float  # of transport, under the skin
    patches: Patches
    beams: list[Beam | None]  # for each view
    cameras_mm: np.ndarray  # (views, 3)
    transport: bool

    @property
    def long_path(self) -> bool:
        return self.free_path_mm > LONG_PATH_MM

    @property
    def lit(self) -> np.ndarray:
        """For each view, whether it has a beam."""
        return np.array([beam is not None for beam in self.beams])

    @property
    def laser_of_view(self) -> np.ndarray:
        """(views, lasers), true where a view's beam moves with a laser's offset."""
        lasers = np.array([b.laser if b and b.laser is not None else -1 for b in self.beams])
        return lasers[:, None] == np.arange(lasers.max() + 1)


class Forward:
    """`factors` are always those of the experiment's `TissueModel`."""

    def __init__(self, experiment: Experiment, mesh: Mesh) -> None:
        self.experiment, self.mesh, self.locator = experiment, mesh, Locator(mesh)
        body, patches = experiment.body, experiment.patches
        self.diffusion = Diffusion(mesh, experiment.refractive_index, body.skin_distance_mm)
        self.knot_weights = experiment.tissues.grid.weights(mesh.nodes_mm)
        # Linear elements blur, so the patches are drawn narrower by as much.
        cells = self.locator.weights(patches.narrowed_mm(mesh.spacing_mm**2 / 6))
        self.detectors = patches.shares @ cells * self.diffusion.flux_per_fluence

    def shifted(self, scores: np.ndarray) -> "Forward":
        """The same, with the organs moved from where the body has them."""
        moved = copy(self)
        moved.mesh = self.experiment.organs.refill(self.mesh, scores)
        return moved

    def solver(self, factors: np.ndarray, light: Light) -> SlabSolver:
        mua, resistance = self._coefficients(factors, light)
        absorption = np.vecdot(mua, self.mesh.node_fractions)
        return self.diffusion.solver(absorption, 1 / resistance.sum(axis=1))

    def beam_loads(self, offsets_mm: np.ndarray) -> sparse.csr_array:
        """The power that each view's beam gives each node, (nodes, views), in mW."""
        experiment, body = self.experiment, self.experiment.body
        entries = onto_skin(rays_of(experiment.beams, offsets_mm), body)
        optics, index = experiment.tissues.prior, experiment.refractive_index
        rays = first_scattering(entries, body, optics, index)
        shape = len(rays.view), len(experiment.beams)
        power_mw = sparse.csr_array((rays.power_mw, (np.arange(shape[0]), rays.view)), shape)
        return sparse.csr_array(self.locator.weights(rays.points_mm).T @ power_mw)

    def laser_fields(self, solver: SlabSolver, offsets_mm: np.ndarray) -> np.ndarray:
        """Fluence (nodes, views). A source that glows by itself counts as evenly lit."""
        fields = solver.solve(self.beam_loads(offsets_mm))
        fields[:, ~self.experiment.lit] = 1
        return fields

    def patch_fields(self, solver: SlabSolver) -> np.ndarray:
        """Each patch's flux for unit power at each node, (nodes, patches), by reciprocity."""
        return solver.solve(self.detectors.T)

    def derivatives(
        self,
        factors: np.ndarray,
        light: Light,
        adjoints: np.ndarray,
        fields: np.ndarray,
        readings: Readings,
    ) -> np.ndarray:
        """Of each reading by each factor, then by each score of the organs' shift.

        That is -adjointᵀ·∂K·field for the matrix K of the diffusion equation, with `adjoints`
        (nodes, patches) and `fields` (nodes, views). Of a shift, only the absorption counts.
        """
        mua, resistance = self._coefficients(factors, light)
        absorbed_mm2 = mua * self.mesh.node_fractions * self.mesh.node_volumes_mm3[:, None]
        by_knot = self.knot_weights * absorbed_mm2.sum(axis=1)[:, None]
        by_shift = self.experiment.organs.changes(self.mesh, mua)
        # D = 1 / Σ resistance, and a tissue's resistance grows as its μs′.
        changes_mm = -resistance / resistance.sum(axis=1, keepdims=True) ** 2
        loads = (self.diffusion.divergence(change, fields) for change in changes_mm.T)
        tables = (load.astype(np.float32).T @ adjoints for load in loads)
        by_scattering = [table[readings.view, readings.patch, None] for table in tables]
        by_absorption, by_map, by_organs = (
            field_products(fields, adjoints, weights, readings)
            for weights in (absorbed_mm2, by_knot, by_shift)
        )
        return -np.hstack([by_absorption, *by_scattering, by_map, by_organs])

    def _coefficients(self, factors: np.ndarray, light: Light) -> tuple[np.ndarray, np.ndarray]:
        """Each tissue's μa, (nodes, tissues), and its part in 1/D, (elements, tissues)."""
        mua, musp = self.experiment.tissues.coefficients(factors, light)
        local = np.exp(self.knot_weights @ self.experiment.tissues.split(factors)[2])
        diffusion_mm = diffusion_coefficient_mm(mua, musp, self.experiment.transport)
        return np.outer(local, mua), self.mesh.tissue_fractions / diffusion_mm
