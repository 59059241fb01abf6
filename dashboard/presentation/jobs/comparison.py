"""Two jobs side by side, as before and after a change."""

from collections.abc import Iterator

from django.utils.text import get_text_list

from dashboard.presentation.jobs.audit import NOT_RECORDED, size_of, tax_interval, tax_range
from dashboard.presentation.table import Table
from measurements import units
from measurements.jobs.audit import Audit
from measurements.jobs.rollout import PHASES, TAXED, WAITS


def comparison_headline(before: Audit, after: Audit) -> str:
    if not (before.tax and after.tax):
        return "The taxes cannot be compared, because one of the logs records too little to give one."
    if _unshared(before, after):
        taxes = [_tax_over_shared(one, other) for one, other in ((before, after), (after, before))]
        if None in taxes:
            return "The taxes cannot be compared, because the logs do not record the same phases."
        return "Over the phases that both logs record, the tax went from {} to {}.".format(
            *map(units.share, taxes)
        )
    return f"The tax went from {units.share(before.tax.tax)} to {units.share(after.tax.tax)}."


def comparison_remarks(before: Audit, after: Audit) -> Iterator[str]:
    if unshared := _unshared(before, after):
        phases = get_text_list(list(unshared), "and")
        yield f"Only one of the logs records {phases}, so their full taxes are not comparable."
    elif (a := before.tax) and (b := after.tax):
        if a.low is None or a.high is None or b.low is None or b.high is None:
            yield "One of the jobs is too small for an interval, so the change may be due to chance."
        elif a.high < b.low or b.high < a.low:
            yield "The 95% intervals do not overlap, so the change is unlikely to be due to chance."
        else:
            yield "The 95% intervals overlap, so the change may be due to chance."
        if bool(a.iterations) != bool(b.iterations):
            yield "One tax is a share of training steps, and the other of the rollouts’ time."
    if before.tasks_key != after.tasks_key:
        yield "The jobs ran different tasks, which can change every figure."


def comparison_table(before: Audit, after: Audit) -> Table:
    both = before, after
    rows = [
        ("tax", *(tax_range(each.tax) for each in both), _change_of_tax(before, after)),
        ("95% interval", *(tax_interval(each.tax) for each in both), ""),
        ("size", *map(size_of, both), ""),
        ("lost to the environment", *(f"{each.lost:,}" for each in both), ""),
        (
            "most in flight",
            *(f"{each.concurrency:,}" if each.concurrency else NOT_RECORDED for each in both),
            "",
        ),
    ]
    for phase in PHASES:
        was, now = (each.mean_seconds.get(phase) for each in both)
        if was is not None or now is not None:
            change = "" if was is None or now is None else "+−"[now < was] + units.period(abs(now - was))
            cells = (NOT_RECORDED if each is None else units.period(each) for each in (was, now))
            rows.append((f"{phase} per rollout", *cells, change))
    return Table.of_text("The two jobs", ("figure", "before", "after", "change"), rows)


def _change_of_tax(before: Audit, after: Audit) -> str:
    if not (before.tax and after.tax) or _unshared(before, after):
        return ""
    return f"{100 * (after.tax.tax - before.tax.tax):+.1f} points".replace("-", "−")


def _unshared(before: Audit, after: Audit) -> list[str]:
    """Any job may have no setup, and then has none to record."""
    return [
        phase
        for phase in (*TAXED, "model")
        if phase != "setup" and (phase in before.seconds) != (phase in after.seconds)
    ]


def _tax_over_shared(audit: Audit, other: Audit) -> float | None:
    taxed = sum(audit.shares.get(phase, 0) for phase in TAXED if phase in other.seconds)
    waits = sum(audit.shares.get(phase, 0) for phase in WAITS)
    return taxed / (taxed + waits) if taxed and audit.shares.get("model") else None
