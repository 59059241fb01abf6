"""Runs `envtax` in a fork of a process that has already imported its libraries, which is most of a start.

Each command still has its own process, environment, settings and exit status.
"""

import gc
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("envtax"))
# None of these may load a module that reads an installation's variables, such as those in `_serve`.
MODULES = (
    "dashboard.management.dispatch",
    *("bs4", "celery.app.base", "celery.app.task", "cryptography.fernet", "docker", "filelock", "httpx"),
    *("django.contrib.admin", "django.db.migrations.executor", "django.test", "django_stubs_ext", "environ"),
    *("msgspec", "numpy.random", "psutil", "psycopg", "redis", "rich.progress", "scipy.special"),
    *("typer.rich_utils", "yaml"),
)
READ_AS_PYTHON_STARTS = ("PYTHON", "LANG", "LC_", "TZ")
LONGEST_MESSAGE = 1 << 20


def can_run(command, environment):
    """Not another installation's program, nor one whose Python would start differently."""
    return command[0] == PROGRAM and _start_up_variables(environment) == _server()[1]


def run(command, environment):
    """As `subprocess.run` does with `capture_output` and `text`. Call it from one thread at a time."""
    connection, _ = _server()
    readers, writers = zip(os.pipe(), os.pipe(), strict=True)
    socket.send_fds(connection, [json.dumps([command, environment, str(Path.cwd())]).encode()], writers)
    for writer in writers:
        os.close(writer)
    with ThreadPoolExecutor() as threads:
        stdout, stderr = threads.map(_read, readers)
    return subprocess.CompletedProcess(command, int(connection.recv(LONGEST_MESSAGE)), stdout, stderr)


def _read(descriptor):
    with os.fdopen(descriptor) as pipe:
        return pipe.read()


def _start_up_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_AS_PYTHON_STARTS)}


@cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        subprocess.run([sys.executable, "-P", __file__], stdin=theirs, check=True)
    return ours, _start_up_variables(os.environ)


def _next_command(connection):
    """Returns in each fork. The server itself exits when the tests close the connection."""
    while True:
        message, outputs, *_ = socket.recv_fds(connection, LONGEST_MESSAGE, 2)
        if not message:
            sys.exit()
        if not (child := os.fork()):
            return json.loads(message), outputs
        for output in outputs:
            os.close(output)
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _serve():
    gc.disable()
    for module in MODULES:
        import_module(module)
    assert not {"dashboard.settings", "measurements.recorded.messages"} & sys.modules.keys()
    gc.freeze()
    gc.enable()
    if os.fork():  # so that no test finds it among its own children
        os._exit(0)
    with socket.socket(fileno=os.dup(0)) as connection:
        (sys.argv, environment, folder), outputs = _next_command(connection)
    for standard, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    import_module("dashboard.cli").main()


if __name__ == "__main__":
    _serve()
