"""All that stays constant through a simulated session. The costly parts are made on first use."""

from functools import cached_property, lru_cache

import numpy as np

from fmtct.configs.phantoms import Phantom, load_phantom
from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.devices.acquisition.plan import shifted_beam_mm
from fmtct.devices.simulated.flaws import draw_errors, wall_albedo
from fmtct.devices.simulated.optics import true_optics
from fmtct.devices.simulated.scene import Scene
from fmtct.devices.simulated.settings import SimulatorSettings
from fmtct.devices.simulated.specimen import make_specimen
from fmtct.devices.simulated.truth import ScannerErrors
from fmtct.devices.simulated.xray import attenuation, transmission
from fmtct.io.scan.instrument import Filter
from fmtct.io.scan.scanner_file import CameraSettings, LaserSettings, Scanner
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import StagePosition

KEPT_PROJECTIONS = 8


class World:
    def __init__(self, scanner: Scanner, settings: SimulatorSettings) -> None:
        laser = scanner.laser
        if not (laser and laser.position_mm and laser.direction and laser.wavelength_nm):
            remedy = "Give its position_mm, direction and wavelength_nm"
            raise InputError("a simulated scanner needs a laser", remedy)
        assert scanner.drivers and isinstance(settings.subject, Phantom), "`shared` loads it"
        self.settings, self.instrument, self._laser = settings, scanner.drivers, laser
        self._laser_nm = laser.wavelength_nm
        self.specimen = make_specimen(settings.subject, settings.seed, settings.askew)
        self.errors = draw_errors(settings.flaws, self.specimen.random("scanner"))
        self.camera = _true_camera(scanner.camera, self.errors, settings.pixels)
        bands = [band for band in self.instrument.filters.values() if not self.passes_laser(band)]
        emission_nm = (bands[0].wavelength_nm if bands else None) or self._laser_nm
        self.optics = true_optics(settings.subject, settings.seed, self._laser_nm, emission_nm)
        self.projection = lru_cache(KEPT_PROJECTIONS)(self._projection)

    @classmethod
    def shared(cls, scanner: Scanner, settings: SimulatorSettings) -> "World":
        """The last world again if it is the same, so that its light is computed once."""
        if isinstance(settings.subject, str):
            settings = settings.model_copy(update={"subject": load_phantom(settings.subject)})
        geometry = scanner.model_dump_json(
            exclude={"camera": {"flat"}, "drivers": {"connections", "time_outs"}}
        )
        key = geometry + settings.model_dump_json(exclude={"state_folder", "fault"})
        if key not in _last:
            _last.clear()
            _last[key] = cls(scanner, settings)
        return _last[key]

    def passes_laser(self, band: Filter) -> bool:
        centre = band.wavelength_nm
        return centre is None or abs(centre - self._laser_nm) <= (band.bandwidth_nm or 0) / 2

    def position(self, angle_deg: float, lift_mm: float, views_before: int) -> StagePosition:
        """Where the specimen truly is, once it has slipped."""
        rng = self.specimen.random(f"angle {angle_deg:g}")
        error_deg = rng.normal(0, self.settings.flaws.angle_error_deg)
        slip_mm = views_before * self.specimen.phantom.slip_mm_per_view
        return StagePosition(angle_deg + error_deg, lift_mm - slip_mm)

    def laser(self, shift_mm: tuple[float, float]) -> LaserSettings:
        """Where the beam truly is, with the beam stage at (across, up)."""
        across_mm, up_mm = np.add(shift_mm, self.errors.laser_offset_mm)
        if not (across_mm or up_mm):
            return self._laser
        position_mm = shifted_beam_mm(self._laser, across_mm, up_mm)
        return self._laser.model_copy(update={"position_mm": position_mm})

    @cached_property
    def scene(self) -> Scene:
        wall = wall_albedo(self.settings.flaws, self.camera.shape, self.specimen.random("wall"))
        return Scene(self.specimen, self.optics, self.camera, self.settings.photons, wall)

    @cached_property
    def _attenuation(self) -> Volume:
        return attenuation(self.specimen)

    def _projection(self, position: StagePosition) -> np.ndarray:
        geometry, settings = self.instrument.cone_beam, self.settings
        assert geometry
        to_subject = (position.stage_to_scanner @ self.specimen.to_stage).inverse()
        return transmission(
            self._attenuation, to_subject, geometry, settings.panel_pixels, settings.axis_offset_px
        )


def _true_camera(lens: CameraSettings, errors: ScannerErrors, pixels: int) -> Camera:
    position, look_at, up = lens.position_mm, lens.look_at_mm, lens.up
    if not (lens.matrix and position and look_at and up and lens.electrons_per_count):
        remedy = "Give its matrix, pose and electrons_per_count"
        raise InputError("a simulated camera must be calibrated", remedy)
    matrix, shape = np.array(lens.matrix), (pixels, pixels)
    matrix[:2, :2] *= errors.focal_scale
    matrix[0, 2] += errors.axis_offset_px
    return Camera.looking_at(matrix, lens.distortion, position, look_at, up, shape, lens.flip)


_last: dict[str, World] = {}
