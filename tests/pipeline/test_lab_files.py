"""`fmtct info` and `check`."""

import copy
import json

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from fmtct.pipeline.cli.main import app
from fmtct.pipeline.intake.check import check_scan
from fmtct.pipeline.intake.describe import describe
from tests.devices.lab import edit, write_frames, write_scan
from tests.io import writers


def fmtct(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_info_on_frames_and_volumes(tmp_path):
    writers.spe3(tmp_path / "a.spe")
    writers.dicom_series(tmp_path / "ct")
    frames = {"shape": [3, 2, 3, 8], "sum": writers.COUNTS.sum(), "exposure_s": 0.25}
    ct = {"shape": [7, 6, 5], "sum": writers.VOXELS.sum(), "spacing_mm": [0.2, 0.3, 0.5]}
    for name, expected in ("a.spe", frames), ("ct", ct | {"axes": "LPS"}):
        found = json.loads(fmtct("info", tmp_path / name, "--json").output)
        assert expected.items() <= found.items()
    assert "7 × 6 × 5" in fmtct("info", tmp_path / "ct").output


@pytest.mark.parametrize(
    ("name", "shape", "total", "more"),
    [
        ("camera/ixon.sif", [1, 512, 512], 235293252.3, {"exposure_s": 1}),
        ("camera/pixis.spe", [1, 1024, 1024], 1322893762, {"exposure_s": 1}),
        ("camera/lightfield-series.spe", [10, 2, 77, 1024], 15040276240, {"exposure_s": 0.05}),
        ("camera/winview-series.spe", [5, 128, 128], 17537608, {}),
        (
            "camera/ixon888-micromanager.ome.tif",
            [10, 2, 256, 256],
            13301522443,
            {"exposure_s": 0.003, "em_gain": 100},
        ),
        ("camera/andor.FITS", [1, 512, 512], 688174246, {"exposure_s": 1}),
        ("skyscan-mouse-thorax", [248, 164, 237], 103271269982, {"spacing_mm": [0.10532] * 3}),
        ("amira/LHMask.am", [50, 50, 50], 28669, {}),
        ("amira/LHMask.zip.am", [50, 50, 50], 28669, {}),
    ],
)
def test_info_on_files_from_real_instruments(reference_data, name, shape, total, more):
    found = describe(reference_data / "real" / name)
    assert (found["shape"], round(found["sum"], 1)) == (shape, total)
    assert more.items() <= found.items()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("accumulated.sif", {"exposure_s": 50, "readouts": 500}),
        ("no_em_camera.sif", {"em_gain": 1}),
        ("blank_stamps.sif", {"shape": [3, 51, 151], "sum": 14225985}),
        ("ndtiff.tif", {"exposure_s": 0.01}),
        ("comsol_2010.mphtxt", {"nodes": 1067, "tetrahedra": 3129}),
        ("gmsh22_two_groups.msh", {"nodes": 1793, "tetrahedra": 7933}),
        ("gmsh5_default.msh", {"nodes": 1688, "tetrahedra": 7330}),
        ("snap_labels.txt", {"labels": {1: "muscle", 2: "bone"}}),
    ],
)
def test_info_on_files_from_other_programs(reference_data, name, expected):
    assert expected.items() <= describe(reference_data / "files" / name).items()


def test_check_passes_a_sound_scan(tmp_path):
    result = fmtct("check", write_scan(tmp_path))
    assert (result.exit_code, result.output.startswith("No problems")) == (0, True)


def test_check_lists_every_problem_once(tmp_path):
    excitation = {"file": "small.tif", "exposure_s": 1}
    view = {"angle_deg": "thirty", "white": "gone.png", "excitation": excitation}
    ct = {"volume": "ct.nii", "labels": "ct.nii", "tissues": {1: "muscle", 2: "cheese"}}
    landmarks = {"ct": "ras.csv", "frames": "uv.csv"}
    write_scan(tmp_path, view, camera={"flipp": "vertical"}, ct=ct, landmarks=landmarks)
    edit(tmp_path / "scan.yaml", "em_gain", "emgain")
    write_frames(tmp_path / "small.tif", np.ones((8, 8)))
    (tmp_path / "ras.csv").write_text("name,x,y,z\nF1,3,-4,10")
    (tmp_path / "uv.csv").write_text("name,view,u,v\nF1,0,900,1")
    result = fmtct("check", tmp_path)
    slips = ["'em_gain'", "thirty", "'flip'"]
    for cause in [*slips, "gone.png", "8 × 8", "cheese", "RAS", "outside the frame"]:
        assert result.output.count(cause) == 1, cause
    assert (result.exit_code, result.output.splitlines()[-1].split()[0]) == (1, "8")


def places_in(value):
    entries = dict(enumerate(value)) if isinstance(value, list) else value
    for key in entries if isinstance(entries, dict) else ():
        yield (key,)
        yield from ((key, *place) for place in places_in(value[key]))


@pytest.mark.parametrize("name", ["scan.yaml", "scanner.yaml"])
@pytest.mark.parametrize("junk", ["junk", [[]], {"junk": 1}])
def test_check_goes_on_to_the_files_whatever_value_is_wrong(tmp_path, name, junk):
    sound = yaml.safe_load((write_scan(tmp_path, optics="gone.csv") / name).read_text())
    for *way, key in places_in(sound):
        holder = content = copy.deepcopy(sound)
        for step in way:
            holder = holder[step]
        holder[key] = junk
        (tmp_path / name).write_text(yaml.safe_dump(content))
        problems = list(map(str, check_scan(tmp_path).problems))
        went_on = len(problems) > 1 and "gone.csv" in " ".join(problems)
        assert went_on or key == "optics", (way, key)
