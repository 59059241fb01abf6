"""Tasks that spend far longer in the environment than the others."""

from collections.abc import Iterator

import numpy as np

from measurements import units
from measurements.jobs.findings.commands import timed_out_seconds
from measurements.jobs.findings.finding import MOST_NAMED, Finding
from measurements.jobs.findings.fixes import Fixes, WithCost
from measurements.jobs.rollout import TAXED
from measurements.jobs.slow_tasks import TaskTimes

SLOW_TASK_RATIO = 1.5


def slow_tasks(fixes: Fixes) -> Iterator[WithCost]:
    """The worst few are fixed together, since a step waits for them all."""
    own = fixes.own | {"exec": fixes.own["exec"] - timed_out_seconds(fixes)}
    rows = np.flatnonzero(fixes.is_counted)
    seconds = np.array([own[phase][rows] for phase in TAXED])
    times = TaskTimes([fixes.rollouts[row] for row in rows.tolist()], seconds)
    if not len(order := times.slowest_first):
        return
    usual = float(times.means[order[len(order) // 2]])
    least = max(SLOW_TASK_RATIO * usual, (usual + times.means[order[0]]) / 2)
    totals = seconds.sum(axis=0)
    places = [place for place in order[:MOST_NAMED] if times.means[place] > least]
    # One slow rollout among several is no fault of its task.
    places = [
        each for each in places if np.median(totals[times.of_rollouts == each]) > SLOW_TASK_RATIO * usual
    ]
    if not places:
        return
    share = np.zeros(len(fixes.columns))
    for place in places:
        share[rows[times.of_rollouts == place]] = 1 - usual / times.means[place]
    excess = {phase: own[phase] * share for phase in TAXED}
    cost = np.sum(list(excess.values()), axis=0)
    phase = max(TAXED, key=lambda each: excess[each].sum())
    *others, last = (times.task(place).task for place in places)
    subject = f"tasks {', '.join(others)} and {last} spend" if others else f"task {last} spends"
    text = (
        f"The {subject} {units.period(float(times.means[places].mean()))} in the environment per rollout, "
        f"compared with {units.period(usual)} for a typical task. The largest phase of that is {phase}."
    )
    yield Finding(kind="task", phase=phase, text=text, **fixes.affecting(cost), **fixes.without(excess)), cost
