"""`fmtct acquire` as a process, on a driver that is found by its entry point."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fmtct.devices.acquisition.protocol import load_protocol
from fmtct.devices.acquisition.scanner import acquire_on_scanner
from fmtct.devices.drivers.protocols import PROTOCOLS
from fmtct.io.scan.folder import load_scan
from tests.devices.acquisition.bench import files_of, write_scanner

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
FMTCT = [sys.executable, "-c", "from fmtct.pipeline.cli.main import main; main()"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def start(tmp_path):
    package = tmp_path / "site" / "lab-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[fmtct.drivers]\nlab = tests.devices.acquisition.lab_driver:connect\n"
    )
    paths = os.pathsep.join([str(package.parent), str(Path(__file__).parents[3])])
    processes = []

    def start(*options, driver="lab", frozen_s=30):
        connection = {"driver": driver, "provides": sorted(PROTOCOLS.keys() - {"external_ct"})}
        time_outs = {"frozen_s": frozen_s}
        scanner = write_scanner(tmp_path, connections=[connection], time_outs=time_outs)
        process = subprocess.Popen(
            [*FMTCT, "acquire", "short", *options, "--scanner", scanner, "-o", tmp_path / "scan"],
            env=os.environ | {"PYTHONPATH": paths},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(
    ("source", "stop"),
    [
        ("laser", "SIGKILL"),
        ("xray_tube", "SIGKILL"),
        ("laser", "SIGTERM"),
        pytest.param("xray_tube", "SIGINT", marks=pytest.mark.slow),
        pytest.param("xray_tube", "SIGSTOP", marks=pytest.mark.slow),
    ],
)
def test_a_killed_session_leaves_its_source_off_and_resumes(start, tmp_path, source, stop):
    (tmp_path / "stall").write_text(source)
    session = start(frozen_s=5 if stop == "SIGSTOP" else 30)
    wait_until(lambda: (tmp_path / "stalled").exists() or session.poll() is not None)
    assert (tmp_path / source).exists(), session.communicate()[0]

    os.killpg(session.pid, getattr(signal, stop))
    # The watchdog shares this pipe, so it has ended too.
    output, _ = session.communicate(timeout=120)
    assert not (tmp_path / source).exists()
    assert "Traceback" not in output
    assert session.returncode == (130 if stop in ("SIGINT", "SIGTERM") else -signal.SIGKILL)

    frames = files_of(tmp_path / "scan" / "frames")
    assert {"fluorescence_00.tif", "white_01.tif"} <= frames.keys()
    (tmp_path / "stall").unlink()
    resumed = start("--resume")
    assert "complete" in resumed.communicate(timeout=120)[0]
    assert len(load_scan(tmp_path / "scan").views) == 2
    assert frames.items() <= files_of(tmp_path / "scan" / "frames").items()


def test_an_unknown_driver_is_named_with_those_that_exist(start):
    session = start(driver="lap")
    (line,) = session.communicate(timeout=120)[0].splitlines()
    assert "no driver 'lap'" in line
    assert line.endswith("lab.")
    assert session.returncode == 1


@pytest.mark.slow
def test_a_watchdog_that_fails_says_so_in_a_file_too(start, tmp_path):
    (tmp_path / "stall").write_text("laser")
    (tmp_path / "port-is-dead").touch()
    session = start()
    wait_until(lambda: (tmp_path / "stalled").exists() or session.poll() is not None)
    session.kill()
    assert "MAY STILL BE ON" in session.communicate(timeout=120)[0]
    assert "the port is dead" in (tmp_path / "scan" / "A-SOURCE-MAY-STILL-BE-ON.txt").read_text()


def test_on_windows_the_watchdog_does_not_share_the_console(tmp_path, monkeypatch):
    """Only the request is checked. 0x08000000 is Windows' CREATE_NO_WINDOW."""

    def refuse(*_, creationflags, **__):
        raise OSError(f"flags {creationflags:#010x}")

    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x08000000, raising=False)
    monkeypatch.setattr(subprocess, "Popen", refuse)
    with pytest.raises(OSError, match="flags 0x08000000"):
        acquire_on_scanner(load_protocol("short"), "simulated", tmp_path / "scan")
