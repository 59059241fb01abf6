"""What the user of one backend should change, and whether the evidence supports it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache, cached_property

from measurements.answers.resident_shell import WithShell, is_twin, shells_shown
from measurements.recorded.isolation import Isolation
from measurements.selection.objections import Objection, unfit, unlike
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax.savings import Candidate, Fleet, Saving, saving

# A smaller share of an iteration is within what a real loop differs from the formula by.
WORTH_SWITCHING = 0.01


class Support(StrEnum):
    """What the evidence says of a switch to the best alternative."""

    SUPPORTED = auto()
    NO_ALTERNATIVE = auto()
    TOO_FEW_TRIALS = auto()
    SLOWER = auto()
    UNCLEAR = auto()
    TOO_SMALL = auto()
    SANDBOXES_COST_MORE = auto()


class Gap(StrEnum):
    """What a saving's range does not cover. With any, a switch is only worth a trial."""

    ISOLATION_UNKNOWN = auto()
    PRICE_UNKNOWN = auto()
    PRICE_NOT_WEIGHED = auto()
    NO_REAL_COMMANDS = auto()
    NO_CONTENTION = auto()
    LOWER_BOUNDS = auto()
    FEW_ROUNDS = auto()


@dataclass(frozen=True)
class Recommendation:
    taxes: Taxes
    current: Taxed
    fleet: Fleet | None = None

    @cached_property
    def ruled_out(self) -> dict[Taxed, Objection]:
        others = (each for each in self.taxes.taxed if each is not self.current)
        return {
            each: found
            for each in others
            if (found := unfit(each, self.current) or unlike(each, self.current))
        }

    @cached_property
    def best(self) -> Taxed | None:
        """The alternative that saves the most time, like for like. One that does not pay comes last."""
        fit = (each for each in self._peers if each not in self.ruled_out and not is_twin(self.current, each))
        ranked = sorted(fit, key=lambda each: -self._share_saved(self._baseline(each), each.candidate))
        pays = (each for each in ranked if self._support_for(each) is not Support.SANDBOXES_COST_MORE)
        found = next(pays, None)
        return found if found and self._support_for(found) is Support.SUPPORTED else next(iter(ranked), None)

    @cached_property
    def saving(self) -> Saving | None:
        """The whole difference between the two backends, as in a table of savings."""
        return self.saving_between(self.current, self.best) if self.best else None

    @cached_property
    def shell(self) -> WithShell | None:
        """The one that the best alternative is judged against, or else the quickest that any peer shows."""
        if self.best in self._shells:
            return self._shells[self.best]
        shells = filter(None, map(self._shells.get, self._peers))
        return max(
            shells, key=lambda each: self._share_saved(self.current.candidate, each.candidate), default=None
        )

    @cached_property
    def shell_saving(self) -> Saving | None:
        """None unless it is worth a change. A ceiling has no range."""
        if not (shell := self.shell):
            return None
        saved = saving(
            self.current.candidate, shell.candidate, self.taxes.asked, self.fleet, interval=shell.is_measured
        )
        if not saved or saved.share.value < WORTH_SWITCHING:
            return None
        has_ranges = self.current.tax.low is not None and shell.source.tax.low is not None
        return saved if (saved.share.excludes_zero if shell.is_measured else has_ranges) else None

    @property
    def best_has_shell(self) -> bool:
        """And the backend in use has none."""
        return self.best in self._shells

    @property
    def shell_comes_first(self) -> bool:
        """Whether it saves more than a supported switch adds. Another backend's ceiling never does."""
        if not (self.shell and self.shell_saving):
            return False
        if not (self.best and self.support is Support.SUPPORTED):
            return True
        beyond = self._share_saved(self._baseline(self.best), self.best.candidate)
        return (self.best_has_shell or self.shell.is_measured) and self.shell_saving.share.value > beyond

    @cached_property
    def support(self) -> Support:
        return self._support_for(self.best) if self.best else Support.NO_ALTERNATIVE

    @cached_property
    def gaps(self) -> list[Gap]:
        if not self.best:
            return []
        taxes, worth = (self.current.tax, self.best.tax), self.saving
        is_weighed = worth and worth.money and not worth.is_upper_bound
        applies = {
            Gap.ISOLATION_UNKNOWN: self.of_unknown_isolation,
            Gap.PRICE_UNKNOWN: self.best.candidate.lacks_price,
            Gap.PRICE_NOT_WEIGHED: self._costs_more(self.best) and not is_weighed,
            Gap.NO_REAL_COMMANDS: any(each.lifecycle_only for each in taxes),
            Gap.NO_CONTENTION: any(each.contention_not_included for each in taxes),
            Gap.LOWER_BOUNDS: any(each.at_least for each in taxes),
            Gap.FEW_ROUNDS: any(each.has_few_units for each in taxes),
        }
        return [gap for gap, holds in applies.items() if holds]

    @property
    def of_unknown_isolation(self) -> list[Taxed]:
        """Those of the two that leave it open whether the switch would weaken isolation."""
        if not self.best or self.best.result.participant.isolation is Isolation.VIRTUAL_MACHINE:
            return []
        return [each for each in (self.current, self.best) if each.result.participant.isolation is None]

    @cached_property
    def _peers(self) -> list[Taxed]:
        """The others whose times can be compared with those of the backend in use, the lowest tax first."""
        others = (each for each in self.taxes.taxed if each is not self.current)
        return [each for each in others if not unlike(each, self.current)]

    @cached_property
    def _shells(self) -> dict[Taxed, WithShell]:
        return shells_shown(self.current, self._peers, self.taxes.taxed)

    @cached_property
    def saving_between(self) -> Callable[[Taxed | WithShell, Taxed], Saving | None]:
        """Each pair is resampled once."""
        return cache(
            lambda ours, other: saving(ours.candidate, other.candidate, self.taxes.asked, self.fleet)
        )

    def _baseline(self, other: Taxed) -> Candidate:
        """The backend in use, with a resident shell if `other` has one."""
        return (self._shells.get(other) or self.current).candidate

    def _support_for(self, other: Taxed) -> Support:
        """A switch gets no credit for a resident shell."""
        shell = self._shells.get(other)
        saved = self.saving_between(shell or self.current, other)
        if saved is None or saved.share.low is None:
            return Support.TOO_FEW_TRIALS
        if not saved.share.excludes_zero:
            return Support.UNCLEAR
        if saved.share.value < WORTH_SWITCHING:
            if shell and not shell.is_measured:  # losing to a ceiling proves nothing
                return Support.UNCLEAR
            return Support.SLOWER if saved.share.value < 0 else Support.TOO_SMALL
        if self._costs_more(other) and saved.money and (saved.money.low or 0) <= 0:
            return Support.SANDBOXES_COST_MORE
        return Support.SUPPORTED

    def _costs_more(self, other: Taxed) -> bool:
        """Whether a rollout's sandbox does."""
        ours, theirs = (
            each.tax.sandbox_seconds * (each.candidate.sandbox_price or 0) for each in (self.current, other)
        )
        return theirs > ours

    def _share_saved(self, ours: Candidate, theirs: Candidate) -> float:
        saved = saving(ours, theirs, self.taxes.asked, interval=False)
        return saved.share.value if saved else 0
