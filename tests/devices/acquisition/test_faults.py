"""Whatever goes wrong, and whenever, the sources end off and the scan resumes with nothing lost."""

import errno
import os
import signal
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
import tifffile

from fmtct.core.errors import InputError
from fmtct.devices.acquisition.session import acquire
from fmtct.devices.drivers.protocols import DeviceError
from fmtct.io.scan.folder import load_scan
from tests.devices.acquisition.bench import (
    SOURCES_OFF,
    Bench,
    files_of,
    short_protocol,
    write_scanner,
)

QUICK = {"time_outs": {"call_s": 1.0, "move_s": 1.0, "switch_off_s": 1.0}}


def pixels_of(folder):
    return {
        path.relative_to(folder): tifffile.imread(path).tolist() for path in folder.rglob("*.tif")
    }


def at(call, act, when=lambda: True):
    """A hook for the bench that acts once, at the first `call` for which `when` holds."""
    pending = [act]
    return lambda number, name: name == call and pending and when() and pending.pop()()


def fail():
    raise RuntimeError("injected")


def fault_at_every_call(protocol, hook, folder):
    """Fail each call in turn, `before` or `after` it has acted. Gives the number of calls."""
    scanner, clean = write_scanner(folder), Bench()
    expected = pixels_of(acquire(protocol, scanner, clean.devices(), folder / "clean"))
    for faulty, name in enumerate(clean.calls):
        bench, out = Bench(), folder / str(faulty)
        setattr(bench, hook, lambda number, _, faulty=faulty: number == faulty and fail())
        with suppress(DeviceError):  # switching off is tried again, and then the session goes on
            acquire(protocol, scanner, bench.devices(), out)
        assert (bench.shutter, bench.tube) == (False, None), name
        finished = {
            path: content
            for path, content in files_of(out).items()
            if path.endswith(".tif") and "unfinished" not in path
        }

        scan = load_scan(acquire(protocol, scanner, bench.devices(), out, resume=True))
        assert len(scan.views) == len(protocol.stops), name
        assert pixels_of(out) == expected, name
        assert finished.items() <= files_of(out).items(), name
        spare = bench.calls.count("panel.expose") - clean.calls.count("panel.expose")
        assert spare <= 2, name  # a stack of 2 flats
        assert bench.breaches == [], name
    return len(clean.calls)


def test_a_fault_at_every_call_of_one_view(tmp_path):
    ct = {"projections": 2, "flats": 2}
    protocol = short_protocol(views=[{"angles_deg": [30]}], excitation=None, ct=ct)
    assert fault_at_every_call(protocol, "after", tmp_path) > 100


@pytest.mark.slow
@pytest.mark.parametrize("hook", ["before", "after"])
def test_a_fault_at_every_call_of_the_short_protocol(tmp_path, hook):
    assert fault_at_every_call(short_protocol(), hook, tmp_path) > 200


def test_an_interrupted_scan_is_not_taken_for_a_whole_one(take, bench, tmp_path):
    bench.before = at("tube.switch_on", fail)
    with pytest.raises(DeviceError, match=r"tube\.switch_on failed: injected"):
        take()
    with pytest.raises(InputError, match="--resume"):
        load_scan(tmp_path / "scan")
    bench.calls.clear()
    take(resume=True)
    assert "laser.open_shutter" not in bench.calls


@pytest.mark.parametrize("call", ["camera.expose", "panel.expose"])
@pytest.mark.parametrize("stop", [None, signal.SIGINT, signal.SIGTERM])
def test_the_sources_go_off_first_even_while_a_call_hangs(take, bench, call, stop):
    released, handler = threading.Event(), signal.getsignal(signal.SIGTERM)

    def hang():
        bench.calls.clear()
        if stop:
            signal.raise_signal(stop)
        released.wait()

    bench.before = at(call, hang, when=lambda: bench.shutter or bench.tube)
    error, message = (KeyboardInterrupt, stop.name) if stop else (DeviceError, f"{call} did not")
    with pytest.raises(error, match=message):
        take(drivers=QUICK)
    calls = [name for name in bench.calls if name != "interlock.open_circuits"]
    assert set(calls[:4]) == SOURCES_OFF
    assert (bench.shutter, bench.tube, bench.gain, bench.lamp) == (False, None, 1, False)
    assert signal.getsignal(signal.SIGTERM) == handler
    released.set()


def test_a_shutter_that_opens_after_its_time_out_is_closed_again(take, bench):
    released, closed = threading.Event(), threading.Event()
    bench.before = at("laser.open_shutter", released.wait)
    with pytest.raises(DeviceError, match="did not answer"):
        take(drivers=QUICK)
    bench.after = at("laser.close_shutter", closed.set)
    released.set()
    assert closed.wait(30)


@pytest.mark.parametrize("error", [RuntimeError("stuck"), InputError("it is stuck", "Free it")])
@pytest.mark.parametrize(
    ("call", "alarm"),
    [
        ("laser.close_shutter", "SOURCE MAY STILL BE ON"),
        ("camera.set_em_gain", "GAIN MAY STILL BE ON"),
    ],
)
def test_what_will_not_go_off_is_announced_with_what_ended_the_session(
    take, bench, call, alarm, error
):
    def refuse(_, name):
        if name == call:
            raise error

    def open_door():
        bench.circuits, bench.before = ("door",), refuse

    bench.before = at("camera.expose", open_door, when=lambda: bench.shutter and bench.gain > 1)
    with pytest.raises(DeviceError, match=f"{alarm}.*stuck.*interlock is open"):
        take()
    assert (bench.shutter, bench.gain > 1) == ("laser" in call, "camera" in call)
    bench.shutter = False  # by hand


def test_a_shutter_that_will_not_close_is_announced_and_does_not_keep_the_tube_on(take, bench):
    def stick():
        bench.before = lambda _, name: name == "laser.close_shutter" and fail()
        fail()

    bench.before = at("panel.expose", stick, when=lambda: bench.tube)
    with pytest.raises(DeviceError, match=r"MAY STILL BE ON.*laser"):
        take()


def test_an_open_door_lets_nothing_start(take, bench):
    bench.circuits = ("door",)
    with pytest.raises(DeviceError, match="interlock is open: door"):
        take()
    assert "camera.expose" not in bench.calls


@pytest.mark.parametrize("call", ["camera.expose", "clock.sleep", "panel.expose"])
def test_a_door_that_opens_during_a_long_call_ends_it(take, bench, call):
    released = threading.Event()

    def open_door():
        bench.circuits = ("door",)
        released.wait()

    bench.before = at(call, open_door, when=lambda: bench.shutter or bench.tube)
    with pytest.raises(DeviceError, match="interlock is open: door"):
        take()
    released.set()


@pytest.mark.parametrize(
    ("call", "change", "message", "spoiled"),
    [
        ("camera.expose", {"told_open": False}, "shutter is closed", "frames/fluorescence_00.tif"),
        ("camera.expose", {"circuits": ("door",)}, "door", "frames/fluorescence_00.tif"),
        ("panel.expose", {"tube": None}, "tube is off", "ct/flat.tif"),
    ],
)
def test_a_spoiled_frame_is_not_kept(take, bench, tmp_path, call, change, message, spoiled):
    bench.before = at(call, lambda: bench.set(**change), when=lambda: bench.shutter or bench.tube)
    with pytest.raises(DeviceError, match=message):
        take()
    assert spoiled not in files_of(tmp_path / "scan")


@pytest.mark.parametrize("changes", [{}, {"excitation": None}])
def test_a_blade_that_stays_open_is_seen_though_the_shutter_says_closed(take, bench, changes):
    bench.jammed = True
    with pytest.raises(DeviceError, match=r"MAY STILL BE ON.*camera sees light"):
        take(**changes)
    assert bench.angle == 0
    bench.shutter = False  # by hand


def test_a_closing_that_no_frame_can_show_is_not_called_confirmed(take, bench):
    bench.rates["fluorescence"], said = 0.0, []
    take(excitation=None, say=said.append)
    assert sum("too dim to show that the shutter has closed" in line for line in said) == 2


def test_a_readout_may_take_longer_than_a_call(take, bench):
    """A PIXIS 2048B reads for 42 s at 100 kHz, where `call_s` is 15. Here all is quicker."""
    readouts_s = [1.6, 1.3]
    bench.after = lambda _, name: (
        name == "camera.expose" and readouts_s and time.sleep(readouts_s.pop(0))
    )
    assert load_scan(take(drivers=QUICK)).views


@pytest.mark.parametrize("changes", [{}, {"white": None}])
@pytest.mark.parametrize("call", ["rotation.rotate_to", "tube.switch_on"])
def test_another_subject_cannot_finish_a_scan(take, bench, tmp_path, call, changes):
    bench.before = at(call, fail, when=lambda: "laser.open_shutter" in bench.calls)
    with pytest.raises(DeviceError, match="injected"):
        take(**changes)
    begun, first = files_of(tmp_path / "scan"), bench.subject
    bench.subject = np.s_[1:7, 4:7]
    with pytest.raises(InputError, match=r"_0[01]\.tif: .*another subject"):
        take(resume=True, **changes)
    assert files_of(tmp_path / "scan") == begun
    bench.subject, bench.rates["white"] = first, 1e5
    assert len(load_scan(take(resume=True, **changes)).views) == 2


@pytest.mark.parametrize("name", ["white_01.tif", "0002.tif"])
def test_a_full_disk_names_the_file_and_the_way_on(take, monkeypatch, name):
    write = tifffile.imwrite

    def fill_disk(file, *arguments, **options):
        if file.name.endswith(name):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(file, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(tifffile, "imwrite", fill_disk)
        with pytest.raises(InputError, match=f"{name}: .*No space.*--resume"):
            take()
    assert len(load_scan(take(resume=True)).views) == 2
