"""A command's exit status, from what envd says of its end."""

import re

from workers.drivers.contract import DriverError
from workers.host.exec_result import SIGNAL_BASE

# envd is written in Go. After a signal its exit code is -1, and only its status text says which it was.
_SIGNALLED = re.compile(r"signal: (?:signal (?P<number>[0-9]{1,2})|(?P<name>.+?))(?: \(core dumped\))?")
_LINUX_SIGNALS = {
    "hangup": 1,
    "interrupt": 2,
    "quit": 3,
    "illegal instruction": 4,
    "trace/breakpoint trap": 5,
    "aborted": 6,
    "bus error": 7,
    "floating point exception": 8,
    "killed": 9,
    "user defined signal 1": 10,
    "segmentation fault": 11,
    "user defined signal 2": 12,
    "broken pipe": 13,
    "alarm clock": 14,
    "terminated": 15,
    "stack fault": 16,
    "CPU time limit exceeded": 24,
    "file size limit exceeded": 25,
    "virtual timer expired": 26,
    "profiling timer expired": 27,
    "I/O possible": 29,
    "power failure": 30,
    "bad system call": 31,
}


def exit_status(exit_code: int, status: str) -> int:
    if exit_code >= 0:
        return exit_code
    if found := _SIGNALLED.fullmatch(status):
        if found["number"]:
            return SIGNAL_BASE + int(found["number"])
        if found["name"] in _LINUX_SIGNALS:
            return SIGNAL_BASE + _LINUX_SIGNALS[found["name"]]
    raise DriverError("the command did not exit, and the server named no signal that ended it")
