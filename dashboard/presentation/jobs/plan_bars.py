"""A plan's changes and ceilings as bars on one scale. It is a table, so it needs no script and it prints."""

from collections.abc import Callable
from typing import NamedTuple

from django.utils.text import capfirst

from dashboard.presentation.jobs.plan_changes import (
    assumptions,
    change_name,
    interval_text,
    money_text,
    price_text,
    saving_text,
)
from measurements.answers.outcome import Outcome
from measurements.answers.plan import Plan
from measurements.jobs.schedule.change import Change


class ChangeBar(NamedTuple):
    name: str
    url: str
    saving: str
    interval: str
    money: str
    lengths: list[str]
    """In percent of the scale: the saving, and then the bounds of any interval."""
    price: str = ""
    notes: tuple[int, ...] = ()
    """The numbers of its assumptions."""


class ChangeBars:
    """templates/jobs/plan/ranking.html shows them."""

    def __init__(self, plan: Plan, most: int | None = None, url_of: Callable[[Change], str] | None = None):
        changes, self._plan, self._url_of = plan.ranking[:most], plan, url_of
        self._scale = max((each.high or each.saved for each in (*changes, *plan.ceilings)), default=1)
        self.has_money = plan.a_day(1) is not None
        self.assumptions = list(dict.fromkeys(text for each in changes for text in assumptions(plan, each)))
        self.changes = [
            self._bar(each)._replace(
                price=price_text(plan, each),
                notes=tuple(sorted(self.assumptions.index(text) + 1 for text in assumptions(plan, each))),
            )
            for each in changes
        ]
        self.ceilings = list(map(self._bar, plan.ceilings))

    def _bar(self, outcome: Outcome) -> ChangeBar:
        shares = [each for each in (outcome.saved, outcome.low, outcome.high) if each is not None]
        return ChangeBar(
            str(capfirst(change_name(outcome.change))),
            self._url_of(outcome.change) if self._url_of else "",
            saving_text(outcome),
            interval_text(outcome),
            money_text(self._plan, outcome),
            [f"{100 * max(0, each) / self._scale:.2f}%" for each in shares],
        )
