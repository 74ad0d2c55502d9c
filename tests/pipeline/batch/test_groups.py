"""How a study's scans are placed in time, and its groups compared."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fmtct.pipeline.batch.courses import courses_of, welch
from fmtct.pipeline.batch.figures import plot_animals, plot_course
from fmtct.pipeline.batch.timeline import time_points, timeline_of
from tests.pipeline.batch.lab import Lab

INJECTED = datetime(2025, 3, 14, 8, tzinfo=UTC)
HOURS = 1, 24
TUMOURS_MM2 = {"treated": (0.09, 0.10, 0.11), "vehicle control": (0.047, 0.05, 0.056)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Animals are scanned five minutes apart, and one of the late scans fails."""
    lab = Lab(tmp_path_factory.mktemp("study"))
    for group, tumours_mm2 in TUMOURS_MM2.items():
        for number, tumour_mm2 in enumerate(tumours_mm2):
            subject = {"id": f"{group[0]}{number}", "group": group, "injected_at": INJECTED}
            for hours in HOURS:
                at = INJECTED + timedelta(hours=hours, minutes=5 * (number - 1))
                lab.add(f"{subject['id']}-{hours}", 0, tumour_mm2, subject=subject, acquired_at=at)
    lab.edit("t2-24", format=2)
    return lab, timeline_of(lab.batch().run())


samples = st.lists(st.integers(-1000, 1000), min_size=2, max_size=8, unique=True)


@given(samples, samples)
def test_the_interval_of_a_difference_is_welchs(values, reference):
    expected = stats.ttest_ind(values, reference, equal_var=False).confidence_interval()
    assert welch(values, reference)[1:] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("hours", "animals", "points"),
    [
        ([0.9, 1.1, 5.5, 6.5, 23, 25], "ababab", [1, 1, 6, 6, 24, 24]),
        ([0.1, 0.12, 0.2, 0.22], "abab", [0.11, 0.11, 0.21, 0.21]),
        ([-1, 24, 48, 120, 144], "abcde", [-1, 24, 48, 120, 144]),
        ([2, 2], "aa", [2, 2]),
    ],
)
def test_scans_fall_into_time_points(hours, animals, points):
    assert time_points(hours, animals) == pytest.approx(points)


def test_the_index_compares_groups_with_the_control(study):
    lab, timeline = study
    tumour, *organs = courses_of(timeline)
    assert [course.name for course in organs] == ["muscle", "liver"]  # bone was never measured
    assert [(round(mean.time_point), mean.group[0], mean.animals) for mean in tumour.means] == [
        *((1, "v", 3), (1, "t", 3)),
        *((24, "v", 3), (24, "t", 2)),
    ]
    treated = tumour.means[1]
    assert treated.mean == pytest.approx(100 * (50 / 1000) / 0.07)  # 50 of 1,000 pmol in 0.07 g
    ratio = stats.gmean(TUMOURS_MM2["treated"]) / stats.gmean(TUMOURS_MM2["vehicle control"])
    assert treated.ratio.value == pytest.approx(ratio) and 1 < treated.ratio.low < 2
    assert "treated 3 71.4 ± 7.1 35 20 to 50 2.0 1.6 to 2.4" in " ".join(
        re.sub("<[^>]+>", " ", lab.page()).split()
    )
    links = re.findall(r'<a href="([^"#]+)"', lab.page())
    assert "study-figures/region-tumour.svg" in links
    assert all((lab.out / link).is_file() for link in links)


def test_all_animals_share_axes_and_a_failed_scan_stands_at_its_time(study):
    _, timeline = study
    (axes,) = plot_course(courses_of(timeline)[0], timeline).axes
    crosses = [x for line in axes.lines if line.get_marker() == "x" for x in line.get_xdata()]
    assert crosses == pytest.approx([24 + 5 / 60])
    drawn = np.concatenate([line.get_ydata() for line in axes.lines if line.get_alpha() == 0.55])
    assert np.isfinite(drawn).sum() == 11
    # Below the liver, the middle ray crosses 18 mm of even yield.
    yields = timeline.visits[0].outcome.projection.yields
    assert yields[len(yields) * 3 // 4, yields.shape[1] // 2] == pytest.approx(
        18 * 0.1 / 5300, 0.01
    )
    (sheet,) = plot_animals(timeline)
    assert {"treated\nt2", "failed", "24 h"} <= {text.get_text() for text in sheet.axes[0].texts}


def test_groups_are_compared_both_before_the_injection_and_less_their_baselines(tmp_path):
    lab, hour = Lab(tmp_path), timedelta(hours=1)
    for group, tumours_mm2 in TUMOURS_MM2.items():
        for number, tumour_mm2 in enumerate(tumours_mm2[:2]):
            name = f"{group[0]}{number}"
            subject = {"id": name, "group": group}
            lab.add(name, 0, 0.01 + number / 1000, subject=subject, acquired_at=INJECTED - hour)
            after = {"acquired_at": INJECTED + hour, "baseline": f"../../out/{name}"}
            injected = subject | {"injected_at": INJECTED}
            lab.add(f"{name}-after", 0, tumour_mm2, subject=injected, **after)
    timeline = timeline_of(lab.batch().run())
    ratios = {mean.group: mean.ratio.value for mean in courses_of(timeline)[0].means if mean.ratio}
    assert ratios == pytest.approx({"treated": 1, "treated, less baseline": 1.957}, rel=1e-3)
    assert "against “vehicle control” or “vehicle control, less baseline”" in lab.page()
    assert timeline.clock == "Hours after injection"


def test_scans_of_other_dyes_are_not_averaged_and_undated_ones_are_named(tmp_path):
    lab = Lab(tmp_path)
    for name, dye, at in ("a", "Cy5.5", INJECTED), ("b", "ICG", INJECTED), ("c", "ICG", None):
        lab.add(name, subject={"id": "$\\m1", "group": "$\\g$"}, dye=dye, acquired_at=at)
    timeline = timeline_of(lab.batch().run())
    assert (timeline.groups, timeline.left_out) == (["$\\g$, Cy5.5", "$\\g$, ICG"], ["c"])
    assert timeline.clock == "Hours after the first scan"
