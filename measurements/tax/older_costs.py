"""Reads the costs of a format-1 summary, which is all that is left of a pruned series of that format.

There, an episode's `exec_ms` is all its steps and its verifier together, and a verifier without steps is
left out. The summary of the `verify` metric says how long it took.
"""

from statistics import fmean

import numpy as np

from measurements.samples import Status
from measurements.statistics.costs import Costs
from measurements.statistics.intervals import Floats
from measurements.summary import Summary


def current_costs(summary: Summary) -> Costs | None:
    """The summary's costs with the mean command, the verifier and the timeouts apart.

    None where no trial that counts succeeded. One that followed a failed warm-up does not count.
    """
    costs = summary.costs
    if costs is None or not costs.has_success:
        return None
    if costs.verify_ms is not None:
        return costs
    succeeded = np.ones(len(costs.exec_ms), bool)
    succeeded[list(costs.failed_rows)] = False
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
