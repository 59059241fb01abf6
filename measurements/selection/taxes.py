"""Each backend's tax under one profile. All rows of one table share one basis."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from measurements.models import Series
from measurements.samples import Case, Section
from measurements.selection.cases import Selection, warm_and_cold
from measurements.selection.likeness import LINK, differences
from measurements.selection.result import Result
from measurements.selection.results import Results
from measurements.statistics.ranking import MAX_FAILURE_RATE
from measurements.tax.estimate import Tax, environment_tax
from measurements.tax.overhead import Overhead, overhead_of
from measurements.tax.profile import Profile
from measurements.tax.savings import Candidate
from measurements.tax.work import Work, lowest_work

PARTS = ("startup", "command overhead", "teardown", "own work")


@dataclass(frozen=True, eq=False)
class Taxed:
    """One backend's tax."""

    result: Result
    """In the table's case."""
    warm: Result
    cold: Result
    tax: Tax
    overhead: Overhead

    @property
    def sources(self) -> list[Result]:
        """Those whose trials count."""
        share = self.tax.profile.cold_share
        weighed = ((self.warm, 1 - share), (self.cold, share))
        return list(dict.fromkeys(each for each, weight in weighed if weight))

    @property
    def series(self) -> list[Series]:
        return [each.series for each in self.sources if each.series]

    @property
    def parts(self) -> dict[str, float]:
        """The shares that add up to the tax."""
        tax = self.tax
        work = min(self.overhead.work_share, tax.exec_share)
        shares = (tax.startup_share, tax.exec_share - work, tax.teardown_share, work)
        return dict(zip(PARTS, shares, strict=True))

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def fails_too_often(self) -> bool:
        return self.tax.failed > MAX_FAILURE_RATE * self.tax.trials

    @property
    def candidate(self) -> Candidate:
        participant = self.result.participant
        is_elsewhere = participant.facts.remote or participant.run.section is Section.ELSEWHERE
        return Candidate(self.warm.summary, self.cold.summary, participant.sandbox_price, is_elsewhere)


class Entry(NamedTuple):
    """A backend's result, with the table that has it."""

    taxes: "Taxes"
    result: Result

    @property
    def taxed(self) -> Taxed | None:
        return self.taxes.of(self.result)


class Taxes:
    def __init__(self, results: Results, case: Case, profile: Profile, only: Collection[str] = ()) -> None:
        """Making one loads every summary that it needs. All that is slow waits for `taxed`."""
        self.results, self.case, self.asked = results, case, profile
        self.cases = warm_and_cold(case)
        results.load(self.cases)
        self._could_be_fastest = results.unnarrowed.of(self.cases[0])
        self.shown = [each for each in results.of(case) if not only or each.name in only]
        self._works: dict[tuple[str, ...], Work | None] = {}

    @cached_property
    def taxed(self) -> list[Taxed]:
        """Lowest first, group by group."""
        found = filter(None, map(self._taxed, self.shown))
        return sorted(
            found, key=lambda each: (self._likeness(each), each.tax.tax, each.tax.iteration_seconds)
        )

    @cached_property
    def groups(self) -> list[list[Taxed]]:
        """Only the backends of one group can be ranked or compared. The first is the one to speak of."""
        return [list(group) for _, group in groupby(self.taxed, self._likeness)]

    @cached_property
    def untaxed(self) -> dict[Result, str]:
        """With the reason."""
        taxed = {each.result for each in self.taxed}
        return {each: self._why_none(each) for each in self.shown if each not in taxed}

    @property
    def profile(self) -> Profile:
        """As it was applied, where that is the same for all."""
        applied = {each.tax.profile for each in self.taxed}
        return applied.pop() if len(applied) == 1 else self.asked

    @cached_property
    def of_the_rest(self) -> "Taxes | None":
        """Where real commands are the basis, a table of the lifecycle for the backends that ran none."""
        lacking = [each.name for each in self.shown if not each.summary]
        if not (self.case.has_real_commands and lacking):
            return None
        cache = "cold" if self.case.cold_share == 1 else self.case.cache
        cases = (self.case.changed(lifecycle_only=True), Case(Selection(cache=cache).implied_scenario, cache))
        measured = {
            case: [each.name for each in self.results.of(case) if each.summary and each.name in lacking]
            for case in cases
        }
        case = max(cases, key=lambda case: len(measured[case]))
        return Taxes(self.results, case, self.asked, measured[case]) if measured[case] else None

    def with_rest(self) -> list["Taxes"]:
        return [self, *filter(None, [self.of_the_rest])]

    def of(self, result: Result) -> Taxed | None:
        return next((each for each in self.taxed if each.result is result), None)

    def work_series(self, one: Taxed) -> list[Series]:
        """Those that its task's own work is taken from."""
        names = one.overhead.work.backends if one.overhead.work else []
        return [each.series for each in self._could_be_fastest if each.name in names and each.series]

    def named(self, name: str) -> Taxed | None:
        return next((each for each in self.taxed if each.name == name), None)

    def group_of(self, result: Result) -> int:
        """One with no tax belongs with those under its conditions."""
        each = self.of(result)
        peers = (each in group if each else group[0].result.group == result.group for group in self.groups)
        return next((number for number, is_in in enumerate(peers) if is_in), len(self.groups))

    def in_order(self) -> list[Result]:
        """As a table lists them: group by group, the lowest tax first, and then those with none."""
        return sorted([*(each.result for each in self.taxed), *self.untaxed], key=self.group_of)

    def for_everyone(self) -> dict[str, Entry]:
        """By name, from this table or from that of the rest."""
        return {each.name: Entry(taxes, each) for taxes in self.with_rest() for each in taxes.in_order()}

    def comparable_with(self, one: Taxed) -> list[Taxed]:
        """Its group, itself among them."""
        return next(group for group in self.groups if one in group)

    def _likeness(self, each: Taxed) -> tuple[bool, int, float]:
        """One that lacks a kind of start is set apart, or what it lacks would count as a saving."""
        applied = each.tax.profile.cold_share
        return applied != self.asked.cold_share, each.result.group, applied

    def _taxed(self, result: Result) -> Taxed | None:
        # The twin alone would give a tax too, but not of the case that was asked for.
        if result.why_none():
            return None
        warm, cold = (self.results.beside(result, case) for case in self.cases)
        tax = environment_tax(warm.summary, cold.summary, self.asked)
        overhead = overhead_of(warm.summary, cold.summary, self.asked, self._work(result))
        return Taxed(result, warm, cold, tax, overhead) if tax and overhead else None

    def _why_none(self, result: Result) -> str:
        twins = (self.results.beside(result, case) for case in self.cases)
        reasons = (f"in {twin.case}, {twin.why_none()}" for twin in twins if twin.why_none())
        return result.why_none() or next(reasons, "no trial was timed")

    def _work(self, result: Result) -> Work | None:
        """From the whole board, so that narrowing a table changes no figure in it."""
        peers = {
            each.name: each.summary
            for each in self._could_be_fastest
            if each.summary and _ran_the_same_work(each, result)
        }
        if (key := tuple(peers)) not in self._works:
            self._works[key] = lowest_work(peers)
        return self._works[key]


def side_by_side(columns: Sequence[Taxes]) -> list[list[Entry]]:
    """A row for each backend. A row never mixes real commands with trivial ones."""
    own = [{each.name: Entry(taxes, each) for each in taxes.shown} for taxes in columns]
    everyone = [taxes.for_everyone() for taxes in columns]
    has_own = {each.name for taxes in columns for each in taxes.taxed}
    names = next(iter(everyone), ())
    return [[column[name] for column in (own if name in has_own else everyone)] for name in names]


def real_sandboxes(taxed: Sequence[Taxed]) -> list[Taxed]:
    """Those that somebody could deploy."""
    return [each for each in taxed if not (each.result.is_reference or each.result.is_floor)]


def costliest(lowest_first: Sequence[Taxed]) -> Taxed:
    """Nobody trains on an emulated CPU, so one is passed over where that leaves two to compare."""
    native = [each for each in lowest_first if not each.result.participant.facts.emulated_cpu]
    return (native if native[1:] else lowest_first)[-1]


def _ran_the_same_work(a: Result, b: Result) -> bool:
    """The link does not matter to a warm command. One that exits otherwise did something else."""
    return (
        a.participant.facts.own_image == b.participant.facts.own_image
        and differences(a.participant, b.participant, a.case.scenario).keys() <= {LINK}
        and a.exits_like(b)
    )
