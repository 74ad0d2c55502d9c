"""For each driver, a scanner file that reaches it and whatever must stand at the other end."""

import os
import re
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from fmtct.core.loader import load_yaml, write_yaml
from fmtct.devices.acquisition.protocol import load_protocol
from fmtct.devices.acquisition.session import acquire
from fmtct.devices.drivers.protocols import PROTOCOLS
from fmtct.devices.drivers.registry import connect
from fmtct.devices.simulated.scanner import simulated_scanner, with_settings
from fmtct.io.scan.scanner_file import Scanner
from tests.devices.acquisition.bench import Bench, write_scanner

STAGES = ["rotation_stage", "translation_stage", "beam_stage"]
OPTICAL = ["camera", "laser", "filter_wheel", "white_light", *STAGES]
ROLES = {
    "simulated": [*OPTICAL, "interlock", "xray_tube", "flat_panel", "clock"],
    "replay": [*OPTICAL, "interlock", "xray_tube", "flat_panel", "clock"],
    "micro-manager": [*OPTICAL, "interlock"],
    "micro-manager, Andor": ["camera", "laser", "interlock"],
    "serial-stage": ["rotation_stage", "translation_stage"],
}

# TestProperty6 stands in for the gain, and the scan mode for the amplifier.
MICRO_MANAGER_CONFIGURATION = """\
Property,Core,Initialize,0
Device,Hub,DemoCamera,DHub
Device,Camera,DemoCamera,DCam
Device,Laser,DemoCamera,DShutter
Device,Lamp,DemoCamera,DShutter
Device,Wheel,DemoCamera,DWheel
Device,Turn,DemoCamera,DStage
Device,Lift,DemoCamera,DStage
Device,Beam,DemoCamera,DXYStage
Device,Door,DemoCamera,DLightPath
Parent,Camera,Hub
Property,Core,Initialize,1
Property,Core,Shutter,Laser
Property,Core,AutoShutter,1
Property,Camera,PixelType,16bit
Property,Camera,BitDepth,16
Property,Camera,Mode,Noise
Property,Camera,Photon Flux,2
Property,Camera,OnCameraCCDXSize,32
Property,Camera,OnCameraCCDYSize,24
Label,Wheel,0,Empty
Label,Wheel,1,680/10
Label,Wheel,2,715/30
Label,Wheel,3,Plate
ConfigGroup,Amplifier,Conventional,Camera,ScanMode,1
ConfigGroup,Amplifier,EM,Camera,ScanMode,2
"""
MICRO_MANAGER_SETTINGS = {
    "configuration": "instrument.cfg",
    "camera": {
        "device": "Camera",
        "set_point": "CCDTemperature",
        "em_gain": {
            "property": "TestProperty6",
            "max": 1000,
            "group": "Amplifier",
            "amplified": "EM",
            "conventional": "Conventional",
        },
    },
    "laser": "Laser",
    "white_light": "Lamp",
    "filter_wheel": {
        "device": "Wheel",
        "labels": {
            "open": "Empty",
            "excitation": "680/10",
            "fluorescence": "715/30",
            "blocked": "Plate",
        },
    },
    "rotation_stage": {"device": "Turn", "scale": -0.5},
    "translation_stage": {"device": "Lift", "scale": 2, "zero": 10},
    "beam_stage": {"device": "Beam", "across": {"scale": 100}, "up": {"scale": -100}},
    "interlock": {"door": {"device": "Door", "property": "State", "closed": "0"}},
}
SERIAL_SETTINGS = {
    "scale": -100,
    "zero": 50,
    "set_up": [{"send": "HOME", "reply": "OK"}],
    "move": {"send": "GO {position:.0f}", "reply": "OK"},
    "position": {"send": "WHERE", "reply": r"AT (-?[\d.]+)"},
    "stop": {"send": "HALT", "reply": "OK"},
}


class Motor:
    """A controller on a pseudo-terminal. A move is over once it has been asked twice where it is.

    With `turn`, it reports its position within one turn of that many steps, and half a step short.
    """

    def __init__(self, turn=None):
        self.heard, self.path, self.answer, self.turn = [], [0], None, turn

    def reply(self, line):
        self.heard.append(line)
        if move := re.fullmatch(r"GO (-?\d+)", line):
            self.path = [self.path[0], (self.path[0] + int(move[1])) // 2, int(move[1])]
        if line != "WHERE":
            return "OK\r\n"
        position = self.path.pop(0) if self.path[1:] else self.path[0]
        return f"AT {(position - 0.5) % self.turn if self.turn else position}\r\n"

    @contextmanager
    def on_port(self):
        near, far = os.openpty()

        def serve():
            # Linux says "closed" with an OSError.
            with os.fdopen(near, "rb", closefd=False) as lines, suppress(OSError):
                while line := lines.readline():
                    reply = self.reply(line.decode().strip())
                    os.write(near, (reply if self.answer is None else self.answer).encode())

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield os.ttyname(far)
        finally:
            os.close(far)
            thread.join()
            os.close(near)


def scanner_for(folder, driver, settings, roles=None, **drivers):
    if settings.get("camera") == MICRO_MANAGER_SETTINGS["camera"]:
        drivers.setdefault("camera", {"em_amplifier": {"flip": None, "electrons_per_count": 1}})
    connection = {"driver": driver, "provides": roles or ROLES[driver], "settings": settings}
    return write_scanner(folder, connections=[connection], **drivers)


def micro_manager_settings(folder, configuration=MICRO_MANAGER_CONFIGURATION):
    adapters = pytest.importorskip("mm_test_adapters")
    (folder / "instrument.cfg").write_text(configuration)
    return MICRO_MANAGER_SETTINGS | {"adapters": str(Path(adapters.__file__).parent / "libs")}


def record_a_scan(folder, protocol=None, bench=None):
    protocol, bench = protocol or load_protocol("short"), bench or Bench()
    return acquire(protocol, write_scanner(folder), bench.devices(), folder / "recorded")


def opened(scanner_file, roles=PROTOCOLS):
    return connect(load_yaml(scanner_file, Scanner).drivers.connections, scanner_file, roles)


@contextmanager
def serial_stage(motor, folder, role="rotation_stage", **changes):
    with motor.on_port() as port:
        settings = SERIAL_SETTINGS | {"port": port} | changes
        with opened(scanner_for(folder, "serial-stage", settings, [role])) as devices:
            yield devices[role]


@contextmanager
def andor_scanner(folder, **changes):
    """A scanner file for an Andor camera and an Arduino's input, which work within this block."""
    from tests.devices.drivers.andor_core import SETTINGS, AndorCore

    settings = micro_manager_settings(folder) | SETTINGS | changes
    with patch("fmtct.devices.drivers.micro_manager.driver.CMMCorePlus", AndorCore):
        yield scanner_for(folder, "micro-manager", settings)


@contextmanager
def rig(driver, role, folder):
    """The devices of a driver, among them `role`."""
    if driver == "serial-stage":
        motor = Motor(turn=36_000 if role == "rotation_stage" else None)
        with serial_stage(motor, folder, role) as stage:
            yield {role: stage}
        return
    if driver == "micro-manager, Andor":
        with andor_scanner(folder) as file, opened(file) as devices:
            yield devices
        return
    if driver == "simulated":
        file = folder / "simulated.yaml"
        write_yaml(file, with_settings(simulated_scanner(), subject="cylinder-a", photons=0.01))
    elif driver == "replay":
        file = scanner_for(folder, driver, {"scan": str(record_a_scan(folder))})
    else:
        file = scanner_for(folder, driver, micro_manager_settings(folder))
    with opened(file) as devices:
        yield devices
