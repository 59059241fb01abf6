import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.servers import wait_until
from workers.drivers.contract import OUTPUT_LIMIT, DriverError, ExecResult
from workers.host.shell import Shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sandboxes need Linux")


@pytest.fixture
def resident(tmp_path):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = subprocess.Popen(["sh"], stdin=theirs, stdout=theirs, cwd=tmp_path, start_new_session=True)
        shell = Shell(ours.fileno(), ours.fileno())
    with closing(shell):
        yield shell
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.mark.parametrize(
    ("command", "exit_code", "output"),
    [
        ("printf 'no newline'", 0, b"no newline"),
        ("echo out; echo err >&2; exit 3", 3, b"out\nerr\n"),
        (r"printf '\000\377\n\n'", 0, b"\0\xff\n\n"),
        ("cat <<'END'\n'a' \"b\" $c `d` \\ é\nEND", 0, "'a' \"b\" $c `d` \\ é\n".encode()),
        ("cat; read line", 1, b""),
        ("exec >&- 2>&-; exit 255", 255, b""),
        ("", 0, b""),
        (f": {'x' * 100_000}; echo long", 0, b"long\n"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_it_returns_what_a_command_wrote_and_goes_on(resident, command, exit_code, output):
    assert resident.run(command) == ExecResult(exit_code, output)
    assert resident.run("echo next") == ExecResult(0, b"next\n")


@pytest.mark.parametrize("command", ["if (", "echo 'open", "-x", "kill -9 $$"])
def test_a_broken_command_fails_alone(resident, command):
    assert resident.run(command).exit_code != 0
    assert resident.run("echo next").output == b"next\n"


def test_a_command_keeps_nothing_of_the_one_before(resident, tmp_path):
    resident.run("cd /; export LEFT=over")
    assert resident.run("echo $LEFT; pwd -P").output.decode() == f"\n{tmp_path.resolve()}\n"


def test_it_keeps_only_the_end_of_long_output(resident):
    whole = "".join(f"{number}\n" for number in range(1, 200_001)).encode()
    assert resident.run("seq 200000").output == whole[-OUTPUT_LIMIT:]


def test_it_neither_waits_for_background_children_nor_passes_on_their_late_output(resident, tmp_path):
    waiting = "(until [ -e go ]; do sleep 0.01; done; echo late; : >done; sleep 600) & echo early"
    assert resident.run(waiting).output == b"early\n"
    (tmp_path / "go").touch()
    wait_until((tmp_path / "done").exists, "the late output")
    assert resident.run("echo next").output == b"next\n"


def test_it_refuses_a_nul(resident):
    with pytest.raises(DriverError, match="NUL"):
        resident.run("echo a\0b")


def test_it_says_when_the_other_end_has_gone(resident):
    with pytest.raises(DriverError, match="has exited: farewell"):
        resident.run_resident("echo farewell; exit")
    with pytest.raises(DriverError, match="has exited"):
        resident.run("true")


def test_closing_ends_a_blocked_command(resident, tmp_path):
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(resident.run, ": >started; sleep 600")
        wait_until((tmp_path / "started").exists, "the command")
        resident.close()
        assert isinstance(blocked.exception(), DriverError)
