"""What the page's slices and 3D view show: a byte a voxel, and few enough to fit in the page."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from fmtct.core.volume import Volume
from fmtct.pipeline.report import sections, uptake
from fmtct.pipeline.report.colours import BEAD, MARKER, SOURCE
from fmtct.pipeline.report.numerals import brief
from fmtct.pipeline.report.sections import PLANES, Section, Underlay
from fmtct.pipeline.report.slices import MARKER_RING_MM, markers_mm, yield_unit
from fmtct.pipeline.results.evidence import FreshResult
from fmtct.reconstruction.outputs import ChannelFit

# Even as pure noise, these pack into 8 MB of text.
MAX_CT_VOXELS, MAX_YIELD_VOXELS = 6_000_000, 1_500_000
LIGHT_VOXEL_MM, LIGHT_BLUR_VOXELS = 1.0, 1.2  # the blur closes the gaps between readings
LEAST_SEEN = 0.05  # of the usual density of readings; skin with fewer counts as unseen
WIDTH_PX, MOST_HEIGHT_PX = 884, 560  # of the three slices together, on a wide screen


@dataclass(frozen=True)
class Key:
    """The colour bar of a live view."""

    label: str
    colours: ScalarMappable
    per_value: float = 1.0  # from the unit of `colours` to that of the label

    @property
    def stops(self) -> list[list[int]]:
        return sections.palette(self.colours)[::15].tolist()

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each one's place in percent, and its text."""
        top = self.per_value * self.colours.get_clim()[1]
        values = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, top)
        return [(100 * value / top, brief(value)) for value in values if value <= top]


@dataclass(frozen=True)
class Scene:
    panels: list[Section]
    yield_key: Key
    light_key: Key
    for_script: dict[str, Any]


def make_scene(result: FreshResult, underlay: Underlay) -> Scene:
    label, per_yield = yield_unit(result)
    yield_key = Key(label, sections.yield_colours(0, uptake.top_of_scale(result)), per_yield)
    light_key = Key("Skin light (% of its peak)", ScalarMappable(Normalize(0, 100), "viridis"))
    extent_mm, focus_mm = np.ptp(underlay.bounds_mm, axis=0), uptake.focus_mm(result)
    pixel_mm = max(extent_mm[[0, 0, 1]].sum() / WIDTH_PX, extent_mm[1:].max() / MOST_HEIGHT_PX)
    panels = underlay.side_by_side(list(PLANES.values()), focus_mm, pixel_mm)
    ct, labels = (
        _thinned(volume.part(volume.box(*underlay.bounds_mm)), MAX_CT_VOXELS)
        for volume in (underlay.ct, underlay.labels)
    )
    tissues = underlay.tissues[:255]  # a byte numbers them, with 0 for air
    numbers = np.zeros(max(result.tissues) + 1, np.uint8)
    for number, tissue in enumerate(tissues, 1):
        numbers[list(tissue.labels)] = number
    volumes = {
        "ct": ct.holding(sections.grey_levels(ct.values) & sections.GREY_MASK),
        "organs": labels.holding(numbers[labels.values]),
        "glow": _glow(result.yield_map, yield_key.colours),
        "skinLight": _skin_light(result.reconstruction.fluorescence, light_key.colours),
    }
    for_script = {
        "volumes": {name: _packed(volume) for name, volume in volumes.items()},
        "panels": [_panel(section) for section in panels],
        "organs": [
            {"name": tissue.name, "colour": tissue.colour, "outlined": tissue in underlay.organs}
            for tissue in tissues
        ],
        "sources": [
            _ball(source.centre_mm, source.radius_mm) | {"axes": source.half_axes_mm.tolist()}
            for source in result.sources
        ],
        "beads": [_ball(bead.centre_mm, bead.radius_mm) for bead in result.beads],
        "markers": [_ball(centre_mm, MARKER_RING_MM) for centre_mm in markers_mm(result)],
        "longAxis": underlay.long_axis,
        "focus": focus_mm.tolist(),
        "glowPalette": sections.palette(yield_key.colours).tolist(),
        "lightPalette": sections.palette(light_key.colours)[:, :3].tolist(),
        "colours": {"beads": BEAD, "markers": MARKER, "sources": SOURCE},
    }
    return Scene(panels, yield_key, light_key, for_script)


def _panel(section: Section) -> dict[str, Any]:
    """With the affine map from millimetres to the canvas, in the order of a DOMMatrix."""
    across, down = section.plane.signs / section.pixel_mm
    shift = section.to_pixels(np.zeros(3)) + 0.5
    return {
        "across": section.plane.across,
        "down": section.plane.down,
        "size": section.size_px,
        "toPixels": [across, 0, 0, down, *shift],
    }


def _ball(centre_mm: np.ndarray, radius_mm: float) -> dict[str, Any]:
    return {"centre": centre_mm.tolist(), "radius": float(radius_mm)}


def _packed(volume: Volume) -> dict[str, Any]:
    """As `volumes.js` reads it."""
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = packer.compress(volume.values.tobytes()) + packer.flush()
    return {
        "shape": volume.values.shape,
        "spacing": volume.spacing_mm.tolist(),
        "origin": volume.origin_mm.tolist(),
        "deflated": base64.b64encode(deflated).decode(),
    }


def _thinned(volume: Volume, most_voxels: int) -> Volume:
    step = 1
    while volume.values[::step, ::step, ::step].size > most_voxels:
        step += 1
    return Volume(volume.values[::step, ::step, ::step], volume.spacing_mm * step, volume.origin_mm)


def _glow(yield_map: Volume, colours: ScalarMappable) -> Volume:
    """Levels of `colours`, cropped to where any would show."""
    visible = yield_map.values > sections.FADE[0] * colours.get_clim()[1]
    part = _thinned(yield_map.part(sections.box_around(visible)), MAX_YIELD_VOXELS)
    return part.holding(sections.levels(part.values, colours))


def _skin_light(fit: ChannelFit, colours: ScalarMappable) -> Volume:
    """The readings of all views, averaged in the space round the skin; 0 where none saw it."""
    origin_mm = fit.points_mm.min(axis=0) - 3 * LIGHT_VOXEL_MM
    cells = np.rint((fit.points_mm - origin_mm) / LIGHT_VOXEL_MM).astype(int)
    light, readings = np.zeros((2, *(cells.max(axis=0) + 4)))
    np.add.at(light, tuple(cells.T), fit.measured)
    np.add.at(readings, tuple(cells.T), 1)
    light, readings = (
        ndimage.gaussian_filter(values, LIGHT_BLUR_VOXELS, mode="constant")
        for values in (light, readings)
    )
    seen = readings > LEAST_SEEN * np.median(readings[tuple(cells.T)])
    mean = np.divide(light, readings, out=np.zeros_like(light), where=seen)
    levels = sections.levels(100 * mean / (mean.max() or 1), colours).clip(min=1)
    return Volume(levels * seen, np.full(3, LIGHT_VOXEL_MM), origin_mm)
