"""The most that a resident shell could save a backend that was measured without one."""

from dataclasses import replace

import numpy as np

from measurements.statistics.summary import Summary
from measurements.tax.savings import Candidate
from measurements.tax.work import mean_command_ms


def with_resident_shell(ours: Candidate, witness: Candidate) -> Candidate | None:
    """`witness` has one. None where its commands were no quicker. Startup and teardown stay as they were."""
    for mine, theirs in zip(_parts(ours), _parts(witness), strict=True):
        if mine and theirs and (gain := _gain_ms(mine, theirs)) is not None:
            warm, cold = (each and _quicker(each, gain) for each in _parts(ours))
            return replace(ours, warm=warm, cold=cold) if gain > 0 else None
    return None


def _parts(each: Candidate) -> tuple[Summary | None, Summary | None]:
    return each.warm and each.warm.part("warm"), each.cold and each.cold.part("cold")


def _gain_ms(ours: Summary, theirs: Summary) -> float | None:
    """A shell saves the cost of a call, which is the same for every command and less than the quickest."""
    mine, other = mean_command_ms(ours.costs), mean_command_ms(theirs.costs)
    if mine is None or other is None:
        return None
    if not ours.case.has_real_commands:
        return mine - other
    startup, create = (
        ours.metrics[name].median_ms if name in ours.metrics else None for name in ("startup", "create")
    )
    # A startup is `create` and then one trivial command.
    first_command = startup - create if startup and create and startup > create else None
    return min(
        each for each in (mine - other, first_command, *(s.median_ms for s in ours.steps)) if each is not None
    )


def _quicker(summary: Summary, gain_ms: float) -> Summary:
    costs = summary.costs
    if not (costs and (mean := mean_command_ms(costs))):
        return summary
    commands = np.array(costs.exec_ms) * (1 - costs.row_succeeded() * min(1, gain_ms / mean))
    verifiers = np.maximum(np.array(costs.verify_ms) - gain_ms, 0)
    changed = {"exec_ms": tuple(commands.tolist()), "verify_ms": tuple(verifiers.tolist())}
    return summary.model_copy(update={"costs": costs.model_copy(update=changed)})
