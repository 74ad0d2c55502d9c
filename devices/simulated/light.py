"""The Monte Carlo runs of a scan. Weights are shares of the laser's photons."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fmtct.devices.simulated.grids import normals, sample
from fmtct.devices.simulated.importance import Guide
from fmtct.devices.simulated.optics import OpticalBody
from fmtct.devices.simulated.radiance import Exits, Skin
from fmtct.devices.simulated.shapes import coverage
from fmtct.devices.simulated.specimen import Specimen, points_in
from fmtct.reconstruction.forward.monte_carlo import Photons, isotropic_directions, transport
from fmtct.registration.geometry.transforms import unit

# Launches at an effort of 1. Each becomes several photons on its way out.
BEAM_PHOTONS, SOURCE_PHOTONS = 36_000, 200_000
# Launches from the dye outside the sources, for each of the beam's. Beside a source, fewer do.
BACKGROUND_RATIO, BACKGROUND_RATIO_WITH_SOURCES = 2.0, 0.8
FEWEST_PHOTONS = 200
WATCHED_COSINE = 0.1  # skin that faces the camera less than this gets no effort


@dataclass(frozen=True)
class SourceLight:
    """The exits of one photon shared evenly over a source, and the launch that each came from."""

    launches_mm: np.ndarray
    exits: Exits
    launch_index: np.ndarray

    def weighted(self, by_launch: np.ndarray) -> Exits:
        return replace(self.exits, weights=self.exits.weights * by_launch[self.launch_index])


class Light:
    """A source's emission is followed once. Each view weights it by the fluence where it began."""

    def __init__(self, specimen: Specimen, body: OpticalBody, effort: float) -> None:
        self._specimen, self._body, self._effort = specimen, body, effort
        phantom = specimen.phantom
        self.skin = Skin(body.skin, phantom.refractive_index, phantom.skin_roughness)
        self._laser_guide, self._emission_guide = Guide(body.excitation), Guide(body.emission)
        self._shining = [
            source for source in specimen.sources if source.yield_mm2 or source.glow_photons_per_s
        ]

    def photons(self, at_unit_effort: float) -> int:
        return max(round(at_unit_effort * self._effort), FEWEST_PHOTONS)

    def glow(self) -> list[Exits]:
        """What the sources give by themselves, in photons/s."""
        return [
            light.weighted(np.full(len(light.launches_mm), source.glow_photons_per_s))
            for source, light in zip(self._shining, self._sources, strict=True)
            if source.glow_photons_per_s
        ]

    def shine(
        self, beam: Photons, camera_mm: np.ndarray, rng: np.random.Generator
    ) -> tuple[Exits, list[Exits]]:
        """The laser light and the fluorescence that come of photons just under the skin."""
        body, skin = self._body, self.skin
        facing = np.sum(unit(camera_mm - skin.points_mm) * skin.normals, axis=1) > WATCHED_COSINE
        watched = skin.points_mm[facing]
        targets = [light.launches_mm[:FEWEST_PHOTONS] for light in self._sources]
        importance = self._laser_guide.importance(beam.positions_mm, watched, targets)
        tally = transport(body.excitation, beam, _seed(rng), importance, fluence=True)
        assert tally.fluence is not None
        fluence = body.skin.holding(tally.fluence)
        emitted = [
            light.weighted(source.yield_mm2 * sample(fluence, light.launches_mm) / filled)
            for source, light, filled in zip(
                self._shining, self._sources, self._filled, strict=True
            )
        ]
        made = tally.fluence * body.yield_per_mm * body.emission.voxel_mm**3
        if made.any():
            importance = self._emission_guide.importance(beam.positions_mm, watched, [])
            ratio = BACKGROUND_RATIO_WITH_SOURCES if self._shining else BACKGROUND_RATIO
            count = max(round(ratio * len(beam.weights)), FEWEST_PHOTONS)
            emitted.append(self._background(made, importance, count, rng))
        return skin.exits(tally.exits), emitted

    @cached_property
    def _sources(self) -> list[SourceLight]:
        lights, count = [], self.photons(SOURCE_PHOTONS)
        for number, source in enumerate(self._shining):
            rng = self._specimen.random(f"emission {number}")
            points = points_in(source, count, rng)
            points = self._under_skin(self._specimen.seen_at(points))
            importance = self._emission_guide.importance(points, self.skin.points_mm, [])
            photons = Photons(points, isotropic_directions(count, rng), np.full(count, 1 / count))
            tally = transport(self._body.emission, photons, _seed(rng), importance)
            lights.append(SourceLight(points, self.skin.exits(tally.exits), tally.launch_index))
        return lights

    @cached_property
    def _filled(self) -> list[np.ndarray]:
        """The share of tissue round each launch, since the tally counts air as dark."""
        skin = self._body.skin
        tissue = skin.holding(coverage(skin.values, self._body.excitation.voxel_mm))
        return [sample(tissue, light.launches_mm) for light in self._sources]

    def _background(
        self, made: np.ndarray, importance: np.ndarray, count: int, rng: np.random.Generator
    ) -> Exits:
        """Follow the photons `made` in each voxel, launching most from where they matter."""
        worth = np.cumsum(made * importance, dtype=float)
        step = worth[-1] / count
        voxels = worth.searchsorted((np.arange(count) + rng.random()) * step, side="right")
        indices = np.column_stack(np.unravel_index(voxels, made.shape))
        points = self._body.skin.position_mm(indices + rng.uniform(-0.5, 0.5, (count, 3)))
        weights = step / importance.ravel()[voxels]
        photons = Photons(self._under_skin(points), isotropic_directions(count, rng), weights)
        tally = transport(self._body.emission, photons, _seed(rng), importance)
        return self.skin.exits(tally.exits)

    def _under_skin(self, points_mm: np.ndarray) -> np.ndarray:
        """Mirror the points that lie outside."""
        outside = np.maximum(sample(self._body.skin, points_mm), 0)
        return points_mm - 2 * outside[:, None] * normals(self._body.skin, points_mm)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
