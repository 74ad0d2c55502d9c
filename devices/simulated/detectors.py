"""The simulated camera and flat panel."""

from functools import lru_cache

import numpy as np

from fmtct.configs.cameras import Sensor
from fmtct.core.errors import InputError
from fmtct.devices.acquisition.protocol import Stop
from fmtct.devices.drivers.protocols import Counts, as_counts
from fmtct.devices.simulated.flaws import with_halo
from fmtct.devices.simulated.parts import ROOM_C, Bench, CameraState
from fmtct.devices.simulated.sensor import flat_field, read_out
from fmtct.devices.simulated.world import World
from fmtct.io.frames.files import read_frames
from fmtct.io.scan.scanner_file import CameraSettings
from fmtct.registration.geometry.transforms import StagePosition

COOLING_TIME_S = 40.0
CREEP_VIEWS = 6  # over which the baseline makes 63% of its rise
WHITE_BAND_NM = 300.0
PANEL_PHOTONS_PER_MAS = 1e6  # on one pixel, through air
PANEL_COUNTS_PER_PHOTON, PANEL_OFFSET_COUNTS, PANEL_NOISE_COUNTS = 0.6, 300.0, 5.0


class SimulatedCamera(CameraState):
    def __init__(self, world: World, bench: Bench, sensor: Sensor, lens: CameraSettings) -> None:
        super().__init__(sensor.max_em_gain)
        shape, flat = world.camera.shape, lens.flat
        if shape[0] > sensor.pixels:
            raise InputError(f"the sensor is only {sensor.pixels} pixels wide", "Lower `pixels`")
        response = read_frames(flat).counts.mean(axis=0) if flat else np.ones(shape)
        if response.shape != shape:
            cause = f"it is not {shape[0]} pixels square, as the frames are"
            raise InputError(cause, "Change it, or `pixels`", flat)
        self._world, self._bench, self._sensor, self._lens = world, bench, sensor, lens
        self._efficiency = sensor.quantum_efficiency * response / response.mean()
        self._rng = world.specimen.random("camera")
        self._cooling = (bench.clock.now(), ROOM_C, ROOM_C)  # since when, from and to
        self._views: dict[Stop, int] = {}
        self._glows = any(source.glow_photons_per_s for source in world.specimen.sources)
        self._image = lru_cache(2)(self._imaged)

    def cool_to(self, temperature_c: float) -> None:
        target_c = max(temperature_c, self._sensor.rated_at_c)
        self._cooling = (self._bench.clock.now(), self.temperature_c(), target_c)

    def set_point_c(self) -> float:
        return self._sensor.rated_at_c

    def temperature_c(self) -> float:
        since, start_c, target_c = self._cooling
        left = np.exp(-(self._bench.clock.now() - since).total_seconds() / COOLING_TIME_S)
        return round(float(target_c + (start_c - target_c) * left), 1)

    def expose(self, exposure_s: float) -> Counts:
        self._exposure_s = exposure_s
        self._bench.clock.sleep(exposure_s)
        # Not the reading, which moves with the wall clock: a seed gives the same frames.
        _, _, target_c = self._cooling
        warmed = -np.expm1(-len(self._views) / CREEP_VIEWS)
        electrons_per_count = self._lens.electrons_per_count_at(self._gain)
        assert electrons_per_count, "the world has checked it"
        counts = read_out(
            self._photons_per_s() * self._efficiency * exposure_s,
            self._sensor,
            self._rng,
            electrons_per_count=electrons_per_count,
            exposure_s=exposure_s,
            em_gain=self._gain,
            temperature_c=target_c,
            creep_counts=warmed * self._world.settings.flaws.baseline_creep_counts,
        )
        amplifier = self._lens.em_amplifier
        return amplifier.mirrored(counts) if amplifier and self._gain > 1 else counts

    def _photons_per_s(self) -> np.ndarray | float:
        """On each pixel, behind the filter."""
        bench, stages = self._bench, self._bench.stages
        band = self._world.instrument.filters[bench.wheel.selected()]
        lamp, laser = bench.lamp.is_on(), bench.laser.emits()
        if not (band.transmission and (lamp or laser or self._glows)):
            return 0.0
        stop = Stop(stages.angle, stages.lift, stages.shift)
        self._views.setdefault(stop, len(self._views))
        return self._image(stop, bench.wheel.selected(), lamp, laser)

    def _imaged(self, stop: Stop, filter_name: str, lamp: bool, laser: bool) -> np.ndarray:
        world = self._world
        phantom, flaws = world.specimen.phantom, world.settings.flaws
        band, views_before = world.instrument.filters[filter_name], self._views[stop]
        position = world.position(stop.angle_deg, stop.lift_mm, views_before)
        laser_share = 1.0 if world.passes_laser(band) else phantom.filter_leak
        emission_share = float(band.wavelength_nm is None or not world.passes_laser(band))
        radiance, glare = np.zeros(world.camera.shape), 0.0
        if lamp:
            white_share = min((band.bandwidth_nm or np.inf) / WHITE_BAND_NM, 1)
            radiance += white_share * world.scene.white(position)
        if self._glows:
            radiance += emission_share * world.scene.glow(position)
        if laser:
            excitation, emission, glare = world.scene.lit(position, world.laser(stop.beam_shift_mm))
            drift = world.specimen.random(f"{stop} {filter_name}").normal(0, flaws.laser_drift)
            emission_share *= (1 - phantom.bleaching_per_view) ** views_before
            radiance += np.exp(drift) * (laser_share * excitation + emission_share * emission)
        radiance = with_halo(radiance, flaws.halo, world.errors.halo_width)
        aperture_mm2 = np.pi * world.settings.aperture_mm**2 / 4
        etendue_mm2_sr = aperture_mm2 / world.camera.matrix.diagonal().prod()
        return band.transmission * (radiance * etendue_mm2_sr + laser_share * glare / radiance.size)


class SimulatedPanel:
    def __init__(self, world: World, bench: Bench) -> None:
        self._world, self._bench = world, bench
        self._rng = world.specimen.random("panel")
        self._gains = PANEL_COUNTS_PER_PHOTON * flat_field(world.settings.panel_pixels, self._rng)

    def expose(self, exposure_s: float) -> Counts:
        bench, photons = self._bench, np.zeros(self._gains.shape)
        bench.clock.sleep(exposure_s)
        if bench.tube.is_on():
            passed = self._world.projection(StagePosition(bench.stages.angle, bench.stages.lift))
            through_air = PANEL_PHOTONS_PER_MAS * bench.tube.current_ma * exposure_s
            photons = self._rng.poisson(through_air * passed)
        counts = self._rng.normal(PANEL_OFFSET_COUNTS + self._gains * photons, PANEL_NOISE_COUNTS)
        return as_counts(counts)
