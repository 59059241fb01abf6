"""What the e2b driver says of how a command and a sandbox ended."""

import pytest

from workers.drivers.contract import DriverError, Treatment
from workers.drivers.e2b.exit_status import exit_status


@pytest.mark.parametrize(
    ("exit_code", "status", "expected"),
    [
        (3, "exit status 3", 3),
        (-1, "signal: killed", 137),
        (-1, "signal: aborted (core dumped)", 134),
        (-1, "signal: signal 34", 162),
    ],
)
def test_a_signal_is_read_from_the_status_text(exit_code, status, expected):
    assert exit_status(exit_code, status) == expected


@pytest.mark.parametrize("status", ["", "signal: of our own"])
def test_an_end_with_no_exit_code_and_no_signal_is_an_error(status):
    with pytest.raises(DriverError, match="named no signal"):
        exit_status(-1, status)


def test_teardown_is_only_acknowledged_unless_the_server_is_said_to_wait(e2b):
    assert e2b.prepared().describe().treatments == (Treatment.TEARDOWN_ACKNOWLEDGED,)
    assert e2b.prepared(teardown_waits=True).describe().treatments == ()
