"""The changes that a replay has just measured, each with the plan that answers it."""

from collections.abc import Iterator
from typing import NamedTuple

from measurements.answers.plan import Plan
from measurements.answers.plan_question import PlanQuestion
from measurements.jobs.models import Replay
from measurements.jobs.replays import replay_results
from measurements.jobs.schedule.change import Change


class AfterReplay(NamedTuple):
    plans: list[Plan]
    """The largest saving last. One with no change stands for a job that the simulation cannot explain."""
    refusals: list[str]
    """Why a backend that was replayed has no saving."""
    knows_backend: bool = True
    """The job's own was measured here."""


def after_replay(replay: Replay) -> AfterReplay:
    unchanged = Plan(replay.job)
    if not unchanged.has_savings:
        return AfterReplay([unchanged], [])
    switches = unchanged.switches
    if changes := list(_more_load(replay, unchanged)):
        refusals = []
    else:
        names = [each.backend for each in replay_results(replay) if each.backend != switches.own_name]
        changes = [Change(backend=name) for name in names if name in switches.found]
        refusals = list(dict.fromkeys(filter(None, map(switches.why_not, names))))
    plans = [Plan(replay.job, PlanQuestion().with_change(change)) for change in changes]
    plans.sort(key=lambda plan: plan.changes[0].saved)
    return AfterReplay(plans, refusals, switches.is_measured)


def _more_load(replay: Replay, plan: Plan) -> Iterator[Change]:
    """The job's limits that the replay raised on its own backend."""
    limits = plan.clock.limits
    for each in replay_results(replay):
        if each.times and each.backend == plan.switches.own_name and not each.doubts_image:
            tried = {"slots": each.times.concurrency, "starts": each.times.starts}
            if raised := {name: tried[name] for name, limit in limits if limit and tried[name] > limit}:
                yield Change.of(raised)
