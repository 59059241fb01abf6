"""One line for each reference backend: what its mechanism buys over the baseline."""

from measurements import units
from measurements.answers import Answer
from measurements.selection.result import Result
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax.savings import saving

BASELINE = "eager"
# In points of tax. A smaller difference would be printed as 0.0.
SMALLEST_POINTS = 0.05

# By driver: what it does, and the kind of start that this is meant to speed up.
MECHANISMS = {
    "dsec-style": ("loads images on demand", "cold"),
    "dsec-style-pool": ("starts sandboxes in advance", "warm"),
    "weenv-style": ("joins separate layers on demand", "cold"),
    "agentenv-style": ("restores a microVM snapshot", "cold"),
}


def mechanism_lines(answer: Answer) -> list[tuple[Result, str]]:
    """Each sentence follows its backend's name."""
    by_cache = {cache: half.taxes for cache, half in answer.halves.items()}
    return [
        (result, f"{does}: {_gain(result, cache, by_cache.get(cache))}.")
        for driver, (does, cache) in MECHANISMS.items()
        for result in answer.taxes.shown
        if result.is_reference and result.participant.driver == driver
    ]


def _gain(result: Result, cache: str, taxes: Taxes | None) -> str:
    if result.participant.facts.emulated_cpu:
        return "its emulated CPU hides any gain"
    each = taxes.named(result.name) if taxes else None
    peers = taxes.comparable_with(each) if taxes and each else []
    baseline = next((other for other in peers if other.result.participant.driver == BASELINE), None)
    if not (each and baseline):
        return f"no {cache} result to compare"
    ours, theirs = (_startup(one, cache) for one in (each, baseline))
    return f"{cache} startup takes {ours} instead of {theirs}, {_change_in_tax(each, baseline)}"


def _startup(each: Taxed, cache: str) -> str:
    summary = each.result.summary
    startup = summary and summary.part(cache).metrics.get("startup")
    return units.duration(startup.median_ms if startup else None)


def _change_in_tax(each: Taxed, baseline: Taxed) -> str:
    points = (each.tax.tax - baseline.tax.tax) * 100
    saved = saving(baseline.candidate, each.candidate, each.tax.profile)
    if abs(points) < SMALLEST_POINTS or not (saved and saved.share.excludes_zero):
        return "with no clear change in tax"
    return f"and the tax is {abs(points):.1f} points {'lower' if points < 0 else 'higher'}"
