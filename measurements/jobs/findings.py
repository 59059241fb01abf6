"""What to fix first in a job: each finding is a plain sentence, with the time that it cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median_low
from typing import Literal

import numpy as np

from measurements import units
from measurements.jobs.in_flight import InFlight
from measurements.jobs.rollout import TAXED, taxed_seconds
from measurements.jobs.tally import RolloutFigures
from measurements.statistics.comparison import Verdict, compare
from measurements.statistics.drift import DRIFT_MARGIN, distribution_of
from measurements.statistics.summary_part import SummaryPart

MOST_NAMED = 3
SLOW_TASK_RATIO = 1.5
# Real work varies by more than a tenth. A timeout, a grace period or a polling interval does not.
CONSTANT_WITHIN, LEAST_CONSTANT_SECONDS, LEAST_CONSTANT_COUNT = 0.1, 1, 4
# Rollouts of one burst begin a moment apart, and the first of them is under the same load as the last.
BURST_SECONDS = 0.5
# `docker stop` waits this long for a process that ignores its signal.
GRACE_SECONDS = 10


class Finding(SummaryPart):
    kind: Literal["task", "command", "lost", "crowding", "constant"]
    seconds: float
    """Summed over rollouts."""
    text: str
    command: str = ""
    """What the text is about. Only staff see it."""


class SlowTask(SummaryPart):
    task: str
    rollouts: int
    mean_seconds: float
    """In the environment."""
    phase: str
    """The largest part of that."""


class SlowCommand(SummaryPart):
    command: str
    runs: int
    seconds: float


def tasks_by_time(rollouts: Sequence[RolloutFigures]) -> list[SlowTask]:
    """The slowest first. Lost rollouts have a finding of their own."""
    rollouts = [each for each in rollouts if not each.lost]
    sums: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    counts = Counter(each.task for each in rollouts)
    for each in rollouts:
        for phase, seconds in each.seconds.items() if each.task else ():
            sums[each.task][phase] += seconds
    found = [
        SlowTask(
            task=task,
            rollouts=counts[task],
            mean_seconds=taxed / counts[task],
            phase=max(TAXED, key=phases.__getitem__),
        )
        for task, phases in sums.items()
        if (taxed := taxed_seconds(phases))
    ]
    return sorted(found, key=lambda each: -each.mean_seconds)


def findings_of(
    by_backend: dict[str, list[RolloutFigures]],
    of_no_backend: Sequence[RolloutFigures],
    tasks: Sequence[SlowTask],
    commands: Sequence[SlowCommand],
) -> list[Finding]:
    found = [*_slow_tasks(tasks), *map(_slow_command, commands[:MOST_NAMED])]
    found += _lost(of_no_backend, " that never started")
    for backend, rollouts in by_backend.items():
        where = f" on {backend}" if len(by_backend) > 1 else ""
        found += [*_lost(rollouts, where), *_crowding(rollouts, where), *_constant(rollouts, where)]
    return sorted(
        (each for each in found if each.seconds or each.kind == "lost"), key=lambda each: -each.seconds
    )


def _slow_tasks(tasks: Sequence[SlowTask]) -> list[Finding]:
    usual = median_low(each.mean_seconds for each in tasks) if tasks else 0
    found = [
        Finding(
            kind="task",
            seconds=(each.mean_seconds - usual) * each.rollouts,
            text=f"The task {each.task} spends {units.period(each.mean_seconds)} in the environment "
            f"per rollout, compared with {units.period(usual)} for a typical task. "
            f"Its largest phase is {each.phase}.",
        )
        for each in tasks
        if each.mean_seconds > SLOW_TASK_RATIO * usual
    ]
    return sorted(found, key=lambda each: -each.seconds)[:MOST_NAMED]


def _slow_command(slow: SlowCommand) -> Finding:
    text = f"One command ran once, and took {units.period(slow.seconds)}."
    if slow.runs > 1:
        each = units.period(slow.seconds / slow.runs)
        text = f"One command ran {slow.runs:,} times, and took {each} on average."
    return Finding(kind="command", seconds=slow.seconds, text=text, command=slow.command)


def _lost(rollouts: Sequence[RolloutFigures], where: str) -> Iterator[Finding]:
    if not (lost := [each for each in rollouts if each.lost]):
        return
    causes = Counter(each.failure for each in lost).most_common(MOST_NAMED)
    text = (
        f"{len(lost):,} of {len(rollouts):,} rollouts{where} {'was' if len(lost) == 1 else 'were'} lost "
        f"to the environment ({', '.join(f'{cause}: {count:,}' for cause, count in causes)})."
    )
    rewards = [each.reward for each in rollouts if not each.lost and each.reward is not None]
    if zeroed := sum(not each.reward for each in lost):
        text += f" {zeroed:,} of them got no reward or a reward of 0, whatever the model did."
        text += f" The other rollouts’ mean reward is {fmean(rewards):.2f}." if rewards else ""
    seconds = sum(each.cost.total if each.cost else sum(each.seconds.values()) for each in lost)
    yield Finding(kind="lost", seconds=seconds, text=text)


def _crowding(rollouts: Sequence[RolloutFigures], where: str) -> Iterator[Finding]:
    """The load is taken as a start begins, since a slow start overlaps more others only by being slow."""
    timed = [each.cost for each in rollouts if each.cost and each.started is not None]
    started = [
        (each.started, each.seconds["startup"])
        for each in rollouts
        if each.started is not None and "startup" in each.seconds and not each.lost
    ]
    if not (timed and started):
        return
    moments, seconds = np.array(started).T
    loads = {
        "in flight": InFlight([cost.started for cost in timed], [cost.total for cost in timed]),
        "starting at once": InFlight(moments, seconds),
    }
    for what, in_flight in loads.items():
        load = in_flight.at(moments, starting_within=min(BURST_SECONDS, float(np.median(seconds)) / 2))
        lower, upper = np.quantile(load, [1 / 3, 2 / 3], method="nearest")
        if lower == upper:
            lower, upper = (lower - 1, upper) if load.min() < lower else (lower, upper + 1)
        quiet, crowded = seconds[load <= lower], seconds[load >= upper]
        if not (len(quiet) and len(crowded)):
            continue
        found = compare(distribution_of(crowded.tolist()), distribution_of(quiet.tolist()), paired=False)
        if found.verdict is Verdict.SLOWER and (found.ratio or 0) > 1 + DRIFT_MARGIN:
            usual = float(np.median(quiet))
            yield Finding(
                kind="crowding",
                seconds=max(0, float((crowded - usual).sum())),
                text=f"Starts{where} slowed as concurrency rose. The median start took "
                f"{units.period(float(np.median(crowded)))} with {load[load >= upper].min():,} or more "
                f"rollouts {what}, and {units.period(usual)} with at most "
                f"{max(1, load[load <= lower].max()):,}.",
            )
            return


def _constant(rollouts: Sequence[RolloutFigures], where: str) -> Iterator[Finding]:
    for phase in ("startup", "setup", "verify", "teardown"):
        seconds = [each.seconds[phase] for each in rollouts if phase in each.seconds and not each.lost]
        if len(seconds) < LEAST_CONSTANT_COUNT:
            continue
        low, usual, high = np.quantile(seconds, [0.1, 0.5, 0.9]).tolist()
        if usual >= LEAST_CONSTANT_SECONDS and high - low <= CONSTANT_WITHIN * usual:
            cause = "Such a constant time often means a fixed wait or a timeout, not real work."
            if phase == "teardown" and GRACE_SECONDS <= usual <= 1.3 * GRACE_SECONDS:
                cause = (
                    f"Docker waits {GRACE_SECONDS} s for a container that ignores the signal to stop. "
                    "If that is the cause, set `stop_grace_period: 0s` in the Compose file."
                )
            text = f"{phase.capitalize()}{where} nearly always takes {units.period(usual)}. {cause}"
            yield Finding(kind="constant", seconds=sum(seconds), text=text)
