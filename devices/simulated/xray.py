"""The specimen under X-rays: a ready CT volume, or what the flat panel sees."""

import numpy as np

from fmtct.configs.phantoms import Tissue
from fmtct.core.volume import Volume
from fmtct.devices.correction.cone_beam import panel_rays
from fmtct.devices.simulated.grids import line_integrals
from fmtct.devices.simulated.holders import MATERIALS
from fmtct.devices.simulated.shapes import (
    FINE_VOXEL_MM,
    Axes,
    bead,
    on_rulers,
    paint,
    rulers,
    trimmed,
)
from fmtct.devices.simulated.specimen import MARKER_RADIUS_MM, Specimen
from fmtct.io.scan.instrument import ConeBeam
from fmtct.registration.geometry.transforms import Rigid

HOUNSFIELD: dict[Tissue, float] = {
    "muscle": 40,
    "bone": 1400,
    "heart": 50,
    "lung": -550,
    "liver": 55,
    "stomach": 10,
    "kidney": 45,
    "fat": -110,
    "skin": 50,
    "gut": 30,
    "gas": -950,
    "tumour": 40,
}
AIR_HU, BEAD_HU, STEEL_HU = -1000, 450, 7000
NOISE_HU = 25
EDGE_MM = 0.35  # the CT's blur
WATER_PER_MM = 0.035  # at about 30 keV
SURROUND_MM = 2.5  # of the skin, which holds the markers and the holders
SLAB_VOXELS = 2**23


def ct_volume(specimen: Specimen, voxel_mm: float) -> Volume:
    """In Hounsfield units, with noise. It is painted slab by slab, to spare memory."""
    x, y, z = axes = rulers(specimen.body.field_mm, voxel_mm)
    rng, slabs = specimen.random("ct"), []
    for part in np.array_split(x, 1 + len(x) * len(y) * len(z) // SLAB_VOXELS):
        slab = _hounsfield(specimen, [part, y, z])
        noise = NOISE_HU * rng.standard_normal(slab.shape, np.float32)
        slabs.append(np.rint(slab + noise).astype(np.int16))
    return on_rulers(np.concatenate(slabs), axes)


def attenuation(specimen: Specimen) -> Volume:
    """Of the whole specimen, in 1/mm, for one photon energy."""
    axes = rulers(trimmed(specimen.body.skin, SURROUND_MM).bounds_mm, FINE_VOXEL_MM)
    return on_rulers((1 - _hounsfield(specimen, axes) / AIR_HU) * WATER_PER_MM, axes)


def transmission(
    volume: Volume,
    to_subject: Rigid,
    geometry: ConeBeam,
    shape: tuple[int, int],
    axis_offset_px: float,
) -> np.ndarray:
    """The share of the X-rays that reaches each pixel of the panel."""
    rays = panel_rays(shape, geometry.pixel_mm, geometry.source_to_detector_mm, axis_offset_px)
    rays = to_subject.turn(rays.reshape(-1, 3))
    source = to_subject.apply(np.array([-geometry.source_to_axis_mm, 0, 0]))
    return np.exp(-line_integrals(volume, source, rays)).reshape(shape)


def _hounsfield(specimen: Specimen, axes: Axes) -> np.ndarray:
    body = specimen.body
    holders = specimen.holders("ct", body.skin).items()
    around = [(solid, MATERIALS[holder].hounsfield) for holder, solid in holders]
    values = paint(axes, AIR_HU, around, EDGE_MM)
    inside = paint(axes, 0, [(body.skin, 1)], EDGE_MM)
    values += inside * (body.painted(axes, HOUNSFIELD, EDGE_MM) - values)
    shown = [source for source in specimen.sources if source.in_ct]
    layers = [(bead(source.centre_mm, source.radii_mm), BEAD_HU) for source in shown]
    layers += [(bead(centre, [MARKER_RADIUS_MM] * 3), STEEL_HU) for centre in specimen.markers_mm]
    return paint(axes, values, layers, EDGE_MM)
