"""Shutters, wheel, stages and interlocks."""

import time
from dataclasses import dataclass

from pymmcore_plus import CMMCorePlus

from fmtct.core.errors import InputError
from fmtct.core.problems import suggest
from fmtct.devices.drivers.axis import Axis
from fmtct.devices.drivers.micro_manager.settings import (
    BeamStageSettings,
    Circuit,
    StageSettings,
    WheelSettings,
)
from fmtct.devices.drivers.protocols import DeviceError

POLL_S = 0.005
PULL_UP = "Pull-Up-Resistor"  # of the Arduino adapter's inputs, and on by default
UNWIRED_READINGS = ("1", "63")  # of one pin, and of all six


def wait_for(core: CMMCorePlus, device: str) -> None:
    """The core's own waitForDevice gives up after 5 s, which a long move exceeds."""
    while core.deviceBusy(device):
        time.sleep(POLL_S)


@dataclass(frozen=True)
class Shutter:
    """Before the laser, or as the white light's switch. Many report only their last command."""

    core: CMMCorePlus
    device: str

    def open_shutter(self) -> None:
        self.core.setShutterOpen(self.device, True)
        wait_for(self.core, self.device)

    def close_shutter(self) -> None:
        self.core.setShutterOpen(self.device, False)
        wait_for(self.core, self.device)

    def shutter_is_open(self) -> bool:
        return self.core.getShutterOpen(self.device)

    switch_on, switch_off, is_on = open_shutter, close_shutter, shutter_is_open


class FilterWheel:
    def __init__(self, core: CMMCorePlus, settings: WheelSettings) -> None:
        self._core, self._device = core, settings.device
        on_wheel = core.getStateLabels(settings.device)
        self._labels = settings.labels or {label: label for label in on_wheel}
        for label in self._labels.values():
            if label not in on_wheel:
                raise InputError(
                    f"the wheel {settings.device} has no label '{label}'", suggest(label, on_wheel)
                )

    def filters(self) -> tuple[str, ...]:
        return tuple(self._labels)

    def select(self, name: str) -> None:
        if name not in self._labels:
            raise DeviceError(f"the wheel has no filter {name}")
        self._core.setStateLabel(self._device, self._labels[name])
        wait_for(self._core, self._device)

    def selected(self) -> str:
        label = self._core.getStateLabel(self._device)
        return next((name for name in self._labels if self._labels[name] == label), label)


@dataclass(frozen=True)
class BeamStage:
    core: CMMCorePlus
    settings: BeamStageSettings

    def shift_to(self, across_mm: float, up_mm: float) -> None:
        x, y = self.settings.across.to_motor(across_mm), self.settings.up.to_motor(up_mm)
        self.core.setXYPosition(self.settings.device, x, y)
        wait_for(self.core, self.settings.device)

    def shift_mm(self) -> tuple[float, float]:
        x, y = self.core.getXYPosition(self.settings.device)
        return self.settings.across.from_motor(x), self.settings.up.from_motor(y)


@dataclass(frozen=True)
class Interlock:
    core: CMMCorePlus
    circuits: dict[str, Circuit]

    def __post_init__(self) -> None:
        for name, circuit in self.circuits.items():
            if (
                circuit.closed in UNWIRED_READINGS
                and self.core.hasProperty(circuit.device, PULL_UP)
                and self.core.getProperty(circuit.device, PULL_UP) == "On"
            ):
                raise InputError(
                    f"the interlock '{name}' is pulled up, so a cut wire would read as closed",
                    'Wire its switch so that closing joins the pin to ground, and give closed: "0"',
                )

    def open_circuits(self) -> tuple[str, ...]:
        return tuple(
            name
            for name, circuit in self.circuits.items()
            if self.core.getProperty(circuit.device, circuit.property) != circuit.closed
        )


def stage(core: CMMCorePlus, settings: StageSettings) -> Axis:
    def move(position: float) -> None:
        core.setPosition(settings.device, position)
        wait_for(core, settings.device)

    return Axis(settings, move, lambda: core.getPosition(settings.device))
