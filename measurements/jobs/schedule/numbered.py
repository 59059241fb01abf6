"""Figures of the items that share a number, such as that of their step or group."""

import numpy as np

from measurements.statistics.intervals import Floats, Ints


def latest(values: Floats, numbers: Ints, count: int = 0) -> Floats:
    """A negative number belongs to none."""
    found = np.full((count or numbers.max() + 1) + 1, -np.inf)
    np.maximum.at(found, numbers, values)
    return found[:-1]


def earliest(values: Floats, numbers: Ints, count: int = 0) -> Floats:
    return -latest(-values, numbers, count)


def places(numbers: Ints) -> Ints:
    """Each item's place among those with its number. The numbers are in order."""
    return np.arange(len(numbers)) - np.searchsorted(numbers, numbers)
