"""Whole runs on a small simulated mouse, with a coarse light model to keep them quick."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import meshio
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import yaml
from typer.testing import CliRunner

import fmtct
from fmtct.core.errors import InputError
from fmtct.io.scan.folder import load_scan
from fmtct.io.volumes.files import read_volume, write_volume
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.replay import is_current, replay
from fmtct.pipeline.results.folder import read_result
from fmtct.pipeline.run import run
from fmtct.reconstruction.inputs import Settings

COARSE = Settings(light="diffusion", edge_mm=1.8)


@pytest.fixture(scope="module")
def first(simulated_scan, tmp_path_factory):
    out = tmp_path_factory.mktemp("results") / "first"
    run(simulated_scan, out, COARSE)
    return out


@pytest.fixture
def scan(simulated_scan, tmp_path):
    return shutil.copytree(simulated_scan, tmp_path / "scan")


def edit(scan, change):
    manifest = yaml.safe_load((scan / "scan.yaml").read_text())
    change(manifest)
    (scan / "scan.yaml").write_text(yaml.safe_dump(manifest))


def edit_ct(scan, change):
    path = load_scan(scan).ct.volume
    ct = read_volume(path)
    write_volume(path, ct.holding(change(ct).astype(np.float32)))


def computed_stages(scan, out, settings=COARSE, **options):
    """The stages that a run fails to find in its cache, up to the light model or the solver."""
    stages = []

    def note(stage, cached):
        stages.extend([stage] * (not cached and stage not in ("projection", "mesh")))
        if not cached and stage in ("light", "solver"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(scan, out, settings, progress=note, **options)
    return stages


def test_the_result_finds_the_bead_and_keeps_to_the_format(first, simulated_scan):
    result, truth = read_result(first), yaml.safe_load((simulated_scan / "truth.yaml").read_text())
    [source], [bead], [true] = result["sources"], result["beads"], truth["sources"]
    assert (result["format"], result["method"], bead["source"]) == (2, "auto", 0)
    assert math.dist(source["centre_mm"], true["centre_mm"]) < 1
    assert bead["error_mm"] == pytest.approx(math.dist(source["centre_mm"], bead["centre_mm"]))
    assert 0.5 < source["yield_mm2"] / true["yield_mm2"] < 2
    assert source["picomoles"] is None
    assert np.linalg.eigvalsh(source["covariance_mm2"]).min() > 0
    np.testing.assert_allclose(result["ct_to_stage"], truth["ct_to_stage"], atol=0.1)
    stages = {"anatomy", "pose", "projection", "mesh", "light", "solver", "report"}
    assert set(result["stage_seconds"]) == stages
    assert result["versions"]["fmtct"] == fmtct.__version__
    assert {"scan.yaml", "scanner.yaml", "frames/fluorescence_00.tif"} < set(result["inputs"])


def test_the_volumes_and_the_mesh_lie_in_the_ct_frame(first):
    result = read_result(first)
    [source] = result["sources"]
    image, labels = sitk.ReadImage(first / "yield.nii.gz"), sitk.ReadImage(first / "labels.nii.gz")
    values = sitk.GetArrayFromImage(image).T
    assert max(image.GetSpacing()) <= 0.25
    total_mm2, centre_mm = values.sum() * np.prod(image.GetSpacing()), source["centre_mm"]
    assert total_mm2 == pytest.approx(source["yield_mm2"], rel=0.02)
    middle = np.average(np.argwhere(values), axis=0, weights=values[values != 0])
    middle_mm = image.TransformContinuousIndexToPhysicalPoint(middle)
    assert middle_mm == pytest.approx(centre_mm, abs=0.1)
    label = labels[labels.TransformPhysicalPointToIndex(centre_mm)]
    assert result["tissues"][str(label)] == source["organ"]
    mesh = meshio.read(first / "mesh.vtu")
    assert math.dist(mesh.points[mesh.point_data["yield"].argmax()], centre_mm) < COARSE.edge_mm
    assert set(map(str, mesh.cell_data["tissue"][0])) <= set(result["tissues"])


def test_erasing_the_bead_from_the_ct_leaves_the_source_where_it_was(first, scan, tmp_path):
    before = read_result(first)
    [bead] = before["beads"]

    def erased(ct):
        values = ct.values.copy()
        box, points_mm = ct.patch(np.array(bead["centre_mm"]), 2.0)
        inside = np.linalg.norm(points_mm - bead["centre_mm"], axis=-1) < bead["radius_mm"] + 0.4
        values[box][inside] = np.median(values[box][~inside])
        return values

    edit_ct(scan, erased)
    after = run(scan, tmp_path / "out", COARSE)
    assert after.beads == []
    assert after.sources[0].centre_mm == pytest.approx(before["sources"][0]["centre_mm"], abs=0.02)
    assert after.sources[0].yield_mm2 == pytest.approx(before["sources"][0]["yield_mm2"], rel=0.02)


def test_the_command_reruns_another_solver_from_the_cache(first, scan, tmp_path):
    out = shutil.copytree(first, tmp_path / "out")
    edit(scan, lambda manifest: manifest.update(dye="cy5.5"))
    options = ["--method", "abal", "--light", "diffusion", "--edge-mm", str(COARSE.edge_mm)]
    done = CliRunner().invoke(
        app, ["run", str(scan), "-o", str(out), *options], catch_exceptions=False
    )
    result = read_result(out)
    assert done.stderr.count("(cached)") == 3
    assert result["method"] == "abal"
    assert f"{result['sources'][0]['picomoles']:.3g} pmol" in done.stdout
    assert result["quality"]["verdict"] in done.stdout


def test_a_rerun_from_the_cache_gives_the_very_same_result(first, simulated_scan, tmp_path):
    again = run(simulated_scan, tmp_path / "out", COARSE, cache_from=first)
    assert again.stage_seconds["anatomy"] == again.stage_seconds["light"] == 0
    for key in ("sources", "organs", "quality"):
        assert read_result(again.folder)[key] == read_result(first)[key]


def test_a_change_redoes_only_what_depends_on_it(first, scan, tmp_path):
    def stages(settings=COARSE):
        return computed_stages(scan, tmp_path / "out", settings, cache_from=first)

    assert stages() == ["solver"]
    assert stages(replace(COARSE, seed=1)) == ["light"]
    edit(scan, lambda manifest: manifest["ct"].update(crop_mm=[[-20, -20, -15], [20, 20, 5]]))
    assert stages() == ["light"]
    frame = scan / "frames/fluorescence_02.tif"
    tifffile.imwrite(frame, tifffile.imread(frame) + 1)
    assert stages() == ["pose", "light"]


def test_a_corrected_organ_keeps_the_pose(first, scan, tmp_path):
    labels, tissues = read_volume(first / "labels.nii.gz"), read_result(first)["tissues"]
    write_volume(scan / "labels.nii.gz", labels)
    edit(scan, lambda manifest: manifest["ct"].update(labels="labels.nii.gz", tissues=tissues))
    run(scan, tmp_path / "out", replace(COARSE, edge_mm=2.5))
    write_volume(
        scan / "labels.nii.gz", labels.holding(np.where(labels.values == 6, 1, labels.values))
    )
    assert computed_stages(scan, tmp_path / "out") == ["anatomy", "light"]


def test_a_replay_gives_the_same_result_and_sees_one_that_was_altered(first, tmp_path):
    out = shutil.copytree(first, tmp_path / "out")
    result = read_result(out)
    result["sources"][0]["centre_mm"][2] += 0.01
    (out / "result.json").write_text(json.dumps(result))
    [difference] = replay(out).differences
    assert difference.startswith("sources[0].centre_mm[2] was")
    assert read_result(out) == result


def test_a_changed_input_is_noticed(first, scan):
    assert is_current(first, scan, COARSE)
    assert not is_current(first, scan)
    with (scan / "frames/excitation_01.tif").open("ab") as frame:
        frame.write(b"\0")
    assert not is_current(first, scan, COARSE)
    with pytest.raises(
        InputError, match=r"have changed since this run: frames/excitation_01\.tif\."
    ):
        replay(first, scan)


def truncate(path):
    path.write_bytes(path.read_bytes()[:2000])


def reverse_rotation(manifest):
    for view in manifest["views"]:
        view["angle_deg"] *= -1


def without_bone(scan):
    header = "tissue,mua_excitation,musp_excitation,mua_emission,musp_emission,n"
    (scan / "optics.csv").write_text(f"{header}\nmuscle,0.02,1,0.02,1,1.37\n")
    edit(scan, lambda manifest: manifest.update(optics="optics.csv"))


def aim_past_the_subject(manifest):
    for view in manifest["views"]:
        view["laser"] = {"position_mm": [-100, 40, 0]}


FAULTS = {
    "white_01.tif: there is no such file": lambda scan: (scan / "frames/white_01.tif").unlink(),
    "fluorescence_01.tif": lambda scan: truncate(scan / "frames/fluorescence_01.tif"),
    "excitation_02.tif": lambda scan: tifffile.imwrite(
        scan / "frames/excitation_02.tif", np.ones((64, 64), np.uint16)
    ),
    "ct.nii.gz": lambda scan: truncate(load_scan(scan).ct.volume),
    "NaN": lambda scan: edit_ct(scan, lambda ct: np.where(ct.values > 500, np.nan, ct.values)),
    "empty": lambda scan: edit_ct(scan, lambda ct: 0 * ct.values),
    "optics.csv: there is no row for the subject's tissue bone": without_bone,
    "scan.yaml: dye 'tea'": lambda scan: edit(scan, lambda manifest: manifest.update(dye="tea")),
    "scan.yaml: .*revers": lambda scan: edit(scan, reverse_rotation),
    "scan.yaml: no view can be used: the beam misses": lambda scan: edit(
        scan, aim_past_the_subject
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_input_is_named_and_leaves_no_result(first, scan, tmp_path, message):
    FAULTS[message](scan)
    with pytest.raises(InputError, match=message):
        run(scan, tmp_path / "results/out", COARSE, cache_from=first)
    assert [path.name for path in tmp_path.iterdir()] == ["scan"]


@pytest.mark.parametrize(
    "change", [{"method": "ABEL"}, {"light": "fast"}, {"edge_mm": float("nan")}, {"seed": -1}]
)
def test_bad_settings_are_refused_before_anything_is_read(tmp_path, change):
    with pytest.raises(InputError, match=next(iter(change)).removesuffix("_mm")):
        run(tmp_path / "absent", tmp_path / "out", Settings(**change))


def test_the_docs_name_every_key_and_check(first):
    result, docs = read_result(first), Path(__file__).parents[2] / "docs"
    keys = [*result, *result["sources"][0], *result["beads"][0]]
    page = (docs / "reference/results.md").read_text("utf-8")
    # The page says once that each amount has its interval.
    assert [key for key in keys if f"`{key}`" not in page and "interval" not in key] == []
    names = [check["name"] for check in result["quality"]["checks"]]
    page = (docs / "how-to/running.md").read_text("utf-8")
    assert [name for name in names if f"| {name} |" not in page] == []
