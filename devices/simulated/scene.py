"""What the camera sees of the specimen in the scanner, as radiance in photons/(s mm² sr)."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import constants

from fmtct.devices.simulated.grids import first_hits, meets_balls, normals, sample
from fmtct.devices.simulated.holders import MATERIALS
from fmtct.devices.simulated.light import BEAM_PHOTONS, Light
from fmtct.devices.simulated.optics import OpticsTable, optical_body
from fmtct.devices.simulated.radiance import Exits, Sight
from fmtct.devices.simulated.specimen import MARKER_RADIUS_MM, Specimen
from fmtct.io.scan.scanner_file import LaserSettings
from fmtct.reconstruction.forward.monte_carlo import Photons, enter_skin
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import Rigid, StagePosition, unit

FINEST_RAYS_MM = 0.115  # a wider pixel is the mean of several rays
WHITE_RADIANCE = 4e10
MARKER_ALBEDO = 0.06
GRAZING_ALBEDO, FACING_GAIN = 0.35, 0.55  # pale skin's albedo is the first + the second × cosine
CLICKED_COSINE = 0.25  # a marker on skin that faces the camera less than this is not clicked
# What dark skin passes of the light that crosses it, and its albedo beside that of pale skin.
PIGMENT_TRANSMITTANCE, PIGMENT_ALBEDO = 0.7, 0.15
PENCIL_MM = 12.0  # a wider beam gets more photons, since their paths are short and spread thin
GLARE_COSINE = 0.98  # a beam aimed this nearly at the camera floods it if it meets nothing
KEPT_VIEWS = 8


@dataclass(frozen=True)
class Look:
    """The camera's rays at one stage position."""

    camera_mm: np.ndarray
    on_skin: np.ndarray  # for each ray, as is the next
    albedo: np.ndarray  # of the marker or holder that it ends on, or else NaN
    points_mm: np.ndarray  # for each ray on the skin, as are the rest
    pigment: np.ndarray
    outwards: np.ndarray
    to_camera: np.ndarray


class Scene:
    """Images are kept for the last few views, since finding an exposure takes several frames.

    `wall` is the albedo of what lies behind the specimen: one number, or one for each pixel.
    """

    def __init__(
        self,
        specimen: Specimen,
        optics: OpticsTable,
        camera: Camera,
        effort: float,
        wall: np.ndarray | float,
    ) -> None:
        self._specimen, self._camera, self._effort = specimen, camera, effort
        self._body = optical_body(specimen, optics)
        self._markers_mm, self._wall = specimen.seen_at(specimen.markers_mm), wall
        self._holders = specimen.holders("camera", self._body.skin)
        self._rays_across = int(np.ceil(camera.pixel_mm / FINEST_RAYS_MM))
        self._look = lru_cache(1)(self._looked)
        self.white = lru_cache(KEPT_VIEWS)(self._white)
        self.glow = lru_cache(KEPT_VIEWS)(self._glow)
        self.lit = lru_cache(KEPT_VIEWS)(self._lit)

    def marker_pixels(self, position: StagePosition) -> dict[int, np.ndarray]:
        """Where the markers that the camera sees whole appear, by their number."""
        to_subject = self._to_subject(position)
        camera_mm = to_subject.apply(self._camera.position_mm)
        rays = unit(self._markers_mm - camera_mm)
        solids = (self._body.skin, *self._holders.values())
        free_mm = np.min([first_hits(solid, camera_mm, rays) for solid in solids], axis=0)
        clear = free_mm > np.linalg.norm(self._markers_mm - camera_mm, axis=1)
        facing = np.vecdot(-rays, normals(self._body.skin, self._markers_mm)) > CLICKED_COSINE
        pixels = self._camera.project(to_subject.inverse().apply(self._markers_mm))
        framed = np.all((pixels > 0) & (pixels < np.subtract(self._camera.shape[::-1], 1)), axis=1)
        return {int(number): pixels[number] for number in np.flatnonzero(clear & facing & framed)}

    def _white(self, position: StagePosition) -> np.ndarray:
        look = self._look(position)
        albedo = look.albedo.copy()
        shading = GRAZING_ALBEDO + FACING_GAIN * np.sum(look.outwards * look.to_camera, axis=1)
        albedo[look.on_skin] = shading * PIGMENT_ALBEDO**look.pigment
        by_pixel = albedo.reshape(-1, *self._camera.shape)
        return self._image(WHITE_RADIANCE * np.where(np.isnan(by_pixel), self._wall, by_pixel))

    def _glow(self, position: StagePosition) -> np.ndarray:
        look = self._look(position)
        return self._radiance(self._light.glow(), look, self._sight(look))

    def _lit(
        self, position: StagePosition, laser: LaserSettings
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The laser's light, the fluorescence, and the photons/s that go straight to the lens."""
        assert laser.position_mm and laser.direction and laser.wavelength_nm
        watt_metres = laser.power_mw * 1e-3 * laser.wavelength_nm * 1e-9
        photons_per_s = watt_metres / (constants.h * constants.c)
        rng = self._specimen.random(f"{position} {laser.position_mm}")
        look, (beam, missed) = self._look(position), self._beam(position, laser, rng)
        aim = unit(np.array(laser.direction)) @ unit(self._camera.position_mm - laser.position_mm)
        scattered: list[Exits] = []
        emitted: list[Exits] = []
        if len(beam.weights):
            exits, emitted = self._light.shine(beam, look.camera_mm, rng)
            scattered.append(exits)
        sight = self._sight(look)
        excitation, emission = (
            photons_per_s * self._radiance(light, look, sight) for light in (scattered, emitted)
        )
        return excitation, emission, photons_per_s * missed * (aim > GLARE_COSINE)

    def _beam(
        self, position: StagePosition, laser: LaserSettings, rng: np.random.Generator
    ) -> tuple[Photons, float]:
        """The photons of a top-hat beam that enter the skin, and the share that meets nothing."""
        count = self._light.photons(BEAM_PHOTONS * np.clip(laser.diameter_mm / PENCIL_MM, 1, 8))
        to_subject = self._to_subject(position)
        direction = unit(to_subject.turn(np.array(laser.direction)))
        sideways = rng.standard_normal((count, 3))
        sideways = unit(sideways - np.outer(sideways @ direction, direction))
        radii_mm = np.sqrt(rng.random((count, 1))) * laser.diameter_mm / 2
        starts = to_subject.apply(np.array(laser.position_mm)) + sideways * radii_mm
        directions = np.tile(direction, (count, 1))
        on_skin, albedo, points = self._cast(starts, directions)
        passed = PIGMENT_TRANSMITTANCE ** sample(self._body.pigment, points)
        arriving = Photons(points, directions[on_skin], passed / count)
        outwards = normals(self._body.skin, points)
        entered = enter_skin(arriving, outwards, self._specimen.phantom.refractive_index)
        return entered, float(np.mean(~on_skin & np.isnan(albedo)))

    def _looked(self, position: StagePosition) -> Look:
        to_subject = self._to_subject(position)
        camera_mm, rays = to_subject.apply(self._camera.position_mm), to_subject.turn(self._rays)
        on_skin, albedo, points = self._cast(camera_mm, rays)
        pigment, outwards = sample(self._body.pigment, points), normals(self._body.skin, points)
        return Look(camera_mm, on_skin, albedo, points, pigment, outwards, -rays[on_skin])

    def _cast(
        self, starts_mm: np.ndarray, directions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which rays end on the skin, the albedo of what stops others, and where the first end."""
        lengths = first_hits(self._body.skin, starts_mm, directions)
        albedo = np.full(len(lengths), np.nan)
        for holder, solid in self._holders.items():
            to_holder = first_hits(solid, starts_mm, directions)
            albedo[to_holder < lengths] = MATERIALS[holder].albedo
            lengths = np.minimum(lengths, to_holder)
        on_marker = meets_balls(self._markers_mm, MARKER_RADIUS_MM, starts_mm, directions, lengths)
        albedo[on_marker] = MARKER_ALBEDO
        on_skin = np.isfinite(lengths) & np.isnan(albedo)
        starts = np.broadcast_to(starts_mm, directions.shape)[on_skin]
        return on_skin, albedo, starts + lengths[on_skin, None] * directions[on_skin]

    def _sight(self, look: Look) -> Sight:
        return self._light.skin.sight(look.points_mm, look.outwards, look.to_camera)

    def _radiance(self, lights: list[Exits], look: Look, sight: Sight) -> np.ndarray:
        by_ray = np.zeros(len(look.on_skin))
        radiance = sum(self._light.skin.radiance(exits, sight) for exits in lights)
        by_ray[look.on_skin] = radiance * PIGMENT_TRANSMITTANCE**look.pigment
        return self._image(by_ray)

    def _image(self, by_ray: np.ndarray) -> np.ndarray:
        return by_ray.reshape(-1, *self._camera.shape).mean(axis=0, dtype=np.float32)

    def _to_subject(self, position: StagePosition) -> Rigid:
        return (position.stage_to_scanner @ self._specimen.to_stage).inverse()

    @cached_property
    def _rays(self) -> np.ndarray:
        """In the scanner frame, (rays for each pixel × rows × columns, 3)."""
        steps = (np.arange(self._rays_across) + 0.5) / self._rays_across - 0.5
        centres = np.moveaxis(np.indices(self._camera.shape)[::-1], 0, -1)
        rays = [self._camera.rays(centres + np.array([u, v])) for u in steps for v in steps]
        return np.reshape(rays, (-1, 3))

    @cached_property
    def _light(self) -> Light:
        return Light(self._specimen, self._body, self._effort)
