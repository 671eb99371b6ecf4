import math

import pytest

from survsel.report import text


@pytest.mark.parametrize(
    ("form", "value", "expected"),
    [
        (text.significant, 0.031449, "0.0314"),
        (text.significant, -12345.6, "−12,346"),
        (text.significant, 0.9996, "1.00"),
        (text.significant, 2.5e-9, "2.50e−09"),
        (text.compact, 1500.0, "1,500"),
        (text.compact, 0.25, "0.25"),
        (text.compact, 2.5e10, "2.5e+10"),
        (text.fixed, -0.001, "0.00"),
        (text.ratio, 1.5, "1.50"),
        (text.ratio, 1.00031, "1.00031"),
        (text.ratio, 0.9874, "0.987"),
        (text.ratio, 0.0042, "0.0042"),
        (text.ratio, math.inf, "∞"),
        (text.percent, 0.998, ">99%"),
        (text.percent, 1, "100%"),
        (text.percent, 0.001, "<1%"),
        (text.p_value, 0.0004, "<0.001"),
        (text.p_value, 0.0494, "0.049"),
        (text.p_value, 1, ">0.99"),
    ],
)
def test_numbers_read_as_a_journal_prints_them(form, value, expected):
    assert form(value) == expected


def test_an_estimate_without_an_interval_is_just_its_value():
    assert text.estimate(0.8, 0.7, 0.9, text.fixed).text == "0.80 (0.70 to 0.90)"
    assert text.estimate(0.8, None, math.nan, text.fixed).text == "0.80"
    assert text.estimate(None, None, None).text == text.ABSENT


@pytest.mark.parametrize("lines", [1, 2, 3])
@pytest.mark.parametrize("stem", ["serum creatinine on admission ", "入院时血清肌酐", "x"])
def test_long_names_fit_and_stay_distinct(stem, lines):
    first, second = (text.wrap(stem * 90 + end, 20, lines) for end in "12")
    assert first != second
    assert len(first.split("\n")) == lines
    assert max(map(text.width, first.split("\n"))) <= 20


def test_a_name_that_fits_is_unchanged():
    assert text.wrap("heart_rate (per min)", 20) == "heart_rate (per min)"
