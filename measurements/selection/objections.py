"""Why one backend may not be recommended in place of another, for a workload and for a job alike."""

from enum import StrEnum, auto

from measurements.recorded.isolation import Isolation
from measurements.selection.taxes import Taxed


class Objection(StrEnum):
    """Why a backend cannot be recommended."""

    REFERENCE = auto()
    NO_ISOLATION = auto()
    WEAKER_ISOLATION = auto()
    LIMITS_NOT_APPLIED = auto()
    OTHER_CONDITIONS = auto()
    OTHER_STARTS = auto()
    EMULATED_CPU = auto()
    FAILS_TOO_OFTEN = auto()
    FAILED_SINCE = auto()
    OTHER_EXIT_STATUSES = auto()
    PHASE_NOT_MEASURED = auto()
    NO_REAL_COMMANDS = auto()

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    Objection.REFERENCE: "reference backend, not made for deployment",
    Objection.NO_ISOLATION: "no isolation",
    Objection.WEAKER_ISOLATION: "weaker isolation",
    Objection.LIMITS_NOT_APPLIED: "ran without the limits asked for",
    Objection.OTHER_CONDITIONS: "measured under other conditions",
    Objection.OTHER_STARTS: "only one of the two has both warm and cold results",
    Objection.EMULATED_CPU: "ran on an emulated CPU",
    Objection.FAILS_TOO_OFTEN: "too many failed trials",
    Objection.FAILED_SINCE: "failed since it was measured",
    Objection.OTHER_EXIT_STATUSES: "commands exited with other statuses",
    Objection.PHASE_NOT_MEASURED: "a phase was not measured",
    Objection.NO_REAL_COMMANDS: "ran no real commands",
}


def unfit(other: Taxed, current: Taxed) -> Objection | None:
    """However fast it is."""
    participant, in_use = other.result.participant, current.result.participant.isolation
    isolation = participant.isolation
    return _first(
        {
            Objection.REFERENCE: other.result.is_reference,
            Objection.NO_ISOLATION: isolation is Isolation.NONE,
            Objection.WEAKER_ISOLATION: isolation and in_use and isolation.is_weaker_than(in_use),
            Objection.LIMITS_NOT_APPLIED: participant.missed_limits,
        }
    )


def unlike(other: Taxed, current: Taxed) -> Objection | None:
    """Its times say nothing of what the backend in use would save."""
    result, tax = other.result, other.tax
    return _first(
        {
            Objection.OTHER_CONDITIONS: result.group != current.result.group,
            Objection.EMULATED_CPU: result.participant.facts.emulated_cpu,
            Objection.FAILS_TOO_OFTEN: other.fails_too_often,
            Objection.FAILED_SINCE: result.newer_failure or result.participant.failed_check,
            Objection.OTHER_EXIT_STATUSES: not result.exits_like(current.result),
            # Each of these would count a cost that was not measured as a saving.
            Objection.OTHER_STARTS: tax.profile.cold_share != current.tax.profile.cold_share,
            Objection.PHASE_NOT_MEASURED: set(tax.unknown_phases) - set(current.tax.unknown_phases),
            Objection.NO_REAL_COMMANDS: tax.lifecycle_only and not current.tax.lifecycle_only,
        }
    )


def _first(objections: dict[Objection, object]) -> Objection | None:
    return next((each for each, applies in objections.items() if applies), None)
