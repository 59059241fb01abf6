"""The same few rollouts as they ran in each of several simulations, to be drawn on one time scale."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from measurements.jobs.rollout import PHASES
from measurements.jobs.schedule.numbered import places
from measurements.jobs.schedule.recorded import RecordedJob
from measurements.jobs.schedule.simulation import Simulated
from measurements.statistics.intervals import Floats, Ints, Mask

SLOT_WAIT, START_WAIT = "waiting for a slot", "waiting to start"
PARTS = (SLOT_WAIT, START_WAIT, *PHASES)
# More bars would run together.
MOST_BARS = 48
# Where no step waits for the one before, it takes a few rounds of the slots to see the pace.
ROUNDS = 3


class Timeline(NamedTuple):
    """Times are seconds from its beginning."""

    edges: Floats
    """For each rollout that is drawn: when each of PARTS began, and when the last ended."""
    is_dropped: Mask
    training: list[tuple[float, float]]
    seconds: float
    is_one_step: bool

    rollouts: int
    dropped: int
    mean_seconds: dict[str, float]
    """By part. Like the two counts, it includes the rollouts that are not drawn."""


def slot_waits_of(job: RecordedJob, keys: Sequence[str]) -> list[float]:
    """As recorded, with 0 where that is not known."""
    on_clock, wanted = job.columns.keys[job.clock.rows], [key.encode() for key in keys]
    is_wanted = np.isin(on_clock, wanted)
    waits = dict(
        zip(on_clock[is_wanted].tolist(), np.nan_to_num(job.slot_waits[is_wanted]).tolist(), strict=True)
    )
    return [waits.get(key, 0) for key in wanted]


def typical_step(simulated: Simulated) -> int:
    """Asynchronous steps are alike once the job has filled its slots, so it is then the one halfway."""
    middle = len(simulated.seconds) // 2
    return middle if simulated.schedule.overlap else int(np.argsort(simulated.seconds, kind="stable")[middle])


def timelines(runs: Sequence[Simulated], step: int) -> list[Timeline]:
    """Of that step. If steps overlap in any run, or there are none, of a stretch that is long enough."""
    schedule = runs[0].schedule
    enough = max(MOST_BARS, ROUNDS * runs[0].in_flight().peak())
    if schedule.has_steps:
        steps, is_one_step = len(schedule.needed), all(each.schedule.has_barrier for each in runs)
        count = 1 if is_one_step else min(steps, ceil(enough / schedule.step_size))
        step = min(step, steps - count)
        parts = [slice(each.schedule.firsts[step], each.schedule.firsts[step + count]) for each in runs]
    else:
        left_out, is_one_step = max(0, len(schedule.rows) - 2 * enough), False
        parts = [slice(left_out // 2, left_out // 2 + 2 * enough)] * len(runs)
    return [_timeline(each, part, is_one_step) for each, part in zip(runs, parts, strict=True)]


def _timeline(run: Simulated, part: slice, is_one_step: bool) -> Timeline:
    schedule, edges = run.schedule, _edges(run, part)
    began, ended = edges.min(), edges.max()
    if schedule.has_barrier:
        began, ended = run.opens[schedule.batches[part][0]], run.finished[schedule.batches[part][-1]]
    is_dropped = ~run.is_kept[part] & (schedule.groups[part] >= 0)
    training = np.clip([run.finished - schedule.training, run.finished], began, ended).T - began
    drawn = _thinned(run.ends[part] * run.is_kept[part], schedule.batches[part] * schedule.has_barrier)
    return Timeline(
        edges[drawn] - began,
        is_dropped[drawn],
        [(first, last) for first, last in training.tolist() if last > first and schedule.has_steps],
        float(ended - began),
        is_one_step,
        len(edges),
        int(is_dropped.sum()),
        dict(zip(PARTS, np.diff(edges).mean(axis=0).tolist(), strict=True)),
    )


def _thinned(ends: Floats, steps: Ints) -> Ints:
    """Evenly spaced, but with the one that each step waited for."""
    spread = np.linspace(0, len(ends) - 1, MOST_BARS).round().astype(int)
    for step in np.unique(steps):
        last = np.argmax(ends * (steps == step))
        spread[np.abs(spread - last).argmin()] = last
    return np.unique(spread)


def _edges(run: Simulated, part: slice) -> Floats:
    """A simulation knows only each phase's sum, so they are laid end to end."""
    schedule, begins, served = run.schedule, run.begins[part], run.served[part]
    seconds = {phase: its[part] for phase, its in schedule.seconds.items()}
    others = sum(its for phase, its in seconds.items() if phase != "startup")
    requests = begins + np.minimum(schedule.columns.lead[schedule.rows[part]], others)
    # A pool may have begun the start before the rollout asked for it.
    seconds["startup"] = np.clip(served + seconds["startup"] - requests, 0, seconds["startup"])
    launched = begins
    if schedule.has_barrier:
        batches = schedule.batches[part]
        launched = np.minimum(begins, run.opens[batches] + places(batches) * schedule.launch_seconds)
    lengths = [launched, begins - launched, np.maximum(served - requests, 0), *map(seconds.get, PHASES)]
    edges: Floats = np.minimum(np.cumsum(np.array(lengths), axis=0), run.ends[part])
    return edges.T
