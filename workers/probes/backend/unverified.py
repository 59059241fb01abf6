"""Counts the checks that could not be made. A trial that lacks one has neither failed nor passed it."""

from collections.abc import Iterable

from measurements.conditions import Unverified
from measurements.text import storable
from workers.probes.events import NotVerified
from workers.probes.timing.operation import KEPT_CHARACTERS


def with_more(known: Iterable[Unverified], more: Iterable[NotVerified]) -> tuple[Unverified, ...]:
    """One for each check, which keeps its first cause."""
    by_check = {each.check: each for each in known}
    for each in more:
        if first := by_check.get(each.check):
            by_check[each.check] = first.model_copy(update={"trials": first.trials + each.trials})
        elif each.trials:
            error = storable(each.cause)[:KEPT_CHARACTERS]
            by_check[each.check] = Unverified(check=each.check, trials=each.trials, error=error)
    return tuple(by_check.values())
