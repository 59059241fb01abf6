"""The rows that one file has of one rollout."""

from dataclasses import dataclass, field
from typing import NamedTuple

from measurements.jobs.overlaps import Event, end_to_end
from measurements.jobs.readers.spans.columns import NAME, Details
from measurements.jobs.readers.spans.times import extent
from measurements.jobs.rollout import QUEUE, TAXED, Rollout, key_of

# Rows are compared with so many earlier rollouts of their name, which keeps thousands of steps quick.
MOST_COMPARED = 16


class Labels(NamedTuple):
    """What tells two rollouts of one name apart."""

    iteration: str = ""
    backend: str = ""
    task: str = ""
    rollout_id: str = ""
    group: str = ""

    def contradict(self, other: "Labels") -> bool:
        return any(own and its and own != its for own, its in zip(self, other, strict=True))

    def filled_from(self, other: "Labels") -> "Labels":
        return Labels(*(own or its for own, its in zip(self, other, strict=True)))


class Ending(NamedTuple):
    """Of a row that has a reward, or that failed."""

    start: float
    reward: float | None
    failed_in: str


@dataclass(slots=True)
class Piece:
    name: str
    labels: Labels
    first_labels: Labels
    """As its first row had them. Later rows may add to `labels`, but must not change the rollout's key."""
    table: int
    """A file has several where its header comes again, as when files were joined end to end."""
    line: int
    events: list[Event] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    details: Details | None = None
    is_parted: bool = False
    is_joined: bool = False

    def add(self, other: "Piece") -> None:
        self.labels = self.labels.filled_from(other.labels)
        self.events += other.events
        self.endings += other.endings
        self.details = self.details or other.details

    def own_events(self) -> list[Event]:
        """Its wait for a slot is no part of its own time."""
        return [event for event in self.events if event.phase != QUEUE]

    def rollout(self) -> Rollout:
        events = self.own_events()
        (start, end), requested = extent(events), extent(self.events)[0]
        phases = [event.phase for event in events]
        failures = [each.failed_in for each in self.endings if each.failed_in]
        failed_in = next((each for each in failures if each in TAXED), failures[-1] if failures else "")
        moments = {moment for event in events for moment in (event.start, event.end) if moment is not None}
        rollout = Rollout(
            format=NAME,
            key=key_of(NAME, self.name, *self.first_labels[:2], round(start, 3)),
            name=self.name,
            spans=end_to_end(events, start, end),
            total=end - start,
            started=start,
            queued=start - requested if len(events) < len(self.events) else None,
            turns=phases.count("model") or phases.count("exec"),
            moments=[moment - start for moment in sorted(moments)],
            task=self.labels.task,
            backend=self.labels.backend,
            iteration=self.labels.iteration,
            group=self.labels.group,
            reward=next((each.reward for each in reversed(self.endings) if each.reward is not None), None),
            failure=failed_in and f"failed in {failed_in}",
            lost=failed_in in TAXED,
            is_parted=self.is_parted,
            is_joined=self.is_joined,
        )
        if self.details:
            self.details.apply(rollout)
        return rollout
