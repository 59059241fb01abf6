"""The tax of several backends, as text and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from dashboard.presentation.exhibit import Table
from dashboard.presentation.marks import Mark, grouped_notes, mark_notes, marks_of
from dashboard.presentation.tax.savings import gpu_table, hosts_table
from dashboard.presentation.tax.tables import caveats_of, overhead_text, tax_marks, tax_text
from dashboard.presentation.text import (
    difference_lines,
    mark_texts,
    run_notes,
    table,
)
from measurements import units
from measurements.errors import InputError
from measurements.selection.board import pin_of
from measurements.selection.hosts import hosts_needed
from measurements.selection.result import Result
from measurements.selection.taxes import Taxed, Taxes
from measurements.statistics.costs import PHASES
from measurements.tax import Estimate, Fleet, Saving

_FIGURES = (
    "tax",
    "low",
    "high",
    "without_failures",
    "iteration_seconds",
    "trials",
    "failed",
    "at_least_reasons",
    "lifecycle_only",
    "contention_not_included",
)


class TaxReport:
    def __init__(
        self,
        taxes: Taxes,
        current: str | None = None,
        fleet: Fleet | None = None,
        per_minute: float | None = None,
        profile_note: str = "",
    ) -> None:
        self._profile_note = profile_note
        self.needs = hosts_needed(taxes, per_minute)
        self.taxes, self.fleet = taxes, fleet
        self.taxed = {each.result: each for each in taxes.taxed}
        self.current = taxes.in_use(current) if fleet else None
        if fleet and current and not self.current:
            reason = next(reason for result, reason in taxes.untaxed.items() if result.name == current)
            raise InputError(
                f"there are no savings to show, because {current} has no tax in {taxes.case}: {reason}"
            )
        self.savings: dict[Taxed, Saving | None] = {}
        if self.current and fleet:
            self.savings = taxes.savings(self.current, fleet)
        runs = {result.run for result in self.taxed or taxes.shown}
        self.runs = sorted(runs, key=lambda run: run.measured_at, reverse=True)
        self.board = pin_of(taxes.results) if taxes.results.is_board else None

    def as_json(self) -> dict[str, Any]:
        return {
            "run": str(self.runs[0].id),
            "board": self.board,
            **asdict(self.taxes.case),
            "profile": self.taxes.profile.model_dump(),
            "current": self.current.result.name if self.current else None,
            "backends": list(map(self.figures, self.taxes.shown)),
            "notes": list(self.notes()),
        }

    def figures(self, result: Result) -> dict[str, Any]:
        return self._tax_figures(result) | self.other_figures(result)

    def other_figures(self, result: Result) -> dict[str, Any]:
        """All of a row but the tax itself, which the API gives as one object."""
        each = self.taxed.get(result)
        overhead, saving = (each.overhead, self.savings.get(each)) if each else (None, None)
        need = self.needs.get(each) if each else None
        return {
            "backend": result.name,
            "run": str(result.run.id),
            "group": result.group,
            "overhead": overhead and overhead.share,
            "overhead_low": overhead and overhead.low,
            "overhead_high": overhead and overhead.high,
            "overhead_at_least": bool(overhead and overhead.at_least),
            "work_share": overhead and overhead.work_share,
            "work_from": overhead.work.backends if overhead and overhead.work else [],
            **_estimate_as_json("gpu_hours_a_day", saving.gpu_hours if saving else None),
            **_estimate_as_json("saved_a_day", saving.money if saving else None),
            "capacity": need and need.search.capacity,
            "capacity_limited_by": need and need.search.limited_by,
            "capacity_run": need and str(need.searched.run_id),
            "hosts_needed": need and need.hosts,
            "marks": mark_texts(self._marks(result)),
            "why_no_result": self.taxes.untaxed.get(result, ""),
        }

    def lines(self) -> list[str]:
        taxes, one_run = self.taxes, len(self.runs) == 1
        header = ["backend", "tax", "95% interval", "overhead", "own work", "startup", "exec", "teardown"]
        header += ["without failures", "iteration", "failed", *([] if one_run else ["run"]), "marks"]
        lines = [
            f"Environment tax under {taxes.case}, "
            + (f"run {self.runs[0]}" if one_run else f"from the latest results of {len(self.runs)} runs"),
            f"Profile: {taxes.asked}",
        ]
        ordered = taxes.in_order()
        rows = [
            [
                result.name,
                *_figure_cells(self.taxed.get(result)),
                *([] if one_run else [str(result.run)]),
                ", ".join(mark_texts(self._marks(result))),
            ]
            for result in ordered
        ]
        heading, *body = table(header, rows)
        lines += ["", heading]
        for result, before, line in zip(ordered, [ordered[0], *ordered], body, strict=False):
            lines += [f"Under the conditions of run {result.run}:"] * (result.group != before.group) + [line]
        lines += self.notes()
        if self.current and self.fleet and any(self.savings.values()):
            lines += ["", *_table_lines(gpu_table(taxes, self.current, self.fleet))]
        if self.needs:
            lines += ["", *_table_lines(hosts_table(self.needs))]
        return lines

    def notes(self) -> Iterator[str]:
        taxes = self.taxes
        yield from filter(None, [self._profile_note])
        yield from grouped_notes((result.name, self._notes_of(result)) for result in taxes.shown)
        if taxes.asked.rollouts > 1:
            yield "With more than one rollout, an interval's upper bound is approximate."
        elif self.fleet:
            yield "With 1 rollout no GPU waits, so no GPU time is saved. Set the rollouts per step above 1."
        if any(need.in_flight is None for need in self.needs.values()):
            yield "To see the hosts needed, give the rollouts per minute or the rollouts per step."
        if better := taxes.better_basis:
            yield f"The results of {better} are closer to training. To use them, choose the scenario `auto`."
        if rest := taxes.of_the_rest:
            yield f"For backends with no {taxes.case.scenario}, choose the scenario `{rest.case.scenario}`."
        yield from difference_lines(taxes.results.differences(taxes.case))
        for run in self.runs:
            yield from run_notes(run)

    def _notes_of(self, result: Result) -> list[str]:
        each = self.taxed.get(result)
        notes = caveats_of(each) if each else [self.taxes.untaxed[result]]
        if each and each.tax.profile != self.taxes.asked:
            notes.append(f"profile as applied: {each.tax.profile}")
        return notes + mark_notes(self._marks(result))

    def _marks(self, result: Result) -> list[Mark]:
        each = self.taxed.get(result)
        return marks_of(result.participant) + (tax_marks(each, self.taxes) if each else [])

    def _tax_figures(self, result: Result) -> dict[str, Any]:
        tax = self.taxed[result].tax if result in self.taxed else None
        return {
            "backend": result.name,
            **{name: getattr(tax, name) if tax else None for name in _FIGURES},
            **{f"{name}_share": tax.phase_shares[name] if tax else None for name in PHASES},
            "at_least": bool(tax and tax.at_least),
            "profile": tax.profile.model_dump() if tax else None,
        }


def _estimate_as_json(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    ends = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))


def _figure_cells(each: Taxed | None) -> list[str]:
    if each is None:
        return [units.MISSING] * 10
    tax = each.tax
    return [
        tax_text(each),
        units.share_interval(tax.low, tax.high),
        overhead_text(each),
        *map(units.share, (each.overhead.work_share, *tax.phase_shares.values(), tax.without_failures)),
        units.duration(tax.iteration_seconds * 1000),
        f"{tax.failed} of {tax.trials}",
    ]


def _table_lines(shown: Table) -> list[str]:
    rows = [[row.result.name, *(cell.plain for cell in row.cells)] for row in shown.rows]
    return [f"{shown.caption}:", *table(["backend", *shown.headings], rows)]
