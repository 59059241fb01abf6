"""A plan as `envtax plan` and `envtax tax --job` print it."""

from collections.abc import Iterator

from dashboard.presentation.jobs import plan as words
from dashboard.presentation.jobs.plan_backends import backend_table
from dashboard.presentation.jobs.plan_changes import assumptions, change_settings, next_steps
from dashboard.presentation.terminal import Part
from measurements.answers.plan import Plan


def plan_parts(plan: Plan, details: bool = False, with_backends: bool = False) -> Iterator[Part]:
    title, notes = words.plan_headline(plan)
    yield from (
        f"Job {plan.job.short_id}: {plan.job.name}",
        words.paid_headline(plan),
        *words.paid_notes(plan),
    )
    if (with_backends or details) and not plan.change:
        yield from filter(None, [backend_table(plan)])
    if table := words.change_table(plan):
        yield from (table, "")
        notes = list(_of_changes(plan))
    else:
        yield ""
    if not plan.change:
        yield from filter(None, [words.ceiling_table(plan) if details else words.ceiling_sentence(plan)])
        yield from [""] * bool(details and plan.ceilings)
    yield from words.plan_notes(plan)
    yield from (*notes, *[""] * plan.has_savings, title)


def _of_changes(plan: Plan) -> Iterator[str]:
    """Each assumption is said once."""
    yield from dict.fromkeys(text for each in plan.changes for text in assumptions(plan, each))
    said: set[str] = set()
    for each in plan.changes:
        for text in next_steps(plan, each):
            if text not in said:
                said.add(text)
                yield text if plan.change else f"{change_settings(each.change)}: {text}"
