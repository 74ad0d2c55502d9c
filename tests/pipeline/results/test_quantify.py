"""On a block whose yield is known: liver where x > 0, muscle elsewhere, and a bright ball."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.io.scan.manifest import Subject
from fmtct.io.volumes.files import write_volume
from fmtct.io.volumes.segmentation import write_segmentation
from fmtct.pipeline.results.baseline import Glow, baseline_check, glow_of, load_baseline
from fmtct.pipeline.results.estimates import estimate_of
from fmtct.pipeline.results.quantify import Quantifier
from fmtct.pipeline.results.regions import Ball, check_regions, read_regions
from fmtct.registration.anatomy.model import Anatomy
from tests.pipeline.results.scans import in_format_2, record_of, scan_of

GRID = Volume(np.zeros((80, 48, 48)), np.full(3, 0.25), np.array([-9.875, -5.875, -5.875]))
POINTS_MM = GRID.position_mm(np.moveaxis(np.indices(GRID.values.shape), 0, -1))
LIVER = POINTS_MM[..., 0] > 0
LUMP = Ball(np.array([-5.0, 0, 0]), 1.5)
YIELD_PER_MM = np.where(LIVER, 4.0, 1.0) + 9 * LUMP.inside(POINTS_MM)
ANATOMY = Anatomy(
    skin_distance=GRID.holding(GRID.values - 3),
    labels=GRID.holding(np.where(LIVER, 5, 1).astype(np.uint8)),
    clutter=GRID,
    tissues={1: "muscle", 5: "liver"},
    markers_mm=np.empty((0, 3)),
    marker_radii_mm=np.empty(0),
)
PLAIN = Quantifier(ANATOMY, Subject(), absolute=True, picomoles_per_unit=None, glow=None)
GLOW = Glow({"muscle": estimate_of(0.5), "liver": estimate_of(1.0)})
ORGAN = {"name": "liver", "measured": True, "volume_mm3": 500, "relative_amount": 2.0}


def measure(region, own_level=True):
    weights_mm3 = region(POINTS_MM) * GRID.voxel_mm3
    value = (weights_mm3 * YIELD_PER_MM).sum()
    return SimpleNamespace(
        value=value,
        interval=(value / 1.2, value * 1.2),
        volume_mm3=weights_mm3.sum(),
        measured=True,
    )


def mask_file(folder, values, grid=GRID):
    write_volume(folder / "mask.nrrd", grid.holding(values.astype(np.uint8)))
    return folder / "mask.nrrd"


def test_a_dose_spread_evenly_through_the_animal_has_an_suv_of_one():
    """The liver's 4 /mm at 0.025 pmol/mm² are 100 nM: 2000 pmol in 20 g, or 5% in each gram."""
    subject = Subject(weight_g=20, dose_pmol=2000)
    quantify = replace(PLAIN, subject=subject, picomoles_per_unit=estimate_of(0.025))
    [liver] = quantify.organs(
        {"liver": measure(lambda _: LIVER), "lung": measure(lambda _: 0.0 * LIVER)}
    )
    assert (liver.volume_mm3, liver.picomoles) == pytest.approx((1440, 144))
    assert (liver.nanomolar, liver.percent_id_per_g) == pytest.approx((100, 5))
    assert liver.estimate("suv") == pytest.approx((1, 1 / 1.2, 1.2))


def test_a_relative_result_gives_ratios_and_no_yield():
    lump = replace(PLAIN, absolute=False).region("lump", LUMP, measure)
    assert (lump.yield_mm2, lump.mean_yield_per_mm, lump.picomoles, lump.suv) == (None,) * 4
    assert lump.ratio_to_surroundings == pytest.approx(10)


def test_a_mask_on_any_grid_measures_as_its_sphere_does(tmp_path):
    grid = Volume(np.zeros((41, 41, 41)), np.full(3, 0.1), LUMP.centre_mm - 2)
    drawn = LUMP.inside(grid.position_mm(np.moveaxis(np.indices(grid.values.shape), 0, -1)))
    sphere = {"centre_mm": LUMP.centre_mm.tolist(), "radius_mm": 1.5}
    scan = scan_of(regions={"mask": mask_file(tmp_path, 255 * drawn, grid), "sphere": sphere})
    for name, shape in read_regions(scan).items():
        region = PLAIN.region(name, shape, measure)
        assert region.yield_mm2 == pytest.approx(10 * 4 / 3 * np.pi * 1.5**3, rel=0.05)
        assert region.ratio_to_surroundings == pytest.approx(10, rel=0.05)
        shell_mm3 = measure(shape.surroundings).volume_mm3
        assert shell_mm3 == pytest.approx(4 / 3 * np.pi * (4.5**3 - 2.5**3), rel=0.05)


def test_a_baseline_is_taken_off_by_the_tissues_that_a_region_covers():
    quantify = replace(PLAIN, glow=GLOW)
    astride = quantify.region("astride", Ball(np.zeros(3), 2.0), measure)
    assert astride.mean_yield_per_mm == pytest.approx((3 + 0.5) / 2)
    assert astride.baseline_amount == pytest.approx(0.75 * astride.volume_mm3)
    assert quantify.region("lump", LUMP, measure).ratio_to_surroundings == pytest.approx(9.5 / 0.5)


def test_a_source_has_a_concentration_only_as_sure_as_its_size():
    source = SimpleNamespace(
        centre_mm=LUMP.centre_mm,
        covariance_mm2=np.eye(3),
        amount=40 / 3 * np.pi,
        amount_interval=None,
        volume_mm3=4 / 3 * np.pi,
        radius_mm=1.0,
        radius_interval_mm=(0.5, 2.0),
        size_resolved=False,
        shape_mm2=None,
        surrounding_per_mm=2.0,
    )
    registration = SimpleNamespace(covariance_at=lambda _: np.eye(3))
    found = PLAIN.source(source, registration)
    assert found.estimate("ratio_to_surroundings") == pytest.approx((5, 5 / 8, 5 * 8))
    assert (found.organ, found.depth_mm, found.covariance_mm2[0, 0]) == ("muscle", 3, 2)
    source.radius_interval_mm = None
    assert PLAIN.source(source, registration).mean_yield_per_mm is None


@pytest.mark.parametrize(("values", "cause"), [(0 * LIVER, "empty"), (1 + LIVER, "several")])
def test_a_mask_holds_one_region(tmp_path, values, cause):
    with pytest.raises(InputError, match=cause):
        read_regions(scan_of(regions={"a": mask_file(tmp_path, values)}))


def test_a_region_takes_the_segment_of_its_name(tmp_path):
    file = tmp_path / "drawn.seg.nrrd"
    write_segmentation(file, ANATOMY.labels, ANATOMY.tissues, ["#ff0000", "#00ff00"])
    [shape] = read_regions(scan_of(regions={"Liver": file})).values()
    assert np.array_equal(shape.inside(POINTS_MM), LIVER)


def test_a_region_outside_the_subject_is_refused():
    check_regions({"lump": LUMP}, ANATOMY)
    with pytest.raises(InputError, match=r"'lump' lies outside the subject.*LPS"):
        check_regions({"lump": Ball(np.array([25.0, 0, 0]), 1.5)}, ANATOMY)


def test_a_baseline_gives_each_organs_level_in_the_scans_unit(old_result):
    before = load_baseline(
        scan_of(baseline=in_format_2(old_result, organs=[ORGAN], transmission_ratio=50))
    )
    assert glow_of(before, True, None).mean({"liver": 1}).value == pytest.approx(0.004)
    assert glow_of(before, False, 1.0).mean({"liver": 1}).value == pytest.approx(0.2)
    with pytest.raises(InputError, match="share no scale"):
        glow_of(before, False, None)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"subject": {"id": "another"}}, "not of 'another'"),
        ({"subject": {"injected_at": "2025-01-01T08:00"}}, "after the injection"),
        ({"laser_nm": 750}, "laser_nm 680"),
    ],
)
def test_what_cannot_be_the_baseline_is_refused(old_result, keys, cause):
    subject = record_of(old_result)["subject"] | {
        "id": "m1",
        "acquired_at": "2025-01-02T09:00+01:00",
    }
    with pytest.raises(InputError, match=cause):
        load_baseline(
            scan_of(baseline=in_format_2(old_result, organs=[ORGAN], subject=subject), **keys)
        )


def test_a_bead_in_the_baseline_is_no_part_of_an_organs_level(old_result):
    [bead] = record_of(old_result)["sources"]
    muscle = ORGAN | {"name": "muscle", "relative_amount": 0.001 + bead["relative_amount"]}
    before = load_baseline(scan_of(baseline=in_format_2(old_result, organs=[muscle])))
    assert glow_of(before, True, None).mean({"muscle": 1}).value == pytest.approx(0.001 / 500)


def test_a_baseline_that_may_be_another_animals_is_named_and_a_brighter_one_refused(old_result):
    """The stored result's id is only the name of its scan's folder."""
    scan = scan_of(baseline=in_format_2(old_result, organs=[ORGAN]), subject={"id": "m2"})
    before, liver = load_baseline(scan), {"liver": measure(lambda _: LIVER)}
    assert baseline_check(scan, before, replace(PLAIN, glow=GLOW).organs(liver)).status == "warn"
    too_bright = replace(PLAIN, glow=Glow({"liver": estimate_of(9.0)}))
    with pytest.raises(InputError, match="brighter"):
        baseline_check(scan, before, too_bright.organs(liver))


def test_a_result_of_format_1_is_no_baseline(old_result):
    with pytest.raises(InputError, match="Run its scan again"):
        load_baseline(scan_of(baseline=old_result))
