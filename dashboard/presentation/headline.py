"""The sentences that open each page. They claim no more than the ranks do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dashboard.presentation.marks import MARKS, marks_of
from dashboard.presentation.results import Ranking, Result, ranking
from dashboard.presentation.taxes import Taxed, Taxes, costliest
from dashboard.presentation.timings import Timings
from measurements import units
from measurements.samples import Case, Family
from measurements.tax import Tax, environment_tax

MOST_NAMED = 3  # past this, a tie is counted instead of listed

UNLIKE = "These runs had unlike conditions, so they stand side by side and are not ranked together."
# What to say of one named backend with a mark, and of several.
_SAID_OF_MARKS = {
    "reference": (
        "is a reference backend: our own small implementation, not a vendor’s system",
        "are reference backends: our own small implementations, not vendors’ systems",
    ),
    "emulated CPU": ("ran on an emulated CPU",) * 2,
    "uploaded": ("was measured elsewhere and uploaded", "were measured elsewhere and uploaded"),
    "imported": ("was imported from a file", "were imported from a file"),
}


class Headline(NamedTuple):
    title: str
    details: list[str]


def headline(timings: Timings) -> Headline:
    case, metric = timings.case, timings.metric
    if len(timings.rankings) > 1:
        groups = [each for each in timings.rankings if each]
        answers = [
            f"Under the conditions of run {_run_of(each)}: {_answer(each, case, metric)}" for each in groups
        ]
        named = [result for each in groups for result in _named(_without_floor(each, metric), metric)]
        return Headline(UNLIKE, [*answers, *_marks(named)])
    standings = timings.rankings[0]
    sandboxes = _without_floor(standings, metric)
    details = [*_certainty(sandboxes, metric), *_caveats(standings, sandboxes, metric)]
    named = _named(sandboxes, metric)
    ranked = [result for standing, result in sandboxes if standing.rank]
    real = next((each for each in ranked if not _is_reference(each)), None)
    if real and real not in named and _is_reference(ranked[0]):
        details.append(f"The best-placed real sandbox is {real.entry.name}, at {_median(real, metric)}.")
    named += [each for each in (*ranked[:2], real) if each]
    if "cold" in timings.twins:
        twin = next(each for each in timings.twins.values() if each != case)
        others = timings.results.rankings(twin, metric)[0]
        if leaders := _leaders(_without_floor(others, metric)):
            details.append(_answer(others, twin, metric))
            named += leaders
    elif timings.twins:
        details += _variants(timings)
    return Headline(_answer(standings, case, metric), [*_marks(named), *details])


def tax_headline(taxes: Taxes) -> Headline:
    if not taxes.taxed:
        return Headline("No backend has the successful trials that a tax needs.", [])
    if len({each.entry.group for each in taxes.taxed}) > 1:
        return Headline(UNLIKE, [])
    taxed = taxes.comparable_with(taxes.taxed[0])
    sandboxes = [each for each in taxed if not _is_floor(each.warm)] or taxed
    least, most = sandboxes[0], costliest(sandboxes)
    whole = (
        "an iteration" if taxes.profile.rollouts > 1 or taxes.profile.train_seconds else "a rollout’s life"
    )
    title = f"The environment takes {least.text} of {whole} with {least.entry.name}"
    title += "." if least is most else f", and {most.text} with {most.entry.name}."
    details, named = [], [least.warm, most.warm]
    if level := [each.warm for each in sandboxes[1:] if _overlap(least.tax, each.tax)]:
        details.append(f"The interval of {least.entry.name} overlaps with {_names(level)}.")
        named += level if len(level) <= MOST_NAMED else []
    if cold := _if_all_cold(sandboxes):
        ends = [f"{units.percent(tax)} with {each.entry.name}" for each, tax in cold.items()]
        details.append(f"No start is cold here. If all were, it would take {', and '.join(ends)}.")
        named += [each.warm for each in cold]
    return Headline(title, [*_marks(named), *details])


def _overlap(lower: Tax, higher: Tax) -> bool:
    return lower.high is not None and higher.low is not None and higher.low <= lower.high


def _if_all_cold(taxed: list[Taxed]) -> dict[Taxed, float]:
    """The lowest and the costliest. Warm starts alone hide all that it costs to fetch an image."""
    if any(each.tax.profile.cold_share for each in taxed):
        return {}
    found = {each: environment_tax(None, each.cold.summary, each.asked, interval=False) for each in taxed}
    taxes = {each: tax.tax for each, tax in found.items() if tax and not tax.at_least}
    ordered = sorted(taxes, key=taxes.__getitem__)
    return {each: taxes[each] for each in (ordered[0], costliest(ordered))} if ordered else {}


def _answer(everyone: Ranking, case: Case, metric: str) -> str:
    what = _what(case, metric)
    standings = _without_floor(everyone, metric)
    timed = [result for _, result in standings if result.metric(metric)]
    leaders = _leaders(standings)
    if not timed:
        failed = any(result.summary and result.summary.failed for _, result in standings)
        return f"No backend has succeeded in {what}." if failed else f"No backend has a result for {what}."
    if len(timed) == 1:
        return f"{timed[0].entry.name} takes {_median(timed[0], metric)} for {what}."
    if not leaders:
        return f"No backend has enough successful trials to be ranked for {what}."
    first, median = leaders[0].entry.name, _median(leaders[0], metric)
    if sum(standing.rank is not None for standing, _ in standings) == 1:
        return f"{first} takes {median} for {what}, and no other sandbox can be ranked."
    if len(leaders) == 1:
        fastest = "fastest" if standings is everyone else "the fastest sandbox"
        return f"{first} is {fastest} for {what}: {median}."
    return f"{_names(leaders)} share first place for {what}: {median} to {_median(leaders[-1], metric)}."


def _certainty(standings: Ranking, metric: str) -> Iterator[str]:
    ranked = [result for standing, result in standings if standing.rank]
    if len(ranked) < 2:
        return
    best, second = ranked[:2]
    found = second.over(best, metric)
    if found.low is not None:
        interval = units.interval(found.low, found.high, units.ratio)
        yield (
            f"{second.entry.name} takes {units.ratio(found.ratio)} as long as {best.entry.name} "
            f"(95% interval {interval})."
        )


def _variants(timings: Timings) -> Iterator[str]:
    (cheap_name, cheap), (dear_name, dear) = timings.twins.items()
    for result in timings.ordered[:MOST_NAMED]:
        a, b = (timings.results.one(result.entry, case) for case in (dear, cheap))
        if (found := a.over(b, timings.metric)).ratio:
            yield (
                f"For {result.entry.name}, {dear_name} takes {units.ratio(found.ratio)} as long as "
                f"{cheap_name} ({units.interval(found.low, found.high, units.ratio)})."
            )


def _caveats(standings: Ranking, sandboxes: Ranking, metric: str) -> Iterator[str]:
    if sandboxes is not standings:
        floor = next(result for _, result in standings if _is_floor(result) and result.metric(metric))
        yield f"With no isolation at all, {floor.entry.name} takes {_median(floor, metric)}."
    named = _named(sandboxes, metric)
    if limited := [result for result in named if result.summary and result.summary.client_limited]:
        yield f"For {_names(limited)}, our own client began trials late and so shaped the result."
    timed = [standing for standing, result in standings if result.metric(metric)]
    if len(timed) == 1 and timed[0].rank is None:
        yield f"Take it with care: {timed[0].why_unranked}."


def _marks(named: Sequence[Result]) -> Iterator[str]:
    named = list({result.entry: result for result in named}.values())
    for text, (of_one, of_several) in _SAID_OF_MARKS.items():
        if marked := [each for each in named if MARKS[text] in marks_of(each.entry.participant)]:
            yield f"{_names(marked, most=len(marked))} {of_several if marked[1:] else of_one}."


def _without_floor(standings: Ranking, metric: str) -> Ranking:
    """A bare process isolates nothing, so it is no answer to "which sandbox"."""
    sandboxes = [(standing, result) for standing, result in standings if not _is_floor(result)]
    has_floor = any(_is_floor(result) and result.metric(metric) for _, result in standings)
    if not has_floor or not _leaders(ranked := ranking([result for _, result in sandboxes], metric)):
        return standings
    return ranked


def _run_of(standings: Ranking) -> str:
    return standings[0][1].entry.participant.run.short_id


def _is_floor(result: Result) -> bool:
    return result.entry.participant.driver == "process"


def _is_reference(result: Result) -> bool:
    return result.entry.participant.family == Family.REFERENCE


def _named(standings: Ranking, metric: str) -> list[Result]:
    """Those that `_answer` speaks of."""
    return _leaders(standings) or [result for _, result in standings if result.metric(metric)][:1]


def _leaders(standings: Ranking) -> list[Result]:
    return [result for standing, result in standings if standing.rank == 1]


def _median(result: Result, metric: str) -> str:
    found = result.metric(metric)
    return units.duration(found.median_ms if found else None)


def _names(results: Sequence[Result], most: int = MOST_NAMED) -> str:
    if len(results) > most:
        return f"{len(results)} backends"
    *others, last = (result.entry.name for result in results)
    return f"{', '.join(others)} and {last}" if others else last


def _what(case: Case, metric: str) -> str:
    cold = "cold " if case.cache == "cold" else ""
    return {
        "warm": f"warm {metric}",
        "cold": f"cold {metric}",
        "burst": f"{cold}{metric} with {case.concurrency} at once",
        "steady": f"{cold}{metric} at {case.variant or 'a steady rate'}",
        "state": metric,
        "episode": f"a {case.cache} episode’s {metric}",
        "update": f"{metric} when a layer changes",
        "quota": f"{metric} under the {case.variant or 'measured'} quota",
        "boot": f"{metric} by {'a full boot' if case.variant == 'full' else 'restoring a snapshot'}",
    }.get(case.scenario, f"{metric} in {case}")
