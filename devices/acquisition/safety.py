"""The one way to the devices: time-outs, interlocks, and sources that go off first."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType
from typing import Any, TypeVarTuple

from fmtct.core.errors import InputError
from fmtct.devices.acquisition.calls import Call, Result
from fmtct.devices.drivers.protocols import DeviceError, Devices
from fmtct.io.scan.instrument import Instrument

# For each role, the methods that switch it off and that say whether it is on.
SOURCES = {"laser": ("close_shutter", "shutter_is_open"), "xray_tube": ("switch_off", "is_on")}
SWITCH_OFF_TRIES = 3
CALL_ERRORS = (DeviceError, InputError)  # all that a failed `Call` can raise
SOURCE_ALARM = "A SOURCE MAY STILL BE ON. Switch it off by hand"
GAIN_ALARM = "THE EM GAIN MAY STILL BE ON. Keep light from the camera"
STOP_SIGNALS = [
    s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGTSTP", "SIGBREAK")
]
Arguments = TypeVarTuple("Arguments")


def switch_off_sources(devices: Mapping[str, Any], time_out_s: float) -> None:
    """Switch off and read back the sources among `devices`, side by side, as one may hang."""

    def switch_off(role: str) -> None:
        off, is_on = (getattr(devices[role], method) for method in SOURCES[role])
        off()
        if is_on():
            raise DeviceError("it is still on")

    failures = dict.fromkeys((role for role in SOURCES if devices.get(role) is not None), "")
    for _ in range(SWITCH_OFF_TRIES):
        calls = {
            role: Call(f"switching off the {role}", partial(switch_off, role)) for role in failures
        }
        for role, call in calls.items():
            try:
                call.result(time_out_s)
                del failures[role]
            except CALL_ERRORS as error:
                failures[role] = str(error)
    if failures:
        raise DeviceError(f"{SOURCE_ALARM} ({'; '.join(failures.values())})")


class Guard:
    """Makes a session's device calls. Each way out of `with guard:` switches the sources off."""

    def __init__(self, devices: Devices, instrument: Instrument) -> None:
        self.devices, self.time_outs = devices, instrument.time_outs
        self.em_gain = math.inf  # the highest that the camera may have now
        self.readout_s = 0.0  # what a frame may take beyond its exposure
        self._amplified_frame_s = instrument.max_amplified_exposure_s
        self._interlocked = False
        self._stopped = False
        self._handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "Guard":
        if threading.current_thread() is threading.main_thread():
            self._handlers = {
                number: signal.signal(number, self._on_signal)
                for number in STOP_SIGNALS
                if signal.getsignal(number) != signal.SIG_IGN  # as nohup leaves SIGHUP
            }
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        alarms = []
        try:
            for make_safe in (self._stop, self._protect_camera):
                try:
                    make_safe()
                except DeviceError as alarm:
                    alarms.append(str(alarm))
        finally:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
        if alarms:
            messages = [*alarms, str(error)] if error else alarms  # and why the session ended
            raise DeviceError(". ".join(dict.fromkeys(messages)))

    def call(
        self, method: Callable[[*Arguments], Result], *arguments: *Arguments, extra_s: float = 0.0
    ) -> Result:
        """Call a device, allowing it `extra_s` more than the usual time-out."""
        call = Call(_name(method), lambda: method(*arguments))
        return call.result(self.time_outs.call_s + extra_s, self.check_interlock)

    def move(self, method: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        """As `call`, with the time-out of a move."""
        self.call(method, *arguments, extra_s=self.time_outs.move_s - self.time_outs.call_s)

    def sleep(self, duration_s: float) -> None:
        self.call(self.devices.clock.sleep, duration_s, extra_s=duration_s)

    def set_em_gain(self, em_gain: float) -> None:
        """Set it and read it back. Until both have worked, the gain counts as on."""
        camera = self.devices.camera
        self.em_gain = max(self.em_gain, em_gain)
        self.call(camera.set_em_gain, em_gain)
        if (found := self.call(camera.em_gain)) != em_gain:
            self.em_gain = math.inf
            raise DeviceError(
                f"the camera's EM gain is {found:g}, not {em_gain:g}. Check that it offers this"
            )
        self.em_gain = em_gain

    def switch_on(self, method: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        """Switch a source on, if the interlocks allow it."""

        def on_unless_too_late() -> None:
            try:
                method(*arguments)
            finally:
                if self._stopped:  # the session gave up on this call, and switched off before it
                    self.switch_off()

        self._require_closed_circuits()
        call = Call(_name(method), on_unless_too_late)
        call.result(self.time_outs.call_s, self._require_closed_circuits)

    def switch_off(self) -> None:
        switch_off_sources(vars(self.devices), self.time_outs.switch_off_s)

    @contextmanager
    def interlocked(self) -> Iterator[None]:
        """Watch the interlocks during every call in this block."""
        self._require_closed_circuits()
        self._interlocked = True
        yield
        self._interlocked = False

    def check_interlock(self) -> None:
        if self._interlocked:
            self._require_closed_circuits()

    def _require_closed_circuits(self) -> None:
        call = Call("the interlock", self.devices.interlock.open_circuits)
        if circuits := call.result(self.time_outs.switch_off_s):
            raise DeviceError(f"the interlock is open: {', '.join(circuits)}. Close it")

    def _stop(self) -> None:
        self._stopped = True
        self.switch_off()

    def _protect_camera(self) -> None:
        camera, time_out_s = self.devices.camera, self.time_outs.switch_off_s

        def lower_gain() -> None:
            camera.set_em_gain(1.0)
            if camera.em_gain() != 1:
                raise DeviceError("it is still on")

        # A lamp harms nothing, and must not hide why the session ended.
        with suppress(*CALL_ERRORS):
            Call("the lamp", self.devices.white_light.switch_off).result(time_out_s)
        if self.em_gain > 1:
            try:  # an Andor finishes its frame first
                call = Call("switching it off", lower_gain)
                call.result(time_out_s + self._amplified_frame_s + self.readout_s)
            except CALL_ERRORS as error:
                raise DeviceError(f"{GAIN_ALARM} ({error})") from error

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if not self._stopped:  # a second Ctrl-C must not cut the switching off short
            self._stop()
            raise KeyboardInterrupt(signal.Signals(number).name)


def _name(method: Callable[..., Any]) -> str:
    return getattr(method, "__qualname__", repr(method))
