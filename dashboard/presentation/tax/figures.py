"""An answer's figures by name, as JSON, the API and the CSV give them. They keep every figure and mark."""

from typing import Any

from dashboard.presentation.marks import mark_texts
from dashboard.presentation.tax.recommendation import recommendation_of
from dashboard.presentation.tax.text import marks_in, notes
from measurements.answers import Answer
from measurements.selection.result import Result
from measurements.statistics.costs import PHASES
from measurements.tax.estimate import Tax
from measurements.tax.savings import Estimate, Saving

_OF_THE_TAX = (
    *("tax", "low", "high", "without_failures", "iteration_seconds", "trials", "failed"),
    *("at_least_reasons", "lifecycle_only", "contention_not_included"),
)


def answer_as_json(answer: Answer) -> dict[str, Any]:
    return {
        **shared_figures(answer),
        **answer.case.keys,
        "backends": [flat_figures(answer, result) for result in answer.taxes.shown],
    }


def shared_figures(answer: Answer) -> dict[str, Any]:
    return {
        "run": str(answer.runs[0].pk),
        "board": answer.board,
        "profile": answer.taxes.profile.model_dump(),
        "current": answer.current.name if answer.current else None,
        "recommendation": recommendation_figures(answer),
        "notes": list(notes(answer)),
    }


def recommendation_figures(answer: Answer) -> dict[str, Any]:
    title, details = recommendation_of(answer)
    advice = answer.recommendation
    by_shell = advice.shell_saving if advice else None
    shell = advice.shell if advice and by_shell else None
    return {
        "text": " ".join([title, *details]),
        "backend": advice and advice.best and advice.best.name,
        "support": advice and advice.support,
        "gaps": advice.gaps if advice else [],
        **_estimate_figures("saved", advice.saving.share if advice and advice.saving else None),
        **_saving_figures(advice.saving if advice else None),
        **_estimate_figures("shell_saved", by_shell.share if by_shell else None),
        "shell_gpu_hours_a_day": by_shell and by_shell.gpu_hours and by_shell.gpu_hours.value,
        "shell_saved_a_day": by_shell and by_shell.money and by_shell.money.value,
        "shell_from": shell and shell.source.name,
        "shell_is_measured": shell and shell.is_measured,
    }


def flat_figures(answer: Answer, result: Result) -> dict[str, Any]:
    each = answer.taxes.of(result)
    return {"backend": result.name} | _tax_figures(each.tax if each else None) | row_figures(answer, result)


def row_figures(answer: Answer, result: Result) -> dict[str, Any]:
    """All of a backend's but its tax, which the API gives as one object."""
    each = answer.taxes.of(result)
    overhead, advice = each and each.overhead, answer.recommendation
    sandboxes, need = each and answer.sandboxes.get(each), each and answer.needs.get(each)
    return {
        "backend": result.name,
        "run": str(result.run.id),
        "group": answer.taxes.group_of(result),
        "overhead": overhead and overhead.share,
        "overhead_low": overhead and overhead.low,
        "overhead_high": overhead and overhead.high,
        "overhead_at_least": bool(overhead and overhead.at_least),
        "work_share": overhead and overhead.work_share,
        "work_from": overhead.work.backends if overhead and overhead.work else [],
        **_saving_figures(answer.savings.get(each) if each else None),
        "isolation": result.participant.isolation,
        "not_recommended": advice and each and advice.ruled_out.get(each),
        "sandboxes_needed": sandboxes and sandboxes.needed,
        "sandboxes_saved": sandboxes and sandboxes.saved,
        "capacity": need and need.search.capacity,
        "capacity_limited_by": need and need.search.limited_by,
        "capacity_run": need and str(need.searched.run_id),
        "hosts_needed": need and need.hosts,
        "marks": mark_texts(marks_in(answer, result)),
        "why_no_result": answer.taxes.untaxed.get(result, ""),
    }


def _tax_figures(tax: Tax | None) -> dict[str, Any]:
    return {
        **{name: getattr(tax, name) if tax else None for name in _OF_THE_TAX},
        **{f"{name}_share": tax.phase_shares[name] if tax else None for name in PHASES},
        "at_least": bool(tax and tax.at_least),
        "profile": tax.profile.model_dump() if tax else None,
    }


def _saving_figures(saving: Saving | None) -> dict[str, Any]:
    return {
        **_estimate_figures("gpu_hours_a_day", saving.gpu_hours if saving else None),
        **_estimate_figures("saved_a_day", saving.money if saving else None),
        "saving_is_upper_bound": saving.is_upper_bound if saving and saving.gpu_hours else None,
        "extra_sandboxes": saving and saving.extra_sandboxes and saving.extra_sandboxes.value,
    }


def _estimate_figures(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    ends = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
