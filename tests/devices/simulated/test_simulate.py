import csv
import subprocess
import sys

import numpy as np
import pytest
import yaml
from scipy import ndimage
from typer.testing import CliRunner

from fmtct.configs.phantoms import load_phantom
from fmtct.configs.tissues import tissue_optics
from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml, write_yaml
from fmtct.devices.acquisition.protocol import ScanProtocol, load_protocol
from fmtct.devices.correction.ct import read_ct
from fmtct.devices.correction.frames import correct_views
from fmtct.devices.drivers.protocols import DeviceError
from fmtct.devices.drivers.registry import connect
from fmtct.devices.simulated.flaws import with_halo
from fmtct.devices.simulated.scanner import simulated_scanner, with_settings
from fmtct.devices.simulated.simulate import simulate
from fmtct.devices.simulated.truth import Truth
from fmtct.io.scan.folder import load_scan
from fmtct.io.scan.scanner_file import Scanner
from fmtct.io.volumes.files import read_volume
from fmtct.pipeline.cli.main import app
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import Rigid, StagePosition
from tests.devices.simulated.test_specimen import bright_centres_mm

SMALL = load_phantom("mouse").changed(
    cylinder={"radius_mm": 6, "height_mm": 20}, sources=[{"centre_mm": [1, 2, 10]}], optics_spread=0
)


def quick(folder, subject=SMALL, protocol=None, scanner=None, **options):
    """The scan and its truth. `protocol` holds changes to the short one."""
    keys = load_protocol("short").model_dump(exclude_unset=True) | (protocol or {})
    options |= {
        "protocol": ScanProtocol.model_validate(keys),
        "scanner": scanner or simulated_scanner(pixels=64),
    }
    truth = simulate(subject, folder, **{"photons": 0.02, "ct_voxel_mm": 0.5} | options)
    return load_scan(folder), load_yaml(truth, Truth)


def born_ratios(scan):
    frames = [(view.fluorescence.signal, view.excitation.signal) for view in correct_views(scan)]
    return np.divide(*np.nansum(frames, axis=(2, 3)).T)


def clicked_markers(scan, truth, matrix, angles_deg):
    """Each click's view, its pixel, and where the truth puts its marker."""
    lens, to_stage = scan.scanner.camera, Rigid.from_matrix("ct", "stage", truth.ct_to_stage)
    pose, shape = (lens.position_mm, lens.look_at_mm, lens.up), correct_views(scan)[0].stored_size
    camera = Camera.looking_at(matrix, lens.distortion, *pose, shape)
    on_stage = to_stage.apply(np.array(truth.markers_mm))
    for click in csv.DictReader(scan.landmarks.frames.read_text().splitlines()):
        view, marker_mm = int(click["view"]), on_stage[int(click["name"][1:]) - 1]
        turned = StagePosition(angles_deg[view], scan.views[view].lift_mm).stage_to_scanner
        yield view, (float(click["u"]), float(click["v"])), camera.project(turned.apply(marker_mm))


def test_the_truth_agrees_with_the_ct_the_clicks_and_the_white_frames(simulated_scan):
    scan, truth = load_scan(simulated_scan), load_yaml(simulated_scan / "truth.yaml", Truth)
    ct, labels, lens = read_ct(scan.ct), read_volume(truth.labels, labels=True), scan.scanner.camera
    assert ct.sample(np.array([truth.sources[0].centre_mm])) > 300
    lungs = labels.position_mm(np.argwhere(labels.values == 4)[::50])
    assert truth.tissues[4] == "lung" and np.median(ct.sample(lungs)) == pytest.approx(-550, abs=20)

    clicks = list(clicked_markers(scan, truth, lens.matrix, [v.angle_deg for v in scan.views]))
    whites = [view.white for view in correct_views(scan)]
    assert len(clicks) >= 12
    for view, clicked, (u, v) in clicks:
        assert (u, v) == pytest.approx(clicked, abs=1.2)
        assert whites[view][round(v), round(u)] < 0.35 * whites[view].max()


def test_a_seed_gives_the_same_frames_and_another_seed_others(tmp_path):
    scans = [quick(tmp_path / name, seed=seed)[0] for name, seed in (("a", 1), ("b", 2), ("c", 1))]
    first, other, again = (
        np.nan_to_num(correct_views(scan)[1].fluorescence.signal) for scan in scans
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_blank_shows_the_filters_leak_once_the_frames_are_corrected(tmp_path):
    scan, _ = quick(tmp_path, SMALL.changed(sources=[], filter_leak=1e-4))
    assert born_ratios(scan) == pytest.approx(1e-4, rel=0.02)


def test_the_dye_bleaches_from_view_to_view(tmp_path):
    fresh, bleached = (
        quick(tmp_path / str(share), SMALL.changed(bleaching_per_view=share))[0]
        for share in (0, 0.3)
    )
    assert born_ratios(bleached) / born_ratios(fresh) == pytest.approx([1, 0.7], rel=0.02)


def test_the_subject_slips_from_view_to_view(tmp_path):
    twice = {"views": [{"angles_deg": [0, 360]}]}
    scan, _ = quick(tmp_path, SMALL.changed(slip_mm_per_view=2), twice)
    first, second = (
        ndimage.center_of_mass(view.white - view.white[0, 0])[0] for view in correct_views(scan)
    )
    assert (second - first) * 0.87 == pytest.approx(2, abs=0.2)  # 0.87 mm a pixel


def test_a_glowing_source_needs_no_laser(tmp_path):
    source = {"centre_mm": [1, 2, 10], "yield_mm2": 0, "glow_photons_per_s": 1e10}
    protocol, scanner = {"laser": False, "excitation": None}, simulated_scanner(64, "pixis-2048b")
    scan, truth = quick(tmp_path, SMALL.changed(sources=[source]), protocol, scanner)
    assert (scan.views[0].laser, scan.views[0].fluorescence.em_gain) == (None, 1)
    assert truth.sources[0].glow_photons_per_s == 1e10
    frame = correct_views(scan)[0].fluorescence
    assert np.nanmax(frame.signal / np.sqrt(frame.variance)) > 10


def test_in_reflection_the_spot_follows_the_beam(tmp_path):
    views = [{"angles_deg": [0], "beam_shifts_mm": [[0, -4], [0, 4]]}]
    scanner = simulated_scanner(64, reflection=True)
    scan, _ = quick(tmp_path, SMALL.changed(markers=0), {"views": views}, scanner)
    low, high = (
        ndimage.center_of_mass(np.nan_to_num(view.excitation.signal) ** 2)[0]
        for view in correct_views(scan)
    )
    assert (low - high) * 0.85 == pytest.approx(8, abs=0.5)  # 0.85 mm a pixel, on the near skin


def test_the_truths_map_holds_the_probe_and_the_tumour(tmp_path):
    uptake = {"muscle": 1e-5, "tumour": 2e-4}
    subject = SMALL.changed(sources=[], tumour={"volume_mm3": 40}, uptake_per_mm=uptake, sag_mm=1)
    _, truth = quick(tmp_path, subject)
    dye, [tumour] = read_volume(truth.map), truth.sources
    assert (tumour.yield_mm2, tumour.in_ct) == (pytest.approx(40 * 2e-4, rel=0.02), False)
    total_mm2 = 1e-5 * (np.pi * 6**2 * 20 - 40) + 2e-4 * 40
    assert dye.values.sum() * dye.voxel_mm3 == pytest.approx(total_mm2, rel=0.01)
    assert truth.label_yield_mm2 == {"muscle": pytest.approx(total_mm2, rel=0.01)}
    brightest = dye.position_mm(np.argwhere(dye.values > 1e-4)).mean(axis=0)
    assert brightest == pytest.approx(tumour.centre_mm, abs=0.1)
    before, after = np.hsplit(np.loadtxt(truth.motion, delimiter=",", skiprows=1), 2)
    nearest = np.linalg.norm(before - tumour.centre_mm, axis=1).argmin()
    shift = np.subtract(tumour.seen_centre_mm, tumour.centre_mm)
    assert (after - before)[nearest] == pytest.approx(shift, abs=0.2)


def test_a_flawed_scanner_keeps_its_file_and_errs_as_the_truth_says(tmp_path):
    flaws = {"focal_error": 0.05, "axis_offset_px": 2, "angle_error_deg": 4}
    scanner = with_settings(simulated_scanner(64), flaws=flaws)
    scan, truth = quick(tmp_path, scanner=scanner)
    lens, errors = scan.scanner.camera, truth.scanner_errors
    assert (lens.matrix, scan.scanner.laser) == (scanner.camera.matrix, scanner.laser)
    assert [view.angle_deg for view in scan.views] == [0, 90] != list(errors.angles_deg)

    matrix = np.array(lens.matrix) * [errors.focal_scale, errors.focal_scale, 1]
    matrix[0, 2] += errors.axis_offset_px
    for _, clicked, pixel in clicked_markers(scan, truth, matrix, errors.angles_deg):
        assert pixel == pytest.approx(clicked, abs=1)


def test_the_halo_takes_its_share_of_the_light_far_from_a_spot():
    spot = np.zeros((128, 128))
    spot[64, 64] = 1
    image = with_halo(spot, 0.02, 0.05)
    assert (image[64, 64], image.sum()) == pytest.approx((0.98, 1), abs=0.003)
    assert image[64, 84] / image[64, 104] == pytest.approx((40.06 / 10.77) ** 1.5, rel=0.15)


def test_the_em_amplifier_mirrors_its_frames_and_has_its_own_conversion(tmp_path):
    keys = simulated_scanner(64).model_dump(exclude_unset=True)
    keys["camera"]["em_amplifier"] = {"flip": "horizontal", "electrons_per_count": 12}
    one, two = (
        np.nan_to_num(correct_views(quick(tmp_path / name, scanner=s)[0])[0].fluorescence.signal)
        for name, s in (("one", simulated_scanner(64)), ("two", Scanner.model_validate(keys)))
    )
    assert two.sum() == pytest.approx(one.sum(), rel=0.03)
    assert ndimage.center_of_mass(two) == pytest.approx(ndimage.center_of_mass(one), abs=0.2)


def test_the_command_varies_the_built_in_scanner_alone(tmp_path):
    write_yaml(tmp_path / "rod.yaml", SMALL)
    command = ["simulate", f"{tmp_path}/rod.yaml", "--protocol", "short", "--photons", "0.01"]
    command += ["--flawed", "--lamp", "--wavelengths-nm", "780", "820", "-o", f"{tmp_path}/scan"]
    refused = CliRunner().invoke(app, [*command, "--scanner", "mine.yaml"])
    assert "only the built-in scanner" in str(refused.exception)
    assert CliRunner().invoke(app, command).exit_code == 0
    view = load_scan(tmp_path / "scan").views[0]
    assert (view.laser.diameter_mm, view.laser.wavelength_nm) == (50, 780)
    assert view.fluorescence.wavelength_nm == 820
    truth = load_yaml(tmp_path / "scan/truth.yaml", Truth)
    assert truth.optics["muscle"][0] == pytest.approx(tissue_optics("muscle", 780).mua, abs=1e-5)
    assert np.hypot(*truth.scanner_errors.laser_offset_mm) == pytest.approx(0.6, abs=0.002)


def test_a_beam_that_misses_floods_the_camera_and_the_gain_stays_off(tmp_path):
    scan, _ = quick(tmp_path, protocol={"views": [{"angles_deg": [0], "lifts_mm": [15]}]})
    assert scan.views[0].fluorescence.em_gain == 1


def test_projections_give_a_volume_with_everything_where_the_truth_has_it(tmp_path):
    scanner = with_settings(simulated_scanner(pixels=64), panel_pixels=(120, 96))
    protocol = {"ct": {"projections": 60, "flats": 4}}
    scan, truth = quick(tmp_path, SMALL, protocol, scanner, projections=True)
    ct, labels = read_ct(scan.ct), read_volume(scan.ct.labels, labels=True)
    assert bright_centres_mm(ct, 0.14) == pytest.approx(np.array(truth.markers_mm), abs=0.05)
    muscle = ct.sample(labels.position_mm(np.argwhere(labels.values)[::20]))
    assert np.median(muscle) == pytest.approx(0.0364, rel=0.02)
    assert np.array(truth.ct_to_stage) == pytest.approx(np.eye(3, 4))


def test_the_command_writes_the_truth_where_asked_and_overwrites_nothing(tmp_path):
    write_yaml(tmp_path / "rod.yaml", SMALL)
    write_yaml(tmp_path / "scanner.yaml", simulated_scanner(pixels=64))
    command = ["simulate", f"{tmp_path}/rod.yaml", "--protocol", "short", "--photons", "0.01"]
    command += ["--scanner", f"{tmp_path}/scanner.yaml", "--no-landmarks"]
    command += ["--truth", f"{tmp_path}/truth/rod.yaml", "-o"]
    assert CliRunner().invoke(app, [*command, f"{tmp_path}/rod"]).exit_code == 0
    scan = load_scan(tmp_path / "rod")
    assert (scan.subject.id, scan.subject.kind, scan.landmarks.frames) == ("rod", "phantom", None)
    assert load_yaml(tmp_path / "truth" / "rod.yaml", Truth).labels.is_file()
    assert yaml.safe_load((tmp_path / "truth" / "rod.yaml").read_text())["tissues"][1] == "muscle"
    refused = CliRunner().invoke(app, [*command, f"{tmp_path}/again"])
    assert "exists already" in str(refused.exception)
    assert not (tmp_path / "again").exists()


def test_an_interrupted_simulation_leaves_nothing(tmp_path):
    faulty = with_settings(simulated_scanner(64), fault={"call": "camera.expose", "after": 9})
    with pytest.raises(DeviceError):
        quick(tmp_path / "scan", scanner=faulty)
    assert not list(tmp_path.iterdir())


def test_a_scanner_with_a_real_device_is_refused(tmp_path):
    keys = simulated_scanner().model_dump(exclude_unset=True)
    keys["drivers"]["connections"] = [{"driver": "serial-stage", "provides": ["rotation_stage"]}]
    with pytest.raises(InputError, match="not a simulated scanner"):
        quick(tmp_path, scanner=Scanner.model_validate(keys))


def test_a_fault_strikes_once_at_the_call_that_is_named(tmp_path):
    scanner = with_settings(simulated_scanner(), fault={"call": "laser.open_shutter", "after": 1})
    write_yaml(tmp_path / "scanner.yaml", scanner)
    with connect(scanner.drivers.connections, tmp_path / "scanner.yaml", ["laser"]) as devices:
        devices["laser"].open_shutter()
        with pytest.raises(DeviceError, match="injected"):
            devices["laser"].open_shutter()
        devices["laser"].open_shutter()


def test_the_shutter_stays_open_when_its_process_dies_and_opens_without_numba(tmp_path):
    scanner = with_settings(simulated_scanner(), state_folder="state")
    write_yaml(tmp_path / "scanner.yaml", scanner)
    script = f"""
import os, pathlib, sys
from fmtct.devices.drivers.registry import Request, find_driver
file = pathlib.Path({str(tmp_path / "scanner.yaml")!r})
request = Request(("laser",), {{"state_folder": "state"}}, file)
with find_driver("simulated")(request) as devices:
    devices["laser"].open_shutter()
    os._exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with connect(scanner.drivers.connections, tmp_path / "scanner.yaml", ["laser"]) as devices:
        assert devices["laser"].emits()
