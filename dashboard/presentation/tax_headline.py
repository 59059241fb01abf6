"""The sentences that open a table of taxes."""

from dashboard.presentation.headline import MOST_NAMED, UNLIKE, Headline, is_floor, marks_said, names_of
from dashboard.presentation.taxes import overhead_text, tax_text
from measurements import units
from measurements.selection.taxes import Taxed, Taxes, costliest
from measurements.tax import Tax, environment_tax


def tax_headline(taxes: Taxes) -> Headline:
    if not taxes.taxed:
        return Headline("No backend has the successful trials that a tax needs.", [])
    taxed = taxes.comparable_with(taxes.taxed[0])
    others = [each.result for each in taxes.taxed if each not in taxed]
    if others and not taxes.results.is_board:
        return Headline(UNLIKE, [])
    sandboxes = [each for each in taxed if not is_floor(each.result)] or taxed
    least, most = sandboxes[0], costliest(sandboxes)
    ends = list(dict.fromkeys((least, most)))
    whole = "an iteration" if taxes.asked.rollouts > 1 or taxes.asked.train_seconds else "a rollout’s life"
    title = f"The environment takes {tax_text(least)} of {whole} with {least.result.name}"
    title += "." if least is most else f", and {tax_text(most)} with {most.result.name}."
    overheads = ", and ".join(f"{overhead_text(each)} with {each.result.name}" for each in ends)
    details = [f"Overhead, the part that another backend could save, is {overheads}."]
    named = [each.result for each in ends]
    if level := [each.result for each in sandboxes[1:] if _overlap(least.tax, each.tax)]:
        details.append(f"The interval of {least.result.name} overlaps with that of {names_of(level)}.")
        named += level if len(level) <= MOST_NAMED else []
    if cold := _if_all_cold(sandboxes, taxes):
        shares = [f"{units.percent(tax)} with {each.result.name}" for each, tax in cold.items()]
        details.append(f"No start is cold here. If all were, it would take {', and '.join(shares)}.")
        named += [each.result for each in cold]
    if others:
        details.append(f"Listed apart, because of other conditions: {names_of(others)}.")
    return Headline(title, [*marks_said(named), *details])


def _overlap(lower: Tax, higher: Tax) -> bool:
    return lower.high is not None and higher.low is not None and higher.low <= lower.high


def _if_all_cold(taxed: list[Taxed], taxes: Taxes) -> dict[Taxed, float]:
    """The lowest and the costliest. Warm starts alone hide all that it costs to fetch an image."""
    if any(each.tax.profile.cold_share for each in taxed):
        return {}
    found = {each: environment_tax(None, each.cold.summary, taxes.asked, interval=False) for each in taxed}
    shares = {each: tax.tax for each, tax in found.items() if tax and not tax.at_least}
    ordered = sorted(shares, key=shares.__getitem__)
    return {each: shares[each] for each in (ordered[0], costliest(ordered))} if ordered else {}
