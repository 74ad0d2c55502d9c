"""Pixels binned into patches of skin.

All views share the patches, so one field for each patch and one for each view span the whole system
matrix.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from fmtct.core.errors import InputError
from fmtct.reconstruction.forward.boundary import radiance_per_flux
from fmtct.reconstruction.inputs import Body, Field, Projection, Signal, SkinView
from fmtct.reconstruction.mesh.interpolation import sparse_rows

PATCH_MM = 2.2  # about the width of the spot that the shallowest source makes
MAX_PATCHES = 1200  # a larger skin gets larger patches
# Views beyond these add less and less, so their patches grow, up to this size. Past so many
# readings, each view keeps only a share of its patches, and its neighbours others.
USUAL_VIEWS, LARGEST_PATCH_MM = 36, 3.3
MOST_READINGS, FEWEST_PER_VIEW = 8000, 45
_EVEN_STEPS = np.array([0.7548776662, 0.5698402910])  # Roberts's sequence fills a square evenly
CELL_MM = 0.6  # a patch is integrated over cells of this size
MIN_COSINE = 0.4  # nearer to grazing, a small error in the skin's slope is a large one in the light
MIN_COVERAGE = 0.4
LEAST_VARIANCE = 1e-30  # frames that were made by a program may have no noise at all
CLEAR_SIGMAS = 5.0  # a reading this far above the noise is clear of it
FEWEST_CLEAR = 10  # excitation readings
SLOPE_ERROR_PER_MM = 0.1  # of the modelled gradient of the log light
UNCOVERED_ERROR = 0.1  # relative, for a patch of which a view shows next to nothing


@dataclass(frozen=True)
class Patches:
    cells_mm: np.ndarray  # (cells, 3), on the skin
    shares: sparse.csr_array  # (patches, cells), rows sum to 1
    normals: np.ndarray  # (patches, 3)

    @cached_property
    def centres_mm(self) -> np.ndarray:
        return self.shares @ self.cells_mm

    def narrowed_mm(self, variance_mm2: float) -> np.ndarray:
        """The cells, drawn in until each patch's variance is less by so much each way."""
        patch = self.shares.tocsc().indices
        offsets_mm = self.cells_mm - self.centres_mm[patch]
        own_mm2 = self.shares @ np.vecdot(offsets_mm, offsets_mm) / 2
        narrowing = np.sqrt(1 - variance_mm2 / np.maximum(own_mm2, variance_mm2))
        return self.centres_mm[patch] + offsets_mm * narrowing[patch, None]


@dataclass(frozen=True)
class Readings:
    """One channel's flux, for each pair of a view and a patch that it shows, sorted by view."""

    view: np.ndarray
    patch: np.ndarray
    values: np.ndarray
    variance: np.ndarray  # of the camera's noise
    offsets_mm: np.ndarray  # (readings, 3), from the patch's centre to that of the pixels
    mismatch: np.ndarray  # relative error, where the pixels cover only part of the patch

    @property
    def clear(self) -> np.ndarray:
        """Which readings stand clear of the noise."""
        return self.values > CLEAR_SIGMAS * np.sqrt(self.variance)

    def picked(self, chosen: np.ndarray) -> "Readings":
        return Readings(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @cached_property
    def runs(self) -> list[tuple[int, slice]]:
        """Each view that has readings, and where they lie."""
        views, starts, counts = np.unique(self.view, return_index=True, return_counts=True)
        return [
            (view, slice(start, start + count))
            for view, start, count in zip(views, starts, counts, strict=True)
        ]


def bin_pixels(
    views: list[SkinView], body: Body, refractive_index: float
) -> tuple[Patches, Readings, Readings]:
    """The patches, and the fluorescence and the excitation on them.

    Excitation that is only noise counts as none.
    """
    projections = list(dict.fromkeys(view.projection for view in views))
    cosines = [_cosines(projection) for projection in projections]
    used = [
        np.flatnonzero((cosine > MIN_COSINE) & (body.beyond_bounds_mm(projection.points_mm) <= 0))
        for projection, cosine in zip(projections, cosines, strict=True)
    ]
    ends = np.cumsum([len(pixels) for pixels in used])
    if not ends[-1]:
        raise InputError("no pixel shows the skin", "Check the masks, the pose and `ct.crop_mm`")
    points_mm, normals, cosine = (
        np.concatenate([values[pixels] for values, pixels in zip(each, used, strict=True)])
        for each in ([p.points_mm for p in projections], [p.normals for p in projections], cosines)
    )
    areas = 1 / cosine
    patch_mm = np.clip(PATCH_MM * np.sqrt(len(views) / USUAL_VIEWS), PATCH_MM, LARGEST_PATCH_MM)
    patches, patch = _make_patches(points_mm, normals, areas, body.skin_distance_mm, patch_mm)
    offsets_mm = points_mm - (_averaging(patch, areas) @ points_mm)[patch]
    flux_per_radiance = 1 / radiance_per_flux(cosine, refractive_index)
    split = (np.split(each, ends[:-1]) for each in (patch, areas, offsets_mm, flux_per_radiance))
    bins = {
        projection: _Bins(len(patches.normals), *parts)
        for projection, *parts in zip(projections, used, *split, strict=True)
    }
    full_areas = np.max([own.sums.sum(axis=1) for own in bins.values()], axis=0)

    def binned(signals: list[Signal | None]) -> Readings:
        sums = np.zeros((len(views), len(full_areas), 6))
        for own, view, signal in zip(sums, views, signals, strict=True):
            if signal:
                own[:] = bins[view.projection].summed(signal)
        view_of, patch_of = np.nonzero(sums[..., 0] >= MIN_COVERAGE * full_areas)
        area = sums[view_of, patch_of, 0]
        means = sums[view_of, patch_of, 1:] / area[:, None]
        values, variance, off_centre_mm = np.hsplit(means, [1, 2])
        mismatch = np.hypot(
            SLOPE_ERROR_PER_MM * np.linalg.norm(off_centre_mm, axis=1),
            UNCOVERED_ERROR * (1 - area / full_areas[patch_of]) ** 2,
        )
        variance = variance[:, 0] / area + LEAST_VARIANCE
        return Readings(view_of, patch_of, values[:, 0], variance, off_centre_mm, mismatch)

    fluorescence = binned([view.fluorescence for view in views])
    if not len(fluorescence.values):
        cause = "every fluorescence pixel on the skin is masked or saturated"
        raise InputError(cause, "Shorten the exposure")
    excitation = binned([view.excitation for view in views])
    is_lit = excitation.clear.sum() >= FEWEST_CLEAR
    share = max(MOST_READINGS, FEWEST_PER_VIEW * len(views)) / len(fluorescence.values)
    return patches, _thinned(fluorescence, share), _thinned(excitation, share * is_lit)


def _thinned(readings: Readings, share: float) -> Readings:
    """The same pairs of view and patch are kept in either channel."""
    return readings.picked(np.c_[readings.view, readings.patch] @ _EVEN_STEPS % 1 < share)


class _Bins:
    """The usable pixels of one projection, and the patch that each falls in."""

    def __init__(
        self,
        patches: int,
        pixels: np.ndarray,
        patch: np.ndarray,
        areas: np.ndarray,
        offsets_mm: np.ndarray,
        flux_per_radiance: np.ndarray,
    ) -> None:
        self._pixels, self._offsets_mm, self._to_flux = pixels, offsets_mm, flux_per_radiance
        self._areas = areas
        self.sums = sparse_rows(areas[:, None], patch, patches).T

    def summed(self, signal: Signal) -> np.ndarray:
        """For each patch, Σa, Σa·flux, Σa²·variance and Σa·offset over its pixels of area a."""
        flux = signal.values[self._pixels] * self._to_flux
        variance = signal.variance[self._pixels] * self._to_flux**2 * self._areas
        terms = np.column_stack([np.ones(len(flux)), flux, variance, self._offsets_mm])
        terms[~np.isfinite(flux + variance)] = 0
        return self.sums @ terms


def _cosines(projection: Projection) -> np.ndarray:
    """Between the skin's normal and the way to the camera."""
    rays = projection.camera_mm - projection.points_mm
    return np.einsum("ij,ij->i", rays, projection.normals) / np.linalg.norm(rays, axis=1)


def _make_patches(
    points_mm: np.ndarray,
    normals: np.ndarray,
    areas: np.ndarray,
    skin_distance_mm: Field,
    patch_mm: float,
) -> tuple[Patches, np.ndarray]:
    """Even, compact patches, by Lloyd's iteration over small cells, and each point's patch."""
    cell = _cubes(points_mm, CELL_MM)
    # The normal keeps a fold's two sides apart.
    cells = _averaging(cell, areas) @ np.hstack([points_mm, normals])
    cells[:, :3] -= skin_distance_mm(cells[:, :3])[:, None] * cells[:, 3:]
    # A slanted surface crosses one and a half cubes for each cube's face of area.
    cube_mm = max(patch_mm, CELL_MM * np.sqrt(len(cells) / 1.5 / MAX_PATCHES))
    patch = _cubes(cells[:, :3], cube_mm)
    for _ in range(4):
        sizes = np.bincount(patch)
        centres = (_averaging(patch, np.ones(len(patch))) @ cells)[sizes >= 0.6 * sizes.mean()]
        patch = np.unique(KDTree(centres).query(cells)[1], return_inverse=True)[1]
    shares = _averaging(patch, np.bincount(cell, areas))
    mean_normals = shares @ cells[:, 3:]
    mean_normals /= np.linalg.norm(mean_normals, axis=1, keepdims=True)
    return Patches(cells[:, :3], shares, mean_normals), patch[cell]


def _cubes(points_mm: np.ndarray, size_mm: float) -> np.ndarray:
    """Number the cubes that hold points, and give each point its cube's number."""
    indices = ((points_mm - points_mm.min(axis=0)) / size_mm).astype(int)
    flat = np.ravel_multi_index(tuple(indices.T), indices.max(axis=0) + 1)
    return np.cumsum(np.bincount(flat) > 0)[flat] - 1


def _averaging(group: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The matrix (groups, members) of weighted means."""
    totals = np.bincount(group, weights)
    by_member = (weights / totals[group], group, np.arange(len(group) + 1))
    return sparse.csc_array(by_member, shape=(len(totals), len(group))).tocsr()
