"""Performs an assignment in its own process, which shares nothing with the database, the broker or a display.

The two sides take turns: the child sends an event, and starts no timer until the parent has stored it.
If either side dies, the other notices and clears up.
"""

import gc
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Self

from workers.drivers.contract import DriverError
from workers.host.own_settings import environment_without_settings
from workers.probes.assignments import Assignment
from workers.probes.events import Event, Question
from workers.probes.timing.causes import cause_of
from workers.probes.timing.halt import Halt, Halted

# How long a stopped child may take to remove its sandboxes.
CLEAR_UP_SECONDS = 90
# How long one that is told to hurry may take to end the programs that it started.
HURRY_SECONDS = 4
HURRY = signal.SIGUSR1
# Ten for each of the most trials in flight, and as many as macOS allows.
OPEN_FILES = 10_240


class ProbeFailed(DriverError):
    """The assignment ended in an error of the harness's own."""


class ProbeDied(ProbeFailed):
    pass


class ProbeProcess:
    def __init__(self, assignment: Assignment, keep_open: Sequence[int] = ()) -> None:
        """The child also holds the descriptors in `keep_open`, and so any lock on them."""
        self._connection, theirs = Pipe()
        with theirs:
            descriptors = [theirs.fileno(), *keep_open]
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, descriptors)],
                stdin=subprocess.PIPE,
                env=environment_without_settings(),
                stdout=sys.__stderr__,  # a driver's stray print must not land among results
                pass_fds=descriptors,
                start_new_session=True,
            )
        self._connection.send(assignment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        """On a `KeyboardInterrupt`, sandboxes are left in the journal for the next start to remove."""
        self.stop()
        self._connection.close()
        try:
            if kind is not KeyboardInterrupt:
                self._wait(CLEAR_UP_SECONDS)
        finally:
            self._child.send_signal(HURRY)
            self._wait(HURRY_SECONDS)
            # Whatever a call that was left behind had started is still in the child's group.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)

    def stop(self) -> None:
        """Ask the child to clear up and end. Its last events still come."""
        assert self._child.stdin
        self._child.stdin.close()

    def events(
        self, idle_seconds: float, answer: Callable[[Question], object] = lambda question: None
    ) -> Iterator[Event | None]:
        """Each event, or None after a question or an idle spell. Raises `Halted` if it was stopped."""
        try:
            while True:
                if not self._connection.poll(idle_seconds):
                    yield None
                    continue
                message = self._connection.recv()
                if message is None:
                    return
                if isinstance(message, Halted):
                    raise message
                if isinstance(message, str):
                    raise ProbeFailed(message)
                if isinstance(message, Question):
                    self._connection.send(answer(message))
                    yield None
                else:
                    yield message
                    self._connection.send(None)
        except (EOFError, ConnectionError):
            raise ProbeDied(f"the measuring process died with status {self._child.wait()}") from None


def _serve(connection: Connection) -> None:
    hurry = Halt()
    halt = Halt(hurry)
    one_at_a_time = threading.Lock()

    def halt_when_input_closes() -> None:
        os.read(lifeline, 1)
        halt.pull()

    def report(event: Event) -> object:
        try:
            with one_at_a_time:  # a window sends samples while it waits for other hosts
                connection.send(event)
                return connection.recv()
        except (EOFError, ConnectionError):
            halt.pull()
            return None

    # Off standard input, where a program that a driver starts would inherit it.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=halt_when_input_closes, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: halt.pull())
    signal.signal(HURRY, lambda *_: hurry.pull())
    outcome: Halted | str | None = None
    try:
        connection.recv().perform(report, halt)
    except Halted as halted:
        outcome = halted
    except Exception as error:
        outcome = cause_of(error)
    with suppress(ConnectionError):
        connection.send(outcome)


if __name__ == "__main__":
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
    for descriptor in sys.argv[1:]:
        os.set_inheritable(int(descriptor), False)
    gc.freeze()  # so that a collection passes over all that was imported
    _serve(Connection(int(sys.argv[1])))
