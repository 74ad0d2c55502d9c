"""What the drivers `simulated` and `replay` share: the instrument's state, and no physics."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from fmtct.devices.drivers.protocols import DeviceError, check_em_gain

ENCODER_STEP_DEG = 0.001
ROOM_C = 20.0


class CameraState:
    """A camera's EM gain and last exposure. A subclass's `expose` sets `_exposure_s`."""

    def __init__(self, max_em_gain: float) -> None:
        self._max_gain, self._gain, self._exposure_s = max_em_gain, 1.0, 0.0

    def max_em_gain(self) -> float:
        return self._max_gain

    def set_em_gain(self, gain: float) -> None:
        check_em_gain(gain, self._max_gain)
        self._gain = gain

    def em_gain(self) -> float:
        return self._gain

    def last_exposure_s(self) -> float:
        return self._exposure_s


@dataclass
class Switch:
    """With a `file`, on while that exists. Like real hardware, it then outlives its process."""

    file: Path | None = None
    on: bool = False

    def set(self, on: bool) -> None:
        self.on = on
        if self.file and on:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.touch()
        elif self.file:
            self.file.unlink(missing_ok=True)

    def is_on(self) -> bool:
        return self.file.exists() if self.file else self.on

    def switch_off(self) -> None:
        self.set(False)


class Lamp(Switch):
    def switch_on(self) -> None:
        self.set(True)


@dataclass
class Tube(Switch):
    current_ma: float = 0.0

    def switch_on(self, voltage_kv: float, current_ma: float) -> None:
        self.current_ma = current_ma
        self.set(True)


@dataclass
class Laser:
    """Like a Vincent shutter, it reports the last command, whatever its blade did."""

    blade_open: Switch
    jammed: Switch
    told_open: bool = False

    def open_shutter(self) -> None:
        self.told_open = True
        self.blade_open.set(True)

    def close_shutter(self) -> None:
        self.told_open = False
        if not self.jammed.is_on():
            self.blade_open.set(False)

    def shutter_is_open(self) -> bool:
        return self.told_open

    def emits(self) -> bool:
        return self.blade_open.is_on()


@dataclass
class Interlock:
    door_open: Switch

    def open_circuits(self) -> tuple[str, ...]:
        return ("door",) if self.door_open.is_on() else ()


@dataclass
class Wheel:
    names: tuple[str, ...]
    index: int = 0

    def filters(self) -> tuple[str, ...]:
        return self.names

    def select(self, name: str) -> None:
        if name not in self.names:
            raise DeviceError(f"the wheel has no filter '{name}'")
        self.index = self.names.index(name)

    def selected(self) -> str:
        return self.names[self.index]


@dataclass
class Stages:
    """The rotation, translation and beam stages."""

    angle: float = 0.0
    lift: float = 0.0
    shift: tuple[float, float] = (0.0, 0.0)

    def rotate_to(self, angle_deg: float) -> None:
        self.angle = float(angle_deg)

    def angle_deg(self) -> float:
        """As an encoder reports it: within one turn, and a step short, so 359.999 for 0."""
        return (self.angle - ENCODER_STEP_DEG) % 360

    def lift_to(self, lift_mm: float) -> None:
        self.lift = float(lift_mm)

    def lift_mm(self) -> float:
        return self.lift

    def shift_to(self, across_mm: float, up_mm: float) -> None:
        self.shift = (float(across_mm), float(up_mm))

    def shift_mm(self) -> tuple[float, float]:
        return self.shift


@dataclass
class Clock:
    """The wall clock, but waiting skips ahead."""

    skipped: timedelta = timedelta()

    def now(self) -> datetime:
        return datetime.now().astimezone() + self.skipped

    def sleep(self, duration_s: float) -> None:
        self.skipped += timedelta(seconds=duration_s)


class Bench:
    """Every device but the detectors, and so all that decides what those see.

    With a `state_folder`, the shutter, its jam, the tube and the door are files there.
    """

    def __init__(self, filters: tuple[str, ...], state_folder: Path | None = None) -> None:
        shutter, jam, tube, door = (
            state_folder and state_folder / name
            for name in ("shutter-open", "shutter-jammed", "tube-on", "door-open")
        )
        self.laser, self.lamp, self.tube = Laser(Switch(shutter), Switch(jam)), Lamp(), Tube(tube)
        self.wheel, self.stages, self.clock = Wheel(filters), Stages(), Clock()
        self.interlock = Interlock(Switch(door))

    def by_role(self) -> dict[str, object]:
        return {
            "laser": self.laser,
            "white_light": self.lamp,
            "xray_tube": self.tube,
            "filter_wheel": self.wheel,
            "interlock": self.interlock,
            "clock": self.clock,
            **dict.fromkeys(("rotation_stage", "translation_stage", "beam_stage"), self.stages),
        }
