from xml.etree import ElementTree

import matplotlib
import numpy as np
import pypdf
import pytest
from PIL import Image
from typer.testing import CliRunner

from fmtct.core.errors import InputError
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.report.slices import plot_slices
from tests.pipeline.report.example import (
    PICOMOLES_PER_MM2,
    blank,
    changed,
    example_result,
    fluorescence_only,
    probe,
    stored,
)


@pytest.fixture(scope="module")
def result():
    return example_result(views=1)


def coloured(axes):
    """The (column, row) of each pixel that is not grey."""
    return np.argwhere(np.ptp(axes.images[0].get_array()[..., :3], axis=2) > 30)[:, ::-1]


def test_slices_are_oriented_as_their_letters_say_and_to_their_scale_bar(result):
    """The source is to the left, anterior and superior, and 2 mm across."""
    for axes, expected in zip(plot_slices(result).axes[:3], ("LA", "LS", "AS"), strict=True):
        middle = np.divide(axes.images[0].get_array().shape[1::-1], 2)
        towards = coloured(axes).mean(axis=0) - middle
        texts = {text.get_text(): np.array(text.get_position()) for text in axes.texts}
        near = {name for name in texts if name in "RLAPSI" and (texts[name] - middle) @ towards > 0}
        assert near == set(expected) and "1" in texts and "5 mm" in texts
        mm_per_pixel = 5 / np.ptp(axes.lines[-1].get_xdata())
        assert np.ptp(coloured(axes), axis=0) * mm_per_pixel == pytest.approx([2.1, 2.1], abs=0.2)


def test_the_colour_bar_has_the_chosen_units_and_limits(result):
    def bar(result=result, **options):
        axes = plot_slices(result, "axial", **options).axes[-1]
        return axes.get_xlabel(), axes.get_xlim()

    peak = float(result.yield_map.values.max())
    assert bar(units="yield") == ("Fluorescence yield (1/mm)", pytest.approx((0, peak)))
    # 1 pmol/mm³ is 1 μM.
    assert bar() == ("Concentration (nM)", pytest.approx((0, 1e3 * PICOMOLES_PER_MM2 * peak)))
    assert bar(limits=(2, 500), log=True)[1] == pytest.approx((2, 500))
    assert bar(fluorescence_only(result))[0] == "Relative yield (a.u.)"


def test_a_blank_shows_no_dye(result):
    assert not len(coloured(plot_slices(blank(result), "axial").axes[0]))


def test_a_dose_that_lies_in_one_small_source_does_not_light_up_the_body(result):
    values = (result.labels.values > 0) * np.float32(1e-8)
    values[30, 16, 34] = 1e-3
    dosed = changed(probe(result), "arrays", yield_map=result.labels.holding(values))
    assert not len(coloured(plot_slices(dosed, "axial", at_mm=(0, 0, -5)).axes[0]))


def test_the_command_gives_each_format_at_the_size_asked_for(result, tmp_path):
    folder, before = stored(result, tmp_path / "result"), dict(matplotlib.rcParams)
    options = ["--plane", "axial", "--source", "1", "--width-mm", "88.9", "--height-mm", "76.2"]
    for suffix in "png", "svg", "pdf":
        out = tmp_path / f"figure.{suffix}"
        ran = CliRunner().invoke(app, ["figure", str(folder), "-o", str(out), *options])
        assert ran.exit_code == 0
    with Image.open(tmp_path / "figure.png") as image:
        assert image.size == pytest.approx((1050, 900), abs=1)
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert "Axial, z = 5.0 mm" in ElementTree.parse(tmp_path / "figure.svg").getroot().itertext()
    (page,) = pypdf.PdfReader(tmp_path / "figure.pdf").pages
    assert page.mediabox.width == pytest.approx(3.5 * 72) and "Concentration" in page.extract_text()
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"planes": ["axal"]}, "no plane 'axal'.*axial"),
        ({"planes": []}, "no plane"),
        ({"source": 2}, "no source 2"),
        ({"source": 1, "at_mm": (0, 0, 0)}, "both"),
        ({"at_mm": (0, 0, 99)}, "not in the modelled part"),
        ({"limits": (0, 1), "log": True}, "above 0"),
        ({"limits": (2, 1)}, "lower end first"),
        ({"colour_map": "fire"}, "no colour map"),
        ({"units": "nM"}, "no concentrations"),
        ({"size_mm": 7}, "50 to 600 mm"),
    ],
)
def test_a_bad_option_is_named(result, options, cause):
    with pytest.raises(InputError, match=cause):
        plot_slices(fluorescence_only(result), **options)
