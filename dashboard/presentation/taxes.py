"""A table of taxes as charts, tables and the sentences that qualify them."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.charts.dots import Dot, dot_chart
from dashboard.charts.figure import ChartLabel, Figure, share_axis
from dashboard.charts.iteration import iteration_chart, level_with_bars
from dashboard.charts.lines import curve_chart
from dashboard.presentation.exhibit import Cell, Exhibit, Panel, Row, Table, with_dates
from dashboard.presentation.labels import chart_label
from dashboard.presentation.marks import Mark, case_marks, failed_share
from measurements import units
from measurements.selection.taxes import Taxed, Taxes
from measurements.statistics.ranking import MAX_FAILURE_RATE
from measurements.tax import tax_curve

CURVE_ROLLOUTS = (1, 4, 16, 64, 256, 1024)
_EXPLANATIONS = {
    "lifecycle only": "real commands can cost more than the probe’s, which the episode scenario shows",
    "contention not included": "fewer sandboxes were measured at once than there are rollouts",
}


def tax_text(each: Taxed) -> str:
    return f"{'at least ' * each.tax.at_least}{units.percent(each.tax.tax)}"


def overhead_text(each: Taxed) -> str:
    return f"{'at least ' * each.overhead.at_least}{units.percent(each.overhead.share)}"


def tax_marks(each: Taxed, taxes: Taxes) -> list[Mark]:
    """Of all the results that the tax is taken from."""
    marks: dict[str, Mark] = {}
    for result in reversed(each.sources):
        where = f"in {result.case}, " if result.case != taxes.case else ""
        marks |= {
            mark.text: mark._replace(note=mark.note and where + mark.note) for mark in case_marks(result)
        }
    found = list(marks.values())
    if (applied := each.tax.profile.cold_share) != taxes.asked.cold_share:
        text = "cold starts only" if applied else "warm starts only"
        found.append(Mark(text, "The other kind of start was not measured.", is_caveat=True))
    if each.tax.failed > MAX_FAILURE_RATE * each.tax.trials:
        found.append(failed_share(each.tax.failed / each.tax.trials))
    return found


def caveats_of(each: Taxed) -> list[str]:
    only_of_overhead = [
        text for text in each.overhead.at_least_reasons if text not in each.tax.at_least_reasons
    ]
    caveats = [*each.tax.caveats, *(f"overhead is a lower bound: {text}" for text in only_of_overhead)]
    match each.overhead.work.backends if each.overhead.work else []:
        case [fastest]:
            caveats.append(
                f"the task’s own work is taken from {fastest}, which ran it fastest "
                "and so has no command overhead by definition"
                + " when warm"
                * bool(each.tax.profile.cold_share)
            )
        case [of_steps, of_verifier]:
            caveats.append(
                f"the task’s own work is taken from {of_steps}, which ran the steps fastest, "
                f"and from {of_verifier}, which ran the verifier fastest"
            )
    return caveats


def tax_cell(each: Taxed, text: str, detail: str = "", tone: str = "") -> Cell:
    main = each.cold if each.tax.profile.cold_share > 0.5 else each.warm
    return Cell(text, detail, main.series, tone=tone)


@dataclass(frozen=True)
class TaxExhibits:
    taxes: Taxes
    published_shares: Sequence[float] = ()
    """Startup's share of an iteration, as publishers claim it."""

    def caveats(self) -> list[tuple[str, list[str]]]:
        """Each caveat, with the names that it holds for, or none where it holds for all."""
        holders: dict[str, list[str]] = {}
        for each in self.taxes.taxed:
            for caveat in caveats_of(each):
                text = f"{caveat}: {_EXPLANATIONS[caveat]}" if caveat in _EXPLANATIONS else caveat
                holders.setdefault(text, []).append(each.result.name)
        return [
            (text, [] if len(names) == len(self.taxes.taxed) else names) for text, names in holders.items()
        ]

    def of_the_rest(self) -> "TaxExhibits | None":
        return TaxExhibits(self.taxes.of_the_rest) if self.taxes.of_the_rest else None

    def overview(self) -> Exhibit:
        return Exhibit([Panel("", self._dots())] if self.taxes.taxed else [], self.table())

    def iteration(self) -> Exhibit:
        if not self.taxes.taxed:
            return self.overview()
        rows = [(self._label(each), each.tax, each.overhead) for each in self.taxes.taxed]
        bars = iteration_chart(rows, self.published_shares)
        panels = [
            Panel("Shares of an iteration, and its length", bars),
            Panel("The tax", level_with_bars(self._dots())),
        ]
        return Exhibit(panels, self.table())

    def against_rollouts(self) -> Exhibit | None:
        taxes = self.taxes
        if not taxes.taxed:
            return None
        counts = sorted({*CURVE_ROLLOUTS, taxes.asked.rollouts})
        curves, rows = [], []
        for each in taxes.taxed:
            curve = tax_curve(each.warm.summary, each.cold.summary, taxes.asked, counts) or []
            curves.append((self._label(each), dict(zip(map(float, counts), curve, strict=True))))
            cells = [tax_cell(each, units.percent(tax)) for tax in curve]
            rows.append(Row(each.result, cells, marks=tax_marks(each, taxes)))
        chart = curve_chart(curves, "rollouts per step", share_axis, units.percent)
        table = Table("The tax, by rollouts per step", [f"{count:,}" for count in counts], rows)
        return Exhibit([Panel("", chart)], table, [label for label, _ in curves])

    def table(self) -> Table:
        taxes = self.taxes
        rows = [Row(each.result, _cells(each), marks=tax_marks(each, taxes)) for each in taxes.taxed]
        rows += [Row(result, why_empty=reason) for result, reason in taxes.untaxed.items()]
        rows.sort(key=lambda row: row.result.group)
        headings = [
            "tax",
            "overhead",
            "own work",
            "startup",
            "exec",
            "teardown",
            "without failures",
            "iteration",
        ]
        caption = (
            f"From {taxes.case}: the tax and the overhead with their 95% intervals, and each phase’s share"
        )
        return with_dates(Table(caption, headings, rows, explained=True))

    def _label(self, each: Taxed) -> ChartLabel:
        return chart_label(each.result, tax_marks(each, self.taxes))

    def _dots(self) -> Figure:
        taxed = self.taxes.taxed
        dots = [Dot(each.tax.tax, each.tax.low, each.tax.high) for each in taxed]
        return dot_chart(list(map(self._label, taxed)), {"tax": dots}, share_axis, units.percent)


def _cells(each: Taxed) -> list[Cell]:
    tax, overhead = each.tax, each.overhead
    points = units.significant((tax.tax - tax.without_failures) * 100)
    added = f"{tax.failed:,} failed, adding {points} points" if tax.failed else "none failed"
    return [
        tax_cell(each, tax_text(each), units.interval(tax.low, tax.high, units.percent)),
        tax_cell(each, overhead_text(each), units.interval(overhead.low, overhead.high, units.percent)),
        tax_cell(each, units.percent(overhead.work_share)),
        *(
            Cell("not measured", tone="muted") if share is None else tax_cell(each, units.percent(share))
            for share in tax.phase_shares.values()
        ),
        tax_cell(each, units.percent(tax.without_failures), added),
        tax_cell(each, units.duration(tax.iteration_seconds * 1000)),
    ]
