import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import fmtct
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.results.amounts import Region
from fmtct.pipeline.results.summary import NOT_MEASURED, summary
from fmtct.pipeline.results.write import plain
from fmtct.registration.pose.outputs import Check
from tests.pipeline.report.example import stored
from tests.pipeline.results.scans import edit, record_of

LIVER = Region(
    name="liver",
    measured=True,
    volume_mm3=800.0,
    relative_amount=3.0,
    picomoles=1475.0,
    picomoles_interval=(1100.0, 1980.0),
)
HEART = replace(LIVER, name="heart", measured=False, relative_amount=1.0, picomoles=77.0)


def test_a_result_of_format_1_opens_whole(old_result):
    result, record = fmtct.load(old_result), record_of(old_result)
    [source], yield_map = result.sources, result.yield_map
    assert np.linalg.norm(source.centre_mm - (-2, -1, 7)) < source.reach_mm
    assert yield_map.values.sum() * yield_map.voxel_mm3 == pytest.approx(source.yield_mm2, 1e-4)
    assert result.tissues[result.labels.sample(np.array([[4.0, 0, 8]]), order=0)[0]] == "bone"
    assert result.mesh.yield_per_mm.shape == (len(result.mesh.nodes_mm),)
    assert (result.organs, result.ct, result.verdict) == ([], None, "All checks passed.")
    assert plain(source).items() >= record["sources"][0].items()
    assert record.keys() - {"quality"} <= vars(result).keys() | result.details.keys()


def test_a_result_of_format_1_is_drawn_on_its_labels(old_result):
    pixels = fmtct.load(old_result).plot().axes[0].images[0].get_array()[..., :3]
    assert np.ptp(pixels, axis=2).max() > 30  # the dye is not grey


def test_a_relative_result_of_format_1_has_no_picomoles(old_result):
    assert fmtct.load(old_result).picomoles_per_mm2
    assert fmtct.load(edit(old_result, absolute=False)).picomoles_per_mm2 is None


def test_what_is_written_loads_as_it_was(old_result, tmp_path):
    old = fmtct.load(old_result)
    region = replace(LIVER, name="=1+1")
    result = replace(old, format=2, organs=[LIVER, HEART], regions=[region], folder=tmp_path)
    loaded = fmtct.load(stored(result, tmp_path) / "result.json")
    assert plain(replace(loaded, arrays=None)) == plain(replace(result, arrays=None))
    assert plain(loaded.mesh) == plain(old.mesh)
    assert np.array_equal(loaded.yield_map.values, old.yield_map.values)

    for name in ("sources", "organs"):
        with (tmp_path / f"{name}.csv").open(encoding="utf-8-sig") as file:
            assert list(csv.DictReader(file)) == [
                {key: "" if value is None else str(value) for key, value in row.items()}
                for row in loaded.table(name)
            ]
    assert loaded.table()[0].items() >= {"picomoles_low": 1100, "share": 0.75}.items()
    assert ",'=1+1," in (tmp_path / "regions.csv").read_text(encoding="utf-8")
    [point] = json.loads((tmp_path / "sources.mrk.json").read_text())["markups"][0]["controlPoints"]
    assert point["position"] == pytest.approx(old.sources[0].centre_mm, abs=1e-3)


def test_a_loaded_result_never_reads_the_volumes_of_a_later_run(old_result):
    result = fmtct.load(old_result)
    edit(old_result, method="abal")
    with pytest.raises(fmtct.InputError, match="a later run has replaced"):
        _ = result.yield_map


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"sources": [{}]}, "sources.0"),
        ({"quality": 3}, "checks"),
        ({"ct_to_stage": {}}, "ct_to_stage"),
        ({"beads": [{"centre_mm": [1, 2]}]}, "beads.0.centre_mm"),
    ],
)
def test_a_damaged_result_is_named(old_result, keys, place):
    with pytest.raises(fmtct.InputError, match=f"result.json: this result is damaged at {place}"):
        fmtct.load(edit(old_result, **keys))


def test_a_check_that_was_not_made_has_not_passed(old_result):
    checks = [Check("fit", "ok", ""), Check("bleaching", "not checked", "No view is repeated.")]
    result = replace(fmtct.load(old_result), checks=checks)
    assert result.verdict == "No check failed. Not checked: bleaching."
    assert "passed" not in summary(result, old_result)
    warned = replace(result, checks=[*checks, Check("frames", "warn", "")])
    assert warned.verdict == "Use with care. Look at: frames. Not checked: bleaching."


def test_the_terminal_gives_intervals_and_no_number_for_what_was_not_measured(old_result):
    result = replace(fmtct.load(old_result), format=2, organs=[LIVER, HEART])
    text = summary(result, old_result)
    assert "Organ  mm³  Amount, pmol\nliver  800  1480 (1100 to 1980)\n" in text
    assert f"heart  800  {NOT_MEASURED}\n" in text
    assert "include the tissue's own glow" in text
    assert "own glow" not in summary(replace(result, baseline="before"), old_result)
    text.encode("cp1252")


def test_a_result_prints_short_and_keeps_text_as_text_in_a_notebook(old_result):
    old = fmtct.load(old_result)
    result = replace(old, sources=old.sources * 20, regions=[replace(LIVER, name="<b>")] * 50)
    assert len(repr(result).splitlines()) <= 8
    assert "<td>&lt;b&gt;</td>" in result._repr_html_()


def test_pyvista_gets_the_shapes_at_their_place_and_size(old_result):
    result = fmtct.load(old_result)
    blocks, [source] = result.to_pyvista(), result.sources
    assert blocks["skin"].volume == pytest.approx(np.pi * 7**2 * 16, rel=0.05)
    assert blocks["mesh"].volume == pytest.approx(np.pi * 7**2 * 16, rel=0.05)
    assert blocks["organs"]["bone"].center == pytest.approx((4, 0, 8), abs=0.3)
    assert blocks["sources"][0].volume == pytest.approx(source.volume_mm3, rel=0.02)
    assert blocks["map"].contour().center == pytest.approx(source.centre_mm, abs=0.1)


def test_a_window_is_refused_without_a_display(old_result, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "no display" in str(CliRunner().invoke(app, ["view", str(old_result)]).exception)


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="there is no Xvfb")
def test_the_window_shows_an_isosurface(old_result, tmp_path):
    code = (
        "import fmtct, pyvista; from fmtct.pipeline.results.window import draw;"
        "plotter = pyvista.Plotter(); draw(plotter, fmtct.load('old'));"
        "plotter.show(interactive=False, screenshot='window.png')"
    )
    subprocess.run(["xvfb-run", "-a", sys.executable, "-c", code], cwd=tmp_path, check=True)
    red, green, blue = np.array(Image.open(tmp_path / "window.png").convert("RGB"), int).T
    orange = (red > green + 20) & (green > blue + 40)
    assert orange[300:700, 200:550].sum() > 200
