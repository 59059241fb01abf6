"""The series that a profile draws on, and the figures that the tax, overhead and savings share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from measurements.statistics.intervals import MIN_UNITS, Floats
from measurements.statistics.summary import Summary
from measurements.tax.mix import Mix, Shares
from measurements.tax.profile import Profile


class Figures:
    """Of the trials as measured, or with a row for each resample. Only the small results are kept."""

    def __init__(self, shares: Shares, profile: Profile, weigh: Callable[[Mix], Floats]) -> None:
        self._shares, self._profile, self._weigh = shares, profile, weigh
        mix = _mix(shares, profile)
        weights = weigh(mix)
        self.delay = mix.slowest.delay(weights, profile.rollouts)
        """The seconds that the environment adds to an iteration."""
        self.parts: Floats = weights @ mix.parts
        """A mean rollout's seconds in each part."""

    @cached_property
    def fractions(self) -> Floats:
        """Each part's fraction of the delay. It costs as much again, and few callers need it resampled."""
        mix = _mix(self._shares, self._profile)
        return mix.fractions(self._weigh(mix), self._profile.rollouts)


@dataclass(frozen=True)
class Evidence:
    summaries: list[Summary]
    shares: Shares
    profile: Profile
    """As it applies to these series."""

    @cached_property
    def mix(self) -> Mix:
        return _mix(self.shares, self.profile)

    @property
    def measured(self) -> Figures:
        return _kept_figures(self.shares, self.profile, Mix.weights)

    @property
    def resampled(self) -> Figures:
        return _kept_figures(self.shares, self.profile, Mix.resampled_weights)

    @property
    def free_seconds(self) -> float:
        return self.mix.free_iteration_seconds(self.profile.rollouts)

    @property
    def commands(self) -> float:
        """In a rollout."""
        return sum(share * self.profile.commands(costs) for costs, share in self.shares)

    @property
    def units(self) -> int:
        return min(costs.units for costs, _ in self.shares)

    @property
    def has_bounds(self) -> bool:
        return self.units >= MIN_UNITS

    @property
    def unknown_phases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(phase for costs, _ in self.shares for phase in costs.unknown_phases))

    @property
    def lifecycle_only(self) -> bool:
        return not all(
            summary.case.has_real_commands and (costs.steps or costs.verify_ms)
            for summary, (costs, _) in zip(self.summaries, self.shares, strict=True)
        )

    @property
    def trials(self) -> int:
        """Without those that succeeded after a failed warm-up, whose times are not used."""
        return sum(int(costs.trials_by_row().sum()) for costs, _ in self.shares)


def gather(warm: Summary | None, cold: Summary | None, profile: Profile) -> Evidence | None:
    """None where a series that the profile needs has no successful trial."""
    warm, cold = warm and warm.part("warm"), cold and cold.part("cold")
    has_warm, has_cold = bool(warm and warm.trials), bool(cold and cold.trials)
    cold_share = profile.cold_share if has_warm and has_cold else float(has_cold)
    summaries, shares = [], []
    for summary, share in ((warm, 1 - cold_share), (cold, cold_share)):
        if share == 0:
            continue
        if summary is None or not (costs := summary.costs) or not costs.has_success:
            return None
        summaries.append(summary)
        shares.append((costs, share))
    return Evidence(summaries, tuple(shares), profile.model_copy(update={"cold_share": cold_share}))


def share_of(delay: float, free_seconds: float) -> float:
    return delay / (free_seconds + delay) if delay > 0 else 0.0


def _mix(shares: Shares, profile: Profile) -> Mix:
    """One serves every count of rollouts."""
    return _kept_mix(shares, profile.model_copy(update={"rollouts": 1}))


# A page asks each backend's for its tax, its interval and its curve. One may hold a few megabytes.
_kept_mix = lru_cache(maxsize=16)(Mix)
# Most of a tax's work is here, and most visitors ask for the same few. One holds up to 72 kB.
_kept_figures = lru_cache(maxsize=128)(Figures)
