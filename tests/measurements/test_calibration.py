"""A quick cut of benchmarks/calibration.py. Each shape is pooled over the smallest counts of units."""

from statistics import mean

import pytest

from benchmarks.calibration import LAYOUTS, MAX_FALSE_ALARMS, MIN_COVERAGE, SHAPES, calibrate


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_hold_and_equal_backends_are_not_called_different(shape):
    cells = [cell for layout in LAYOUTS for cell in calibrate(shape, layout, (6, 10), repeats=75)]
    for name in cells[0].held:
        assert mean(cell.held[name] for cell in cells) >= MIN_COVERAGE, name
    for name in cells[0].called_different:
        assert mean(cell.called_different[name] for cell in cells) <= MAX_FALSE_ALARMS, name
