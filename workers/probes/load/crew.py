"""Probes on several hosts that load one backend together. The first leads, and the others follow.

A probe asks the process that stores its work, which asks the database. An answer of None is "not yet".
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from measurements.samples import Case, Sample
from workers.probes.events import AfterWindow, Question
from workers.probes.timing.halt import Halt, Halted

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Seat:
    index: int
    of: int
    host: str


ALONE = Seat(0, 1, "")


@dataclass(frozen=True)
class Order:
    """A window that the leader is about to open."""

    number: int
    """Through the whole run, from 1."""
    case: Case
    round: int
    window_seconds: float


@dataclass(frozen=True)
class Start:
    at_ns: int
    """By this host's stopwatch."""
    wall_offset_ns: int
    """Turns the stopwatch's time into the database's, on which all hosts agree."""

    @property
    def wall_ns(self) -> int:
        """The very same on every host."""
        return self.at_ns + self.wall_offset_ns


@dataclass(frozen=True)
class NextOrder(Question):
    """A follower's. It is answered with an `Order`."""

    after: int


@dataclass(frozen=True)
class WhenToStart(Question):
    """This host is ready. It is answered with a `Start` once all are, or False if the leader has given up."""

    order: Order
    batch: int = 0


@dataclass(frozen=True)
class WindowDone(Question):
    """A follower's, answered at once."""

    order: Order
    failures: list[AfterWindow]


@dataclass(frozen=True)
class HaveOthersDone(Question):
    """The leader's. It is answered with the failures of all followers."""

    order: Order


@dataclass(frozen=True)
class SamplesOfOthers(Question):
    order: Order


@dataclass
class Crew:
    """Alone, it asks nothing."""

    seat: Seat = ALONE
    ask: Callable[[Question], Any] = lambda question: None
    halt: Halt = field(default_factory=Halt)
    order: Order | None = None
    closed: Order | None = None
    """The last that this host saw to its end."""
    _is_open: bool = False

    @property
    def leads(self) -> bool:
        return self.seat.index == 0

    def orders(self) -> Iterator[Order]:
        """A follower's, until it is halted."""
        while True:
            order = self.order = self._await(NextOrder(self._orders_so_far))
            yield order

    def open_window(self, case: Case, round: int, window_seconds: float) -> Start | None:
        if self.seat == ALONE:
            return None
        if self.leads:
            self.close_window([])  # one that an error cut short, in which the others went on
            self.order = Order(self._orders_so_far + 1, case, round, window_seconds)
        assert self.order
        start: Start = self._await(WhenToStart(self.order))
        self._is_open = True
        return start

    def open_batch(self, batch: int) -> Start | None:
        """Of synchronous rollouts, after the first. None if the leader has closed the window."""
        assert self.order
        return self._await(WhenToStart(self.order, batch)) or None

    def close_window(self, failures: list[AfterWindow]) -> list[AfterWindow]:
        """Returns those for this probe to report. The leader reports them all, since it keeps the summary."""
        if not (self.order and self._is_open):
            return failures
        self.closed, self._is_open = self.order, False
        if self.leads:
            return [*failures, *self._await(HaveOthersDone(self.order))]
        self._await(WindowDone(self.order, failures))
        return []

    def samples_of_others(self) -> list[Sample]:
        """In the window that has just closed. Each window's are given once."""
        closed, self.closed = self.closed, None
        return self._await(SamplesOfOthers(closed)) if closed else []

    @property
    def _orders_so_far(self) -> int:
        return self.order.number if self.order else 0

    def _await(self, question: Question) -> Any:
        while (answer := self.ask(question)) is None:
            if self.halt.pulled:
                raise Halted
            time.sleep(POLL_SECONDS)
        return answer
