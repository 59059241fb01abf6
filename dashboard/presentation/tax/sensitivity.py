"""How a saving moves with the inputs that users know least."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dashboard.presentation.exhibit import Cell
from dashboard.presentation.tax.savings import saved_cell
from dashboard.presentation.tax.tables import tax_cell, tax_text
from measurements import units
from measurements.selection.switching import Switch
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax import Fleet, Profile, environment_tax, saving, time_saved

SPREADS = (0, 0.25, 0.5, 1, 2)
COLD_SHARES = (0, 0.1, 0.25, 0.5, 1)


class Setting(NamedTuple):
    label: str
    is_yours: bool
    cells: list[Cell]
    share_saved: float


class Sweep(NamedTuple):
    """One input's settings, or the reason that there are none. templates/tax/sensitivity.html shows it."""

    title: str
    input: str
    headings: Sequence[str] = ()
    settings: Sequence[Setting] = ()
    why_none: str = ""

    def rows(self) -> list[tuple[Setting, str]]:
        """Each with the length of its bar, as a fraction of the longest."""
        longest = max(abs(each.share_saved) for each in self.settings) or 1
        return [(each, f"{abs(each.share_saved) / longest:.3f}") for each in self.settings]


def by_spread(switch: Switch) -> Sweep:
    sweep = Sweep("If model times vary more or less", "spread")
    if switch.taxes.asked.rollouts == 1:
        return sweep._replace(
            why_none="The spread makes no difference, because no rollout waits for another."
        )
    assert switch.best
    return _filled(sweep, switch, (switch.current, switch.best), "spread", SPREADS, "{:g}".format)


def by_cold_share(switch: Switch, with_cold: Taxes) -> Sweep:
    """Where the switch's own basis has no cold starts, it is taken from `with_cold`, and says so."""
    assert switch.best
    sweep = Sweep("If more or fewer images are cold", "cold starts")
    for taxes in (switch.taxes, with_cold):
        current, other = (taxes.in_use(each.name) for each in (switch.current, switch.best))
        if not (current and other and other in taxes.comparable_with(current)):
            continue
        if _has_both_caches(current) and _has_both_caches(other):
            if taxes is not switch.taxes:
                sweep = sweep._replace(title=f"{sweep.title}, from the results of {taxes.case}")
            return _filled(sweep, switch, (current, other), "cold_share", COLD_SHARES, _percent)
    return sweep._replace(
        why_none=f"This requires warm and cold results of both {switch.current.name} and {switch.best.name}."
    )


def _percent(share: float) -> str:
    return f"{share * 100:g}%"


def _filled(
    sweep: Sweep,
    switch: Switch,
    pair: tuple[Taxed, Taxed],
    name: str,
    values: Sequence[float],
    label: Callable[[float], str],
) -> Sweep:
    profile, fleet = switch.taxes.asked, switch.fleet
    yours = getattr(profile, name)
    settings = [
        Setting(label(value), value == yours, *found)
        for value in sorted({*values, yours})
        if (found := _figures(*pair, profile.changed(**{name: value}), fleet))
    ]
    headings = [*(f"tax with {each.name}" for each in pair), "time saved"]
    if fleet and profile.rollouts > 1:
        headings.append("GPU hours per day" if fleet.price is None else "money per day")
    return sweep._replace(headings=headings, settings=settings)


def _has_both_caches(each: Taxed) -> bool:
    twins = {"warm": each.warm.summary, "cold": each.cold.summary}
    parts = [summary and summary.part(cache) for cache, summary in twins.items()]
    return all(part and part.trials > part.failed for part in parts)


def _figures(
    current: Taxed, other: Taxed, profile: Profile, fleet: Fleet | None
) -> tuple[list[Cell], float] | None:
    ours, theirs = _under(current, profile), _under(other, profile)
    saved = time_saved(current.candidate, other.candidate, profile, interval=False)
    if not (ours and theirs and saved):
        return None
    share = saved.share.value
    cells = [tax_cell(each, tax_text(each)) for each in (ours, theirs)]
    cells.append(saved_cell(ours, theirs, share, units.signed_share(share)))
    if worth := fleet and saving(current.candidate, other.candidate, profile, fleet, interval=False):
        amount = (worth.money or worth.gpu_hours).value
        cells.append(saved_cell(ours, theirs, amount, units.amount(amount)))
    return cells, share


def _under(each: Taxed, profile: Profile) -> Taxed | None:
    """Only its tax is brought up to date."""
    tax = environment_tax(each.warm.summary, each.cold.summary, profile, interval=False)
    return replace(each, tax=tax) if tax else None
