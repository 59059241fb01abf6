"""A plan as `envtax plan` and `envtax tax --job` print it."""

from collections.abc import Iterable, Iterator

from dashboard.presentation.jobs import plan as words
from dashboard.presentation.jobs.plan_backends import backend_table
from dashboard.presentation.jobs.plan_changes import (
    assumptions,
    change_settings,
    framework_setting,
    replay_command,
)
from dashboard.presentation.terminal import Part
from dashboard.presentation.wrapping import FIRST_BREAK
from measurements.answers.plan import Plan


def plan_parts(plan: Plan, details: bool = False, with_backends: bool = False) -> Iterator[Part]:
    changes, (answer, hints) = plan.changes, words.plan_headline(plan)
    yield from (
        f"Job {plan.job.short_id}: {plan.job.name}",
        words.paid_headline(plan),
        *words.paid_notes(plan),
    )
    is_ranked = not plan.change
    backends = is_ranked and (with_backends or details) and backend_table(plan)
    ceilings = is_ranked and details and words.ceiling_table(plan)
    yield from filter(None, [backends, words.change_table(plan), ceilings])
    yield from _listed("Assumptions:", (text for each in changes for text in assumptions(plan, each)))
    replays = {replay_command(plan, each): change_settings(each.change) for each in changes}
    commands = (f"{text} {FIRST_BREAK}# {change}" for text, change in replays.items() if text)
    yield from _listed("To measure what more load does:", commands)
    notes = [
        words.ceiling_sentence(plan) if is_ranked and not details else "",
        *words.plan_notes(plan),
        *(dict.fromkeys(framework_setting(plan, each.change) for each in changes) or hints),
    ]
    yield from ("", *filter(None, notes), *[""] * any(notes), answer)


def _listed(heading: str, texts: Iterable[str]) -> list[str]:
    lines = [f"  {text}" for text in dict.fromkeys(texts) if text]
    return lines and ["", heading, *lines]
