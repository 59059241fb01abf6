"""Counts the checks that could not be made. A trial that lacks one has neither failed nor passed it."""

from collections.abc import Iterable

from measurements.recorded.conditions import Unverified
from measurements.text import storable
from workers.probes.timing.operation import KEPT_CHARACTERS


def with_more(known: Iterable[Unverified], more: Iterable[Unverified]) -> tuple[Unverified, ...]:
    """One for each check, which keeps its first cause."""
    by_check = {each.check: each for each in known}
    for each in more:
        if first := by_check.get(each.check):
            by_check[each.check] = first.model_copy(update={"trials": first.trials + each.trials})
        elif each.trials:
            by_check[each.check] = each.model_copy(update={"error": storable(each.error)[:KEPT_CHARACTERS]})
    return tuple(by_check.values())
