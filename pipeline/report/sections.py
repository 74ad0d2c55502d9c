"""Plane sections of the CT as pixels: its greys, the organs' outlines, and yield laid over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize

from fmtct.core.volume import Volume
from fmtct.pipeline.report.colours import organ_colours
from fmtct.pipeline.results.stored import Result

AIR, CT_WINDOW = -1000, (-900, 1700)  # soft tissue is dark enough for colours to show on it
TISSUE_GREY = "#585858"  # of soft tissue in that window
GREY_MASK = 0b11111100  # 64 greys look like 256, and pack smaller
MARGIN_MM = 2.5  # round the body, where letters and a scale bar stand
# Yield fades in between these shares of its scale, so that the anatomy shows where there is none.
FADE, OPACITY = (0.012, 0.12), 0.9


class Plane(NamedTuple):
    """The CT's axes to the right and downward, and the letters at the left, right, top and bottom.

    As radiologists show them, the subject's left is on the right, and superior is up.
    """

    name: str
    across: int
    down: int
    letters: str

    @property
    def normal(self) -> int:
        return 3 - self.across - self.down

    @property
    def signs(self) -> np.ndarray:
        return np.array([1, -1 if self.down == 2 else 1])


PLANES = {
    "axial": Plane("Axial", 0, 1, "RLAP"),
    "coronal": Plane("Coronal", 0, 2, "RLSI"),
    "sagittal": Plane("Sagittal", 1, 2, "APSI"),
}


def plane_across(axis: int) -> Plane:
    return next(plane for plane in PLANES.values() if plane.normal == axis)


class Tissue(NamedTuple):
    name: str
    labels: tuple[int, ...]
    colour: str


@dataclass(frozen=True)
class Section:
    """A rectangle of a plane through `centre_mm`, which is at its middle."""

    plane: Plane
    centre_mm: np.ndarray
    size_px: tuple[int, int]  # width, height
    pixel_mm: float

    @classmethod
    def of_box(
        cls, plane: Plane, bounds_mm: np.ndarray, at_mm: float, pixel_mm: float
    ) -> "Section":
        centre_mm = bounds_mm.mean(axis=0)
        centre_mm[plane.normal] = at_mm
        width, height = np.ptp(bounds_mm, axis=0)[[plane.across, plane.down]] / pixel_mm
        return cls(plane, centre_mm, (max(round(width), 1), max(round(height), 1)), pixel_mm)

    @property
    def place(self) -> str:
        normal = self.plane.normal
        return f"{'xyz'[normal]} = {self.centre_mm[normal]:z.1f} mm".replace("-", "−")

    def to_pixels(self, point_mm: np.ndarray) -> np.ndarray:
        """(column, row) of a point in the CT frame; the first pixel's centre is (0, 0)."""
        offset_mm = (point_mm - self.centre_mm)[[self.plane.across, self.plane.down]]
        return offset_mm * self.plane.signs / self.pixel_mm + np.subtract(self.size_px, 1) / 2

    def cut(self, volume: Volume, outside: float = 0, smooth: bool = True) -> np.ndarray:
        """The volume's nearest slice, (height, width) in float32."""
        plane, normal = self.plane, self.plane.normal
        index = round((self.centre_mm - volume.origin_mm)[normal] / volume.spacing_mm[normal])
        if not 0 <= index < volume.values.shape[normal]:
            return np.full(self.size_px[::-1], outside, np.float32)
        steps = volume.spacing_mm[[plane.across, plane.down]] * plane.signs / self.pixel_mm
        return cv2.warpAffine(
            np.moveaxis(volume.values, normal, 0)[index].T.astype(np.float32, order="C"),
            np.column_stack([np.diag(steps), self.to_pixels(volume.origin_mm)]),
            self.size_px,
            flags=cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST,
            borderValue=outside,
        )

    def greys(self, ct: Volume) -> np.ndarray:
        return cv2.cvtColor(grey_levels(self.cut(ct, AIR)), cv2.COLOR_GRAY2RGB)

    def outlines(self, labels: Volume, tissues: Sequence[Tissue]) -> dict[Tissue, np.ndarray]:
        """The border of each tissue that the section meets, as by `joined`, in pixels."""
        numbers, found = self.cut(labels, smooth=False), {}
        blur_px = 0.7 * labels.spacing_mm.max() / self.pixel_mm  # rounds the voxels' corners
        for tissue in tissues:
            inside = np.logical_or.reduce([numbers == label for label in tissue.labels])
            if inside.any():
                rounded = cv2.GaussianBlur(inside * np.uint8(255), (0, 0), blur_px) > 127
                lines, _ = cv2.findContours(
                    rounded.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
                )
                found[tissue] = joined([simplified(line, 0.8) for line in lines])
        return found

    def rings(self, balls: Sequence[tuple[np.ndarray, float]]) -> np.ndarray:
        """Where the plane cuts balls, each a centre and a radius in mm, as by `joined`."""
        lines = []
        for centre_mm, radius_mm in balls:
            square_mm2 = radius_mm**2 - (centre_mm - self.centre_mm)[self.plane.normal] ** 2
            if square_mm2 > 0:
                lines.append(ring(self.to_pixels(centre_mm), np.sqrt(square_mm2) / self.pixel_mm))
        return joined(lines)


def ring(centre: np.ndarray, radius: float | np.ndarray, corners: int = 24) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, corners + 1)
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def simplified(line: np.ndarray, tolerance_px: float) -> np.ndarray:
    """A closed line with few corners, which ends where it starts."""
    corners = cv2.approxPolyDP(line.astype(np.float32), tolerance_px, closed=True)[:, 0]
    return np.vstack([corners, corners[:1]])


def joined(lines: Sequence[np.ndarray]) -> np.ndarray:
    """Lines as one, (n, 2), with NaN between them: matplotlib's cost is by the artist."""
    gap = np.full((1, 2), np.nan)
    return np.vstack([gap[:0], *(part for line in lines for part in (line, gap))])


def grey_levels(ct: np.ndarray) -> np.ndarray:
    low, high = CT_WINDOW
    grey = np.subtract(ct, low, dtype=np.float32)
    grey *= 255 / (high - low)
    return grey.clip(0, 255, out=grey).astype(np.uint8)


def yield_colours(
    low: float, high: float, log: bool = False, colour_map: str = "inferno"
) -> ScalarMappable:
    """The colours of yield, with their opacity."""
    shares = np.linspace(0, 1, 256)
    # A map's darkest fifth could not be told from the CT.
    palette = matplotlib.colormaps[colour_map](0.2 + 0.8 * shares)
    palette[:, 3] = np.interp(shares, FADE, (0, OPACITY))
    return ScalarMappable((LogNorm if log else Normalize)(low, high), ListedColormap(palette))


def levels(values: np.ndarray, colours: ScalarMappable) -> np.ndarray:
    """Rows of `palette`. Values past either end take that end's, and NaN takes the first."""
    low, high = colours.get_clim()
    values = np.fmax(values, np.float32(low))
    if isinstance(colours.norm, LogNorm):
        shares = np.log(values / low) / float(np.log(high / low))
    else:
        shares = (values - low) / (high - low)
    return (255.5 * shares.clip(0, 1)).astype(np.uint8)


def palette(colours: ScalarMappable) -> np.ndarray:
    """(256, 4) bytes: red, green, blue and opacity."""
    return colours.cmap(np.linspace(0, 1, 256), bytes=True)


def overlaid(pixels: np.ndarray, values: np.ndarray, colours: ScalarMappable) -> np.ndarray:
    layer = palette(colours).take(levels(values, colours), axis=0)
    opacity = layer[..., 3] / np.float32(255)
    return cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), pixels, opacity, 1 - opacity)


def tissues_of(names: dict[int, str], bulk: str) -> list[Tissue]:
    """One for each name, with the tissue that fills the rest of the body first."""
    unique = list(dict.fromkeys([bulk, *names.values()]))
    return [
        Tissue(name, tuple(label for label in names if names[label] == name), colour)
        for name, colour in zip(unique, organ_colours(unique, bulk), strict=True)
    ]


@dataclass(frozen=True)
class Underlay:
    """The part of a result's anatomy that its figures show."""

    ct: Volume
    labels: Volume
    tissues: list[Tissue]  # the bulk first
    bounds_mm: np.ndarray  # (2, 3): the modelled body, with a margin
    long_axis: int  # of the CT's three, the one nearest to the axis that the stage turns about

    @classmethod
    def of(cls, result: Result) -> "Underlay":
        labels = result.labels
        modelled = labels.part(labels.box(*result.bounds_mm))
        body_mm = modelled.part(box_around(modelled.values > 0)).bounds_mm
        counts = np.bincount(modelled.values[::3, ::3, ::3].ravel(), minlength=2)
        bulk = result.tissues.get(int(counts[1:].argmax()) + 1, "")
        tissues = tissues_of(result.tissues, bulk)
        bones = [label for label, name in result.tissues.items() if name == "bone"]
        ct = result.ct or labels.holding(  # format 1 kept no CT
            np.select([labels.values == 0, np.isin(labels.values, bones)], [AIR, 1000], 0)
        )
        bounds_mm = body_mm + np.array([[-MARGIN_MM], [MARGIN_MM]])
        labels = labels.part(labels.box(*ct.bounds_mm))
        return cls(ct, labels, tissues, bounds_mm, int(np.abs(result.ct_to_stage[2, :3]).argmax()))

    @property
    def organs(self) -> list[Tissue]:
        """Those to outline beside dye. The CT itself shows bone, and fat is everywhere."""
        return [tissue for tissue in self.tissues[1:] if tissue.name not in ("bone", "fat")]

    def side_by_side(
        self, planes: Sequence[Plane], crossing_mm: np.ndarray, pixel_mm: float
    ) -> list[Section]:
        """Sections through a point, all as tall as the tallest."""
        sections = [
            Section.of_box(plane, self.bounds_mm, crossing_mm[plane.normal], pixel_mm)
            for plane in planes
        ]
        height = max(section.size_px[1] for section in sections)
        return [replace(section, size_px=(section.size_px[0], height)) for section in sections]


def box_around(chosen: np.ndarray) -> tuple[slice, ...]:
    """The box that holds the chosen voxels and their neighbours, or one voxel if there are none."""
    flat = np.asarray(chosen.any(axis=2))
    spans = map(np.flatnonzero, (flat.any(axis=1), flat.any(axis=0), chosen.any(axis=(0, 1))))
    return tuple(
        slice(max(span[0] - 1, 0), span[-1] + 2) if len(span) else slice(0, 1) for span in spans
    )
