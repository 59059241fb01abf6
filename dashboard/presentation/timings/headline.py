"""The sentences that open a table of timings. They claim no more than the ranks do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.utils.text import get_text_list

from dashboard.presentation.marks import Mark, Marking, all_marks
from dashboard.presentation.timings.tables import Timings
from measurements import units
from measurements.samples import Case
from measurements.scenarios import TOTAL
from measurements.selection.result import Ranking, Result, ranking
from measurements.selection.results import Results
from measurements.statistics.intervals import MIN_UNITS
from measurements.statistics.ranking import fails_too_often

MOST_NAMED = 3  # past this, a tie is counted instead of listed

UNLIKE = "These runs had different conditions, so they are shown side by side but not ranked together."


class Headline(NamedTuple):
    title: str
    details: list[str]


def headline(timings: Timings) -> Headline:
    case, metric = timings.case, timings.metric
    places, *other_groups = timings.rankings
    is_unlike = other_groups and not timings.results.is_board
    apart = timings.rankings if is_unlike else other_groups
    others = [
        f"Under the conditions of run {each[0][1].run}: {_answer(each, case, metric)}" for each in apart
    ]
    named_elsewhere = [result for each in apart for result in _named(_without_floor(each, metric), metric)]
    if is_unlike:
        return Headline(UNLIKE, [*others, *_marks_said(named_elsewhere, timings.table.marking)])
    sandboxes = _without_floor(places, metric)
    details = [*_certainty(sandboxes, metric), *_caveats(places, sandboxes, metric)]
    named = _named(sandboxes, metric)
    ranked = [result for place, result in sandboxes if place.rank]
    real = next((each for each in ranked if not each.is_reference), None)
    if real and real not in named and ranked[0].is_reference:
        details.append(f"The fastest real sandbox is {real.name}, at {_median(real, metric)}.")
    named += [each for each in (*ranked[:2], real) if each]
    if timings.twins:
        twin = next(each for each in timings.twins.values() if each != case)
        twins = [timings.results.beside(result, twin) for _, result in places]
        of_twins = ranking(max((each.peers for each in twins), key=len), metric)
        if leaders := _leaders(_without_floor(of_twins, metric)):
            details.append(_answer(of_twins, twin, metric))
            named += leaders
    return Headline(
        _answer(places, case, metric),
        [*_marks_said(named + named_elsewhere, timings.table.marking), *details, *others],
    )


def answers(results: Results) -> list[str]:
    """One sentence for each case of a run."""
    every = [Timings(results, case) for case in results.cases]
    named = [
        each for one in every for each in _named(_without_floor(one.rankings[0], one.metric), one.metric)
    ]
    ours = list({each.name: each for each in named if each.is_reference}.values())
    said = dict.fromkeys(_answer(one.rankings[0], one.case, one.metric) for one in every)
    return [_said_of(ours, Mark.REFERENCE), *said] if ours else list(said)


def _answer(everyone: Ranking, case: Case, metric: str) -> str:
    what = _what(case, metric)
    places = _without_floor(everyone, metric)
    timed = [result for _, result in places if result.metric(metric)]
    leaders = _leaders(places)
    if not timed:
        failed = any(result.summary and result.summary.failed for _, result in places)
        return f"No backend has succeeded in {what}." if failed else f"No backend has a result for {what}."
    if len(timed) == 1:
        return f"{timed[0].name} takes {_median(timed[0], metric)} for {what}."
    if not leaders:
        return _why_no_ranks(timed, metric, what)
    first, median = leaders[0].name, _median(leaders[0], metric)
    if sum(place.rank is not None for place, _ in places) == 1:
        return f"{first} takes {median} for {what}, and no other sandbox can be ranked."
    if len(leaders) == 1:
        fastest = "fastest" if places is everyone else "the fastest sandbox"
        return f"{first} is {fastest} for {what}: {median}."
    place = "first place" if places is everyone else "first place among isolated backends"
    return f"{names_of(leaders)} share {place} for {what}: {median} to {_median(leaders[-1], metric)}."


def _why_no_ranks(timed: Sequence[Result], metric: str, what: str) -> str:
    most = max(found.units for result in timed if (found := result.metric(metric)))
    if most >= MIN_UNITS or all(result.summary and fails_too_often(result.summary) for result in timed):
        return f"No backend has enough successful trials to be ranked for {what}."
    unit = timed[0].case.kind.unit
    too_few = f"Ranking needs at least {MIN_UNITS} {unit}s, and no backend has more than {most}"
    if any(result.run.is_active for result in timed):
        return f"{too_few} so far."
    return f"{too_few}. Measure again with {MIN_UNITS} or more trials."


def _certainty(places: Ranking, metric: str) -> Iterator[str]:
    ranked = [result for place, result in places if place.rank]
    if len(ranked) < 2:
        return
    best, second = ranked[:2]
    found = second.over(best, metric)
    if found.low is not None:
        interval = units.interval(found.low, found.high, units.ratio)
        yield (
            f"{second.name} takes {units.ratio(found.ratio)} as long as {best.name} "
            f"(95% interval {interval})."
        )


def _caveats(places: Ranking, sandboxes: Ranking, metric: str) -> Iterator[str]:
    if sandboxes is not places:
        floor = next(result for _, result in places if result.is_floor and result.metric(metric))
        yield f"With no isolation at all, {floor.name} takes {_median(floor, metric)}."
    for leader in _leaders(sandboxes)[:1]:
        for place, result in sandboxes:
            if place.rank is None and 0 < _median_ms(result, metric) < _median_ms(leader, metric):
                median = _median(result, metric)
                yield f"{result.name} has a lower median, {median}, but is not ranked: {place.why_unranked}."
    timed = [place for place, result in places if result.metric(metric)]
    if len(timed) == 1 and timed[0].rank is None:
        yield f"Treat this result with caution: {timed[0].why_unranked}."


def _marks_said(named: Sequence[Result], marking: Marking) -> Iterator[str]:
    """What a sentence that names these must say of them, unless `marking` says it of every row."""
    results = {result.name: result for result in named}.values()
    marks = {result: {each.mark for each in marking.on_row(all_marks(result))} for result in results}
    for mark in Mark:
        if marked := [result for result in results if mark in marks[result]]:
            yield _said_of(marked, mark)


def _said_of(marked: Sequence[Result], mark: Mark) -> str:
    return f"{'Each of ' * (len(marked) > 1)}{names_of(marked, most=len(marked))} {mark.predicate}."


def _without_floor(places: Ranking, metric: str) -> Ranking:
    sandboxes = [(place, result) for place, result in places if not result.is_floor]
    has_floor = any(result.is_floor and result.metric(metric) for _, result in places)
    if not has_floor or not _leaders(ranked := ranking([result for _, result in sandboxes], metric)):
        return places
    return ranked


def _named(places: Ranking, metric: str) -> list[Result]:
    """Those that `_answer` speaks of."""
    return _leaders(places) or [result for _, result in places if result.metric(metric)][:1]


def _leaders(places: Ranking) -> list[Result]:
    return [result for place, result in places if place.rank == 1]


def _median_ms(result: Result, metric: str) -> float:
    found = result.metric(metric)
    return (found.median_ms if found else None) or 0


def _median(result: Result, metric: str) -> str:
    return units.duration(_median_ms(result, metric))


def names_of(results: Sequence[Result], most: int = MOST_NAMED) -> str:
    if len(results) > most:
        return f"{len(results)} backends"
    return get_text_list([result.name for result in results], "and")


def _what(case: Case, metric: str) -> str:
    kind = case.kind
    return kind.phrase.format(
        metric="total time" if metric == TOTAL else metric.replace("_", " "),
        cache=case.cache,
        cold="cold " * (case.cache == "cold"),
        concurrency=case.concurrency,
        variant=kind.modes.get(case.variant, case.variant or "an unnamed setting"),
    ) + (f" ({case.variant})" if case.variant and not kind.has_variants else "")
