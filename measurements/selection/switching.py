"""Which backend a user could switch to, and whether the evidence supports it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from measurements.jobs.models import Job
from measurements.jobs.replays import ReplayResult
from measurements.selection.replayed import job_backend
from measurements.selection.taxes import Taxed, Taxes, costliest, real_sandboxes
from measurements.tax import Estimate, Fleet, Saving, TimeSaved, saving, time_saved

# A smaller share of an iteration is within what a real loop differs from the formula by.
WORTH_SWITCHING = 0.01


class Support(Enum):
    """What the evidence says of a switch to the best alternative."""

    SUPPORTED = auto()
    NO_ALTERNATIVE = auto()
    TOO_FEW_TRIALS = auto()
    SLOWER = auto()
    UNCLEAR = auto()
    TOO_SMALL = auto()
    SANDBOXES_COST_MORE = auto()
    REPLAY_DISAGREES = auto()


def assumed_in_use(taxes: Taxes, job: Job | None) -> Taxed | None:
    """Where the user names none: the one that the job ran on, or else the costliest real sandbox."""
    if of_job := backend_of(job, taxes):
        return of_job
    real = real_sandboxes(taxes.comparable_with(taxes.taxed[0])) if taxes.taxed else []
    return costliest(real) if real else taxes.in_use(None)


def backend_of(job: Job | None, taxes: Taxes) -> Taxed | None:
    """A log gives only a name, so this is the backend of that name."""
    return taxes.in_use(name) if job and (name := job_backend(job)) else None


@dataclass(frozen=True)
class Switch:
    taxes: Taxes
    current: Taxed
    fleet: Fleet | None = None
    replays: Sequence[ReplayResult] | None = None
    """Of one run that replayed the user's job. None where there is no job."""

    @cached_property
    def ruled_out(self) -> dict[Taxed, str]:
        """The other backends that cannot be recommended, each with the reason."""
        others = (each for each in self.taxes.taxed if each is not self.current)
        return {each: reason for each in others if (reason := self._objection_to(each))}

    @cached_property
    def best(self) -> Taxed | None:
        """The alternative with the lowest tax."""
        others = (each for each in self.taxes.taxed if each is not self.current)
        return next((each for each in others if each not in self.ruled_out), None)

    @cached_property
    def time_saved(self) -> TimeSaved | None:
        return (
            time_saved(self.current.candidate, self.best.candidate, self.taxes.asked) if self.best else None
        )

    @cached_property
    def saving(self) -> Saving | None:
        if not (self.best and self.fleet):
            return None
        return saving(self.current.candidate, self.best.candidate, self.taxes.asked, self.fleet)

    @cached_property
    def support(self) -> Support:
        if self.time_saved is None:
            return Support.NO_ALTERNATIVE
        share = self.time_saved.share
        if share.low is None:
            return Support.TOO_FEW_TRIALS
        if not share.excludes_zero:
            return Support.UNCLEAR
        if share.value < 0:
            return Support.SLOWER
        if share.value < WORTH_SWITCHING:
            return Support.TOO_SMALL
        if self._has_sandbox_price and self.saving and not _is_positive(self.saving.money):
            return Support.SANDBOXES_COST_MORE
        # The job's own commands outweigh ours.
        if (replayed := self.replayed_seconds) and replayed[1] >= replayed[0]:
            return Support.REPLAY_DISAGREES
        return Support.SUPPORTED

    @property
    def _has_sandbox_price(self) -> bool:
        return bool(self.best and self.best.candidate.sandbox_price)

    @property
    def replayed_seconds(self) -> tuple[float, float] | None:
        """A replayed rollout's time in the current backend and in the best alternative."""
        seconds = {
            each.backend: each.replayed_seconds for each in self.replays or () if not each.doubts_image
        }
        ours, theirs = seconds.get(self.current.name), seconds.get(self.best.name) if self.best else None
        return None if ours is None or theirs is None else (ours, theirs)

    def _objection_to(self, other: Taxed) -> str:
        result, tax, current = other.result, other.tax, self.current
        objections = {
            "reference backend, not made for deployment": result.is_reference,
            "no isolation": result.is_floor,
            "measured under other conditions": result.group != current.result.group,
            "ran on an emulated CPU": result.participant.facts.emulated_cpu,
            "too many failed trials": other.fails_too_often,
            "failed since it was measured": result.newer_failure or result.participant.failed_check,
            "commands exited with other statuses": not result.exits_like(current.result),
            # Each of these would count a cost that was not measured as a saving.
            f"it or {current.name} lacks warm or cold results": not other.starts_like(current),
            "a phase was not measured": set(tax.unknown_phases) - set(current.tax.unknown_phases),
            "ran no real commands": tax.lifecycle_only and not current.tax.lifecycle_only,
        }
        return next((objection for objection, applies in objections.items() if applies), "")


def _is_positive(money: Estimate | None) -> bool:
    return money is None or (money.low or 0) > 0
