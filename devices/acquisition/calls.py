"""Device calls that can be given up on."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from fmtct.core.errors import InputError
from fmtct.devices.drivers.protocols import DeviceError

POLL_S = 0.05
Result = TypeVar("Result")


class Call(Generic[Result]):
    """A function in a thread of its own, which does not keep the process alive if it hangs."""

    def __init__(self, name: str, function: Callable[[], Result]) -> None:
        self._name = name
        self._error: Exception | None = None
        self._ended = threading.Event()
        self._started_s = time.monotonic()
        threading.Thread(target=self._run, args=(function,), name=name, daemon=True).start()

    def _run(self, function: Callable[[], Result]) -> None:
        try:
            self._result = function()
        except Exception as error:
            self._error = error
        finally:
            self._ended.set()

    def result(self, time_out_s: float, meanwhile: Callable[[], None] = lambda: None) -> Result:
        """Wait until `time_out_s` after the start. `meanwhile` runs every `POLL_S`.

        What a driver raised becomes a DeviceError, unless it is an InputError.
        """
        while not self._ended.wait(POLL_S):
            if time.monotonic() - self._started_s > time_out_s:
                cause = f"{self._name} did not answer in {time_out_s:g} s"
                raise DeviceError(f"{cause}. Check the device, or raise drivers.time_outs")
            meanwhile()
        if isinstance(self._error, InputError):
            raise self._error
        if self._error:
            raise DeviceError(f"{self._name} failed: {self._error}") from self._error
        return self._result
