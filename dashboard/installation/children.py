"""Processes that live exactly as long as `envtax up` does."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread
from typing import Self

from workers.host.own_settings import environment_with_settings
from workers.probes.probe_process import CLEAR_UP_SECONDS

_SUPERVISED = "ENVTAX_SUPERVISED"


class Child:
    """Another `envtax` command. It is in a session of its own, so that we choose the order of stopping."""

    def __init__(self, *arguments: str, pass_fds: Sequence[int] = ()) -> None:
        self.name = arguments[0]
        self._arguments = arguments
        self._pass_fds = pass_fds

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._process.terminate()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0 if kind is KeyboardInterrupt else CLEAR_UP_SECONDS + 10)
        finally:
            self._process.kill()
            self._process.communicate()

    def start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dashboard", *self._arguments],
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            env=environment_with_settings() | {_SUPERVISED: "1"},
            pass_fds=self._pass_fds,
            start_new_session=True,
        )

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()


def end_with_supervisor() -> bool:
    """In a child: stop when `envtax up` goes, even by `kill -9`. Returns whether we are such a child."""
    if not os.environ.pop(_SUPERVISED, None):
        return False

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=wait, daemon=True).start()
    return True
