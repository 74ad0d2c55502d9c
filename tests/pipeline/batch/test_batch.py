"""What a batch does and writes."""

import os
import shutil
from pathlib import Path

import pytest

from fmtct.core.errors import InputError
from fmtct.pipeline.batch import page
from fmtct.reconstruction.inputs import Settings
from tests.devices.acquisition.bench import files_of
from tests.pipeline.batch.lab import Lab
from tests.pipeline.results.scans import edit


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "courses_of", lambda timeline: [])  # test_groups.py draws them
    monkeypatch.setattr(page, "plot_animals", lambda timeline: [])
    return Lab(tmp_path)


def test_bad_scans_are_named_and_do_not_stop_the_rest(lab):
    for name in ("a", "b", "c", "d", "e/day-1"):
        lab.add(name)
    (lab.study / "a" / "frames" / "white_01.tif").unlink()
    (lab.study / "b" / "scan.yaml").write_text("views: [")
    (lab.study / "c" / "made").write_text("[a fault of our own]")
    lab.edit("d", complete=False)
    (lab.study / "notes").mkdir()
    before = files_of(lab.study)
    lab.batch().run()
    assert lab.statuses() == {
        "a": "failed",
        "b": "failed",
        "c": "failed",
        "d": "incomplete",
        "e/day-1": "result",
    }
    assert "white_01.tif" in lab.rows()[0]["message"]
    assert "ValueError" in lab.rows()[2]["message"]
    assert 'href="e/day-1/report.html"' in lab.page()
    assert "no scan.yaml: notes" in lab.page()
    assert files_of(lab.study) == before


def test_a_rerun_does_only_what_is_missing_or_changed(lab):
    for name in "abcd":
        lab.add(name)
    lab.batch().run()
    table = lab.rows()
    os.utime(lab.study / "a" / "scan.yaml")
    lab.batch().run()
    assert (lab.ran, lab.rows()) == ([], table)

    frames = lab.study / "b" / "frames"
    shutil.copyfile(frames / "fluorescence_00.tif", frames / "fluorescence_01.tif")
    (lab.out / "c" / "report.html").unlink()
    lab.add("e")
    lab.batch().run()
    assert lab.ran == ["b", "c", "e"]
    lab.batch(Settings(seed=1)).run()
    assert lab.ran == list("abcde")


def test_a_report_leads_back_and_is_marked_stale_for_as_long_as_its_scan_fails(lab):
    lab.add("m1/a")
    lab.batch().run()
    good = lab.page("m1/a/report.html")
    assert "<title>m1/a · study</title>" in good and 'href="../../index.html"' in good
    lab.edit("m1/a", format=2)
    for _ in range(2):
        lab.batch().run()
        assert [(row["status"], row["yield_mm2"]) for row in lab.rows()] == [("failed", "")]
        stale = lab.page("m1/a/report.html")
        assert stale.count("This result is stale") == 1 and "The old answer" in stale
    lab.edit("m1/a", format=1)
    lab.batch().run()
    assert (lab.ran, lab.page("m1/a/report.html")) == ([], good)


def test_calibrations_and_baselines_in_the_same_study_run_first(lab):
    calibration = {"result": "../../out/c-standard/result.json", "picomoles": 5}
    lab.add("a-after", calibration=calibration, baseline="../../out/b-before")
    lab.add("b-before", calibration=calibration)
    lab.add("c-standard")
    lab.add("d-itself", baseline="../../out/d-itself")
    lab.batch().run()
    assert lab.ran == ["c-standard", "b-before", "a-after", "d-itself"]


def test_the_table_has_a_row_for_each_organ_region_and_source(lab):
    subject = {"id": "m1", "injected_at": "2025-03-14T08:00:00Z"}
    lab.add("early", 2, 0.05, subject=subject, acquired_at="2025-03-14T08:30:00Z")
    lab.add("late", sources=0, subject=subject, acquired_at="2025-03-15T09:00:00+01:00")
    lab.batch().run()
    columns = "hours_after_injection", "kind", "name", "measured", "picomoles", "picomoles_low"
    assert [",".join(row[column] for column in columns) for row in lab.rows(scan="early")] == [
        "0.5,organ,muscle,True,50.0,37.5",
        "0.5,organ,liver,True,100.0,75.0",
        "0.5,organ,bone,False,0.05,0.037500000000000006",
        "0.5,region,tumour,True,25.0,18.75",
        "0.5,source,1,True,10.0,7.5",
        "0.5,source,2,True,10.0,7.5",
        "0.5,all sources,all sources,True,20.0,15.0",
    ]
    (late,) = lab.rows(scan="late", kind="all sources")
    assert (late["hours_after_injection"], late["picomoles"]) == ("24.0", "0.0")


@pytest.mark.parametrize(
    ("own_factor", "others_factor", "picomoles", "drawn"),
    [(None, 500, "", False), (500, None, "10.0", False), (500, 500, "10.0", True)],
)
def test_a_relative_yield_counts_only_in_picomoles(
    lab, own_factor, others_factor, picomoles, drawn
):
    lab.add("a")
    lab.add("b")
    lab.batch().run()
    edit(lab.out / "a", absolute=False, picomoles_per_mm2=own_factor)
    edit(lab.out / "b", picomoles_per_mm2=others_factor)
    lab.batch().run()
    (row,) = lab.rows(scan="a", kind="all sources")
    assert (row["yield_mm2"], row["picomoles"]) == ("", picomoles)
    assert ("shared unit: a." not in lab.page()) == drawn


def test_scans_with_no_subject_id_are_not_taken_for_one_animal(lab):
    lab.add("m1/day-1")
    lab.add("m2/day-1")
    lab.batch().run()
    assert [row["subject"] for row in lab.rows(kind="source")] == ["m1/day-1", "m2/day-1"]


@pytest.mark.parametrize("text", ["<script>alert(1)<script>", "=1+1", 'javascript:"#?%s'])
def test_users_text_stays_text(lab, text):
    lab.add(text, subject={"id": text, "group": text})
    lab.add("other", subject={"id": text})
    lab.add("broken", subject={"id": text}, **{text: 1})
    lab.batch().run()
    pages = lab.page() + lab.page(f"{text}/report.html")
    assert "<script" not in pages
    assert 'href="javascript:' not in pages
    assert not any(cell.startswith("=") for row in lab.rows() for cell in row.values())
    assert {row["subject"].lstrip("'") for row in lab.rows()} == {text}


def test_links_are_followed_but_not_in_circles_and_the_output_may_lie_in_the_study(lab):
    lab.add("a")
    (lab.study / "loop").symlink_to(lab.study)
    (lab.study / "latest").symlink_to(lab.study / "a")
    lab.out = lab.study / "results"
    for _ in range(2):
        assert [outcome.member.name for outcome in lab.batch().run()] == ["a", "latest"]


def test_nothing_of_the_users_is_written_over(lab):
    with pytest.raises(InputError, match=r"no scan\.yaml"):
        lab.batch().run()
    lab.add("a")
    for out in (lab.study, lab.study / "a" / "results"):
        with pytest.raises(InputError, match="inside the scans"):
            lab.batch(out=out).run()
    lab.out.mkdir()
    (lab.out / "index.html").write_text("mine")
    with pytest.raises(InputError, match="would overwrite"):
        lab.batch().run()
    with pytest.raises(InputError, match="no method"):
        lab.batch(Settings(method="magic"))


def test_watching_takes_a_scan_once_it_is_complete_or_mended(lab, monkeypatch):
    frame = Path("frames") / "white_00.tif"

    def events():
        """What happens in each pause between two looks."""
        lab.add("a", complete=False)
        lab.add("b")
        (lab.study / "b" / frame).unlink()
        yield from range(4)
        assert (lab.ran, lab.statuses()) == (["b"], {"a": "incomplete", "b": "failed"})
        lab.edit("a", complete=True)
        for size in range(3):  # a file that is still being copied
            (lab.study / "a" / "growing").write_bytes(bytes(size))
            yield
        assert lab.ran == ["b"]
        shutil.copyfile(lab.template / frame, lab.study / "b" / frame)
        yield from range(4)
        assert (lab.ran, lab.statuses()) == (["b", "a", "b"], {"a": "result", "b": "result"})

    pauses = events()
    monkeypatch.setattr("time.sleep", lambda _: next(pauses))
    with pytest.raises(StopIteration):
        lab.batch().watch()
