"""A beam as a source of diffuse light: it refracts at the skin, and diffuses once it scatters."""

from dataclasses import dataclass

import numpy as np

from fmtct.reconstruction.forward.boundary import refract, transmittance
from fmtct.reconstruction.inputs import Beam, Body, Optics

RAY_SPACING_MM = 0.9  # just under a mesh's usual edge
FEWEST_RAYS = 12
WIDEST_MM = 100.0  # of a wider beam, only this much can meet a mouse
MARCH_STEPS = 60
ON_SKIN_MM = 0.02
LEAST_COSINE = 0.1
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
# Gauss-Laguerre quadrature over the depth of first scattering, in free paths. The two deepest of
# six points hold 0.03% of the light.
_DEPTHS, _DEPTH_SHARES = (each[:4] for each in np.polynomial.laguerre.laggauss(6))


@dataclass(frozen=True)
class Rays:
    """Rays of several beams. Each array has one row for each ray."""

    view: np.ndarray
    points_mm: np.ndarray
    directions: np.ndarray
    power_mw: np.ndarray

    def of_view(self, view: int) -> "Rays":
        own = self.view == view
        return Rays(self.view[own], self.points_mm[own], self.directions[own], self.power_mw[own])


def rays_of(beams: list[Beam | None], offsets_mm: np.ndarray | None = None) -> Rays:
    """Each beam's disc, filled evenly along a sunflower's spiral.

    `offsets_mm`, (lasers, 2), moves the beams of each laser.
    """
    rows = [np.zeros((0, 8))]
    for view, beam in enumerate(beams):
        if beam is None:
            continue
        radius_mm = min(beam.diameter_mm, WIDEST_MM) / 2
        count = max(FEWEST_RAYS, round(np.pi * (radius_mm / RAY_SPACING_MM) ** 2))
        turns = np.arange(count) + 0.5
        disc = radius_mm * np.sqrt(turns / count) * np.exp(1j * GOLDEN_ANGLE * turns)
        disc -= disc.mean()
        across = np.linalg.svd(beam.direction[None])[2][1:]
        starts_mm = beam.origin_mm + np.c_[disc.real, disc.imag] @ across
        if offsets_mm is not None and beam.laser is not None:
            starts_mm += offsets_mm[beam.laser] @ beam.offset_axes
        power_mw = beam.power_mw * (2 * radius_mm / beam.diameter_mm) ** 2 / count
        rows.append(np.hstack([starts_mm, np.tile([*beam.direction, power_mw, view], (count, 1))]))
    table = np.vstack(rows)
    return Rays(table[:, 7].astype(int), table[:, :3], table[:, 3:6], table[:, 6])


def onto_skin(rays: Rays, body: Body) -> Rays:
    """The rays that meet the skin within the body's bounds, where they first do: sphere tracing."""
    starts_mm, directions = rays.points_mm, rays.directions
    crossings = (body.bounds_mm[:, None] - starts_mm) / np.where(directions, directions, 1e-12)
    depths_mm = crossings.min(axis=0).max(axis=1).clip(min=0)
    exits_mm = crossings.max(axis=0).min(axis=1)
    hit, going = np.zeros(len(depths_mm), bool), np.flatnonzero(depths_mm < exits_mm)
    for step in range(MARCH_STEPS):
        points_mm = starts_mm[going] + depths_mm[going, None] * directions[going]
        gaps_mm = body.skin_distance_mm(points_mm)
        depths_mm[going] += gaps_mm
        hit[going] = np.abs(gaps_mm) < ON_SKIN_MM
        through_cut = (gaps_mm < 0) & (step == 0)
        going = going[~hit[going] & ~through_cut & (depths_mm[going] < exits_mm[going])]
        if not len(going):
            break
    entries_mm = starts_mm[hit] + depths_mm[hit, None] * directions[hit]
    return Rays(rays.view[hit], entries_mm, directions[hit], rays.power_mw[hit])


def first_scattering(entries: Rays, body: Body, optics: Optics, refractive_index: float) -> Rays:
    """Points under the skin, and the power that each takes from the rays that enter it."""
    normals = body.normals(entries.points_mm)
    cosines = np.clip(-np.vecdot(entries.directions, normals), LEAST_COSINE, 1)
    inward = refract(entries.directions, normals, refractive_index)
    tissues = body.tissue_at(entries.points_mm + 0.5 * inward)
    attenuation = (optics.mua_excitation + optics.musp_excitation)[tissues]
    albedo = optics.musp_excitation[tissues] / attenuation
    power_mw = entries.power_mw * transmittance(cosines, refractive_index) * albedo
    points_mm = entries.points_mm + _DEPTHS[:, None, None] * inward / attenuation[:, None]
    depth, ray = np.nonzero(body.outside_mm(points_mm) < 0)  # a glancing ray may leave again
    scattered_mw = power_mw[ray] * _DEPTH_SHARES[depth]
    return Rays(entries.view[ray], points_mm[depth, ray], inward[ray], scattered_mw)
