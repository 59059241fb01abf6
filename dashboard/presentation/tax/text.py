"""The answer as `envtax tax` prints it."""

from collections.abc import Iterator

from dashboard.presentation.exhibit import Table
from dashboard.presentation.jobs.audit import profile_note
from dashboard.presentation.marks import Marked, grouped_notes, mark_notes, marks_of
from dashboard.presentation.tax.savings import gpu_table, hosts_table
from dashboard.presentation.tax.tables import caveats_of, overhead_text, tax_marks, tax_text
from dashboard.presentation.text import difference_lines, mark_texts, run_notes, table
from measurements import units
from measurements.answers import Answer
from measurements.selection.result import Result
from measurements.selection.taxes import Taxed


def tax_lines(answer: Answer) -> list[str]:
    taxes, runs = answer.taxes, answer.runs
    one_run = len(runs) == 1
    header = ["backend", "tax", "95% interval", "overhead", "own work", "startup", "exec", "teardown"]
    header += ["without failures", "iteration", "failed", *([] if one_run else ["run"]), "marks"]
    lines = [
        f"Environment tax under {taxes.case}, "
        + (f"run {runs[0]}" if one_run else f"from the latest results of {len(runs)} runs"),
        f"Profile: {taxes.asked}",
    ]
    ordered = taxes.in_order()
    rows = [
        [
            result.name,
            *_figure_cells(taxes.of(result)),
            *([] if one_run else [str(result.run)]),
            ", ".join(mark_texts(marks_in(answer, result))),
        ]
        for result in ordered
    ]
    heading, *body = table(header, rows)
    lines += ["", heading]
    for result, before, line in zip(ordered, [ordered[0], *ordered], body, strict=False):
        if result.group != before.group:
            lines.append(f"Under the conditions of run {result.run}:")
        elif taxes.group_of(result) != taxes.group_of(before):
            lines.append("With another share of cold starts:")
        lines.append(line)
    lines += notes(answer)
    if answer.current and answer.fleet and any(answer.savings.values()):
        lines += ["", *_table_lines(gpu_table(taxes, answer.current, answer.fleet))]
    if answer.needs:
        lines += ["", *_table_lines(hosts_table(answer.needs))]
    return lines


def notes(answer: Answer) -> Iterator[str]:
    taxes = answer.taxes
    if answer.job and (note := profile_note(answer.job.audit, taxes.case.is_replay)):
        yield note
    yield from grouped_notes((result.name, _notes_of(answer, result)) for result in taxes.shown)
    if taxes.asked.rollouts > 1:
        yield "With more than one rollout, an interval's upper bound is approximate."
    if any(need.in_flight is None for need in answer.needs.values()):
        yield "To see the hosts needed, give the rollouts per minute or the rollouts per step."
    if rest := taxes.of_the_rest:
        yield f"For backends with no {taxes.case.scenario}, choose the scenario `{rest.case.scenario}`."
    yield from difference_lines(taxes.results.differences(taxes.case))
    for run in answer.runs:
        yield from run_notes(run)


def marks_in(answer: Answer, result: Result) -> list[Marked]:
    each = answer.taxes.of(result)
    return marks_of(result.participant) + (tax_marks(each, answer.taxes) if each else [])


def _notes_of(answer: Answer, result: Result) -> list[str]:
    each = answer.taxes.of(result)
    found = caveats_of(each) if each else [answer.taxes.untaxed[result]]
    if each and each.tax.profile != answer.profile:
        found.append(f"profile as applied: {each.tax.profile}")
    return found + mark_notes(marks_in(answer, result))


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
