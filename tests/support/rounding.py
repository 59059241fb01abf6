"""Compares the figures of two audits that took the same rollouts in different orders."""

import json

import pytest

NANOSECOND = 1e-9


def up_to_rounding(figures):
    """The order of a sum shows in its last digit. No log is finer than a nanosecond."""
    return json.loads(
        json.dumps(figures), parse_float=lambda text: pytest.approx(float(text), abs=NANOSECOND)
    )
