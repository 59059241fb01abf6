"""Each backend's tax under one profile."""

from dataclasses import dataclass
from functools import cached_property

from dashboard.charts.dots import Dot, dot_chart
from dashboard.charts.figure import Figure, Subject, share_axis
from dashboard.charts.iteration import iteration_chart, level_with_bars
from dashboard.charts.lines import curve_chart
from dashboard.presentation.exhibit import Cell, Exhibit, Panel, Row, Table
from dashboard.presentation.results import Entry, Result, Results
from measurements import units
from measurements.samples import Case
from measurements.selection import warm_and_cold
from measurements.statistics.ranking import MAX_FAILURE_RATE
from measurements.tax import Profile, Tax, environment_tax, tax_curve

# The scenarios whose trials are a rollout's whole life, the most lifelike first.
TAXED_SCENARIOS = ("episode", "warm", "cold", "burst", "steady")
CURVE_ROLLOUTS = (1, 4, 16, 64, 256, 1024)


def bases_of(results: Results) -> list[Case]:
    """What a tax can rest on, each by its warm case. A page that is not told otherwise takes the first."""
    cases = [warm_and_cold(case)[0] for case in results.measured_cases if case.scenario in TAXED_SCENARIOS]
    return sorted(dict.fromkeys(cases), key=lambda case: TAXED_SCENARIOS.index(case.scenario))


@dataclass(frozen=True, eq=False)
class Taxed:
    entry: Entry
    warm: Result
    cold: Result
    tax: Tax
    stands_in: bool
    """It has no episode where others do, so its tax is of the lifecycle and is kept apart from theirs."""
    asked: Profile

    @property
    def flags(self) -> list[str]:
        flags = ["lifecycle only"] if self.stands_in else []
        if (applied := self.tax.profile.cold_share) != self.asked.cold_share:
            flags.append("cold starts only" if applied else "warm starts only")
        if self.tax.failed > MAX_FAILURE_RATE * self.tax.trials:
            flags.append(f"{units.percent(self.tax.failed / self.tax.trials)} failed")
        return flags

    @property
    def subject(self) -> Subject:
        return self.entry.subject.flagged(self.flags)

    @property
    def text(self) -> str:
        return f"{'at least ' if self.tax.at_least else ''}{units.percent(self.tax.tax)}"

    def cell(self, text: str, detail: str = "", tone: str = "") -> Cell:
        main = self.cold if self.tax.profile.cold_share > 0.5 else self.warm
        return Cell(text, detail, main.series, tone=tone)


def costliest(lowest_first: list[Taxed]) -> Taxed:
    """Nobody trains on an emulated CPU, so one is passed over where that leaves two to compare."""
    native = [each for each in lowest_first if not each.entry.participant.facts.emulated_cpu]
    return (native if native[1:] else lowest_first)[-1]


class Taxes:
    def __init__(self, results: Results, profile: Profile, basis: Case, stand_in: Case | None = None) -> None:
        """`stand_in` serves the backends that have no trial in `basis`."""
        self.results, self.profile, self.basis = results, profile, basis
        results.load(warm_and_cold(basis))
        self._sources = {entry: self._twins(entry, basis) for entry in results.entries}
        self._standing_in = set()
        for entry, twins in self._sources.items():
            if stand_in and not _has_trials(twins) and _has_trials(others := self._twins(entry, stand_in)):
                self._sources[entry] = others
                self._standing_in.add(entry)
        self.cases = [
            *warm_and_cold(basis),
            *(warm_and_cold(stand_in) if stand_in and self._standing_in else ()),
        ]

    @classmethod
    def usual(cls, results: Results, profile: Profile) -> "Taxes | None":
        """From `episode` where there is one, and else from the lifecycle."""
        bases = bases_of(results)
        if not bases:
            return None
        stand_in = next((case for case in bases if case.scenario == "warm"), None)
        return cls(results, profile, bases[0], stand_in if bases[0].scenario == "episode" else None)

    @cached_property
    def taxed(self) -> list[Taxed]:
        """Lowest first, among those that can be held against each other."""
        found = [
            Taxed(entry, warm, cold, tax, entry in self._standing_in, self.profile)
            for entry, (warm, cold) in self._sources.items()
            if (tax := environment_tax(warm.summary, cold.summary, self.profile))
        ]
        return sorted(found, key=lambda each: (each.entry.group, each.stands_in, each.tax.tax))

    def comparable_with(self, one: Taxed) -> list[Taxed]:
        """Those under the same conditions and scenario, itself among them."""
        kind = one.entry.group, one.stands_in
        return [each for each in self.taxed if (each.entry.group, each.stands_in) == kind]

    @cached_property
    def episode_turns(self) -> int:
        """The steps of the episode that was measured, which replace the profile's turns. 0 without one."""
        summaries = [result.summary for twins in self._sources.values() for result in twins]
        return max((each.costs.steps for each in summaries if each and each.costs), default=0)

    @property
    def stated_profile(self) -> str:
        """The profile as it is applied."""
        has_warm = self.basis in self.results.measured_cases
        applied = {"turns": self.episode_turns or self.profile.turns}
        text = str(self.profile.model_copy(update=applied | ({} if has_warm else {"cold_share": 1})))
        return f"{text}; {self.profile.turns} turns where it is lifecycle only" if self._standing_in else text

    def caveats(self) -> list[tuple[str, list[str]]]:
        """Each caveat, with the names that it holds for, or none where it holds for all."""
        holders: dict[str, list[str]] = {}
        for each in self.taxed:
            for caveat in each.tax.caveats:
                holders.setdefault(caveat, []).append(each.entry.name)
        return [(caveat, [] if len(names) == len(self.taxed) else names) for caveat, names in holders.items()]

    def overview(self) -> Exhibit:
        return Exhibit([Panel("", self._dots())] if self.taxed else [], self._table())

    def iteration(self) -> Exhibit:
        if not self.taxed:
            return self.overview()
        bars = iteration_chart([(each.subject, each.tax) for each in self.taxed])
        panels = [
            Panel("Shares of an iteration, and its length", bars),
            Panel("The tax", level_with_bars(self._dots())),
        ]
        return Exhibit(panels, self._table())

    def against_rollouts(self) -> Exhibit | None:
        if not self.taxed:
            return None
        counts = sorted({*CURVE_ROLLOUTS, self.profile.rollouts})
        curves, rows = [], []
        for each in self.taxed:
            curve = tax_curve(each.warm.summary, each.cold.summary, self.profile, counts) or []
            curves.append((each.subject, dict(zip(map(float, counts), curve, strict=True))))
            rows.append(Row(each.entry, [each.cell(units.percent(tax)) for tax in curve], flags=each.flags))
        chart = curve_chart(curves, "rollouts that wait for each other", share_axis, units.percent)
        table = Table(
            "The tax, by rollouts that wait for each other", [f"{count:,}" for count in counts], rows
        )
        return Exhibit([Panel("", chart)], table, [each.entry for each in self.taxed])

    def _twins(self, entry: Entry, case: Case) -> tuple[Result, Result]:
        warm, cold = warm_and_cold(case)
        return self.results.one(entry, warm), self.results.one(entry, cold)

    def _table(self) -> Table:
        rows = [Row(each.entry, _cells(each), flags=each.flags) for each in self.taxed]
        taxed = {each.entry for each in self.taxed}
        for entry, (warm, cold) in self._sources.items():
            if entry not in taxed:
                rows.append(Row(entry, why_empty=warm.why_none() or f"cold: {cold.why_none()}"))
        rows.sort(key=lambda row: row.entry.group)
        headings = ["tax", "startup", "exec", "teardown", "without failures", "iteration"]
        return Table("The tax with its 95% interval, and each phase’s share of the iteration", headings, rows)

    def _dots(self) -> Figure:
        dots = [Dot(each.tax.tax, each.tax.low, each.tax.high) for each in self.taxed]
        return dot_chart([each.subject for each in self.taxed], {"tax": dots}, share_axis, units.percent)


def _has_trials(twins: tuple[Result, Result]) -> bool:
    return any(result.summary for result in twins)


def _cells(each: Taxed) -> list[Cell]:
    tax = each.tax
    added = (
        f"{tax.failed:,} failed, adding {units.significant((tax.tax - tax.without_failures) * 100)} points"
    )
    return [
        each.cell(each.text, units.interval(tax.low, tax.high, units.percent)),
        *(
            Cell("not measured", tone="muted") if share is None else each.cell(units.percent(share))
            for share in tax.phase_shares.values()
        ),
        each.cell(units.percent(tax.without_failures), added if tax.failed else "none failed"),
        each.cell(units.duration(tax.iteration_seconds * 1000)),
    ]
