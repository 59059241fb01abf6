"""The training loop itself. Each rollout is a process that steps through its spans."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from statistics import mean

import simpy

from tests.support.training.work import Rollout


@dataclass(frozen=True)
class Setup:
    slots: int | None = None
    starts: int | None = None
    train: float = 30
    # "synchronous", "asynchronous", or "evaluation", which has no steps.
    kind: str = "synchronous"
    # A step's groups are launched only once the trainer is at most this many steps behind.
    staleness: int | None = None
    # Whether an asynchronous trainer waits for the groups launched for a step, or takes the first ready.
    in_order: bool = False
    # It is filled during training or, with no barrier, whenever a sandbox is taken.
    pool: int = 0
    # How many groups a step needs, if it launches more.
    keep: int | None = None
    # Starts share this many cores, and all slow down together.
    cores: float | None = None
    # The launcher's own time for each rollout. With none, requests tie exactly.
    lag: float = 0
    # In these steps, the launcher stops halfway until all is quiet, for a reason that no log shows.
    stalls: tuple[int, ...] = ()


@dataclass(eq=False)
class Attempt:
    rollout: Rollout
    group: int
    launched_for: int
    queued: float
    taken_by: int | None = None
    # When each span ended.
    moments: list = field(default_factory=list)
    began: float | None = None
    ended: float | None = None

    @property
    def spans(self):
        """Each with its start and end."""
        return zip(self.rollout.spans, (self.began, *self.moments), self.moments, strict=False)


class SharedCores:
    def __init__(self, clock, cores):
        self.clock, self.cores, self.running, self.changed = clock, cores, 0, clock.event()

    def work(self, seconds):
        self._count(+1)
        while seconds > 1e-9:
            since, speed = self.clock.now, min(1, self.cores / self.running)
            yield self.clock.timeout(seconds / speed) | self.changed
            seconds -= (self.clock.now - since) * speed
        self._count(-1)

    def _count(self, more):
        self.running += more
        self.changed.succeed()
        self.changed = self.clock.event()


class Loop:
    """Runs the job as it is made."""

    def __init__(self, steps, setup):
        self.steps, self.setup = steps, setup
        self.attempts, self.trainings, self.pooled = [], [], {}
        self.clock = clock = simpy.Environment()
        self.slots = simpy.Resource(clock, setup.slots or float("inf"))
        self.starts = simpy.Resource(clock, setup.starts or float("inf"))
        self.cores = setup.cores and SharedCores(clock, setup.cores)
        self.trained = [clock.event() for _ in steps]
        # Groups that are ready, for each step or for whichever step comes next.
        own = setup.kind == "synchronous" or setup.in_order
        self.ready = [simpy.Store(clock) for _ in steps] if own else [simpy.Store(clock)] * len(steps)
        self.running, self.groups, self.unpooled = [], 0, iter(())
        clock.process(self._synchronous() if setup.kind == "synchronous" else self._asynchronous())
        clock.run()

    @property
    def seconds(self):
        """A step's mean time or, with no steps, the whole job's."""
        if self.setup.kind == "evaluation":
            return max(attempt.ended for attempt in self.attempts)
        ends = [end for _, end in self.trainings]
        if self.setup.kind == "synchronous":
            return (ends[-1] - self.attempts[0].queued) / len(ends)
        return (ends[-1] - ends[0]) / (len(ends) - 1)

    @property
    def sandbox_hours(self):
        return sum(each.ended - each.began for each in self.attempts if each.began is not None) / 3600

    def mean_of_kept(self, value_of):
        return mean(value_of(each.rollout) for each in self.attempts if each.taken_by is not None)

    def _synchronous(self):
        if self.setup.pool:
            self._fill_pool(0)
            yield self.clock.timeout(self.setup.train)
        for step in range(len(self.steps)):
            launcher = self.clock.process(self._launch(step))
            yield from self._take(step)
            for process in (launcher, *self.running):
                if process.is_alive:
                    process.interrupt()
            self.running = []
            self._fill_pool(step + 1)
            yield from self._train(step)

    def _asynchronous(self):
        if self.setup.kind != "evaluation":
            self.clock.process(self._trainer())
        if self.setup.pool:
            self.unpooled = (rollout for step in self.steps for group in step for rollout in group)
            self._add_to_pool(self.setup.pool)
        for step in range(len(self.steps)):
            if self.setup.staleness is not None and step > self.setup.staleness:
                yield self.trained[step - self.setup.staleness - 1]
            yield from self._launch(step)

    def _trainer(self):
        for step in range(len(self.steps)):
            yield from self._take(step)
            yield from self._train(step)

    def _take(self, step):
        for _ in range(self.setup.keep or len(self.steps[step])):
            for attempt in (yield self.ready[step].get()):
                attempt.taken_by = step

    def _train(self, step):
        began = self.clock.now
        yield self.clock.timeout(self.setup.train)
        self.trainings.append((began, self.clock.now))
        self.trained[step].succeed()

    def _fill_pool(self, step):
        groups = self.steps[step] if step < len(self.steps) else []
        self.unpooled = iter([rollout for group in groups for rollout in group][: self.setup.pool])
        self._add_to_pool(self.setup.pool, until=self.clock.timeout(self.setup.train))

    def _add_to_pool(self, count, until=None):
        for rollout in islice(self.unpooled, count):
            start = self._start_for_pool(rollout.spans[0].seconds, until or self.clock.event())
            self.pooled[rollout] = self.clock.process(start)

    def _start_for_pool(self, seconds, until):
        """Whether it got its turn in time."""
        with self.starts.request() as turn:
            if turn not in (yield turn | until):
                return False
            yield self.clock.timeout(seconds)
        return True

    def _launch(self, step):
        queued = self.clock.now
        with suppress(simpy.Interrupt):
            for place, group in enumerate(self.steps[step]):
                if step in self.setup.stalls and place == len(self.steps[step]) // 2:
                    yield self.clock.all_of(self.running)
                    yield self.clock.timeout(self.clock.now - queued)
                self.groups += 1
                attempts = [Attempt(rollout, self.groups, step, queued) for rollout in group]
                self.attempts += attempts
                unfinished = set(attempts)
                for attempt in attempts:
                    slot = self.slots.request()
                    try:
                        yield slot
                        yield self.clock.timeout(self.setup.lag)
                    except simpy.Interrupt:
                        slot.cancel()
                        self.slots.release(slot)
                        raise
                    self.running.append(self.clock.process(self._run(attempt, slot, attempts, unfinished)))

    def _run(self, attempt, slot, group, unfinished):
        clock = self.clock
        attempt.began = clock.now
        self._add_to_pool(1)
        with suppress(simpy.Interrupt):
            for span in attempt.rollout.spans:
                if span.phase != "startup":
                    yield clock.timeout(span.seconds)
                elif not (attempt.rollout in self.pooled and (yield self.pooled[attempt.rollout])):
                    yield from self._start(span.seconds)
                attempt.moments.append(clock.now)
            unfinished.remove(attempt)
            if not unfinished:
                self.ready[attempt.launched_for].put(group)
        attempt.ended = clock.now
        self.slots.release(slot)

    def _start(self, seconds):
        with self.starts.request() as turn:
            yield turn
            if self.cores:
                yield from self.cores.work(seconds)
            else:
                yield self.clock.timeout(seconds)
