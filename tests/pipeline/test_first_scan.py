"""The commands of docs/first-scan.md, on simulated scans saved as different labs save them."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from typer.testing import CliRunner

import fmtct
from fmtct.io.frames.files import read_frames
from fmtct.io.scan.folder import load_scan
from fmtct.io.volumes.files import read_volume
from fmtct.pipeline.cli.main import app
from tests.io import writers

PAGE = (Path(__file__).parents[2] / "docs/first-scan.md").read_text("utf-8")
COMMANDS = re.findall(r"^\$ fmtct (.*)", PAGE, re.MULTILINE)


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def save_ct_as_dicom(scan, folder):
    ct = read_volume(scan.ct.volume)
    folder.mkdir(parents=True)
    for index, image in enumerate(ct.values.T):
        elements = writers.PLANE | writers.RESCALE
        elements["PixelSpacing"] = ct.spacing_mm[1::-1].round(6).tolist()
        elements["ImagePositionPatient"] = ct.position_mm([0, 0, index]).round(2).tolist()
        dataset = writers.dicom_dataset(image.clip(-1024, 30000), InstanceNumber=index, **elements)
        dataset.save_as(folder / f"IM{index}", enforce_file_format=True)


def all_in_the_names(scan, folder):
    """As on the page."""
    for view in scan.views:
        place = f"{view.angle_deg % 360:03.0f}deg_z{view.lift_mm:g}"
        copy(view.white.file, folder / f"white_{place}{view.white.file.suffix}")
        for band, frame in (("em715", view.fluorescence), ("em680", view.excitation)):
            copy(frame.file, folder / f"ex680_{band}_{place}_{frame.exposure_s * 1e3:.0f}ms.tif")
            copy(frame.dark, folder / f"dark_ex680_{band}.tif")


def folders_of_andor_files(scan, folder):
    for view in scan.views:
        place = f"rot{view.angle_deg:.1f} h{view.lift_mm:g}".replace(".", "p").replace("-", "m")
        copy(view.white.file, folder / f"Photo/{place}.png")
        for name, frame in (("Fluo", view.fluorescence), ("Trans", view.excitation)):
            (folder / name).mkdir(exist_ok=True)
            for source, stem in ((frame.file, place), (frame.dark, "bg")):
                counts, target = read_frames(source).counts, folder / f"{name}/{stem}.sif"
                writers.sif(target, counts, frame.exposure_s, gain=frame.em_gain)


def counters_and_a_log(scan, folder):
    """Only their content tells the channels apart."""
    rows = ["View;Angle (°);Height (mm);Excitation exposure (s);Fluorescence exposure (s)"]
    for n, view in enumerate(scan.views):
        white = read_frames(view.white.file).counts[0].astype(np.uint16) * 200
        tifffile.imwrite(folder / f"img{3 * n + 1:04}.tif", white)
        for place, frame in ((2, view.excitation), (3, view.fluorescence)):
            copy(frame.file, folder / f"img{3 * n + place:04}.tif")
            copy(frame.dark, folder / f"dark{place}.tif")
        exposures_s = view.excitation.exposure_s, view.fluorescence.exposure_s
        cells = (n + 1, view.angle_deg, view.lift_mm, *exposures_s)
        rows.append(";".join(map(str, cells)).replace(".", ","))
    (folder / "log.csv").write_text("\n".join(rows), "utf-8")


def save_as_a_lab(source, folder, style):
    """Frames and a CT, and nothing else. Gives the size of a pixel at the axis."""
    scan = load_scan(source)
    save_ct_as_dicom(scan, folder / "CT")
    style(scan, folder)
    return round(scan.scanner.camera.pixel_at_axis_mm, 3)


def type_in(command):
    outcome = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert outcome.exit_code == 0 and "TODO" not in outcome.output, outcome.output


def error_mm(result, truth):
    centre_mm = yaml.safe_load(truth.read_text())["sources"][0]["centre_mm"]
    return np.linalg.norm(fmtct.load(result).sources[0].centre_mm - centre_mm)


@pytest.mark.parametrize("last", ["run", pytest.param("batch", marks=pytest.mark.slow)])
def test_the_page_s_commands_find_the_bead(simulated_scan, tmp_path, monkeypatch, last):
    monkeypatch.chdir(tmp_path)
    for name in ("m1", "m2"):
        pixel_mm = save_as_a_lab(simulated_scan, Path("study", name), all_in_the_names)
    for command in COMMANDS:
        if last == "batch" or not command.startswith("batch"):
            type_in(re.sub(r"(?<=--pixel-mm )\S+", str(pixel_mm), command))
    assert load_scan("study/m2").scanner == load_scan("study/m1").scanner
    for name in ("m1", "m2")[: 1 + (last == "batch")]:
        assert error_mm(Path("results", name), simulated_scan / "truth.yaml") < 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "options"),
    [
        (all_in_the_names, ""),
        (folders_of_andor_files, "--excitation-nm 680 --emission-nm 715"),
        (counters_and_a_log, "--excitation-nm 680 --emission-nm 715"),
    ],
)
def test_three_labs_find_the_bead(reference_data, tmp_path, monkeypatch, style, options):
    monkeypatch.chdir(tmp_path)
    pixel_mm = save_as_a_lab(reference_data / "scans/life-bead", Path("m1"), style)
    type_in(f"init m1 --pixel-mm {pixel_mm} --laser-azimuth-deg 180 {options}")
    type_in("run m1 -o result")
    assert error_mm("result", reference_data / "truth/life-bead.yaml") < 0.5
