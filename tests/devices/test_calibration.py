from dataclasses import replace

import numpy as np
import pytest
import tifffile
import yaml
from typer.testing import CliRunner

from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml
from fmtct.devices.calibration.board import find_corners
from fmtct.devices.calibration.calibrate import calibrate
from fmtct.devices.calibration.gain import electrons_per_count
from fmtct.devices.calibration.geometry import fit_geometry
from fmtct.io.scan.scanner_file import Scanner
from fmtct.pipeline.cli.main import app
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import StagePosition
from tests.devices.board_frames import (
    BEAM_DIRECTION,
    BEAM_MM,
    BOARD_TO_STAGE,
    CORNERS,
    POSITIONS,
    SHAPE,
    SIMULATED,
    SQUARE_MM,
    TRUE,
    camera_of,
    write_calibration,
)

IMAGED_MM = np.random.default_rng(0).uniform(-1, 1, (500, 3)) * [13, 13, 22]


def exact_corners(camera, positions):
    across, down = np.meshgrid(np.arange(CORNERS[0]) - 3, np.arange(CORNERS[1]) - 3.5)
    corners = BOARD_TO_STAGE.apply(np.stack([0 * across, across, down], -1) * SQUARE_MM)
    return [camera.project(position.stage_to_scanner.apply(corners)) for position in positions]


def worst_miss_px(camera, true=TRUE):
    return np.linalg.norm(camera.project(IMAGED_MM) - true.project(IMAGED_MM), axis=1).max()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_calibration(tmp_path_factory.mktemp("calibration"))


@pytest.fixture(scope="module")
def calibrated(folder):
    """The scanner file that the command writes."""
    out = folder / "scanner.yaml"
    arguments = ["calibrate", folder / "calibration.yaml", "-o", out, "--scanner", SIMULATED]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert "Left out a.tif" in done.output
    return load_yaml(out, Scanner)


def test_the_command_recovers_the_simulated_camera(folder, calibrated):
    assert worst_miss_px(camera_of(calibrated)) < 0.3
    assert calibrated.camera.electrons_per_count == pytest.approx(4.5, rel=0.02)
    flat = tifffile.imread(calibrated.camera.flat)
    assert flat / flat.mean() == pytest.approx(np.load(folder / "flat.npy"), abs=0.02)
    assert calibrated.drivers.connections == load_yaml(SIMULATED, Scanner).drivers.connections
    with pytest.raises(InputError, match="exists already"):
        calibrate(folder / "calibration.yaml", folder / "scanner.yaml")


def test_the_beam_is_found(calibrated):
    laser = calibrated.laser
    assert np.degrees(np.linalg.norm(laser.direction - BEAM_DIRECTION)) < 0.3
    assert np.linalg.norm(np.cross(BEAM_MM - laser.position_mm, laser.direction)) < 0.05
    assert laser.wavelength_nm == 680


def test_the_filters_and_the_second_amplifier_are_measured(calibrated):
    filters, amplifier = calibrated.drivers.filters, calibrated.camera.em_amplifier
    assert filters["excitation"].transmission == pytest.approx(0.0032, rel=0.01)
    assert filters["fluorescence"].transmission == pytest.approx(0.83, rel=0.01)
    assert amplifier.flip == "horizontal"
    assert amplifier.electrons_per_count == pytest.approx(1.69, rel=0.02)


@pytest.mark.parametrize(("up", "flip"), [((1, 0, 0.1), None), ((0.05, 0, -1), "horizontal")])
def test_a_camera_on_its_side_or_behind_a_mirror_is_recovered(up, flip):
    matrix = [[700, 0, 135], [0, 704, 120], [0, 0, 1]]
    true = Camera.looking_at(matrix, [-0.15, 0, 0, 0], (0, 150, 10), (3, 0, 1), up, SHAPE, flip)
    positions = [replace(position, angle_deg=position.angle_deg + 90) for position in POSITIONS]
    grids = exact_corners(true, positions)
    grids[2] = grids[2][::-1, ::-1]  # found from its other end
    fit = fit_geometry(grids, positions, SQUARE_MM, SHAPE, flip, (0, 1, 10))
    assert worst_miss_px(fit.camera, true) < 0.05


@pytest.mark.parametrize("lift_scale", [0, 1])
def test_a_reversed_rotation_is_refused(lift_scale):
    positions = [replace(position, lift_mm=position.lift_mm * lift_scale) for position in POSITIONS]
    claimed = [replace(position, angle_deg=-position.angle_deg) for position in positions]
    with pytest.raises(InputError, match="rotation may be reversed"):
        fit_geometry(exact_corners(TRUE, positions), claimed, SQUARE_MM, SHAPE)


@pytest.mark.parametrize("angles_deg", [range(6), (0, 5, 10, 350, 355), (0, 30, 60), ()])
def test_too_few_views_or_too_narrow_a_sweep_is_refused(angles_deg):
    positions = [StagePosition(angle) for angle in angles_deg]
    with pytest.raises(InputError, match="too narrow"):
        fit_geometry(exact_corners(TRUE, positions), positions, SQUARE_MM, SHAPE)


def test_a_blank_frame_holds_no_board():
    assert find_corners(np.zeros((64, 64), np.float32), CORNERS) is None


def test_gain_is_not_fooled_by_cosmic_rays_or_saturation():
    rng = np.random.default_rng(2)
    pairs = [rng.poisson(level, (2, 128, 128)) / 2 + 100 for level in (0, 1e3, 1e4, 1e5)]
    pairs[1][0, ::40, ::40] += 5000
    pairs[3] = np.minimum(pairs[3], 50_000)
    dark = pairs[0] + rng.normal(0, 2, (2, 128, 128))
    assert electrons_per_count(pairs[1:], dark, 50_000) == pytest.approx(2, 0.03)


def test_flats_of_one_brightness_and_one_dark_are_refused():
    pair = np.random.default_rng(3).poisson(1e4, (2, 64, 64)).astype(float)
    with pytest.raises(InputError, match="one brightness"):
        electrons_per_count([pair], np.zeros((1, 64, 64)), 65535)


def frame(name, exposure_s=0.2, **keys):
    return {"file": f"{name}.tif", "dark": "dark.tif", "exposure_s": exposure_s} | keys


def spots(*angles, azimuth_deg=180):
    views = [{"file": f"spot{angle}.tif", "angle_deg": angle} for angle in angles]
    return {"laser": {"azimuth_deg": azimuth_deg, "spots": views}}


def filters(filtered, name="excitation"):
    return {"filters": {name: {"filtered": filtered, "unfiltered": frame("unfiltered")}}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"flats": [["a.tif", "a.tif"]]}, "not a pair"),
        ({"dark": None}, "go together"),
        ({"dark": "no.tif"}, "no.tif"),
        (spots(0, 30, 0), "span only"),
        (spots(0, 30, 180, azimuth_deg=90), "does not come from"),
        (filters(frame("fluorescence", 0.1)), "1.66 times the light"),
        (filters(frame("unfiltered_dark")), "too dim"),
        (filters(frame("fluorescence"), "fluorescense"), "Write 'fluorescence'"),
        (
            {"em_amplifier": {"conventional": frame("a"), "amplified": frame("b", em_gain=2)}},
            "whether the amplifier mirrors",
        ),
    ],
)
def test_frames_that_cannot_tell_leave_no_file(folder, tmp_path, monkeypatch, change, cause):
    grids = iter(exact_corners(TRUE, POSITIONS))  # the search for corners is slow, and tested above
    monkeypatch.setattr(
        "fmtct.devices.calibration.calibrate.find_corners", lambda *_: next(grids, None)
    )
    content = yaml.safe_load((folder / "calibration.yaml").read_text())
    (folder / "changed.yaml").write_text(yaml.safe_dump(content | change))
    with pytest.raises(InputError, match=cause):
        calibrate(folder / "changed.yaml", tmp_path / "scanner.yaml", SIMULATED)
    assert not list(tmp_path.iterdir())
