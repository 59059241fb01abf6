from decimal import Decimal

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from measurements import units


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (units.duration, 0.7612, "0.761 ms"),
        (units.duration, 0.0021, "2.10 µs"),
        (units.duration, 2614, "2.61 s"),
        (units.duration, 999.7, "1.00 s"),
        (units.duration, 1_234_567, "1,230 s"),
        (units.duration, 0, "0 ms"),
        (units.duration, None, "n/a"),
        (units.period, 1014, "16.9 min"),
        (units.period, 3599, "1.00 h"),
        (units.size, 999, "999 B"),
        (units.size, 999.6, "1.00 kB"),
        (units.size, 5_712_345, "5.71 MB"),
        (units.percent, 0.2, "20.0%"),
        (units.percent, 0.0000123, "0.00123%"),
        (units.ratio, 9.996, "10.0×"),
    ],
)
def test_figures_have_three_significant_digits_and_a_unit(show, value, text):
    assert show(value) == text


def test_an_estimated_count_is_rounded_up_to_two_figures():
    assert [units.rough_count(each) for each in (6, 48, 100, 101, 12_345)] == [
        "6",
        "48",
        "100",
        "110",
        "13,000",
    ]


def test_small_shares_do_not_contradict_their_bounds():
    assert [units.least_share(each) for each in (0, 3e-8, 0.00072, 0.073)] == [
        *("at least 0.0%", "under 0.1%", "under 0.1%", "at least 7.3%")
    ]
    assert units.share_interval(1e-5, 9e-4) == "under 0.1%"
    assert units.share_interval(-0.021, -1e-5) == "−2.1% to 0.0%"


SCALES = {"µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600} | {
    "kB": 1e3,
    "MB": 1e6,
    "GB": 1e9,
    "TB": 1e12,
}


@given(st.floats(1e-6, 1e7))
@example(1014)
@example(4_514)
def test_a_printed_figure_is_the_nearest_that_its_digits_allow(value):
    printed = [(units.period(value), value), (units.duration(1000 * value), value)]
    for text, exact in [*printed, (units.size(1e9 * value), 1e9 * value)]:
        figure, unit = text.replace(",", "").split()
        half_a_last_digit = 0.5 * 10 ** (Decimal(figure).adjusted() - 2)
        assert abs(float(figure) - exact / SCALES[unit]) <= half_a_last_digit * (1 + 1e-9), text
