"""Enforces pytest-timeout's deadlines by ending the process of an overdue test, with all that it started.

pytest-timeout's own methods leave processes running, stop counting once a test has failed, and cannot
interrupt C code that holds the interpreter's lock. Under xdist, a new worker with new fixtures runs the rest.
"""

import faulthandler
import os
import secrets
import subprocess
import sys
from functools import cache

import pytest

from tests.support import watchdog

SECONDS = pytest.StashKey[float]()


@cache
def _pipe_to_watchdog():
    mark = secrets.token_hex(8)
    reader, writer = os.pipe()
    command = [sys.executable, "-P", watchdog.__file__, str(os.getpid()), mark]
    subprocess.run(command, stdin=reader, stdout=subprocess.DEVNULL, start_new_session=True, check=True)
    os.close(reader)
    os.environ[watchdog.MARK] = mark
    return writer


def _start_counting(node):
    if seconds := node.stash.get(SECONDS, None):
        faulthandler.dump_traceback_later(seconds, file=_pipe_to_watchdog())


def pytest_timeout_set_timer(item, settings):
    item.stash[SECONDS] = item.session.stash[SECONDS] = settings.timeout
    _start_counting(item)
    return True


def pytest_timeout_cancel_timer():
    faulthandler.cancel_dump_traceback_later()
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    _start_counting(item)  # a failure has stopped the count
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish(session):
    """For the fixtures of an interrupted run, and for threads that keep Python from exiting."""
    _start_counting(session)
    yield
    if hasattr(session.config, "workerinput"):  # it now waits for the other workers, and xdist ends it
        faulthandler.cancel_dump_traceback_later()
