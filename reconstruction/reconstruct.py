"""From a fitted light model to the whole map, its sources and its organs, by any method."""

from dataclasses import replace

import numpy as np

from fmtct.reconstruction.inputs import CtGrid, Settings
from fmtct.reconstruction.light_model import LightModel
from fmtct.reconstruction.optics.fit import OpticsFit
from fmtct.reconstruction.outputs import ChannelFit, Reconstruction
from fmtct.reconstruction.uptake.amounts import Amounts
from fmtct.reconstruction.uptake.blob_search import BlobSearch
from fmtct.reconstruction.uptake.emission_fit import EmissionFit
from fmtct.reconstruction.uptake.method import Method
from fmtct.reconstruction.uptake.posterior import Posterior
from fmtct.reconstruction.uptake.yield_map import add_ellipsoid, add_nodes, draw_diffuse

# Of the body's median illumination. In light dimmer than this, a little stray light in the frames
# would pass for a great deal of dye.
LEAST_ILLUMINATION = 0.02
CLEAR_VIEW_SIGMAS = 20  # a view's summed light must be this clear of the noise to tell its gain


def reconstruct(
    light: LightModel, optics: OpticsFit, grid: CtGrid, settings: Settings
) -> Reconstruction:
    """Fit the dye to the fluorescence, and give it on the CT's `grid`."""
    experiment, method = light.fine.experiment, _method(light, settings)
    emission = EmissionFit(light, optics, settings.seed).run(method)
    blobs, compact = method.outcome(emission.problem, emission.fit)
    mesh = emission.dye.mesh
    decay_factor = experiment.tissues.decay_factor(optics.factors, mesh)
    posterior = Posterior(emission, experiment.free_path_mm, decay_factor)
    illumination = optics.lasers.max(axis=1)
    lit = illumination >= LEAST_ILLUMINATION * np.median(illumination)

    def is_lit(centre_mm: np.ndarray) -> bool:
        return lit[light.fine.locator.nearest(centre_mm)]

    diffuse = draw_diffuse(emission.dye, emission.levels, grid)
    yields = diffuse.yields.holding(diffuse.yields.values.copy())
    nodes_mm = grid.to_ct(mesh.nodes_mm)
    ellipsoids = [blob for blob in compact.ellipsoids if is_lit(blob.centre_mm)]
    for blob in ellipsoids:
        add_ellipsoid(yields, blob.at(grid.to_ct(blob.centre_mm[None])[0]))
    add_nodes(yields, nodes_mm, compact.nodal_amounts * lit, mesh.spacing_mm)
    nodal_amounts = emission.dye.amounts(emission.levels) + compact.nodal_amounts * lit
    nodal_amounts += emission.problem.light.nodal_amounts(ellipsoids)
    modelled = (np.clip(nodes_mm, *yields.bounds_mm) == nodes_mm).all(axis=1)
    amounts = Amounts(yields, diffuse, grid, light.fine, posterior, modelled)
    sources = [
        amounts.of_source(posterior.source(index, blob, method.grain_mm))
        for index, blob in enumerate(blobs)
        if is_lit(blob.centre_mm)
    ]
    patches_mm = grid.to_ct(experiment.patches.centres_mm)
    fluorescence = ChannelFit.of(light.fluorescence, patches_mm, emission.predicted)
    excitation = ChannelFit.of(light.excitation, patches_mm, optics.predicted)
    steps = {"optics": optics.misfits, "sources": emission.misfits, "solver": compact.objective}
    return Reconstruction(
        mesh=replace(mesh, nodes_mm=nodes_mm),
        nodal_yield=nodal_amounts / mesh.node_volumes_mm3,
        yield_map=yields,
        tissue_map=diffuse.tissues,
        sources=sorted(sources, key=lambda source: -source.amount),
        organs=amounts.of_organs(emission.dye.tissues),
        measure=amounts.of_region,
        absolute=bool(optics.misfits),
        optics=experiment.tissues.optics(optics.factors),
        fluorescence=fluorescence,
        excitation=excitation if optics.misfits else None,
        view_gains=_view_gains(fluorescence, len(experiment.beams)),
        filter_leak=float(np.exp(emission.fit.log_levels[-1])) * experiment.lit.any(),
        decay_factor=decay_factor,
        unlit_sources=len(blobs) - len(sources),
        convergence={name: values for name, values in steps.items() if values},
    )


def _method(light: LightModel, settings: Settings) -> Method:
    if settings.method == "auto":
        return BlobSearch(light)
    from fmtct.reconstruction.uptake.solver_method import SolverMethod

    return SolverMethod(settings)


def _view_gains(fit: ChannelFit, views: int) -> np.ndarray:
    measured, predicted, variance = (
        np.bincount(fit.view, each, views) for each in (fit.measured, fit.predicted, fit.noise**2)
    )
    clear = np.maximum(measured, predicted) > CLEAR_VIEW_SIGMAS * np.sqrt(variance)
    return np.divide(measured, predicted, out=np.full(views, np.nan), where=clear & (predicted > 0))
