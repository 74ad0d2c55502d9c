"""A CCD or EMCCD."""

import math
import time
from dataclasses import dataclass

from pymmcore_plus import CMMCorePlus

from fmtct.devices.drivers.micro_manager.parts import POLL_S, wait_for
from fmtct.devices.drivers.micro_manager.settings import CameraProperties
from fmtct.devices.drivers.protocols import Counts, DeviceError, check_em_gain

# Cameras round an exposure to their clock. One that is further off than this was ignored.
ROUNDING, ROUNDING_S = 0.05, 0.001
ANDOR_SPARE_MS = 10_000  # the adapter's own default TimeOut


@dataclass(frozen=True)
class Camera:
    core: CMMCorePlus
    settings: CameraProperties

    def cool_to(self, temperature_c: float) -> None:
        self._set(self.settings.set_point, f"{temperature_c:g}")

    def set_point_c(self) -> float:
        return float(self._get(self.settings.set_point))

    def temperature_c(self) -> float:
        return float(self._get(self.settings.temperature))

    def max_em_gain(self) -> float:
        return self.settings.em_gain.max if self.settings.em_gain else 1.0

    def set_em_gain(self, gain: float) -> None:
        check_em_gain(gain, self.max_em_gain())
        if not (em := self.settings.em_gain):
            return
        # A frame that was given up on may still run. An Andor first waits for its end.
        self.core.stopSequenceAcquisition(self.settings.device)
        if em.group:
            self.core.setConfig(em.group, em.amplified if gain > 1 else em.conventional)
        if gain > 1 or not (em.group or em.switch):
            self._set(em.property, f"{gain:g}")
        if em.switch:
            self._set(em.switch, "On" if gain > 1 else "Off")
        wait_for(self.core, self.settings.device)

    def em_gain(self) -> float:
        em = self.settings.em_gain
        if (
            not em
            or (em.switch and self._get(em.switch) == "Off")
            or (em.group and self.core.getCurrentConfig(em.group) == em.conventional)
        ):
            return 1.0
        return float(self._get(em.property))

    def expose(self, exposure_s: float) -> Counts:
        """A sequence of one, since a snap would lock every device of the camera's adapter."""
        core = self.core
        core.setExposure(1000 * exposure_s)
        found_s = self.last_exposure_s()
        if not math.isclose(found_s, exposure_s, rel_tol=ROUNDING, abs_tol=ROUNDING_S):
            raise DeviceError(
                f"the camera takes {found_s:g} s for {exposure_s:g} s. "
                "Narrow the protocol's exposures"
            )
        if all(core.hasProperty(self.settings.device, key) for key in ("TimeOut", "ReadoutTime")):
            # An Andor drops the frame after TimeOut, however long the exposure is.
            frame_ms = 1000 * exposure_s + float(self._get("ReadoutTime"))
            self._set("TimeOut", f"{frame_ms + ANDOR_SPARE_MS:.0f}")
        core.startSequenceAcquisition(1, 0.0, True)
        while core.isSequenceRunning():
            time.sleep(POLL_S)
        if not core.getRemainingImageCount():
            raise DeviceError("the camera gave no frame. Check its cable and its trigger mode")
        return core.popNextImage()

    def last_exposure_s(self) -> float:
        """An Andor echoes what was asked until the sequence starts, and only then the truth."""
        return self.core.getExposure() / 1000

    def _get(self, name: str) -> str:
        return self.core.getProperty(self.settings.device, name)

    def _set(self, name: str, value: str) -> None:
        self.core.setProperty(self.settings.device, name, value)
