"""How a tax and a switch's saving move with the inputs that users know least."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from measurements.answers.recommendation import Recommendation
from measurements.samples import Case
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax.estimate import environment_tax, tax_curve
from measurements.tax.profile import Profile
from measurements.tax.savings import Saving, saving

SPREADS = (0, 0.25, 0.5, 1, 2)
COLD_SHARES = (0, 0.1, 0.25, 0.5, 1)
ROLLOUTS = (1, 4, 16, 64, 256, 1024)


class Setting(NamedTuple):
    """It has no intervals."""

    value: float
    is_yours: bool
    current: Taxed
    other: Taxed
    saving: Saving


class Sweep(NamedTuple):
    """The settings of one field of the profile. There are none where it cannot matter or was not measured."""

    field: str
    settings: Sequence[Setting] = ()
    other_case: Case | None = None
    """Where it is not from the switch's own results."""


def by_rollouts(each: Taxed, profile: Profile) -> dict[int, float]:
    """One backend's tax, by the rollouts per step."""
    return tax_curve(each.warm.summary, each.cold.summary, profile, sorted({*ROLLOUTS, profile.rollouts}))


def by_spread(advice: Recommendation) -> Sweep:
    assert advice.best
    if advice.taxes.asked.rollouts == 1:
        return Sweep("spread")  # no rollout waits for another
    return Sweep("spread", _settings(advice, advice.current, advice.best, "spread", SPREADS))


def by_cold_share(advice: Recommendation, with_cold: Taxes) -> Sweep:
    """Where the switch's own results have no cold starts, it is taken from `with_cold`."""
    assert advice.best
    for taxes in (advice.taxes, with_cold):
        current, other = (taxes.named(each.name) for each in (advice.current, advice.best))
        if not (current and other and other in taxes.comparable_with(current)):
            continue
        if _has_both_caches(current) and _has_both_caches(other):
            settings = _settings(advice, current, other, "cold_share", COLD_SHARES)
            return Sweep("cold_share", settings, other_case=None if taxes is advice.taxes else taxes.case)
    return Sweep("cold_share")


def _settings(
    advice: Recommendation, current: Taxed, other: Taxed, field: str, values: Sequence[float]
) -> list[Setting]:
    yours = getattr(advice.taxes.asked, field)
    settings = []
    for value in sorted({*values, yours}):
        profile = advice.taxes.asked.changed(**{field: value})
        ours, theirs = _under(current, profile), _under(other, profile)
        saved = saving(current.candidate, other.candidate, profile, advice.fleet, interval=False)
        if ours and theirs and saved:
            settings.append(Setting(value, value == yours, ours, theirs, saved))
    return settings


def _has_both_caches(each: Taxed) -> bool:
    twins = {"warm": each.warm.summary, "cold": each.cold.summary}
    parts = [summary and summary.part(cache) for cache, summary in twins.items()]
    return all(part and part.trials > part.failed for part in parts)


def _under(each: Taxed, profile: Profile) -> Taxed | None:
    """Only its tax is brought up to date."""
    tax = environment_tax(each.warm.summary, each.cold.summary, profile, interval=False)
    return replace(each, tax=tax) if tax else None
