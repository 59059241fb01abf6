"""A quick cut of benchmarks/calibration.py. Each shape is pooled over the smallest counts of units."""

from statistics import mean

import pytest

from benchmarks.calibration import LAYOUTS, MAX_FALSE_ALARMS, MIN_COVERAGE, SHAPES, calibrate

# Six units all miss a hump of 30% in 0.7^6 = 12% of runs, and no resampling of them can know of it.
KNOWN_LIMIT = ("two humps, 70% slow", "tax low R=1")
LIMIT_COVERAGE = 0.88


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_hold_and_equal_backends_are_not_called_different(shape):
    cells = [cell for layout in LAYOUTS for cell in calibrate(shape, layout, (6, 10), repeats=75)]
    for name in cells[0].held:
        wanted = LIMIT_COVERAGE if (shape, name) == KNOWN_LIMIT else MIN_COVERAGE
        assert mean(cell.held[name] for cell in cells) >= wanted, name
    for name in cells[0].called_different:
        assert mean(cell.called_different[name] for cell in cells) <= MAX_FALSE_ALARMS, name
