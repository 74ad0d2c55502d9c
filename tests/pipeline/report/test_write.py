import base64
import html
import re
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from fmtct.core.volume import Volume
from fmtct.pipeline.report.methods import describe_methods
from fmtct.pipeline.report.sheets import light_sheet, pose_sheet
from fmtct.pipeline.report.write import write_report
from tests.pipeline.report.example import (
    blank,
    changed,
    example_result,
    fluorescence_only,
    probe,
    stored,
)


def written(result, folder):
    write_report(result, folder)
    return folder


def page_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def words(folder):
    page = re.sub(r"<(script|style|title).*?</\1>", "", page_of(folder), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def assert_in_order(text, *parts):
    place = 0
    for part in parts:
        assert part in text[place:]
        place = text.index(part, place)


@pytest.fixture(scope="module")
def bead(tmp_path_factory):
    result = example_result()
    return written(result, stored(result, tmp_path_factory.mktemp("bead")))


def test_compact_dye_leads_with_its_sources(bead):
    assert_in_order(
        words(bead),
        *("simulated scan", "One source was found", "10 pmol (7.5 to 14)", "0.56 mm"),
        *("Use with care", "Not checked: bleaching", "It fits poorly."),
        "1 liver 4.00 ± 0.20 −3.00 ± 0.39 5.00 ± 0.10 0.56 4.0 2.0 1.6 to 2.5 0.13",
        *("CT slices", "skin marker", "In three dimensions", "Organs Organ"),
        *("Saturation Passed", "Bleaching Not checked", "Pose Warning"),
        *("taken as rigid", "Laser offset 0.61 0.04 mm Stage angle, 4 values 0.00 to 0.30"),
        *("Residuals should", "has settled"),
    )
    assert {file.name for file in (bead / "figures").iterdir()} == {"slices.png", "slices.svg"}


def test_spread_dye_leads_with_its_organs(tmp_path):
    written(probe(example_result(views=1)), tmp_path)
    # The liver holds 100 of 1,000 pmol in 0.63 g, of a mouse of 25 g.
    assert_in_order(
        words(tmp_path),
        *("liver is richest in dye, with 16 %ID/g (12 to 21), and then muscle", "tumour 70.0"),
        "liver 630 0.200 0.15 to 0.27 100 75 to 140 159 120 to 210 15.9 12 to 21 3.97 3.0 to 5.4",
        *("bone 170 Not measured", "include the tissue's own glow", "CT slices", "Sources Source"),
    )
    assert (tmp_path / "figures" / "amounts.png").is_file()


def test_every_link_leads_to_a_file_and_every_figure_is_whole(bead):
    links = re.findall(r'<a [^>]*href="([^"#]+)"', page_of(bead))
    assert len(links) > 6 and all((bead / link).is_file() for link in links)
    drawings = re.findall(r'svg\+xml;base64,([^"]*)', page_of(bead))
    assert len(drawings) == 8
    for drawing in drawings:
        texts = list(ElementTree.fromstring(base64.b64decode(drawing)).iterfind(".//{*}text"))
        assert texts and not {text.text for text in texts} & {"nan", "inf"}


def test_a_blank_says_that_its_light_is_the_tissues_own(tmp_path):
    written(blank(example_result(views=1)), tmp_path)
    assert_in_order(words(tmp_path), "No source was found", "It is the tissue's own glow")
    assert '<input type="checkbox" name="light on the skin">' in page_of(tmp_path)


def test_relative_yield_is_never_given_a_unit(tmp_path):
    text = words(written(fluorescence_only(example_result(views=1)), tmp_path))
    assert_in_order(text, "amount is only relative", "leave this size open", "yield (a.u.)")
    assert not re.search("pmol|mm²|nM", text)


def test_a_relative_yield_with_a_calibration_is_given_in_picomoles(tmp_path):
    text = words(written(replace(example_result(views=1), absolute=False), tmp_path))
    assert_in_order(text, "holds 10 pmol", "Concentration (nM)", "Methods", "Picomoles come from")
    assert "Amounts are relative" not in text and "absolute scale" not in text


def test_a_moved_body_a_lone_bead_and_an_empty_view_are_all_told(tmp_path):
    result = example_result(views=2)
    masked = np.full((96, 96), np.nan)
    nothing = {"outline": [], "landmarks": [], "fluorescence": masked, "excitation": None}
    empty = replace(result.evidence.views[0], index=2, angle_deg=5, **nothing)
    posture = SimpleNamespace(is_rigid=False, rms_mm=1.25, to_seen=lambda points_mm: points_mm)
    result = changed(
        changed(result, "reconstruction", view_gains=np.array([1, 1, np.nan])),
        "evidence",
        views=[*result.evidence.views, empty],
        registration=replace(result.evidence.registration, posture=posture),
    )
    written(replace(result, beads=[replace(result.beads[0], source=None, error_mm=None)]), tmp_path)
    assert_in_order(
        words(tmp_path),
        *("no bead near", "(4.13, −3.00, 5.00) mm with no source near it"),
        *("had moved by 1.25 mm", "imaged in 3 views", "An elastic model"),
    )


def test_the_methods_are_those_of_the_run():
    result = changed(example_result(), "subject", dye="Cy5.5")
    assert_in_order(
        describe_methods(result),
        "The scan was simulated. Fluorescence of Cy5.5 was imaged in 4 views, excited at 680 nm",
        *("supplied label volume", "clicked landmarks", "the laser offset and stage angle"),
        *("doi:10.1364/JOSAA.579369", "Picomoles come from", "Autofluorescence was not subtracted"),
    )
    placed = describe_methods(
        changed(result, "evidence", labels_given=False, placed_organs=["liver"])
    )
    assert "and bone were segmented from the CT. The liver was placed by an anatom" in placed
    dosed = describe_methods(replace(probe(result), baseline="before"))
    assert_in_order(dosed, "dose of 1,000 pmol", "25 g", "baseline scan were subtracted")
    glowing = describe_methods(changed(fluorescence_only(result), "evidence", self_luminous=True))
    assert "Luminescence" in glowing and not re.search(
        "luorescen|excited|excitation frames|Monte", glowing
    )


def test_sheets_stay_small_with_200_illuminations_of_two_views():
    result = example_result(views=200)
    views = [replace(view, angle_deg=90 * (view.index // 100)) for view in result.evidence.views]
    posture, fit = result.evidence.registration.posture, result.reconstruction.fluorescence
    sheet = light_sheet(views, fit, "fluorescence", posture)
    assert sheet.height_mm < 250 and len(sheet.svg()) < 500_000
    assert [text.get_text() for text in pose_sheet(views).axes[0].texts[:-1]] == [
        "0 · 0°",
        "100 · 90°",
    ]
    described = describe_methods(changed(result, "evidence", views=views))
    assert "2 views, under 200 illuminations" in described


def test_users_text_stays_text(tmp_path):
    text = r"$\bad$</script><script>alert(1)</script>"
    written(probe(example_result(views=1, text=text)), tmp_path)
    assert words(tmp_path).count(text) > 5
    assert page_of(tmp_path).count("<script") == 2
    for file in (tmp_path / "figures").glob("*.svg"):
        assert ElementTree.parse(file).find(".//{*}script") is None


def test_the_largest_and_noisiest_volumes_fit_in_15_mb(tmp_path):
    noise = np.random.default_rng(0).random((181, 182, 182), np.float32)
    ct = Volume(2600 * noise - 900, np.full(3, 0.1), np.full(3, -9.0))
    labels, glow = ct.holding(np.ones(noise.shape, np.uint8)), ct.holding(noise[:114, :114, :114])
    written(changed(example_result(), "arrays", ct=ct, labels=labels, yield_map=glow), tmp_path)
    assert 6e6 < (tmp_path / "report.html").stat().st_size < 15e6
