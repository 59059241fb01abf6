"""A job, and the job that it becomes when a change is really made."""

from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from statistics import mean

from tests.support.training.loop import Loop, Setup
from tests.support.training.work import ENVIRONMENT

# Over-sampling depends on which groups are drawn, so its saving is a mean.
DRAWS = 8


@dataclass(frozen=True)
class ModelJob:
    steps: list
    setup: Setup

    @cached_property
    def loop(self):
        return Loop(self.steps, self.setup)

    @property
    def tax(self):
        if self.setup.kind != "evaluation":
            return self.saving(free=ENVIRONMENT)
        spans = [span for attempt in self.loop.attempts for span in attempt.spans]
        taxed = sum(end - start for span, start, end in spans if span.phase in ENVIRONMENT)
        return taxed / sum(end - start for _, start, end in spans)

    def saving(self, **changes):
        seeds = range(DRAWS if "oversample" in changes else 1)
        return 1 - mean(self.changed(seed, **changes).loop.seconds for seed in seeds) / self.loop.seconds

    def changed(
        self,
        seed=0,
        *,
        timeout=None,
        backend=None,
        model_speed=1,
        free=(),
        oversample=0,
        asynchronous=False,
        **limits,
    ):
        """`backend` has the seconds that each phase's spans gain. `limits` are slots, starts and pool."""

        def seconds_of(span):
            seconds = max(0, span.seconds + (backend or {}).get(span.phase, 0))
            if span.phase in free:
                return 0
            if span.phase == "exec" and timeout:
                return min(seconds, timeout)
            return seconds / model_speed if span.phase == "model" else seconds

        steps, setup = self.steps, replace(self.setup, **limits)
        if timeout or backend or free or model_speed != 1:
            steps = [[[each.with_seconds(seconds_of) for each in group] for group in step] for step in steps]
        if oversample:
            setup = replace(setup, keep=len(steps[0]))
            steps = _with_extra_groups(steps, round(oversample * setup.keep), Random(seed))
        if asynchronous:
            # No more are in flight than a step had.
            size = sum(map(len, steps[0]))
            setup = replace(setup, kind="asynchronous", in_order=False, slots=setup.slots or size)
        return ModelJob(steps, setup)


def _with_extra_groups(steps, count, chance):
    def extra(own):
        others = [group for step in steps if step is not own for group in step]
        return [[replace(rollout) for rollout in group] for group in chance.sample(others, count)]

    return [step + extra(step) for step in steps]
