"""Takes part in a run that another host leads. It stores its own samples, and nothing else of the run."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event as Flag

from django.db import InterfaceError, OperationalError, connection

from measurements.errors import InputError
from measurements.models import Run
from workers.probes import events
from workers.probes.timing.causes import cause_of
from workers.probes.timing.halt import Halted
from workers.runs.hosts.closing import close_shared_run
from workers.runs.hosts.meeting import Meeting
from workers.runs.hosts.membership import Membership, State
from workers.runs.planning import assignment_of, spec_for
from workers.runs.probing import log_notices, perform
from workers.runs.recorder import Recorder, RunTakenAway, end_run, patiently
from workers.runs.recovery import recover


def follow(run: Run, lock: int, stop: Flag) -> None:
    """Call with the host's lock."""
    if not (membership := Membership.join(run)):
        return
    with membership.beating():
        follower = _Follower(run, membership, stop)
        try:
            recover(lock, should_stop=stop.is_set, before_a_run=True)
            follower.perform(lock)
        except Halted:
            follower.error = "was stopped" if stop.is_set() and not membership.must_stop else ""
        except RunTakenAway:
            pass
        except Exception as failure:
            follower.error = f"failed: {cause_of(failure)}"
        if membership.found_leader_dead:
            patiently(partial(membership.become, State.ENDING, **follower.leaks))
            end_run(run, Run.Status.INTERRUPTED, close_shared_run(run, membership, lock))
        else:
            patiently(partial(membership.become, State.LEFT, error=follower.error, **follower.leaks))


class _Follower:
    def __init__(self, run: Run, membership: Membership, stop: Flag) -> None:
        self._run, self._membership, self._stop = run, membership, stop
        self._recorder = Recorder(run)
        self.error = ""
        self.leaks: dict[str, object] = {}

    def perform(self, lock: int) -> None:
        participant = self._run.participants.get()
        if participant.backend is None:
            raise InputError("the backend was removed")
        assignment = assignment_of(self._run, [spec_for(participant, participant.backend)])
        assignment = replace(assignment, seat=self._membership.seat)
        perform(assignment, lock, self._note, self._should_stop, Meeting(self._membership.me).answer)

    def _note(self, event: events.Event) -> None:
        log_notices(event)
        match event:
            case events.SamplesTaken():
                self._recorder.store_for_leader(event)
            case events.BackendChecked(problem=problem) if problem:
                self.error = f"could not run the backend: {problem}"
            case events.BackendKnown(facts=facts):
                self.leaks = {"leaked_sandboxes": facts.leaked_sandboxes, "leaked_names": facts.leaked_names}

    def _should_stop(self) -> bool:
        if self._stop.is_set() or self._membership.must_stop:
            return True
        with suppress(OperationalError, InterfaceError):
            return not Run.objects.filter(pk=self._run.pk, status=Run.Status.RUNNING).exists()
        connection.close()  # the next question connects again
        return False
