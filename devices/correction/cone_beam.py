"""Cone-beam CT: flat-panel projections to a volume, by Feldkamp, Davis and Kress's method (FDK).

The source lies on the scanner's -x axis and faces the middle row of the panel. A projection is
stored as the source sees it: rows run down z, and columns along -y. The volume's frame is the
stage's. See Feldkamp, Davis and Kress, J. Opt. Soc. Am. A 1, 612 (1984).
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numba
import numpy as np
from scipy import fft, ndimage

from fmtct.core.errors import InputError, naming
from fmtct.core.kernels import kernel
from fmtct.core.volume import Volume
from fmtct.io.frames.files import read_frames
from fmtct.io.reading import refuse_non_finite
from fmtct.io.scan.manifest import Projections
from fmtct.registration.geometry.transforms import unit

MOST_VOXELS_ACROSS = 512  # a finer panel is binned
WIDEST_GAP_DEG = 20.0
FARTHEST_AXIS = 0.15  # from the middle of the panel, as a share of its width
CHUNK = 32  # projections that are filtered at a time
DEAD_BELOW = 0.1  # of the flat field's median
MOST_DEAD = 0.25  # of the panel; more means that the flat field is no flat field
LEAST_PASSED = 1e-4  # keeps the logarithm finite behind metal
AIR_PERCENTILE = 95
COMPARED_ANGLES = 90  # enough to find the axis
INSIDE_PX = 0.01  # keeps rounding from taking a ray off the panel


@dataclass(frozen=True)
class Orbit:
    angles_rad: np.ndarray
    pixel_mm: float
    source_to_axis_mm: float
    source_to_detector_mm: float


def reconstruct_projections(entry: Projections) -> Volume:
    """Attenuation in 1/mm, from a scan's `ct.projections`."""
    counts = _finite_counts(entry.file)
    if len(counts) != len(entry.angles_deg):
        cause = f"it holds {len(counts)} projections, and angles_deg lists {len(entry.angles_deg)}"
        raise InputError(cause, "Give one angle for each", entry.file)
    fields = {path: _finite_counts(path).mean(axis=0) for path in (entry.dark, entry.flat) if path}
    for path, field in fields.items():
        if field.shape != counts.shape[1:]:
            cause = f"its size is {field.shape}, not {counts.shape[1:]}"
            raise InputError(cause, "Give this panel's frames", path)
    binning = -(-max(counts.shape[1:]) // MOST_VOXELS_ACROSS)
    distances_mm = entry.source_to_axis_mm, entry.source_to_detector_mm
    orbit = Orbit(np.radians(entry.angles_deg), entry.pixel_mm * binning, *distances_mm)
    dark, flat = (fields[path] if path else None for path in (entry.dark, entry.flat))
    with naming(entry.file):
        _refuse_gaps(orbit.angles_rad)
        absorbances = _absorbance(counts, dark, flat, binning)
        return fdk(absorbances, orbit, axis_offset_px(absorbances, orbit))


def _finite_counts(path: Path) -> np.ndarray:
    counts = read_frames(path).counts
    refuse_non_finite(counts, path)
    return counts


def _absorbance(
    counts: np.ndarray, dark: np.ndarray | None, flat: np.ndarray | None, binning: int
) -> np.ndarray:
    """-log(transmission), (n, rows, columns). With no flat field, the brightest is air."""
    dark = np.zeros(counts.shape[1:]) if dark is None else dark
    if flat is None:
        air = np.full(dark.shape, np.percentile(counts[0] - dark, AIR_PERCENTILE))
    else:
        air = flat - dark
    dead = air <= max(DEAD_BELOW * np.median(air), 0)
    if dead.mean() > MOST_DEAD:
        cause = "the flat field is no brighter than the dark one"
        raise InputError(cause, "Check which file is which")
    # Each dead pixel takes the value of its nearest living neighbour.
    living = tuple(ndimage.distance_transform_edt(dead, return_indices=True)[1])
    rows, columns = (size // binning for size in dark.shape)
    top, left = (size % binning // 2 for size in dark.shape)
    found = np.empty((len(counts), rows, columns), np.float32)
    whole = np.s_[top : top + rows * binning, left : left + columns * binning]
    for index, frame in enumerate(counts):
        passed = ((frame - dark)[living] / air[living])[whole]
        binned = passed.reshape(rows, binning, columns, binning).mean(axis=(1, 3))
        found[index] = -np.log(np.maximum(binned, LEAST_PASSED))
    return found


def panel_rays(
    shape: tuple[int, int], pixel_mm: float, distance_mm: float, offset_px: float
) -> np.ndarray:
    """From the source to each pixel, (rows, columns, 3). The axis is `offset_px` off the middle."""
    rows, columns = np.indices(shape)
    y, z = (shape[1] - 1) / 2 + offset_px - columns, (shape[0] - 1) / 2 - rows
    return unit(np.stack([np.full(shape, distance_mm / pixel_mm), y, z], axis=-1))


def axis_offset_px(absorbances: np.ndarray, orbit: Orbit) -> float:
    """In a full turn the middle row measures each ray from both ends, which agree at the axis."""
    rows, columns = absorbances.shape[1:]
    band = max(rows // 64, 1)
    middle_rows = absorbances[:, rows // 2 - band : (rows + 1) // 2 + band]
    sinogram = ndimage.gaussian_filter1d(middle_rows.mean(axis=1), 1)

    def disagreements(offsets_px: np.ndarray, orbit: Orbit) -> np.ndarray:
        return np.array([_disagreement(sinogram, orbit, offset) for offset in offsets_px])

    reach = int(FARTHEST_AXIS * columns)
    coarse = np.arange(-reach, reach + 1.0)
    nearest = coarse[disagreements(coarse, orbit).argmin()]
    if abs(nearest) == reach:
        cause = "the rotation axis is not near the middle of the panel"
        raise InputError(cause, "Store projections with it upright")
    fine = nearest + np.linspace(-1, 1, 41)
    forwards = disagreements(fine, orbit)
    backwards = disagreements(fine, replace(orbit, angles_rad=-orbit.angles_rad))
    if backwards.min() < forwards.min() / 2:
        remedy = "Negate angles_deg if the stage turns clockwise from above, or else mirror them"
        raise InputError("the projections turn against their angles", remedy)
    return float(fine[forwards.argmin()])


def fdk(absorbances: np.ndarray, orbit: Orbit, offset_px: float) -> Volume:
    """The cylinder that every projection sees whole, in voxels of a pixel's size at the axis.

    μ(x) = ½ ∫ (s / (s + x·e(β)))² [ramp ∗ (p cos γ)] dβ, for a source at distance s that looks
    along e(β), absorbances p (n, rows, columns), and a ray's angle γ to the central one.
    """
    count, rows, columns = absorbances.shape
    voxel_mm = orbit.pixel_mm * orbit.source_to_axis_mm / orbit.source_to_detector_mm
    source = orbit.source_to_axis_mm / voxel_mm
    half_width = (columns - 1) / 2 - abs(offset_px) - INSIDE_PX
    radius = half_width * source / np.hypot(half_width, source)
    half_height = ((rows - 1) / 2 - INSIDE_PX) * (1 - radius / source)
    half = np.array([radius, radius, half_height]).astype(int)
    values = np.zeros(2 * half + 1, np.float32)
    rays = panel_rays((rows, columns), orbit.pixel_mm, orbit.source_to_detector_mm, offset_px)
    cosines = rays[..., 0].astype(np.float32)
    weights = (_arcs_rad(orbit.angles_rad) / 2 / voxel_mm).astype(np.float32)
    axis_column = (columns - 1) / 2 + offset_px
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        for span in (slice(first, first + CHUNK) for first in range(0, count, CHUNK)):
            filtered = _ramp_filtered(absorbances[span] * cosines) * weights[span, None, None]
            chunk = (np.ascontiguousarray(filtered[:, ::-1].swapaxes(1, 2)), orbit.angles_rad[span])
            jobs = [
                pool.submit(_back_project, plane, float(x), *chunk, source, axis_column, radius)
                for x, plane in enumerate(values, -half[0])
            ]
            for job in jobs:
                job.result()
    return Volume(values, np.full(3, voxel_mm), -half * voxel_mm)


def _gaps_rad(angles_rad: np.ndarray) -> np.ndarray:
    """From each angle to the next, in their order round the turn."""
    rising = np.sort(angles_rad % (2 * np.pi))
    return np.diff(rising, append=rising[0] + 2 * np.pi)


def _refuse_gaps(angles_rad: np.ndarray) -> None:
    if (widest := np.degrees(_gaps_rad(angles_rad).max())) > WIDEST_GAP_DEG + 1e-6:
        full_turn = f"a full turn in degrees, in steps of {WIDEST_GAP_DEG:g}° or less"
        cause = f"the projections leave a gap of {widest:.0f}°"
        raise InputError(cause, f"Give {full_turn}, or a volume")


def _arcs_rad(angles_rad: np.ndarray) -> np.ndarray:
    """The part of the turn that each projection stands for."""
    gaps, order = _gaps_rad(angles_rad), np.argsort(angles_rad % (2 * np.pi))
    return ((gaps + np.roll(gaps, 1)) / 2)[np.argsort(order)]


def _disagreement(sinogram: np.ndarray, orbit: Orbit, offset_px: float) -> float:
    """Between each ray and the same ray from its other end, as a share of their variance."""
    count, columns = sinogram.shape
    axis = (columns - 1) / 2 + offset_px
    # Steps off the pixel pitch, so that interpolation smooths every offset alike.
    sideways = np.arange(0.25, min(axis, columns - 1 - axis), 0.7)
    sideways = np.r_[-sideways, sideways]
    fan = np.arctan(sideways * orbit.pixel_mm / orbit.source_to_detector_mm)
    angles, order = np.unique(orbit.angles_rad % (2 * np.pi), return_index=True)
    own = np.arange(0, len(angles), 1 + count // COMPARED_ANGLES)[:, None]
    turn = np.r_[angles, angles[0] + 2 * np.pi]
    # The ray at stage angle β and fan angle γ is measured again at (β + π + 2γ, -γ).
    opposite_rad = (angles[own] + np.pi + 2 * fan - turn[0]) % (2 * np.pi) + turn[0]
    opposite = np.interp(opposite_rad, turn, np.arange(len(turn)))
    looped = sinogram[np.r_[order, order[0]]]
    there = ndimage.map_coordinates(looped, np.broadcast_arrays(own, axis + sideways), order=1)
    back = ndimage.map_coordinates(looped, np.broadcast_arrays(opposite, axis - sideways), order=1)
    return float(np.mean((there - back) ** 2) / (there.var() + back.var() + 1e-12))


def _ramp_filtered(rows: np.ndarray) -> np.ndarray:
    """Shepp and Logan's filter along the last axis, built in space to keep the mean right."""
    size = fft.next_fast_len(2 * rows.shape[-1], real=True)
    taps = 2 / (np.pi**2 * (1 - 4 * fft.fftfreq(size, 1 / size) ** 2))
    response = fft.rfft(taps).real.astype(np.float32)
    return fft.irfft(fft.rfft(rows, size) * response, size)[..., : rows.shape[-1]]


@kernel(fastmath=True)
def _back_project(
    plane: np.ndarray,
    x: float,
    filtered: np.ndarray,
    angles: np.ndarray,
    source: float,
    axis: float,
    radius: float,
) -> None:
    """Add projections (n, columns, rows going up) to the plane (y, z) at x, all in voxels."""
    rows, middle_z = filtered.shape[2], (plane.shape[1] - 1) / 2
    line = np.empty(rows, np.float32)
    for n in range(len(angles)):
        cos, sin = np.cos(angles[n]), np.sin(angles[n])
        for j in range(plane.shape[0]):
            y = j - (plane.shape[0] - 1) / 2
            if x * x + y * y > radius * radius:
                continue
            zoom = source / (source + cos * x - sin * y)
            column = axis - zoom * (sin * x + cos * y)
            left, right = filtered[n, int(column)], filtered[n, int(column) + 1]
            share, weight = np.float32(column - int(column)), np.float32(zoom * zoom)
            for row in range(rows):
                line[row] = weight * (left[row] + share * (right[row] - left[row]))
            first, step = np.float32((rows - 1) / 2 - zoom * middle_z), np.float32(zoom)
            for k in range(plane.shape[1]):
                height = first + step * np.float32(k)
                below = np.uint32(height)
                rise = line[below + np.uint32(1)] - line[below]
                plane[j, k] += line[below] + (height - np.float32(below)) * rise
