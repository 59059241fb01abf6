"""A backend's tax under a profile, with its interval, its parts and what it leaves out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from measurements.statistics.columns import Mask
from measurements.statistics.costs import Costs
from measurements.statistics.intervals import MIN_UNITS, Floats, bootstrap_interval
from measurements.summary import Summary
from measurements.tax.profile import Profile
from measurements.tax.slowest import ModelTime, SlowestRollout

# The slowest of R is decided by the slowest 1/R of the trials, and ten of those begin to show that tail.
TRIALS_PER_ROLLOUT = 10
# Fewer than a comparison takes, since each costs an integral and a page shows one tax a backend.
RESAMPLES = 1000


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


def environment_tax(
    warm: Summary | None, cold: Summary | None, profile: Profile, *, interval: bool = True
) -> Tax | None:
    """None where a series that it needs has no successful trial. Given `cold` alone, every start is cold."""
    mix = _Mix.of(warm, cold, profile)
    if mix is None:
        return None
    rollouts = profile.rollouts
    free = mix.free_iteration_seconds(rollouts)
    weights = mix.weights()
    delay, delay_without_failures = mix.slowest.delay(
        np.array([weights, mix.weights(failures=False)]), rollouts
    )
    tax = _share(delay, free)
    parts = mix.slowest.chances(weights, rollouts) @ mix.parts
    startup_share, exec_share, teardown_share = (tax * parts / (parts.sum() or 1)).tolist()

    low = high = None
    if interval and mix.units >= MIN_UNITS:
        least, most = bootstrap_interval(mix.slowest.delay(mix.resampled_weights(), rollouts), mix.units)
        low, high = min(tax, _share(least, free)), max(tax, _share(most, free))
    summaries = [series.summary for series in mix.series]
    return Tax(
        profile=mix.profile,
        tax=tax,
        low=low,
        high=high,
        startup_share=startup_share,
        exec_share=exec_share,
        teardown_share=teardown_share,
        iteration_seconds=free + float(delay),
        free_iteration_seconds=free,
        sandbox_seconds=mix.model.mean + float(weights @ mix.parts.sum(axis=1)),
        without_failures=_share(delay_without_failures, free),
        trials=sum(summary.trials for summary in summaries),
        failed=sum(summary.failed for summary in summaries),
        at_least_reasons=tuple(_at_least_reasons(mix, profile)),
        lifecycle_only=not all(series.costs.steps for series in mix.series),
        contention_not_included=any(rollouts > summary.case.concurrency for summary in summaries),
    )


def tax_curve(
    warm: Summary | None, cold: Summary | None, profile: Profile, rollouts: Iterable[int]
) -> list[float] | None:
    """The tax alone for each count of rollouts, at little more than the cost of one."""
    mix = _Mix.of(warm, cold, profile)
    if mix is None:
        return None
    weights = mix.weights()
    return [
        _share(float(mix.slowest.delay(weights, each)), mix.free_iteration_seconds(each)) for each in rollouts
    ]


def startup_share_interval(
    warm: Summary | None, cold: Summary | None, profile: Profile
) -> tuple[float, float] | tuple[None, None]:
    """Apart from `environment_tax` because it doubles the work, and only claims need it."""
    mix = _Mix.of(warm, cold, profile)
    if mix is None or mix.units < MIN_UNITS:
        return None, None
    weights, free = mix.resampled_weights(), mix.free_iteration_seconds(profile.rollouts)
    taxes = np.array([_share(delay, free) for delay in mix.slowest.delay(weights, profile.rollouts)])
    parts = mix.slowest.chances(weights, profile.rollouts) @ mix.parts
    totals = parts.sum(axis=1)
    return bootstrap_interval(taxes * parts[:, 0] / np.where(totals > 0, totals, 1), mix.units)


class _Series:
    """The rows of one series as seconds of startup, exec and teardown in a rollout of `turns` turns."""

    def __init__(self, summary: Summary, costs: Costs, share: float, turns: int) -> None:
        self.summary, self.costs, self.share = summary, costs, share
        self.trials = costs.trials_by_row()
        self.failed: Mask = np.zeros(len(self.trials), bool)
        self.failed[list(costs.failed_rows)] = True
        self.parts = np.column_stack([costs.startup_ms, costs.exec_ms, costs.teardown_ms]) / 1000
        if not costs.steps:
            self.parts[~self.failed, 1] *= turns
        self.parts[self.failed] += self._median_success()

    def weigh(self, trials: Floats) -> Floats:
        return np.asarray(self.share * trials / trials.sum(axis=-1, keepdims=True))

    def _median_success(self) -> Floats:
        parts, trials = self.parts[~self.failed], self.trials[~self.failed]
        order = np.argsort(parts.sum(axis=1), kind="stable")
        so_far = trials[order].cumsum()
        middle = np.searchsorted(so_far, [(so_far[-1] + 1) // 2, so_far[-1] // 2 + 1])
        return np.asarray(parts[order[middle]].mean(axis=0))


class _Mix:
    """Warm and cold trials together, weighed by the profile's share of cold starts."""

    def __init__(self, series: list[_Series], profile: Profile) -> None:
        self.series, self.profile = series, profile
        self.parts = np.concatenate([each.parts for each in series])
        self.units = min(each.costs.units for each in series)
        self.model = ModelTime(profile.turns * profile.model_seconds, profile.spread)
        self.slowest = SlowestRollout(self.parts.sum(axis=1), self.model)

    @classmethod
    def of(cls, warm: Summary | None, cold: Summary | None, profile: Profile) -> "_Mix | None":
        has_warm, has_cold = bool(warm and warm.trials), bool(cold and cold.trials)
        cold_share = profile.cold_share if has_warm and has_cold else float(has_cold)
        used = []
        for summary, share in ((warm, 1 - cold_share), (cold, cold_share)):
            if share == 0:
                continue
            if summary is None or summary.costs is None or summary.failed == summary.trials:
                return None
            used.append((summary, summary.costs, share))
        turns = max(costs.steps for _, costs, _ in used) or profile.turns
        applied = profile.model_copy(update={"turns": turns, "cold_share": cold_share})
        return cls([_Series(summary, costs, share, turns) for summary, costs, share in used], applied)

    def free_iteration_seconds(self, rollouts: int) -> float:
        return self.profile.train_seconds + self.model.expected_largest(rollouts)

    def weights(self, failures: bool = True) -> Floats:
        return np.concatenate([each.weigh(each.trials * (failures | ~each.failed)) for each in self.series])

    def resampled_weights(self) -> Floats:
        weights = [
            each.weigh(each.costs.resampled_trials_by_row(RESAMPLES, stream))
            for stream, each in enumerate(self.series)
        ]
        return np.hstack(weights)


def _share(delay: float, free_seconds: float) -> float:
    return float(delay / (free_seconds + delay)) if delay > 0 else 0.0


def _at_least_reasons(mix: _Mix, asked: Profile) -> Iterable[str]:
    trials = sum(series.summary.trials for series in mix.series)
    wanted = TRIALS_PER_ROLLOUT * asked.rollouts
    if asked.rollouts > 1 and trials < wanted:
        yield f"the slowest of {asked.rollouts} rollouts needs {wanted} trials, and there are {trials}"
    if unknown := dict.fromkeys(phase for series in mix.series for phase in series.costs.unknown_phases):
        yield f"{' and '.join(unknown)} not measured in every trial"
    if any(series.costs.unknown_losses for series in mix.series):
        yield "the time that a failure lost is unknown"
    if mix.profile.cold_share < asked.cold_share:
        yield "cold starts were not measured"
