"""Seeded random work: what each rollout has to do, apart from when it gets to do it."""

from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

ENVIRONMENT = ("startup", "setup", "exec", "verify", "teardown")
# Each has a mean near 1.
SHAPES = {
    "constant": lambda chance: 1.0,
    "uniform": lambda chance: chance.uniform(0.5, 1.5),
    "lognormal": lambda chance: chance.lognormvariate(-0.125, 0.5),
    "heavy": lambda chance: min(chance.paretovariate(1.5), 60) / 2.75,
}


class Span(NamedTuple):
    phase: str
    seconds: float
    command: str = ""
    exit_code: int | None = None
    failed: bool = False


@dataclass(frozen=True, eq=False)
class Rollout:
    name: str
    task: str
    reward: float | None
    spans: tuple[Span, ...]

    def with_seconds(self, seconds_of):
        return replace(self, spans=tuple(span._replace(seconds=seconds_of(span)) for span in self.spans))


@dataclass(frozen=True)
class Workload:
    steps: int = 6
    groups: int = 8
    group_size: int = 4
    turns: int = 4
    startup: float = 8
    start_shape: str = "lognormal"
    model: float = 10
    command: float = 3
    verify: float = 5
    teardown: float = 1
    # The shares of commands that hang, and of rollouts whose sandbox fails.
    hanging: float = 0.01
    lost: float = 0

    def draw(self, seed):
        """Steps, which are lists of groups, which are lists of rollouts."""
        chance = Random(seed)
        return [[self._group(chance) for _ in range(self.groups)] for _ in range(self.steps)]

    def _group(self, chance):
        task, length = f"task-{chance.getrandbits(32):x}", chance.uniform(0.5, 1.5)
        return [self._rollout(chance, task, length) for _ in range(self.group_size)]

    def _rollout(self, chance, task, length):
        # A name says nothing of the order.
        name = f"r{chance.getrandbits(48):x}"
        spans = [Span("startup", self.startup * SHAPES[self.start_shape](chance))]
        for _ in range(max(1, round(self.turns * length * chance.uniform(0.7, 1.3)))):
            spans.append(Span("model", self.model * SHAPES["lognormal"](chance)))
            if chance.random() < self.hanging:
                spans.append(Span("exec", 40 * self.command, "pytest", chance.randrange(2)))
            else:
                spans.append(Span("exec", self.command * SHAPES["lognormal"](chance), "make", 0))
        if chance.random() < self.lost:
            last = chance.choice((0, len(spans) - 1))
            return Rollout(name, task, None, (*spans[:last], spans[last]._replace(failed=True)))
        spans.append(Span("verify", self.verify * SHAPES["uniform"](chance)))
        spans.append(Span("teardown", self.teardown))
        return Rollout(name, task, float(chance.random() < 0.7 / (0.5 + length)), tuple(spans))
