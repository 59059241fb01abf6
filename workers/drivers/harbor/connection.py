"""Our end of the helper that runs Harbor. Any number of threads may call it at once."""

import json
import os
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from workers.drivers.contract import DriverError
from workers.host.file_commands import QUOTED_CHARACTERS, last_words

HELPER = Path(__file__).with_name("helper.py")
# For the sandboxes that it still holds. If they take longer, it is left to finish alone.
CLOSE_SECONDS = 60


class Connection:
    def __init__(self, python: str, settings: dict[str, Any]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - the reading thread closes it
        self._process = subprocess.Popen(
            [python, "-P", str(HELPER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={"HARBOR_TELEMETRY": "0"} | os.environ,
            start_new_session=True,  # so that it outlives a killed envtax, and stops its sandboxes
        )
        self._send(settings)  # any user of the host could read a key among its arguments
        self._lock = threading.Lock()
        self._numbers = count(1)
        self._waiting: dict[int, Future[Any]] = {}
        self.ending = ""
        """Why the helper has ended, once it has."""
        threading.Thread(target=self._read_replies, daemon=True).start()

    def call(self, action: str, **arguments: Any) -> Any:
        reply: Future[Any] = Future()
        with self._lock:
            if self.ending:
                raise DriverError(self.ending)
            self._waiting[number := next(self._numbers)] = reply
            self._send({"number": number, "action": action, "arguments": arguments})
        return reply.result()

    def close(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(CLOSE_SECONDS)

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the reading thread will say why
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _read_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies, self._log as log:
            for reply in map(json.loads, replies):
                if waiting := self._waiting.pop(reply["number"], None):
                    if "error" in reply:
                        waiting.set_exception(DriverError(f"Harbor says: {_shortened(reply['error'])}"))
                    else:
                        waiting.set_result(reply["value"])
            log.seek(max(0, log.seek(0, os.SEEK_END) - QUOTED_CHARACTERS))
            said = last_words(log.read()).rpartition("\n")[2]
        with self._lock:
            self.ending = f"Harbor's process ended: {said}".removesuffix(": ")
            for waiting in self._waiting.values():
                waiting.set_exception(DriverError(self.ending))


def _shortened(text: str) -> str:
    """Harbor quotes a whole command line between what failed and why."""
    text = " ".join(text.split())
    if len(text) <= 2 * QUOTED_CHARACTERS:
        return text
    return f"{text[: QUOTED_CHARACTERS // 3]} … {text[-QUOTED_CHARACTERS:]}"
