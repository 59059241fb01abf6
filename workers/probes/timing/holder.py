"""What every kind of trial knows of its sandboxes, and the rules for destroying them."""

from abc import ABC, abstractmethod

from measurements.conditions import Check
from workers.drivers.contract import AnyDriver
from workers.probes.events import NotVerified
from workers.probes.timing.stopwatch import DeadlinePassed, Timing

# For what a backend that has already hung does almost at once, if it does it at all.
GRACE_SECONDS = 2


class Holder(ABC):
    def __init__(self, driver: AnyDriver, name: str, deadline_seconds: float) -> None:
        self.driver = driver
        self.name = name
        self.requested: set[str] = set()
        """Its own sandbox, and any copy or child."""
        self.alive: list[str] = []
        """Those of them that no call has destroyed."""
        self.destroy_hung = False
        self.was_refused = False
        """The backend answered its start with an error, so its sandbox may never have existed."""
        self.unverified: dict[Check, str] = {}
        """The checks that could not be made, and why."""
        self._deadline = deadline_seconds

    @property
    @abstractmethod
    def may_get_sandbox(self) -> bool:
        """A call that makes one was left behind, and has not returned."""

    @abstractmethod
    def wait_for_late_sandbox(self, seconds: float) -> None:
        """Until that call has returned, or the time is up."""

    @property
    def not_verified(self) -> list[NotVerified]:
        return [NotVerified(check, 1, cause) for check, cause in self.unverified.items()]

    @property
    def _seconds_to_destroy(self) -> float:
        return GRACE_SECONDS if self.destroy_hung else self._deadline

    def _note_start(self, timing: Timing) -> None:
        calls_to_create = 1 + self.driver.splits_starts
        has_failed = timing.error is not None and not isinstance(timing.error, DeadlinePassed)
        self.was_refused = has_failed and len(timing.ended_ns) <= calls_to_create

    def _note_destroy(self, name: str, error: Exception | None) -> None:
        """After an untimed attempt. A sandbox that will not go stays in `alive`."""
        self.destroy_hung |= isinstance(error, DeadlinePassed)
        if error is None:
            self.alive.remove(name)
