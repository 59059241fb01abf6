"""Runs commands through a resident `sh` at the other end of a pair of pipes or a socket.

Each command is framed by a random mark. The shell keeps no state between commands, so it needs no
agent of ours in the image, and a copy of it in a restored snapshot answers as the original did.
"""

import os
import re
import secrets
import select
import shlex
import threading
from collections.abc import Callable
from contextlib import suppress

from workers.host.errors import DriverError
from workers.host.exec_result import OUTPUT_LIMIT, ExecResult
from workers.host.file_commands import last_words

READ_BYTES = 64 * 1024  # what a pipe holds
MARK_ROOM = 64  # more than a closing mark with its exit code takes
GONE = "the sandbox's shell has exited"
_EXIT_CODE = re.compile(rb"\w+>(\d+)\n")


class Shell:
    """Our end of the channel. It works on copies of the descriptors, and makes them non-blocking."""

    def __init__(self, read_fd: int, write_fd: int, decode: Callable[[bytes], bytes] = bytes) -> None:
        """`decode` is given each piece that is read, and returns the shell's output in it."""
        self._decode = decode
        self._read_fd, self._write_fd = os.dup(read_fd), os.dup(write_fd)
        os.set_blocking(self._read_fd, False)
        os.set_blocking(self._write_fd, False)
        self._closing_fd = os.eventfd(0)
        self._closed = False
        self._turn = threading.Lock()
        self._close_once = threading.Lock()

    def wait_ready(self) -> None:
        """Return once the shell has answered. It starts no process."""
        self.run_resident(":")

    def run(self, command: str, launcher: str = "") -> ExecResult:
        """Run `command` in a new shell, through any `launcher`. Background children are not waited for."""
        if "\0" in command:
            raise DriverError("a shell command cannot contain a NUL character")
        return self.run_resident(f"{launcher} /bin/sh -c -- {shlex.quote(command)} </dev/null 2>&1")

    def close(self) -> None:
        """End a blocked call, and release the descriptors."""
        with self._close_once:
            if self._closed:
                return
            self._closed = True
            os.eventfd_write(self._closing_fd, 1)
            with self._turn:
                for fd in (self._read_fd, self._write_fd, self._closing_fd):
                    os.close(fd)

    def run_resident(self, line: str) -> ExecResult:
        """Run a line of our own in the resident shell itself. It must be well formed and read no input."""
        mark = secrets.token_hex(12)
        # The quotes keep the marks out of the request's text, which the shell may repeat in an error.
        request = os.fsencode(f"echo {mark}'<'; {line}; echo {mark}'>'$?\n")
        with self._turn:
            if self._closed:
                raise DriverError(GONE)
            try:
                with suppress(BrokenPipeError):  # its last words, read next, say more
                    self._send(request)
                return self._receive(mark.encode())
            except OSError as error:
                raise DriverError(GONE) from error

    def _send(self, request: bytes) -> None:
        while request:
            try:
                request = request[os.write(self._write_fd, request) :]
            except BlockingIOError:
                self._wait(self._write_fd, select.POLLOUT)

    def _receive(self, mark: bytes) -> ExecResult:
        received = bytearray()
        while True:
            self._wait(self._read_fd, select.POLLIN)
            if not (more := os.read(self._read_fd, READ_BYTES)):
                said = last_words(bytes(received).rpartition(mark + b"<\n")[2])
                raise DriverError(f"{GONE}: {said}".removesuffix(": "))
            del received[: -(OUTPUT_LIMIT + MARK_ROOM)]
            received += self._decode(more)
            if (end := received.rfind(mark + b">")) >= 0 and (code := _EXIT_CODE.match(received, end)):
                # What precedes the opening mark came from an earlier command's background children.
                output = received[:end].rpartition(mark + b"<\n")[2]
                return ExecResult(int(code[1]), bytes(output[-OUTPUT_LIMIT:]))

    def _wait(self, fd: int, event: int) -> None:
        waiting = select.poll()
        waiting.register(fd, event)
        waiting.register(self._closing_fd, select.POLLIN)
        waiting.poll()
        if self._closed:
            raise DriverError(GONE)
