"""Brings up to date the summary of a pruned series, which cannot be made again from its samples."""

import json
from statistics import fmean

import numpy as np

from measurements.samples import Sample, Status
from measurements.scenarios import TOTAL
from measurements.statistics.costs import Costs
from measurements.statistics.intervals import Floats
from measurements.statistics.metric import summarize_times
from measurements.statistics.summary import Summary
from measurements.statistics.trials import Trials


def current_summary(stored: str, *, runs_once: bool) -> Summary:
    fields = json.loads(stored)
    is_format_1 = (fields.get("costs") or {}).get("verify_ms") is None
    if is_format_1 and fields.get("costs"):
        fields["costs"]["verify_ms"] = []
    summary = Summary.model_validate(fields).shown()
    if costs := summary.costs:
        if is_format_1 and costs.has_success:
            costs = _with_verifier_apart(summary, costs)
        summary = summary.model_copy(update={"costs": costs.model_copy(update={"runs_once": runs_once})})
    return _with_total(summary)


def _with_total(summary: Summary) -> Summary:
    """A pruned episode is ranked by its trials' whole times, which format 1 kept, but not as a metric."""
    if TOTAL not in summary.case.kind.metrics or TOTAL in summary.metrics:
        return summary
    kept = dict(summary.trial_ms or ())
    timed = {trial: [ms] for trial, ms in enumerate(kept.get("unit_values", ()))}
    stand_ins = Trials(
        summary.case, (Sample(trial, "startup", duration_ms=ms) for trial, [ms] in timed.items())
    )
    counts = {"trials": summary.trials, "failed": summary.failed, "samples": summary.trials - summary.failed}
    # The times are sorted, so they say nothing of drift.
    total = summarize_times(stand_ins, timed, set()).model_copy(update=kept | counts | {"drift": None})
    return summary.model_copy(update={"metrics": summary.metrics | {TOTAL: total}})


def _with_verifier_apart(summary: Summary, costs: Costs) -> Costs:
    """In format 1, an episode's `exec_ms` is all its steps and its verifier together.

    A verifier without steps is left out. The summary of the `verify` metric says how long it took.
    """
    succeeded = costs.row_succeeded()
    commands, verifiers = np.array(costs.exec_ms), np.zeros(len(succeeded))
    if "verify" in summary.metrics and summary.metrics["verify"].units:
        exact = _verifier_of_each(summary, costs, np.flatnonzero(succeeded).tolist())
        weights = costs.trials_by_row()[succeeded]
        verifiers[succeeded] = exact or _verifier_by_mean(summary, costs, commands[succeeded], weights)
    if costs.steps:
        commands[succeeded] = np.maximum(commands - verifiers, 0)[succeeded] / costs.steps
    return costs.model_copy(
        update={
            "exec_ms": tuple(commands.tolist()),
            "verify_ms": tuple(verifiers.tolist()) if verifiers.any() else (),
            "timeouts": sum(group.trials for group in summary.failures if group.status == Status.TIMEOUT),
        }
    )


def _verifier_of_each(summary: Summary, costs: Costs, rows: list[int]) -> list[float] | None:
    """Exact where each trial had a round to itself: a row's total names its round, and that its verifier."""
    verify, totals = summary.metrics["verify"], summary.trial_ms
    if not costs.steps or costs.batches or totals is None or not verify.unit_rounds:
        return None
    by_round = dict(zip(verify.unit_rounds, verify.unit_values, strict=True))
    if len(by_round) < verify.units or len(totals.unit_rounds) != len(rows):
        return None
    ascending = sorted(rows, key=lambda at: costs.startup_ms[at] + costs.exec_ms[at] + costs.teardown_ms[at])
    round_of_row = dict(zip(ascending, totals.unit_rounds, strict=True))
    return [by_round.get(round_of_row[row], 0.0) for row in rows]


def _verifier_by_mean(summary: Summary, costs: Costs, commands: Floats, weights: Floats) -> Floats:
    """Each row gets the same fraction, which keeps the means, and with them the tax of one rollout."""
    verify = summary.metrics["verify"]
    mean = fmean(verify.unit_values) * min(1, verify.samples / weights.sum())
    if not costs.steps:
        return np.full(len(commands), mean)
    whole = float(np.average(commands, weights=weights))
    return commands * (min(1, mean / whole) if whole else 0)
