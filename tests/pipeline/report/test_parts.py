import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmtct.io.tables.spreadsheet import write_csv
from fmtct.pipeline.report.numerals import brief, fixed, significant
from fmtct.pipeline.report.style import chart, number_axis


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.03124, "0.0312"),
        (1254, "1,250"),
        (9.996, "10.0"),
        (-4.1e-5, "−4.10 × 10⁻⁵"),
        (0, "0"),
        (None, "–"),
        (np.nan, "–"),
    ],
)
def test_numbers_read_as_in_print(value, text):
    assert significant(value).replace("\N{NO-BREAK SPACE}", " ") == text


def test_zero_has_no_sign():
    assert fixed(-0.001) == "0.00"


def test_text_never_becomes_a_formula_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", " @SUM(A1)", "\t+1", "-cmd"]
    others = ['a,"b"\n=1', -1.5, np.float64(0.25), None, float("nan"), "μ"]
    write_csv(tmp_path / "table.csv", ["=title"], [formulas, others])
    with (tmp_path / "table.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["'=title"],
            [f"'{formula}" for formula in formulas],
            ['a,"b"\n=1', "-1.5", "0.25", "", "", "μ"],
        ]


def test_ticks_are_short():
    values = 0, 0.02, -2e-4, 2.5e-4, 1e5, 1200, 0.1 + 0.2
    assert " ".join(map(brief, values)) == "0 0.02 −2×10⁻⁴ 2.5×10⁻⁴ 10⁵ 1,200 0.3"


@given(st.floats(-9, 9), st.floats(0.01, 12), st.booleans())
def test_an_axis_has_several_ticks_whatever_its_range(start, decades, log):
    low, high = 10**start, 10 ** (start + decades)
    _, axes = chart("", "x", "y")
    axes.set(yscale="log" if log else "linear", ylim=(low, high))
    number_axis(axes.yaxis, log)
    assert 2 <= sum(low <= tick <= high for tick in axes.get_yticks()) <= 8
