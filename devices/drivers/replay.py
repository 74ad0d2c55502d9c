"""The driver `replay`: the simulator's switches and stages, before a recording's detectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fmtct.core.loader import Model, NamedPath, load_yaml, validate
from fmtct.devices.drivers.protocols import Counts
from fmtct.devices.drivers.recording import Recording
from fmtct.devices.drivers.registry import Request
from fmtct.devices.drivers.vendor_ct import FinishedCt
from fmtct.devices.simulated.parts import ROOM_C, Bench, CameraState
from fmtct.io.scan.folder import load_scan
from fmtct.io.scan.instrument import Filter
from fmtct.io.scan.scanner_file import Scanner


class ReplaySettings(Model):
    scan: NamedPath
    excitation_filter: str = "excitation"  # through any other, the laser gives fluorescence


class Camera(CameraState):
    """Gives the recorded frame for the state of the bench. It cools at once."""

    def __init__(
        self, recording: Recording, bench: Bench, filters: dict[str, Filter], excitation_filter: str
    ) -> None:
        super().__init__(recording.max_em_gain)
        self._recording, self._bench = recording, bench
        self._filters, self._excitation_filter = filters, excitation_filter
        self._temperature_c = ROOM_C

    def cool_to(self, temperature_c: float) -> None:
        self._temperature_c = temperature_c

    def temperature_c(self) -> float:
        return self._temperature_c

    set_point_c = temperature_c

    def expose(self, exposure_s: float) -> Counts:
        self._exposure_s = exposure_s
        recording, bench = self._recording, self._bench
        white, filter_name = bench.lamp.is_on(), bench.wheel.selected()
        glows = any(view.laser is None for view in recording.scan.views)
        lit = white or glows or bench.laser.emits()
        if not (lit and self._filters[filter_name].transmission):
            return recording.dark(self._gain)
        channel = "excitation" if filter_name == self._excitation_filter else "fluorescence"
        view = recording.view_at(bench.stages.angle, bench.stages.lift, bench.stages.shift)
        return recording.frame(view, "white" if white else channel, exposure_s, self._gain)


@dataclass(frozen=True)
class FlatPanel:
    recording: Recording
    bench: Bench

    def expose(self, exposure_s: float) -> Counts:
        stages = self.bench.stages
        return self.recording.projection(stages.angle, stages.lift, self.bench.tube.is_on())


@contextmanager
def connect(request: Request) -> Iterator[dict[str, Any]]:
    settings = validate(request.settings, ReplaySettings, request.scanner_file)
    scan, instrument = load_scan(settings.scan), load_yaml(request.scanner_file, Scanner).drivers
    assert instrument, "the request came from there"
    bench, recording = Bench(tuple(instrument.filters)), Recording(scan)
    if scan.acquired_at:  # so that the time since the injection is as it was
        bench.clock.skipped = scan.acquired_at - datetime.now(scan.acquired_at.tzinfo)
    yield bench.by_role() | {
        "camera": Camera(recording, bench, instrument.filters, settings.excitation_filter),
        "flat_panel": FlatPanel(recording, bench),
        "external_ct": scan.ct.volume and FinishedCt(scan.ct.volume),
    }
