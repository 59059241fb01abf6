"""One host's part in a shared run: it shows that it lives, and notices when another does not."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event as Flag
from threading import Thread

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.db.models import F, QuerySet

from measurements.models import LoadHost, Run
from workers.probes.load.crew import Seat
from workers.runs.backends import installation_id

State = LoadHost.State

BEAT_SECONDS = 1
# Counted only while this host can reach the database, so a database that restarts kills nobody.
BEATS_MISSED_WHEN_DEAD = 15
# An idle worker looks for work every few seconds, but may first be checking its backends.
BEATS_TO_JOIN = 90


class Membership:
    def __init__(self, me: LoadHost) -> None:
        self.me = me
        self.hosts = list(self._all)
        """As last seen."""
        self.found_leader_dead = False
        """Only one host does, and it ends the run."""
        self._silences: dict[int, tuple[object, int]] = {}
        """By place, its last sign of life and how many of our beats ago that was."""

    @classmethod
    def join(cls, run: Run) -> "Membership | None":
        """None if the run does not await this host. One that died and came back is not awaited."""
        mine = run.load_hosts.filter(name=settings.ENVTAX_HOST)
        joined = mine.filter(state=State.WAITING).update(state=State.JOINED, installation=installation_id())
        return cls(mine.get()) if joined else None

    @property
    def seat(self) -> Seat:
        return Seat(self.me.place, len(self.hosts), self.me.name)

    @property
    def fault(self) -> str:
        """Why the run cannot be whole. Blank while it can."""
        return "; ".join(f"host {each.name} {each.error}" for each in self.hosts if each.error)

    @property
    def must_stop(self) -> bool:
        return bool(self.fault) or self.hosts[0].state not in (State.WAITING, State.JOINED)

    @contextmanager
    def beating(self) -> Iterator[None]:
        """In a thread, because summarising a long run can take longer than a host may be silent."""
        ended = Flag()
        thread = Thread(target=self._beat_until, args=(ended,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def beat(self) -> None:
        self._all.filter(pk=self.me.pk).update(beats=F("beats") + 1)
        for each in self._all.exclude(pk=self.me.pk).exclude(state__in=[State.LEFT, State.DEAD]):
            self._judge(each)
        self.hosts = list(self._all) or self.hosts

    def become(self, state: State, **fields: object) -> None:
        """Unless it has been given up as dead."""
        self._all.filter(pk=self.me.pk).exclude(state=State.DEAD).update(state=state, **fields)

    def await_others(self) -> None:
        """Until each has removed its sandboxes, or has died. Call while beating."""
        self._all.filter(state=State.WAITING).update(state=State.LEFT)
        while self._all.exclude(pk=self.me.pk).filter(state=State.JOINED).exists():
            time.sleep(BEAT_SECONDS / 4)
        self.hosts = list(self._all)

    @property
    def _all(self) -> QuerySet[LoadHost]:
        return LoadHost.objects.filter(run=self.me.run_id)

    def _beat_until(self, ended: Flag) -> None:
        while not ended.wait(BEAT_SECONDS):
            try:
                self.beat()
            except (OperationalError, InterfaceError):
                self._silences.clear()
                connection.close()
        connection.close()

    def _judge(self, other: LoadHost) -> None:
        sign, missed = self._silences.get(other.place, (None, 0))
        missed = missed + 1 if sign == (other.state, other.beats) else 0
        self._silences[other.place] = (other.state, other.beats), missed
        unchanged = self._all.filter(pk=other.pk, state=other.state, beats=other.beats)
        if other.state == State.WAITING:
            if missed > BEATS_TO_JOIN:
                unchanged.update(state=State.LEFT, error="never joined; is its worker running?")
        elif missed > BEATS_MISSED_WHEN_DEAD and unchanged.update(state=State.DEAD, error="died"):
            self.found_leader_dead |= other.place == 0
