"""A job's tax on each backend, as a table."""

from dashboard.presentation.jobs.audit import tax_range
from dashboard.presentation.jobs.plan import saving_cells, saving_headings
from dashboard.presentation.marks import marks_of
from dashboard.presentation.table import Table
from measurements.answers.plan import OnBackend, Plan


def backend_table(plan: Plan) -> Table | None:
    if len(plan.backends) < 2:
        return None
    headings = saving_headings(plan)

    def row(each: OnBackend) -> list[str]:
        saved = saving_cells(plan, each.outcome) if each.outcome else [""] * len(headings)
        return [each.name, tax_range(each.tax), *saved, _note(each)]

    caption = "The tax that the job paid, and what it would pay on other backends"
    return Table.of_text(caption, ["backend", "tax", *headings, "note"], map(row, plan.backends))


def _note(each: OnBackend) -> str:
    if not (switch := each.switch):
        return "in use"
    if switch.objection:
        return f"not recommended: {switch.objection.words}"
    return ", ".join(mark.text for mark in marks_of(switch.result.participant) if mark.is_caveat)
