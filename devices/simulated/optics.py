"""The specimen as light finds it: its true optics on a grid, in the shape that it has moved to."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from fmtct.configs.phantoms import Phantom, Tissue
from fmtct.configs.tissues import tissue_optics
from fmtct.core.volume import Volume
from fmtct.devices.simulated.dye import yield_per_mm
from fmtct.devices.simulated.grids import sample
from fmtct.devices.simulated.randomness import random_field, random_stream, random_waves
from fmtct.devices.simulated.shapes import (
    SOFT_VOXEL_MM,
    Axes,
    coordinates,
    coverage,
    on_rulers,
    resample,
    rulers,
    rulers_of,
    shape_of,
    trimmed,
    voxel_centres,
)
from fmtct.devices.simulated.specimen import Specimen
from fmtct.reconstruction.forward.monte_carlo import Medium

OpticsTable = dict[Tissue, tuple[float, ...]]
"""μa and μs′ for the laser, then for the emission, in 1/mm."""

GAS_OPTICS = (0.0005, 0.06) * 2
PATCHINESS = 0.5  # how far optics stray from place to place, as a share of `optics_spread`
PATCH_WAVELENGTH_MM = 20
AIR_RIM_MM = 1.2
# In 1/mm. In a clearer body, fewer and wider scatterings would let the beam shine straight through.
DIFFUSING_MUSP = 0.6
PIGMENT_GRAIN_MM, PIGMENT_EDGE = 2.0, 0.15  # the edge is in standard deviations of its field
PIGMENT_DEPTH_MM, PIGMENT_MUA = 0.3, 0.25


@dataclass(frozen=True)
class OpticalBody:
    """All on the grid of `skin`."""

    skin: Volume
    excitation: Medium
    emission: Medium
    yield_per_mm: np.ndarray  # of the dye outside the sources
    pigment: Volume  # 1 on dark skin, and 0 on pale


def true_optics(phantom: Phantom, seed: int, laser_nm: float, emission_nm: float) -> OpticsTable:
    """The phantom's or the literature's, with each μa and μs′ off by up to `optics_spread`."""
    rng, table = random_stream(seed, "optics"), OpticsTable()
    given: OpticsTable = {"gas": GAS_OPTICS}
    given.update((phantom.optics or {}).items())
    for tissue in phantom.tissues:
        if not (stated := given.get(tissue)):
            laser, emission = tissue_optics(tissue, laser_nm), tissue_optics(tissue, emission_nm)
            stated = (laser.mua, laser.musp, emission.mua, emission.musp)
        factors = (1 + phantom.optics_spread) ** rng.uniform(-1, 1, 2)
        table[tissue] = tuple((np.tile(factors, 2) * stated).round(5).tolist())
    return table


def optical_body(specimen: Specimen, optics: OpticsTable) -> OpticalBody:
    """Paint the body as the CT saw it, then move each map."""
    phantom, body = specimen.phantom, specimen.body
    at_rest = trimmed(body.skin, AIR_RIM_MM)
    axes, rng = rulers_of(at_rest), random_stream(specimen.seed, "patches")
    at = coordinates(axes)
    absorption, scattering = (
        1 + PATCHINESS * phantom.optics_spread * random_waves(at, PATCH_WAVELENGTH_MM, rng)
        for _ in range(2)
    )
    pigment = _pigment(specimen, axes)
    melanin = PIGMENT_MUA * pigment * coverage(-PIGMENT_DEPTH_MM - at_rest.values, SOFT_VOXEL_MM)
    skin, origins = _moved_skin(specimen)

    def moved(values: np.ndarray) -> np.ndarray:
        if origins is None:
            return values
        return sample(at_rest.holding(values), origins).astype("f4").reshape(skin.values.shape)

    def painted(column: int) -> np.ndarray:
        values = {tissue: row[column] for tissue, row in optics.items()}
        return body.painted(axes, values, SOFT_VOXEL_MM)

    def medium(first_column: int) -> Medium:
        mua = moved(painted(first_column) * absorption + melanin)
        mus = moved(painted(first_column + 1) * scattering) / (1 - phantom.anisotropy)
        physics = (phantom.anisotropy, phantom.refractive_index)
        full = Medium(skin.origin_mm, SOFT_VOXEL_MM, mua, mus, skin.values, *physics)
        return full.with_fewer_steps() if optics["muscle"][1] >= DIFFUSING_MUSP else full

    dye = moved(yield_per_mm(specimen, axes, SOFT_VOXEL_MM))
    return OpticalBody(skin, medium(0), medium(2), dye, skin.holding(moved(pigment)))


def _moved_skin(specimen: Specimen) -> tuple[Volume, np.ndarray | None]:
    """The skin before the camera, and where each of its voxels was in the CT if it has moved."""
    skin, motion = specimen.body.skin, specimen.motion
    if not motion:
        return trimmed(skin, AIR_RIM_MM), None
    room_mm = np.array([[-1], [1]]) * (AIR_RIM_MM + 3 * specimen.phantom.sag_mm)
    axes = rulers(trimmed(skin).bounds_mm + room_mm, SOFT_VOXEL_MM)
    grid = on_rulers(np.empty(shape_of(axes), "f4"), axes)
    grid.values.flat[:] = sample(skin, motion.origins(voxel_centres(grid)))
    moved = trimmed(grid, AIR_RIM_MM)
    return moved, motion.origins(voxel_centres(moved))


def _pigment(specimen: Specimen, axes: Axes) -> np.ndarray:
    rng = random_stream(specimen.seed, "pigment")
    field = random_field(specimen.body.skin.bounds_mm, PIGMENT_GRAIN_MM, rng)
    threshold = -ndtri(specimen.phantom.pigmented_share)
    return ndtr((resample(field, axes) - threshold) / PIGMENT_EDGE).astype("f4")
