"""The light model of one scan: its meshes, and its pixels as readings on patches of skin."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from fmtct.core.errors import InputError
from fmtct.reconstruction.forward.laser import onto_skin, rays_of
from fmtct.reconstruction.forward.model import Experiment, Forward
from fmtct.reconstruction.forward.readings import Readings, bin_pixels
from fmtct.reconstruction.inputs import Body, Optics, Settings, SkinView
from fmtct.reconstruction.mesh.meshing import mesh_body
from fmtct.reconstruction.mesh.tetrahedra import Mesh
from fmtct.reconstruction.optics.organ_shift import OrganShift
from fmtct.reconstruction.optics.tissue_model import TissueModel

# Each mesh's edge in mm, unless the body would then get fewer or more nodes than these.
FINE = 1.0, 4000, 30000
COARSE = 2.0, 800, 4000
MAX_NODES = 200_000
BEYOND_CUTS_MM = 4.0  # where the CT ends the body goes on, and sends light back


@dataclass(frozen=True)
class LightModel:
    """One experiment on two meshes. The coarse one serves for derivatives."""

    coarse: Forward
    fine: Forward
    fluorescence: Readings
    excitation: Readings


def model_light(
    body: Body, optics: Optics, views: list[SkinView], settings: Settings, mesh: Mesh | None = None
) -> LightModel:
    """`optics` are the prior's. `mesh`, filled with the body's tissues, replaces our own."""
    if mesh:
        body = _cut_to(body, mesh, views)
    beyond_mm = 0 if mesh else BEYOND_CUTS_MM
    longer = replace(body, bounds_mm=body.bounds_mm + beyond_mm * np.c_[[-1, 1]])
    volume_mm3, tissues = _volume_mm3(longer), len(optics.tissues)
    edge_mm = settings.edge_mm or _edge_mm(volume_mm3, *FINE)
    if (nodes := len(mesh.nodes_mm) if mesh else volume_mm3 / edge_mm**3) > MAX_NODES:
        cause = f"the mesh would have about {nodes:,.0f} nodes, and the limit is {MAX_NODES:,}"
        raise InputError(cause, "Use a coarser one, or set `ct.crop_mm`")
    with ThreadPoolExecutor(1) as pool:
        meshed = pool.submit(lambda: mesh or mesh_body(longer, edge_mm, tissues))
        rough = mesh_body(longer, _edge_mm(volume_mm3, *COARSE), tissues)
        experiment, fluorescence, excitation = _set_up(body, longer, rough, optics, views, settings)
        prepared = pool.submit(lambda: Forward(experiment, meshed.result()))
        return LightModel(Forward(experiment, rough), prepared.result(), fluorescence, excitation)


def _set_up(
    body: Body, longer: Body, rough: Mesh, optics: Optics, views: list[SkinView], settings: Settings
) -> tuple[Experiment, Readings, Readings]:
    outermost = rough.node_fractions[rough.surface].sum(axis=(0, 1)).argmax()
    refractive_index = float(optics.refractive_index[outermost])
    free_path_mm = float(1 / (optics.musp_emission + optics.mua_emission)[outermost])
    patches, fluorescence, excitation = bin_pixels(views, body, refractive_index)
    rng = np.random.default_rng(settings.seed)
    fluorescence, excitation = (
        _with_noise(each, settings.added_noise, rng) for each in (fluorescence, excitation)
    )
    experiment = Experiment(
        longer,
        TissueModel.covering(rough, optics),
        OrganShift.of(longer, optics, rough),
        refractive_index,
        free_path_mm,
        patches,
        [view.beam for view in views],
        np.array([view.projection.camera_mm for view in views]),
        settings.light == "transport",
    )
    return experiment, fluorescence, excitation


def _volume_mm3(body: Body) -> float:
    samples = np.moveaxis(np.indices((24, 24, 24)) + 0.5, 0, -1) / 24
    sides_mm = np.ptp(body.bounds_mm, axis=0)
    inside = body.skin_distance_mm(body.bounds_mm[0] + samples * sides_mm) < 0
    return float(inside.mean() * sides_mm.prod())


def _edge_mm(volume_mm3: float, usual_mm: float, fewest_nodes: int, most_nodes: int) -> float:
    longest_mm = np.cbrt(max(volume_mm3, 100) / fewest_nodes)
    return float(np.clip(usual_mm, np.cbrt(volume_mm3 / most_nodes), longest_mm))


def _cut_to(body: Body, mesh: Mesh, views: list[SkinView]) -> Body:
    margin_mm = 0.2 * mesh.spacing_mm  # flat facets fall short of a round skin
    own_mm = [mesh.nodes_mm.min(axis=0) - margin_mm, mesh.nodes_mm.max(axis=0) + margin_mm]
    rays = rays_of([view.beam for view in views])
    lit = set(onto_skin(rays, body).view)
    body = replace(body, bounds_mm=np.clip(own_mm, *body.bounds_mm))
    if lit - set(onto_skin(rays, body).view):
        cause = "the laser enters the subject beyond the end of the mesh"
        raise InputError(cause, "Extend it, or skip those views")
    return body


def _with_noise(readings: Readings, share: float, rng: np.random.Generator) -> Readings:
    factors = 1 + share * rng.standard_normal(len(readings.values))
    return replace(readings, values=readings.values * factors)
