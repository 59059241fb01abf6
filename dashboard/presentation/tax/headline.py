"""The sentences that open a table of taxes. They speak of real systems where there are any."""

from collections.abc import Mapping

from dashboard.presentation.tax.tables import overhead_text, tax_text, whole_of
from dashboard.presentation.timings.headline import MOST_NAMED, UNLIKE, Headline, marks_said, names_of
from measurements import units
from measurements.selection.taxes import Taxed, Taxes, costliest, real_sandboxes
from measurements.tax import environment_tax

NO_TAX = "No backend has a successful trial yet, so there is no tax to show."


def tax_headline(taxes: Taxes) -> Headline:
    if not taxes.taxed:
        return Headline(NO_TAX, [])
    others = [each.result for each in taxes.taxed if each not in taxes.comparable_with(taxes.taxed[0])]
    if _is_unranked(taxes):
        return Headline(UNLIKE, [])
    sandboxes = _sandboxes(taxes)
    least, *_ = ends = _ends(sandboxes)
    overheads = ", and ".join(f"{overhead_text(each)} with {each.name}" for each in ends)
    details = [f"Overhead, the part that another backend could save, is {overheads}."]
    named = [each.result for each in ends]
    with_bounds = [each for each in sandboxes[1:] if None not in (least.tax.low, each.tax.low)]
    if level := [each.result for each in with_bounds if not least.tax.is_apart_from(each.tax)]:
        details.append(f"The interval of {least.name} overlaps with that of {names_of(level)}.")
        named += level if len(level) <= MOST_NAMED else []
    if cold := _if_all_cold(sandboxes, taxes):
        shares = [f"{units.share(tax)} with {each.name}" for each, tax in cold.items()]
        details.append(f"This assumes warm images. With cold ones, the tax would be {', and '.join(shares)}.")
        named += [each.result for each in cold]
    if others:
        details.append(
            f"Listed apart, because they were measured under other conditions: {names_of(others)}."
        )
    return Headline(f"The {_takes(taxes)}.", [*marks_said(named), *details])


def warm_and_cold_answer(by_cache: Mapping[str, Taxes]) -> str:
    """One sentence, for a page whose chart has the marks."""
    taxed = {cache: taxes for cache, taxes in by_cache.items() if taxes.taxed}
    if not taxed:
        return NO_TAX
    if any(map(_is_unranked, taxed.values())):
        return UNLIKE
    (cache, first), *others = taxed.items()
    answer = f"With {cache} images, the {_takes(first)}"
    spoken_of = {each.name for each in _sandboxes(first)}
    for _, cold in others:
        if alike := [each for each in cold.comparable_with(cold.taxed[0]) if each.name in spoken_of]:
            most = costliest(alike)
            answer += f"; with cold images, {tax_text(most)} with {most.name}"
    return f"{answer}."


def _is_unranked(taxes: Taxes) -> bool:
    return not taxes.results.is_board and len({each.result.group for each in taxes.taxed}) > 1


def _sandboxes(taxes: Taxes) -> list[Taxed]:
    """Those that a headline may name. One with too few trials for an interval gives way to the others."""
    taxed = taxes.comparable_with(taxes.taxed[0])
    sandboxes = real_sandboxes(taxed) or [each for each in taxed if not each.result.is_floor] or taxed
    return [each for each in sandboxes if each.tax.low is not None] or sandboxes


def _ends(lowest_first: list[Taxed]) -> list[Taxed]:
    return list(dict.fromkeys((lowest_first[0], costliest(lowest_first))))


def _takes(taxes: Taxes) -> str:
    least, *most = _ends(_sandboxes(taxes))
    text = f"environment takes {tax_text(least)} of {whole_of(taxes.asked)} with {least.name}"
    return text + "".join(f", and {tax_text(each)} with {each.name}" for each in most)


def _if_all_cold(taxed: list[Taxed], taxes: Taxes) -> dict[Taxed, float]:
    """The lowest and the costliest. Warm starts alone hide all that it costs to fetch an image."""
    if any(each.tax.profile.cold_share for each in taxed):
        return {}
    found = {each: environment_tax(None, each.cold.summary, taxes.asked, interval=False) for each in taxed}
    shares = {each: tax.tax for each, tax in found.items() if tax and not tax.at_least}
    ordered = sorted(shares, key=shares.__getitem__)
    return {each: shares[each] for each in _ends(ordered)} if ordered else {}
