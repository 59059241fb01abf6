"""Two jobs side by side, as before and after a change."""

from collections.abc import Callable, Iterator

from django.utils.text import capfirst, get_text_list

from dashboard.presentation.jobs.audit import NOT_RECORDED, size_of, tax_range
from dashboard.presentation.jobs.clock import limit_text
from dashboard.presentation.table import Table
from measurements import units
from measurements.answers.job_comparison import Cause, JobComparison, Shift
from measurements.jobs.audit import Audit
from measurements.jobs.rollout import PHASES

_WHOLE = {"step": "Steps", "rollout": "Rollouts"}
_FIGURES = {
    "slots": "the slots",
    "starts": "the start limit",
    "size": "the rollouts in a step",
    "training": "training",
}
# Up to this, "20% longer" reads better than "1.2 times as long".
LEAST_TIMES = 1.5


def comparison_headline(comparison: JobComparison) -> str:
    if not (pace := comparison.pace):
        return "The jobs cannot be compared, because one of the logs does not record how long a rollout took."
    is_rate = comparison.measure == "rate"
    was, now = map(units.amount if is_rate else units.period, (pace.before, pace.after))
    if not pace.has_changed:
        subject = "Rollouts per hour" if is_rate else f"The time of a {comparison.measure}"
        return f"{subject} did not clearly change: {was} before, and {now} after."
    ratio = pace.after / pace.before
    if is_rate:
        said = f"Rollouts per hour {'rose' if ratio > 1 else 'fell'} from {was} to {now}"
    else:
        amount = f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'} time"
        amount = f"{ratio:.1f} times as long" if ratio >= LEAST_TIMES else amount
        said = f"{_WHOLE[comparison.measure]} took {amount}, {now} in place of {was}"
    if not (reasons := comparison.reasons):
        return f"{said}."
    return f"{said}, {'mainly ' * (len(reasons) > 1)}because {_cause(reasons[0])}."


def comparison_remarks(comparison: JobComparison) -> Iterator[str]:
    before, after, pace = comparison.before, comparison.after, comparison.pace
    if pace and pace.interval:
        yield f"The 95% interval of the change is {units.interval(*pace.interval, _signed_share)}."
    elif pace:
        yield "One of the jobs is too short for an interval, so the change may be due to chance."
    if also := comparison.reasons[1:]:
        yield f"Also, {_causes(also)}."
    if others := [each for each in comparison.causes if each not in comparison.reasons]:
        yield f"Against that, {_causes(others)}." if comparison.reasons else f"{capfirst(_causes(others))}."
    if pace and pace.has_changed and not comparison.reasons:
        yield "No limit, training time or phase explains it."
    if unshared := comparison.unshared_phases:
        yield f"Only one of the logs records {get_text_list(list(unshared), 'and')} time."
    if before.tasks_key != after.tasks_key:
        yield "The jobs ran different tasks, which can change every figure."


def comparison_table(comparison: JobComparison) -> Table:
    both = comparison.before, comparison.after

    def plain(name: str, text: Callable[[Audit], str]) -> tuple[str, ...]:
        return name, *map(text, both), "", ""

    rows = []
    for measure, shift in comparison.paces.items():
        name, show = (
            ("rollouts per hour", units.amount)
            if measure == "rate"
            else (f"time of a {measure}", units.period)
        )
        rows.append(_row(name, shift, show, _signed_share(shift.after / shift.before - 1), _signed_share))
    if any(each.concurrency for each in both):
        rows.append(plain("slots", lambda each: _limit(each, each.clock.limits.slots)))
        rows.append(plain("start limit", lambda each: _limit(each, each.clock.limits.starts)))
    if any(each.clock.rollouts_a_step for each in both):
        rows.append(plain("rollouts in a step", lambda each: _count(each.clock.rollouts_a_step)))
    for name, shift in comparison.times.items():
        label = {"training": "training per step", "queue": "wait for a slot", "turn": "wait to start"}.get(
            name
        )
        change = _signed_period(shift.after - shift.before)
        rows.append(_row(label or f"{name} per rollout", shift, units.period, change, _signed_period))
    rows += [
        plain("tax", lambda each: tax_range(each.tax)),
        plain("size", size_of),
        plain("lost to the environment", lambda each: f"{each.lost:,}"),
    ]
    return Table.of_text("The two jobs", ("figure", "before", "after", "change", "95% interval"), rows)


def _row(
    name: str, shift: Shift, show: Callable[[float], str], change: str, show_change: Callable[[float], str]
) -> tuple[str, ...]:
    interval = units.interval(*shift.interval, show_change) if shift.interval else ""
    return name, show(shift.before), show(shift.after), change, interval


def _causes(causes: list[Cause]) -> str:
    return get_text_list([_cause(each) for each in causes], "and")


def _cause(cause: Cause) -> str:
    if cause.name == "asynchronous":
        return f"training became {'asynchronous' if cause.after else 'synchronous'}"
    if cause.name == "training" or cause.name in PHASES:
        was, now = map(units.period, (cause.before, cause.after))
    else:
        was, now = (limit_text(round(each or 0)) for each in (cause.before, cause.after))
    return f"{_FIGURES.get(cause.name, f'{cause.name} time per rollout')} went from {was} to {now}"


def _limit(audit: Audit, limit: int | None) -> str:
    return limit_text(limit) if audit.concurrency else NOT_RECORDED


def _count(count: int | None) -> str:
    return f"{count:,}" if count else NOT_RECORDED


def _signed_share(share: float) -> str:
    return units.minus(f"{share:+z.1%}")


def _signed_period(seconds: float) -> str:
    size = round(abs(seconds), 4)
    return "+−"[seconds < 0] * bool(size) + units.period(size)
