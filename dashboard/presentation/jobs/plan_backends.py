"""A job's tax on each backend, as a table."""

from dashboard.presentation.jobs.audit import tax_interval, tax_range
from dashboard.presentation.jobs.plan_changes import money_text, saving_text
from dashboard.presentation.table import Cell, Row, Table
from measurements import units
from measurements.answers.plan import OnBackend, Plan


def backend_table(plan: Plan) -> Table | None:
    if len(plan.backends) < 2:
        return None
    headings = ["tax", "95% interval", "time saved", *["per day"] * (plan.a_day(1) is not None)]

    def row(each: OnBackend) -> Row:
        outcome, switch = each.outcome, each.switch
        saved = (
            [saving_text(outcome), money_text(plan, outcome) or units.MISSING] if outcome else ["in use", ""]
        )
        texts = [tax_range(each.tax), tax_interval(each.tax), *saved][: len(headings)]
        why_not = switch.objection.words if switch and switch.objection else ""
        return Row(switch.result if switch else each.name, list(map(Cell, [*texts, why_not])))

    caption = "The tax that the job paid, and what it would pay on other backends"
    return Table(caption, [*headings, "not recommended"], list(map(row, plan.backends)), explained=True)
