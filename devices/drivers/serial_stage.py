"""A stage on a serial port, whose text commands are set in the scanner file."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import serial
from pydantic import Field, PositiveInt, model_validator

from fmtct.core.loader import Model, Positive, validate
from fmtct.devices.drivers.axis import Axis, Gearing
from fmtct.devices.drivers.protocols import DeviceError
from fmtct.devices.drivers.registry import Request

POLL_S = 0.02
# How many polls running a stage must be at its target, so as not to be overshooting. Whole turns
# away it must stay for longer, as a stage that does count turns may only be slow to start.
POLLS_AT_TARGET, POLLS_TURNS_AWAY = 2, 10
LONGEST_REPLY_BYTES = 1024


class Command(Model):
    """A line to send, and a regular expression for the controller's answer, if it gives one."""

    send: str
    reply: re.Pattern[str] | None = None


class SerialSettings(Gearing):
    port: str
    baud_rate: PositiveInt = 9600
    flow_control: Literal["none", "xon-xoff", "rts-cts"] = "none"
    line_end: str = Field(default="\r\n", min_length=1)
    reply_end: str | None = Field(default=None, min_length=1)
    reply_time_out_s: Positive = 2.0
    tolerance: Positive = 0.01  # in degrees or millimetres
    set_up: tuple[Command, ...] = ()
    move: Command
    position: Command
    stop: Command | None = None

    @model_validator(mode="after")
    def _usable_commands(self) -> Self:
        try:
            moves = {self.move.send.format(position=position) for position in (0.0, 1000.0)}
        except (LookupError, ValueError, AttributeError, TypeError):
            moves = set()
        if len(moves) != 2:
            raise ValueError(
                "move.send has no place for the target. Write it as in 'PA{position:.4f}'"
            )
        if not self.position.reply or self.position.reply.groups != 1:
            raise ValueError(
                "position.reply must capture the number. Write it as in 'TP(-?[0-9.]+)'"
            )
        return self


class Controller:
    def __init__(self, port: serial.Serial, settings: SerialSettings, rotates: bool) -> None:
        self._port, self._settings, self._rotates = port, settings, rotates
        # `stop` may come while a move that was given up on still polls.
        self._lock = threading.Lock()

    def move(self, position: float) -> None:
        """Return once the stage rests at this motor position. The caller keeps the time-out."""
        settings = self._settings
        line = settings.move.send.format(position=position)
        self.ask(Command(send=line, reply=settings.move.reply))
        polls, needed = 0, POLLS_AT_TARGET
        while polls < needed:
            time.sleep(POLL_S)
            miss = (self.read() - position) / settings.scale
            turns = round(miss / 360) if self._rotates else 0
            polls = polls + 1 if abs(miss - 360 * turns) <= settings.tolerance else 0
            needed = POLLS_TURNS_AWAY if turns else POLLS_AT_TARGET

    def read(self) -> float:
        return float(self.ask(self._settings.position)[0])

    def ask(self, command: Command) -> tuple[str, ...]:
        """Send a command, and give what its reply's pattern captures."""
        settings = self._settings
        reply_end = (settings.reply_end or settings.line_end).encode()
        with self._lock:
            self._port.reset_input_buffer()
            self._port.write((command.send + settings.line_end).encode())
            if not command.reply:
                return ()
            line = self._port.read_until(reply_end, LONGEST_REPLY_BYTES)
        if not line.endswith(reply_end):
            raise DeviceError(
                f"{settings.port} gave no whole answer to {command.send!r}. "
                "Check baud_rate, flow_control and line_end"
            )
        reply = line.removesuffix(reply_end).decode("latin-1").strip()
        if not (match := command.reply.fullmatch(reply)):
            raise DeviceError(
                f"{settings.port} answered {command.send!r} with {reply!r}. See its manual"
            )
        return match.groups()


@contextmanager
def connect(request: Request) -> Iterator[dict[str, Any]]:
    """One motor, so one role: the first that is asked for."""
    settings = validate(request.settings, SerialSettings, request.scanner_file)
    role, time_out_s = request.roles[0], settings.reply_time_out_s
    with serial.Serial(
        settings.port,
        settings.baud_rate,
        xonxoff=settings.flow_control == "xon-xoff",
        rtscts=settings.flow_control == "rts-cts",
        timeout=time_out_s,
        write_timeout=time_out_s,
        exclusive=True,
    ) as port:
        controller = Controller(port, settings, rotates=role == "rotation_stage")
        for command in settings.set_up:
            controller.ask(command)
        try:
            yield {role: Axis(settings, controller.move, controller.read)}
        finally:
            if settings.stop:
                controller.ask(settings.stop)
