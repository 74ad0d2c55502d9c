"""A second process that switches the sources off if the session's process is killed or freezes.

The session sends one line of orders down a pipe, then a steady beat. The pipe's end, or silence,
sets the watchdog off. It opens the sources itself, as the dead session has freed their ports.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import IO

from fmtct.core.loader import Model
from fmtct.devices.acquisition.calls import Call
from fmtct.devices.acquisition.safety import SOURCE_ALARM, SOURCES, STOP_SIGNALS, switch_off_sources
from fmtct.devices.drivers.protocols import DeviceError
from fmtct.devices.drivers.registry import connect, find_driver
from fmtct.io.scan.instrument import Connection, Instrument, TimeOuts

READY, BEAT, STAND_DOWN = b"r", b".", b"s"
BEAT_S = 0.25
ALARM_NAME = "A-SOURCE-MAY-STILL-BE-ON.txt"
RETRY_PAUSES_S = (0.1, 0.5, 1.0, 3.0)  # the system may take a moment to free a dead process's ports


class Orders(Model):
    session_pid: int
    scanner_file: Path
    scan_folder: Path
    connections: tuple[Connection, ...]
    time_outs: TimeOuts


@contextmanager
def watchdog(instrument: Instrument, scanner_file: Path, scan_folder: Path) -> Iterator[Callable]:
    """Start it, and give the function that arms it. Then it acts unless the block ends well."""
    time_outs = instrument.time_outs
    orders = Orders(
        session_pid=os.getpid(),
        scanner_file=scanner_file,
        scan_folder=scan_folder,
        connections=tuple(one for one in instrument.connections if SOURCES.keys() & one.provides),
        time_outs=time_outs,
    )
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,  # out of reach of what ends the session's process group
        # Closing a Windows console ends all that are attached to it, so this gets a hidden one of
        # its own. With DETACHED_PROCESS, a virtual environment's launcher would open a window.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert process.stdin and process.stdout
    pipe, answers, ended = process.stdin, process.stdout, threading.Event()

    def arm() -> None:
        if Call("the watchdog", partial(answers.read, 1)).result(time_outs.connect_s) != READY:
            raise DeviceError("the watchdog did not start, so no source was switched on")
        pipe.write(BEAT)
        threading.Thread(target=_beat, args=(pipe, ended), daemon=True).start()

    try:
        pipe.write(orders.model_dump_json().encode() + b"\n")
        yield arm
        pipe.write(STAND_DOWN)
    finally:
        ended.set()
        pipe.close()
        # It may need a port that only the end of this process will free.
        with suppress(subprocess.TimeoutExpired):
            process.wait(time_outs.call_s)
        answers.close()


def _beat(pipe: IO[bytes], ended: threading.Event) -> None:
    try:
        while not ended.wait(BEAT_S):
            pipe.write(BEAT)
    except (OSError, ValueError):
        if not ended.is_set():  # the watchdog is gone, and no source may be on without it
            signal.raise_signal(signal.SIGTERM)


def _watch(pipe: IO[bytes], answers: IO[bytes]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    orders = Orders.model_validate_json(pipe.readline())
    for connection in orders.connections:
        # Imported now, to be quick later. The session reports one that fails, and never arms.
        with suppress(Exception):
            find_driver(connection.driver)
    answers.write(READY)
    if pipe.read(1) == BEAT and _session_failed(pipe, orders):
        _rescue_all(orders)


def _rescue_all(orders: Orders) -> None:
    """Side by side, as one connection may hang. A failure ends this process with the alarm."""
    rescues = [Call("the watchdog", partial(_rescue, one, orders)) for one in orders.connections]
    failures = []
    for rescue in rescues:
        try:
            rescue.result(orders.time_outs.connect_s)
        except Exception as error:
            failures.append(str(error))
    if failures:
        alarm = f"fmtct: {SOURCE_ALARM} ({'; '.join(failures)})"
        with suppress(OSError):  # in a file too, as the terminal may be gone
            (orders.scan_folder / ALARM_NAME).write_text(f"{alarm}\n", encoding="utf-8")
        sys.exit(alarm)


def _session_failed(pipe: IO[bytes], orders: Orders) -> bool:
    """Wait for the beat to end. True unless the session said that it ended well."""
    byte = BEAT
    try:
        while byte == BEAT:
            byte = Call("the session", partial(pipe.read, 1)).result(orders.time_outs.frozen_s)
    except DeviceError:
        with suppress(OSError):  # a frozen session holds the ports
            os.kill(orders.session_pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    return byte != STAND_DOWN


def _rescue(connection: Connection, orders: Orders) -> None:
    def attempt() -> None:
        with connect([connection], orders.scanner_file, SOURCES) as devices:
            switch_off_sources(devices, orders.time_outs.switch_off_s)

    for pause_s in RETRY_PAUSES_S:
        with suppress(Exception):
            return attempt()
        time.sleep(pause_s)
    return attempt()


if __name__ == "__main__":
    with FileIO(0, "rb") as from_session, FileIO(os.dup(1), "wb") as to_session:
        os.dup2(2, 1)  # what a driver prints must not pass for an answer
        _watch(from_session, to_session)
