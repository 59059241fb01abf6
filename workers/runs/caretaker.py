"""What a worker does every few seconds besides its tasks."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from threading import Event as Flag

from django.conf import settings
from django.db import connection
from django.utils import timezone

from measurements.models import Backend, Worker
from workers.runs.backends import check_here, needs_nothing_local
from workers.runs.host_lock import HostBusy, host_lock
from workers.runs.recovery import give_up_silent_runs, recover

logger = logging.getLogger(__name__)

ROUND_SECONDS = 5
RECHECK_SECONDS = 300


class Caretaker:
    def __init__(self, look_for_work: Callable[[], None]) -> None:
        self._look_for_work = look_for_work
        self._problems: dict[str, str] = {}
        self._checked_at = -float("inf")

    def serve(self, stop: Flag) -> None:
        while not stop.is_set():
            try:
                self.make_round()
            except Exception as error:  # the database or the broker is away, and may be back next time
                logger.warning("Will try again: %s", error)
                connection.close()
            stop.wait(ROUND_SECONDS)
        connection.close()

    def make_round(self) -> None:
        self._register()
        give_up_silent_runs()
        with suppress(HostBusy):
            # Checks start programs, so they wait until nothing is being timed.
            with host_lock() as lock:
                due = time.monotonic() - self._checked_at > RECHECK_SECONDS
                recover(lock, always_sweep=due)
                self._check_backends(everything=due)
            self._register()
            self._look_for_work()

    def _check_backends(self, everything: bool) -> None:
        known = {} if everything else self._problems
        self._problems = {
            backend.name: known[backend.name] if backend.name in known else _problem_here(backend)
            for backend in Backend.objects.all()
        }
        if everything:
            self._checked_at = time.monotonic()

    def _register(self) -> None:
        state = {
            "version": version("envtax"),
            "problems": self._problems,
            "seen_at": timezone.now(),
            "stopped": False,
        }
        Worker.objects.update_or_create(host=settings.ENVTAX_HOST, defaults=state)


def _problem_here(backend: Backend) -> str:
    # Any host can try such a backend, and nobody asked us to contact it now.
    return "" if needs_nothing_local(backend) else check_here(backend).problem


def sign_off() -> None:
    Worker.objects.filter(host=settings.ENVTAX_HOST).update(stopped=True)
