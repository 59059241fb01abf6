"""A process that waits for the stacks of an overdue test, prints them, and ends the test's processes."""

import os
import select
import signal
import sys
from contextlib import suppress

import psutil

MARK = "PYTEST_STARTED_BY"
"""A variable that shows where a process came from after its parent has exited."""

QUIET_SECONDS = 1  # the stacks come in many small writes
GRACE_SECONDS = 5


def started_by(tester, mark):
    found = set(tester.children(recursive=True))
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                found |= {process, *process.children(recursive=True)}
    return found


def watch(tester, mark):
    if not (stacks := os.read(0, 65536)):
        return
    while select.select([0], [], [], QUIET_SECONDS)[0] and (more := os.read(0, 65536)):
        stacks += more
    left = started_by(tester, mark)
    with suppress(OSError):
        os.write(2, b"\nA test passed its deadline, so its processes are being ended.\n" + stacks)
    tester.kill()
    for number in (signal.SIGTERM, signal.SIGKILL):
        # envtax's helpers remove their mounts and cgroups when their owner dies, so they get time first.
        _, left = psutil.wait_procs(left, GRACE_SECONDS)
        for process in left:
            with suppress(psutil.Error):
                process.send_signal(number)


if __name__ == "__main__" and os.fork() == 0:  # so that no test finds it among its own children
    watch(psutil.Process(int(sys.argv[1])), sys.argv[2])
