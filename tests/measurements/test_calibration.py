"""A quick cut of benchmarks/calibration.py. Each shape is pooled over the smallest counts of units."""

from statistics import mean

import pytest

from benchmarks import drift
from benchmarks.calibration import LAYOUTS, MAX_FALSE_ALARMS, MIN_COVERAGE, SHAPES, calibrate


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_hold_and_equal_backends_are_not_called_different(shape):
    calibrations = [each for layout in LAYOUTS for each in calibrate(shape, layout, (6, 10), repeats=75)]
    for name in calibrations[0].held:
        assert mean(each.held[name] for each in calibrations) >= MIN_COVERAGE, name
    for name in calibrations[0].called_different:
        assert mean(each.called_different[name] for each in calibrations) <= MAX_FALSE_ALARMS, name


@pytest.mark.parametrize("noise", drift.NOISES)
def test_a_steady_series_is_seldom_said_to_drift(noise):
    shares = [drift.flagged_share(noise, units, 1, repeats=150) for units in (18, 30)]
    assert mean(shares) <= MAX_FALSE_ALARMS


def test_a_series_that_doubles_over_30_units_is_said_to_drift():
    assert drift.flagged_share("lognormal 0.15", 30, 2, repeats=200) >= 0.95
