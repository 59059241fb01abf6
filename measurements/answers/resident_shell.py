"""A resident shell is a change that the backend in use can make too, so no switch gets the credit for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from measurements.recorded.conditions import Treatment
from measurements.selection.taxes import Taxed
from measurements.tax.savings import Candidate
from measurements.tax.shell import with_resident_shell

OPTION = "resident_shell"


@dataclass(frozen=True, eq=False)
class WithShell:
    """The backend in use, as it would be with a resident shell."""

    candidate: Candidate
    source: Taxed
    is_measured: bool
    """If so, `source` is the same backend. If not, it is another, whose commands give a ceiling."""


def has_shell(each: Taxed) -> bool:
    return Treatment.RESIDENT_SHELL in each.result.participant.treatments


def is_twin(current: Taxed, other: Taxed) -> bool:
    """Whether `other` is `current` with a resident shell."""
    ours, theirs = current.result.participant, other.result.participant
    return (
        has_shell(other)
        and not has_shell(current)
        and ours.driver == theirs.driver
        and ours.options | {OPTION: True} == theirs.options
    )


def shells_shown(current: Taxed, peers: Sequence[Taxed], others: Sequence[Taxed]) -> dict[Taxed, WithShell]:
    """By each of `others` that has a shell that `current` lacks. `peers` can be compared with `current`."""
    witnesses = [each for each in others if has_shell(each) and not has_shell(current)]
    if twin := next((each for each in peers if is_twin(current, each)), None):
        return dict.fromkeys(witnesses, WithShell(twin.candidate, twin, is_measured=True))
    return {
        each: WithShell(estimated, each, is_measured=False)
        for each in witnesses
        if (estimated := with_resident_shell(current.candidate, each.candidate))
    }
