import numpy as np
import pytest
import tifffile
import yaml

from fmtct.devices.acquisition.protocol import ScanProtocol, load_protocol
from fmtct.devices.acquisition.session import acquire
from fmtct.devices.correction.frames import correct_views
from fmtct.devices.drivers.protocols import DeviceError, Devices
from fmtct.io.scan.folder import CHANNELS, load_scan
from tests.devices.acquisition.bench import Bench, short_protocol
from tests.devices.drivers.rigs import OPTICAL, opened, record_a_scan, scanner_for


def replayed(protocol, scanner, folder):
    with opened(scanner) as devices:
        return load_scan(acquire(protocol, scanner, Devices(**devices), folder / "replayed"))


def assert_same_signal(one, other, tolerance):
    for views in zip(correct_views(one), correct_views(other), strict=True):
        for channel in CHANNELS if views[0].excitation else ["fluorescence"]:
            first, second = (getattr(view, channel).signal for view in views)
            assert np.nanmedian(np.abs(first - second)) <= tolerance * np.nanmax(first)
            assert np.nansum(second) == pytest.approx(np.nansum(first), rel=10 * tolerance)


@pytest.mark.parametrize(
    "changes",
    [
        {"views": [{"angles_deg": [10], "beam_shifts_mm": [[0, 0], [2, 1]]}]},
        {"laser": False, "excitation": None},
    ],
)
def test_a_replayed_session_gives_the_recorded_signal_and_projections(tmp_path, changes):
    protocol, bench = short_protocol(**changes), Bench()
    bench.glow = 0 if protocol.laser else 50
    recorded = load_scan(record_a_scan(tmp_path, protocol, bench))
    again = replayed(protocol, scanner_for(tmp_path, "replay", {"scan": "recorded"}), tmp_path)
    assert_same_signal(recorded, again, 1e-4)
    for key in ("file", "dark", "flat"):
        stacks = (tifffile.imread(getattr(scan.ct.projections, key)) for scan in (recorded, again))
        assert np.array_equal(*stacks)


def test_a_frame_comes_back_as_it_was_and_an_unrecorded_one_is_an_error(tmp_path):
    frame = load_scan(record_a_scan(tmp_path)).views[1].fluorescence
    with opened(scanner_for(tmp_path, "replay", {"scan": "recorded"})) as devices:
        devices["rotation_stage"].rotate_to(90)
        devices["filter_wheel"].select("fluorescence")
        devices["laser"].open_shutter()
        devices["camera"].set_em_gain(frame.em_gain)
        counts = devices["camera"].expose(frame.exposure_s)
        assert np.array_equal(counts, tifffile.imread(frame.file))
        devices["rotation_stage"].rotate_to(45)
        with pytest.raises(DeviceError, match="no view at 45 degrees"):
            devices["camera"].expose(1)


@pytest.mark.slow
def test_a_scan_from_another_program_is_replayed(reference_data, tmp_path):
    recorded = load_scan(reference_data / "scans" / "mouse-1-bead")
    sweeps = [
        {"angles_deg": [view.angle_deg], "lifts_mm": [view.lift_mm]} for view in recorded.views
    ]
    as_recorded = {"filter": "fluorescence", "max_exposure_s": 1, "em_gain": 300}
    changes = {"views": sweeps, "fluorescence": as_recorded, "darks": 16}
    protocol = ScanProtocol.model_validate(load_protocol("default").model_dump() | changes)
    roles = [*OPTICAL, "interlock", "external_ct", "clock"]
    file = scanner_for(tmp_path, "replay", {"scan": str(recorded.path)}, roles)
    optics = recorded.scanner.model_dump(mode="json", exclude={"drivers"}, exclude_unset=True)
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | optics))
    again = replayed(protocol, file, tmp_path)
    assert_same_signal(recorded, again, 2e-3)
    assert again.ct.volume.read_bytes() == recorded.ct.volume.read_bytes()
