"""A module of ours run as a process that lives exactly as long as its owner wants it, or lives.

The helper's standard input is a socket, which closes however the owner dies. A parent-death signal
would not do: it fires when the *thread* that started the helper ends.
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from workers.host.helper_channel import READY, SECRET_VARIABLE

START_SECONDS = 60  # an interpreter's start on a badly overloaded host
STOP_SECONDS = 60  # the kernel's own clearing up after hundreds of sandboxes, likewise
_PACKAGES = Path(__file__).parents[2]


class HelperProcess:
    """Starts `python -m module arguments`, and returns once it has called `report_ready`."""

    def __init__(
        self, module: str, *arguments: str, secret: str = "", start_seconds: float = START_SECONDS
    ) -> None:
        self.channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        search_path = os.pathsep.join(filter(None, (str(_PACKAGES), os.environ.get("PYTHONPATH"))))
        with theirs, tempfile.TemporaryFile() as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=theirs.fileno(),
                stdout=errors,
                stderr=errors,
                cwd="/",
                env=os.environ | {"PYTHONPATH": search_path, SECRET_VARIABLE: secret},
                start_new_session=True,  # Ctrl-C is for the owner, which then stops things in order
            )
            theirs.close()
            try:
                self.channel.settimeout(start_seconds)
                answer = self.channel.recv(len(READY))
                self.channel.settimeout(None)
            except TimeoutError:
                self.close()
                cause = f"it was not ready after {start_seconds:g} s, so this host may be overloaded"
                raise ChildProcessError(f"{module} did not start: {cause}") from None
            except BaseException:
                self.close()
                raise
            if answer != READY:
                self.close()
                errors.seek(0)
                cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise ChildProcessError(f"{module} did not start: {cause}")

    @property
    def pid(self) -> int:
        return self._process.pid

    def close(self) -> None:
        if self.channel.fileno() >= 0:
            self.channel.shutdown(socket.SHUT_RDWR)  # reaches the helper even if a fork of ours has a copy
            self.channel.close()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
