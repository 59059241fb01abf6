"""A backend's tax under a profile, with its interval, its parts and what it leaves out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measurements.statistics.intervals import MIN_UNITS, bootstrap_interval
from measurements.summary import Summary
from measurements.tax.mix import Mix, Shares
from measurements.tax.profile import Profile

# The slowest of R is decided by the slowest 1/R of the trials, and ten of those begin to show that tail.
TRIALS_PER_ROLLOUT = 10
# Six units miss a fast hump of 30% in one run of eight, and resampling cannot draw what was never seen.
FEW_UNITS = 10
CHANCE_OF_UNSEEN = 0.08


@dataclass(frozen=True)
class Tax:
    """Shares are fractions of the iteration. Those of the three phases add up to `tax`."""

    profile: Profile
    """As applied: an episode brings its own turns, and the cold share is of the starts that were measured."""
    tax: float
    low: float | None
    high: float | None
    startup_share: float
    exec_share: float
    teardown_share: float
    iteration_seconds: float
    free_iteration_seconds: float
    """The same iteration with a free environment."""
    sandbox_seconds: float
    """A rollout's mean life, model time included, which decides how many sandboxes are in flight."""
    without_failures: float
    trials: int
    failed: int
    at_least_reasons: tuple[str, ...]
    lifecycle_only: bool
    contention_not_included: bool
    unknown_phases: tuple[str, ...]
    """Those that some successful trial lacks."""

    @property
    def phase_shares(self) -> dict[str, float | None]:
        """None for a phase that was never measured, which is not the same as free."""
        shares = {"startup": self.startup_share, "exec": self.exec_share, "teardown": self.teardown_share}
        return {
            phase: None if phase in self.unknown_phases and not share else share
            for phase, share in shares.items()
        }

    @property
    def at_least(self) -> bool:
        return bool(self.at_least_reasons)

    @property
    def caveats(self) -> list[str]:
        caveats = [f"at least: {reason}" for reason in self.at_least_reasons]
        if self.lifecycle_only:
            caveats.append("lifecycle only")
        if self.contention_not_included:
            caveats.append("contention not included")
        return caveats


@dataclass(frozen=True)
class _Evidence:
    """The series that a profile draws on, and the profile as it applies to them."""

    summaries: list[Summary]
    shares: Shares
    profile: Profile

    @property
    def units(self) -> int:
        return min(costs.units for costs, _ in self.shares)

    @property
    def unknown_phases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(phase for costs, _ in self.shares for phase in costs.unknown_phases))

    @property
    def trials(self) -> int:
        return sum(summary.trials for summary in self.summaries)


def environment_tax(
    warm: Summary | None, cold: Summary | None, profile: Profile, *, interval: bool = True
) -> Tax | None:
    """None where a series that it needs has no successful trial. Given `cold` alone, every start is cold."""
    evidence = _gather(warm, cold, profile)
    if evidence is None:
        return None
    mix, rollouts = _mix(evidence.shares, evidence.profile), profile.rollouts
    free, weights = mix.free_iteration_seconds(rollouts), mix.weights()
    delay = float(mix.slowest.delay(weights, rollouts))
    tax = _share(delay, free)
    parts = mix.slowest.chances(weights, rollouts) @ mix.parts
    startup_share, exec_share, teardown_share = (parts / (parts.sum() or 1) * tax).tolist()

    low = high = None
    if interval and evidence.units >= MIN_UNITS:
        least, most = _delay_interval(evidence.shares, evidence.profile, evidence.units)
        low, high = (
            _share(min(least, delay * _share_seen(evidence.units)), free),
            max(tax, _share(most, free)),
        )
    return Tax(
        profile=evidence.profile,
        tax=tax,
        low=low,
        high=high,
        startup_share=startup_share,
        exec_share=exec_share,
        teardown_share=teardown_share,
        iteration_seconds=free + delay,
        free_iteration_seconds=free,
        sandbox_seconds=mix.model.mean + float(weights @ mix.parts.sum(axis=1)),
        without_failures=_share(float(mix.slowest.delay(mix.weights_without_failures(), rollouts)), free),
        trials=evidence.trials,
        failed=sum(summary.failed for summary in evidence.summaries),
        at_least_reasons=tuple(_at_least_reasons(evidence, profile)),
        lifecycle_only=not all(costs.steps for costs, _ in evidence.shares),
        contention_not_included=any(rollouts > summary.case.concurrency for summary in evidence.summaries),
        unknown_phases=evidence.unknown_phases,
    )


def tax_curve(
    warm: Summary | None, cold: Summary | None, profile: Profile, rollouts: Iterable[int]
) -> list[float] | None:
    """The tax alone for each count of rollouts, at little more than the cost of one."""
    evidence = _gather(warm, cold, profile)
    if evidence is None:
        return None
    mix = _mix(evidence.shares, evidence.profile)
    weights = mix.weights()
    return [
        _share(float(mix.slowest.delay(weights, each)), mix.free_iteration_seconds(each)) for each in rollouts
    ]


def startup_share_interval(
    warm: Summary | None, cold: Summary | None, profile: Profile
) -> tuple[float, float] | tuple[None, None]:
    """Apart from `environment_tax` because it doubles the work, and only claims need it."""
    evidence = _gather(warm, cold, profile)
    if evidence is None or evidence.units < MIN_UNITS:
        return None, None
    mix = _mix(evidence.shares, evidence.profile)
    weights, free = mix.resampled_weights(), mix.free_iteration_seconds(profile.rollouts)
    taxes = np.array([_share(delay, free) for delay in mix.slowest.delay(weights, profile.rollouts)])
    parts = mix.slowest.chances(weights, profile.rollouts) @ mix.parts
    totals = parts.sum(axis=1)
    return bootstrap_interval(taxes * parts[:, 0] / np.where(totals > 0, totals, 1), evidence.units)


def _gather(warm: Summary | None, cold: Summary | None, profile: Profile) -> _Evidence | None:
    has_warm, has_cold = bool(warm and warm.trials), bool(cold and cold.trials)
    cold_share = profile.cold_share if has_warm and has_cold else float(has_cold)
    summaries, shares = [], []
    for summary, share in ((warm, 1 - cold_share), (cold, cold_share)):
        if share == 0:
            continue
        if summary is None or summary.costs is None or summary.failed == summary.trials:
            return None
        summaries.append(summary)
        shares.append((summary.costs, share))
    turns = max(costs.steps for costs, _ in shares) or profile.turns
    applied = profile.model_copy(update={"turns": turns, "cold_share": cold_share})
    return _Evidence(summaries, tuple(shares), applied)


def _mix(shares: Shares, profile: Profile) -> Mix:
    """One serves every count of rollouts."""
    return _kept_mix(shares, profile.model_copy(update={"rollouts": 1}))


# A page asks each backend's for its tax, its interval and its curve. One may hold a few megabytes.
_kept_mix = lru_cache(maxsize=16)(Mix)


# Most of a tax's work is here, and most visitors ask for the same few.
@lru_cache(maxsize=128)
def _delay_interval(shares: Shares, profile: Profile, units: int) -> tuple[float, float]:
    mix = _mix(shares, profile)
    return bootstrap_interval(mix.slowest.delay(mix.resampled_weights(), profile.rollouts), units)


def _share_seen(units: int) -> float:
    """The least share of all trials that so few units stand for. The lower bound takes the rest as free."""
    return float(CHANCE_OF_UNSEEN ** (1 / units)) if units < FEW_UNITS else 1.0


def _share(delay: float, free_seconds: float) -> float:
    return delay / (free_seconds + delay) if delay > 0 else 0.0


def _at_least_reasons(evidence: _Evidence, asked: Profile) -> Iterable[str]:
    wanted = TRIALS_PER_ROLLOUT * asked.rollouts
    if asked.rollouts > 1 and evidence.trials < wanted:
        yield f"the slowest of {asked.rollouts} rollouts needs {wanted} trials, not {evidence.trials}"
    if unknown := evidence.unknown_phases:
        yield f"{' and '.join(unknown)} not measured in every trial"
    if any(costs.unknown_losses for costs, _ in evidence.shares):
        yield "the time that a failure lost is unknown"
    if evidence.profile.cold_share < asked.cold_share:
        yield "cold starts were not measured"
