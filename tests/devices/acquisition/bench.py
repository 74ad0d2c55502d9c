"""A small instrument that logs each call, notes each breach of a safety rule, and can fail."""

import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml

from fmtct.devices.acquisition.protocol import ScanProtocol, load_protocol
from fmtct.devices.drivers.protocols import DeviceError, Devices

BIAS = 100
ELECTRONS_PER_S = {"white": 2e5, "excitation": 5e4, "fluorescence": 200.0}
SOURCES_OFF = {"laser.close_shutter", "laser.shutter_is_open", "tube.switch_off", "tube.is_on"}
SCANNER = {
    "camera": {
        "matrix": [[40, 0, 4.5], [0, 40, 3.5], [0, 0, 1]],
        "position_mm": [200, 0, 0],
        "look_at_mm": [0, 0, 0],
        "up": [0, 0, 1],
        "electrons_per_count": 1.0,
    },
    "laser": {"position_mm": [-100, 0, 0], "direction": [1, 0, 0]},
    "drivers": {
        "connections": [
            {"driver": "bench", "provides": ["camera"], "settings": {"password": "secret"}}
        ],
        "filters": {
            "open": {},
            "excitation": {"wavelength_nm": 680, "transmission": 0.01},
            "fluorescence": {"wavelength_nm": 715, "transmission": 0.5},
            "blocked": {"transmission": 0},
        },
        "cone_beam": {
            "pixel_mm": 0.4,
            "source_to_axis_mm": 200,
            "source_to_detector_mm": 400,
            "clear_lift_mm": -80,
            "warm_up": [
                {"voltage_kv": 20, "current_ma": 0.1, "duration_s": 60},
                {"voltage_kv": 50, "current_ma": 0.5, "duration_s": 60},
            ],
        },
    },
}


def short_protocol(**changes):
    keys = load_protocol("short").model_dump(exclude_unset=True)
    return ScanProtocol.model_validate(keys | changes)


def write_scanner(folder, camera=None, **drivers):
    path = folder / "bench.yaml"
    changes = {
        "camera": SCANNER["camera"] | (camera or {}),
        "drivers": SCANNER["drivers"] | drivers,
    }
    path.write_text(yaml.safe_dump(SCANNER | changes))
    return path


def files_of(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


class Bench:
    def __init__(self):
        self.calls, self.breaches, self.tube_log = [], [], []
        self.before = self.after = lambda number, name: None
        self.shutter = self.lamp = self.tested = False
        self.tube, self.circuits, self.filter = None, (), "open"
        self.gain, self.top_gain, self.max_gain = 1.0, 1.0, 1000.0
        self.angle, self.lift, self.shift = 0.0, 0.0, (0.0, 0.0)
        self.temperature, self.target = -65.0, -70.0
        self.rates, self.glow, self.leak = dict(ELECTRONS_PER_S), 0.0, 0.0
        self.time = datetime(2025, 3, 14, 9, tzinfo=UTC)
        self.external_ct = None
        self.told_open = self.jammed = False  # `shutter` is the blade
        self.subject = np.s_[2:6, 3:7]
        self.em_amplifier = None  # (flip's axis, counts per electron)
        self.exposure_s, self.shortest_s, self.coldest = 0.0, 0.0, -100.0
        self._lock = threading.Lock()

    def logged(self, name, function):
        def method(*arguments):
            with self._lock:
                number = len(self.calls)
                self.calls.append(name)
            self.before(number, name)
            result = function(*arguments)
            self.after(number, name)
            return result

        method.__qualname__ = name
        return method

    def part(self, role, **methods):
        """A device whose methods are the functions given, each with its calls logged."""
        logged = {name: self.logged(f"{role}.{name}", method) for name, method in methods.items()}
        return SimpleNamespace(**logged)

    def devices(self):
        def setter(key):
            return lambda value: self.set(**{key: value, "tested": False})

        def getter(key):
            return lambda: getattr(self, key)

        part = self.part
        return Devices(
            camera=part(
                "camera",
                cool_to=setter("target"),
                set_point_c=getter("target"),
                last_exposure_s=getter("exposure_s"),
                temperature_c=getter("temperature"),
                max_em_gain=getter("max_gain"),
                set_em_gain=self.set_gain,
                em_gain=getter("gain"),
                expose=self.expose,
            ),
            laser=part(
                "laser",
                open_shutter=lambda: self.emit(shutter=True, told_open=True),
                close_shutter=lambda: self.set(
                    shutter=self.jammed and self.shutter, told_open=False
                ),
                shutter_is_open=getter("told_open"),
            ),
            filter_wheel=part(
                "wheel",
                filters=lambda: tuple(SCANNER["drivers"]["filters"]),
                select=setter("filter"),
                selected=getter("filter"),
            ),
            rotation_stage=part("rotation", rotate_to=setter("angle"), angle_deg=getter("angle")),
            translation_stage=part("translation", lift_to=setter("lift"), lift_mm=getter("lift")),
            beam_stage=part(
                "beam", shift_to=lambda *shift: self.set(shift=shift), shift_mm=getter("shift")
            ),
            white_light=part(
                "lamp",
                switch_on=lambda: self.set(lamp=True),
                switch_off=lambda: self.set(lamp=False),
                is_on=getter("lamp"),
            ),
            interlock=part("interlock", open_circuits=getter("circuits")),
            xray_tube=part(
                "tube",
                switch_on=self.start_tube,
                switch_off=lambda: self.set(tube=None),
                is_on=lambda: self.tube is not None,
            ),
            flat_panel=part("panel", expose=self.project),
            external_ct=self.external_ct,
            clock=part("clock", now=getter("time"), sleep=self.sleep),
        )

    def set(self, **state):
        vars(self).update(state)
        self.forbid(self.lamp and self.gain > 1, "EM gain under white light")

    def forbid(self, happened, rule):
        if happened:
            self.breaches.append(rule)

    def emit(self, **state):
        self.forbid(self.circuits, "a source switched on with the interlock open")
        self.set(**state, tested=False)

    def start_tube(self, voltage_kv, current_ma):
        self.tube_log.append((voltage_kv, self.lift, self.time))
        self.emit(tube=(voltage_kv, current_ma))

    def set_gain(self, gain):
        if not 1 <= gain <= self.max_gain:
            raise DeviceError("no such gain")
        self.forbid(gain > 1 and not self.tested, "EM gain without a test frame of this scene")
        self.set(gain=gain, top_gain=max(gain, self.top_gain))

    def sleep(self, duration_s):
        self.time += timedelta(seconds=duration_s)
        self.temperature = max(self.target, self.coldest, self.temperature - 2 * duration_s)

    def expose(self, exposure_s):
        self.forbid(self.temperature > self.target + 2, "a frame from a warm camera")
        self.forbid(self.gain > 1 and exposure_s > 1, "a long frame under EM gain")
        self.exposure_s = exposure_s = max(exposure_s, self.shortest_s)
        self.tested = self.gain == 1 and exposure_s <= 0.1
        self.time += timedelta(seconds=exposure_s)
        rate = self.lamp * self.rates["white"] + self.shutter * self.rates.get(self.filter, 0)
        rate = (rate + self.glow) * (self.filter != "blocked")
        scene = np.full((8, 10), self.leak)
        scene[self.subject] += rate * (1 + self.angle / 360 + self.shift[0] / 50)
        if self.em_amplifier and self.gain > 1:
            axis, counts_per_electron = self.em_amplifier
            scene = np.flip(scene, axis) * counts_per_electron
        counts = BIAS + scene * exposure_s * self.gain
        self.forbid(self.gain > 1 and counts.max() > 65535, "a saturated frame under EM gain")
        return np.minimum(counts, 65535).round().astype(np.uint16)

    def project(self, exposure_s):
        level = 0 if not self.tube else 30000 if self.lift == -80 else 10000 + self.angle
        return np.full((3, 4), BIAS + level, np.uint16)
