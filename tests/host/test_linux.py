import os
import signal
import subprocess

import pytest

from workers.host import linux


def test_a_process_is_killed_by_its_pidfd_and_one_that_has_gone_is_a_lookup_error():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        pidfd = linux.open_pidfd(process.pid)
        linux.kill_by_pidfd(pidfd)
        assert process.wait() == -signal.SIGKILL
    with pytest.raises(ProcessLookupError):
        linux.kill_by_pidfd(pidfd)
    os.close(pidfd)


def test_a_file_in_memory_is_not_passed_to_other_programs():
    with os.fdopen(linux.file_in_memory("name"), "w+b") as file:
        assert not os.get_inheritable(file.fileno())
        assert os.pwrite(file.fileno(), b"abc", 0) == len(file.read())
