"""The answer as `envtax tax` prints it."""

from collections.abc import Iterator

from dashboard.presentation.marks import Marked, grouped_notes, mark_notes, marks_of
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.tax.job_workload import job_note
from dashboard.presentation.tax.recommendation import recommendation_of, ruled_out
from dashboard.presentation.tax.savings import gpu_table, hosts_table
from dashboard.presentation.tax.tables import (
    TaxTable,
    caveat_sentences,
    caveats_of,
    interval_text,
    overhead_text,
    tax_marks,
    tax_text,
    whole_of,
)
from dashboard.presentation.terminal import Part
from dashboard.presentation.text import difference_lines, run_notes
from measurements.answers import Answer
from measurements.selection.result import Result

NOT_COMPARABLE = Cell("not comparable")


def tax_parts(answer: Answer, details: bool) -> Iterator[Part]:
    taxes, runs = answer.taxes, answer.runs
    source = f"run {runs[0]}" if len(runs) == 1 else f"the latest results of {len(runs)} runs"
    yield f"Environment tax under {taxes.case}, from {source}."
    yield f"Workload: {taxes.asked}."
    yield from filter(None, [job_note(answer)])
    yield from caveat_sentences(taxes.taxed, with_overhead=details)
    savings = gpu_table(answer)
    if details:
        yield from filter(None, [TaxTable(taxes).table(), savings])
    else:
        yield _short_table(answer, savings)
    if answer.needs:
        yield hosts_table(answer.needs)
    yield from ("", *_hints(answer))
    if advice := answer.recommendation:
        current = advice.current
        yield f"With {current.name}, the environment takes {tax_text(current)} of {whole_of(taxes.asked)}."
        yield from filter(None, [ruled_out(advice)])
    title, conditions = recommendation_of(answer)
    yield from (*conditions, title)


def _short_table(answer: Answer, savings: Table | None) -> Table:
    """Each tax with what a switch would save, or else with its overhead."""
    taxes = answer.taxes
    headings = savings.headings[1:] if savings else ["overhead"]
    saved = {row.result: row.cells[1:] for row in savings.without_details().rows} if savings else {}

    def row(result: Result) -> Row:
        if not (each := taxes.of(result)):
            return Row(result, why_empty=taxes.untaxed[result])
        tax = each.tax
        more = saved.get(result, [NOT_COMPARABLE] * len(headings)) if savings else [Cell(overhead_text(each))]
        cells = [Cell(tax_text(each)), Cell(interval_text(tax.tax, tax.low, tax.high)), *more]
        return Row(result, cells, marks=tax_marks(each, taxes))

    rest = savings.caption if savings else "Overhead leaves out the task’s own work"
    caption = f"The tax is a share of {whole_of(taxes.asked)}. {rest}"
    rows = list(map(row, taxes.in_order()))
    return Table(caption, ["tax", "95% interval", *headings], rows, explained=True)


def notes(answer: Answer) -> Iterator[str]:
    """For JSON."""
    taxes = answer.taxes
    yield from filter(None, [job_note(answer)])
    yield from grouped_notes((result.name, _notes_of(answer, result)) for result in taxes.shown)
    if taxes.asked.rollouts > 1:
        yield "With more than one rollout, an interval's upper bound is approximate."
    yield from _hints(answer)
    for run in answer.runs:
        yield from run_notes(run)


def _hints(answer: Answer) -> Iterator[str]:
    taxes = answer.taxes
    if any(need.in_flight is None for need in answer.needs.values()):
        yield "To see the hosts needed, give the rollouts per minute or the rollouts per step."
    if rest := taxes.of_the_rest:
        yield f"For backends with no {taxes.case.scenario}, choose the scenario `{rest.case.scenario}`."
    yield from difference_lines(taxes.results.differences(taxes.case))


def marks_in(answer: Answer, result: Result) -> list[Marked]:
    each = answer.taxes.of(result)
    return marks_of(result.participant) + (tax_marks(each, answer.taxes) if each else [])


def _notes_of(answer: Answer, result: Result) -> list[str]:
    each = answer.taxes.of(result)
    found = caveats_of(each) if each else [answer.taxes.untaxed[result]]
    if each and each.tax.profile != answer.profile:
        found.append(f"profile as applied: {each.tax.profile}")
    return found + mark_notes(marks_in(answer, result))
