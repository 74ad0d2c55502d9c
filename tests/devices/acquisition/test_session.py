import numpy as np
import pytest
import tifffile
import yaml

from fmtct.core.errors import InputError
from fmtct.devices.acquisition.protocol import load_protocol
from fmtct.devices.correction.frames import correct_views
from fmtct.devices.drivers.protocols import DeviceError
from fmtct.devices.drivers.vendor_ct import FinishedCt
from fmtct.io.scan.folder import load_scan
from tests.devices.acquisition.bench import BIAS, ELECTRONS_PER_S, SCANNER, SOURCES_OFF, files_of

ONE_VIEW = [{"angles_deg": [0]}]
FILTERS, CONE_BEAM = SCANNER["drivers"]["filters"], SCANNER["drivers"]["cone_beam"]


def electrons_per_s(frame):
    counts = tifffile.imread(frame.file) - tifffile.imread(frame.dark).mean(axis=0)
    return counts.max() / frame.exposure_s / frame.em_gain


def test_the_manifest_gives_back_the_light_that_fell_on_the_camera(take):
    scan = load_scan(take())
    assert [view.angle_deg for view in scan.views] == [0, 90]
    for view in scan.views:
        for channel in ("excitation", "fluorescence"):
            expected = ELECTRONS_PER_S[channel] * (1 + view.angle_deg / 360)
            assert electrons_per_s(getattr(view, channel)) == pytest.approx(expected, rel=1e-3)
        frames = view.fluorescence, view.excitation, view.white
        assert [frame.em_gain for frame in frames] == [300, 1, 1]
        assert (view.fluorescence.transmission, view.fluorescence.wavelength_nm) == (0.5, 715)
    first, second = (view.fluorescence.acquired_at for view in scan.views)
    assert scan.acquired_at == first < second


def test_projections_come_with_their_dark_and_a_flat_without_the_subject(take):
    projections = load_scan(take()).ct.projections
    assert tifffile.imread(projections.file)[:, 0, 0].tolist() == [
        BIAS + 10000 + a for a in projections.angles_deg
    ]
    assert (tifffile.imread(projections.dark) == BIAS).all()
    assert (tifffile.imread(projections.flat) == BIAS + 30000).all()


def test_the_tube_is_warmed_up_with_the_subject_out_of_the_beam(take, bench):
    take()
    start = bench.tube_log[0][2]
    steps = [(kv, lift_mm, (time - start).seconds) for kv, lift_mm, time in bench.tube_log]
    assert steps == [(20, -80, 0), (50, -80, 60), (50, -80, 120)]


@pytest.mark.parametrize("rate", [3e4, 3e5, 3e6, 3e7])
def test_auto_exposure_fills_the_range_without_clipping(take, bench, rate):
    bench.rates["excitation"] = rate
    assert 0.25 < tifffile.imread(load_scan(take()).views[0].excitation.file).max() / 65535 < 0.9


def test_exposures_keep_to_the_protocols_limits(take, bench):
    bench.rates["fluorescence"] = 0.0
    fixed = {"filter": "excitation", "min_exposure_s": 0.125, "max_exposure_s": 0.125}
    view = load_scan(take(excitation=fixed)).views[0]
    assert (view.fluorescence.exposure_s, view.excitation.exposure_s) == (1, 0.125)


def test_a_laser_that_misses_the_subject_gets_no_em_gain(take, bench):
    bench.rates |= {"fluorescence": 1e6, "excitation": 1e12}
    said = []
    view = load_scan(take(say=said.append)).views[0]
    assert view.fluorescence.em_gain == 1
    assert electrons_per_s(view.fluorescence) == pytest.approx(1e6, rel=1e-3)
    assert any("laser miss" in line for line in said)


@pytest.mark.parametrize(
    ("camera", "scanner_file", "expected"), [(1000, 100, 100), (50, 100, 50), (1, 100, 1)]
)
def test_em_gain_is_capped(take, bench, camera, scanner_file, expected):
    bench.max_gain = camera
    scan = load_scan(take(drivers={"max_em_gain": scanner_file}))
    assert bench.top_gain == scan.views[0].fluorescence.em_gain == expected


def test_a_long_exposure_under_gain_is_a_series_of_short_frames(take, bench):
    bench.rates["fluorescence"] = 10.0
    limits = {"filter": "fluorescence", "max_exposure_s": 4.5, "em_gain": 300}
    scan = load_scan(take(views=ONE_VIEW, fluorescence=limits))
    frame = scan.views[0].fluorescence
    assert (frame.exposure_s, frame.frame) == (0.9, (0, 1, 2, 3, 4))
    assert len(tifffile.imread(frame.dark)) == 2 * 5
    assert correct_views(scan)[0].fluorescence.signal[3, 4] == pytest.approx(10 / 0.5, rel=1e-3)


def test_the_exposure_that_the_camera_took_is_recorded(take, bench):
    bench.shortest_s, bench.rates["excitation"] = 0.04, 1.5e6
    frame = load_scan(take()).views[0].excitation
    assert frame.exposure_s == 0.04
    assert electrons_per_s(frame) == pytest.approx(1.5e6, rel=1e-3)


@pytest.mark.parametrize(("flip", "axis"), [("horizontal", 1), ("vertical", 0)])
def test_both_amplifiers_give_the_same_picture_and_electrons(take, bench, flip, axis):
    bench.subject, bench.em_amplifier = np.s_[1:5, 1:5], (axis, 2.32 / 0.87)
    amplifier = {"flip": flip, "electrons_per_count": 0.87 / 2.32}
    scan = load_scan(take(views=ONE_VIEW, camera={"em_amplifier": amplifier}))
    view = correct_views(scan)[0]
    ratio = (ELECTRONS_PER_S["fluorescence"] / 0.5) / (ELECTRONS_PER_S["excitation"] / 0.01)
    assert scan.views[0].fluorescence.em_gain == 300
    assert view.fluorescence.signal == pytest.approx(ratio * view.excitation.signal, rel=1e-3)


def test_an_amplifier_with_more_counts_per_electron_gets_gain_in_less_light(take, bench):
    bench.em_amplifier, bench.rates["fluorescence"] = ((), 4.0), 2000.0
    scan = load_scan(take(camera={"em_amplifier": {"flip": None, "electrons_per_count": 0.25}}))
    assert scan.views[0].fluorescence.em_gain == 1


def test_a_camera_is_cooled_to_its_own_set_point(take, bench):
    bench.temperature, bench.target, bench.coldest = 20.0, -60.0, -60.0
    take()
    assert bench.temperature == -60


def test_a_light_leak_stops_the_session_before_any_em_gain(take, bench):
    bench.leak = 1e5
    with pytest.raises(DeviceError, match="leak"):
        take()
    assert bench.top_gain == 1


def test_what_an_earlier_session_left_on_goes_off_first(take, bench):
    bench.shutter, bench.tube, bench.gain = True, (50, 0.5), 300
    take()
    assert set(bench.calls[:4]) == SOURCES_OFF


def test_a_camera_that_stays_warm_takes_no_frame(take, bench):
    bench.after = lambda *_: bench.set(temperature=5.0)
    with pytest.raises(DeviceError, match="at 5 C after 10 s"):
        take(drivers={"time_outs": {"cooling_s": 10}})


@pytest.mark.parametrize(
    ("key", "stuck"), [("angle", 0.0), ("lift", 1.0), ("filter", "open"), ("shift", (1.0, 0.0))]
)
def test_a_part_that_does_not_move_is_noticed(take, bench, key, stuck):
    bench.after = lambda *_: setattr(bench, key, stuck)
    with pytest.raises(DeviceError, match="freely"):
        take()


def test_several_heights_and_spots_at_one_angle_with_no_excitation_frames(take):
    sweeps = [
        {"angles_deg": [90]},
        {"angles_deg": [0], "lifts_mm": [-2, 2], "beam_shifts_mm": [[0, 0], [3, 1]]},
    ]
    views = load_scan(take(views=sweeps, excitation=None, white=None)).views
    straight, shifted = (-100, 0, 0), (-100, 3, 1)
    assert [(view.angle_deg, view.lift_mm, view.laser.position_mm) for view in views] == [
        (0, -2, straight),
        (0, -2, shifted),
        (0, 2, straight),
        (0, 2, shifted),
        (90, 0, straight),
    ]
    assert not any(view.excitation or view.white for view in views)


def test_laser_points_at_one_pose_share_a_white_frame(take, bench):
    sweep = {"angles_deg": [0, 90], "beam_shifts_mm": [[0, 0], [3, 1], [3, -1]]}
    views = load_scan(take(views=[sweep])).views
    assert [view.white.file.stem for view in views] == 3 * ["white_00"] + 3 * ["white_03"]
    assert bench.calls.count("lamp.switch_on") == 2


def test_a_transmission_that_the_scanner_file_does_not_give_is_not_made_up(take):
    filters = FILTERS | {"excitation": {"wavelength_nm": 680}}
    manifest = yaml.safe_load((take(drivers={"filters": filters}) / "scan.yaml").read_text())
    assert manifest["channels"]["excitation"] == {"wavelength_nm": 680}


@pytest.mark.parametrize(
    ("laser", "warned"), [({"azimuth_deg": 180}, False), (SCANNER["laser"], True)]
)
def test_an_uncalibrated_camera_wants_the_lasers_azimuth(take, monkeypatch, laser, warned):
    monkeypatch.setitem(SCANNER, "camera", {"pixel_mm": 5})
    monkeypatch.setitem(SCANNER, "laser", laser)
    said = []
    take(say=said.append)
    assert any("laser.azimuth_deg" in line for line in said) is warned


@pytest.mark.parametrize(
    ("laser", "message"),
    [
        (None, "nothing says where the laser is"),
        ({"azimuth_deg": 180}, "need the laser's position"),
        ({"position_mm": [0, 0, 100], "direction": [0, 0, -1]}, "along the axis"),
    ],
)
def test_a_beam_that_cannot_be_placed_is_not_shifted(take, monkeypatch, laser, message):
    monkeypatch.setitem(SCANNER, "laser", laser)
    with pytest.raises(InputError, match=message):
        take(views=[{"angles_deg": [0], "beam_shifts_mm": [[1, 0]]}])


def test_a_subject_that_glows_needs_no_laser_and_stays_out_of_its_darks(take, bench):
    bench.glow = 50.0
    view = load_scan(take(laser=False, excitation=None)).views[0]
    assert view.laser is None
    assert "laser.open_shutter" not in bench.calls
    assert electrons_per_s(view.fluorescence) == pytest.approx(50, rel=1e-3)


def test_an_injection_time_without_a_zone_is_local(take):
    subject = load_scan(take(subject={"id": "m1", "injected_at": "2025-03-14T08:00"})).subject
    assert (subject.id, subject.injected_at.hour) == ("m1", 8)
    assert subject.injected_at.tzinfo


def test_the_command_line_names_the_subject():
    subject = load_protocol("default", id="007", group=None).subject
    assert (subject.id, subject.group) == ("007", None)


def test_drivers_settings_stay_out_of_the_scan(take):
    assert not any(b"secret" in content for content in files_of(take()).values())


@pytest.mark.parametrize("names", [["ct.nii.gz"], ["slices/0.dcm", "slices/1.dcm"]])
def test_an_external_ct_is_copied_in_and_the_tube_stays_off(take, bench, tmp_path, names):
    (tmp_path / "slices").mkdir()
    for name in names:
        (tmp_path / name).write_text(name)
    bench.external_ct = FinishedCt(tmp_path / names[0].split("/")[0])
    folder = take()
    volume = load_scan(folder).ct.volume
    assert volume.is_relative_to(folder)
    copies = sorted(volume.iterdir()) if volume.is_dir() else [volume]
    assert [path.read_text() for path in copies] == names
    assert (bench.tube_log, bench.angle, bench.lift) == ([], 0, 0)


def test_an_empty_ct_folder_leaves_the_scan_open(take, bench, tmp_path):
    (tmp_path / "empty").mkdir()
    bench.external_ct = FinishedCt(tmp_path / "empty")
    with pytest.raises(InputError, match="no CT here"):
        take()
    manifest = yaml.safe_load((tmp_path / "scan" / "scan.yaml").read_text())
    assert (manifest["complete"], len(manifest["views"])) == (False, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"white": {"filter": "opne"}}, "no filter 'opne'.*Write 'open'"),
        ({"white": {"filter": "blocked"}}, "opaque"),
        (
            {"darks": 40, "fluorescence": {"filter": "open", "max_exposure_s": 30, "em_gain": 9}},
            "1000 frames",
        ),
        ({"excitation": {"filter": "open", "max_exposure_s": 700}}, "600 s at most"),
        ({"drivers": {"filters": FILTERS | {"open": {"transmission": 90}}}}, "not percent"),
        ({"ct": {"voltage_kv": 80}}, "warmed up only to 50 kV"),
        ({"drivers": {"cone_beam": None}}, "no CT"),
        ({"drivers": {"cone_beam": CONE_BEAM | {"source_to_detector_mm": 100}}}, "panel is nearer"),
        ({"drivers": {"camera_temperature_c": False}}, "no temperature.*null for no cooler"),
        ({"drivers": {"filters": FILTERS | {"x": {}}}, "white": {"filter": "x"}}, "no position"),
        (
            {"laser": False, "excitation": None, "drivers": {"filters": FILTERS | {"blocked": {}}}},
            "opaque filter for its darks",
        ),
    ],
)
def test_what_the_scanner_cannot_do_is_refused_before_anything_is_written(
    take, tmp_path, changes, message
):
    with pytest.raises(InputError, match=message):
        take(**changes)
    assert not (tmp_path / "scan").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"laser": False}, "need the laser"),
        ({"white": {"filter": "open", "em_gain": 10}}, "white.em_gain is not a known key"),
        ({"white": {"filter": "open", "min_exposure_s": 20}}, "Swap"),
        ({"views": [{"angles_deg": list(range(360)), "lifts_mm": list(range(9))}]}, "3240 views"),
    ],
)
def test_an_impossible_protocol_is_refused(tmp_path, keys, message):
    file = tmp_path / "protocol.yaml"
    file.write_text(yaml.safe_dump(load_protocol("short").model_dump(mode="json") | keys))
    with pytest.raises(InputError, match=message):
        load_protocol(file)


def test_nothing_is_ever_written_over(take, tmp_path):
    before = files_of(take())
    with pytest.raises(InputError, match="scan here already"):
        take()
    with pytest.raises(InputError, match="another protocol"):
        take(resume=True, darks=3)
    with pytest.raises(InputError, match="another camera"):
        take(resume=True, drivers={"max_em_gain": 10})
    assert files_of(take(resume=True, drivers={"time_outs": {"call_s": 5}})) == before
    (tmp_path / "scan" / "protocol.yaml").unlink()
    with pytest.raises(InputError, match="other files"):
        take(resume=True)


def test_a_frame_of_the_wrong_type_is_refused(take, bench):
    bench.project = lambda exposure_s: np.zeros((3, 4), np.float32)
    with pytest.raises(DeviceError, match="16-bit"):
        take()
