"""What a command's exit status says about how it ended."""

from signal import Signals

from workers.drivers.contract import ExecResult

# A shell reports a command that a signal ended as this plus the signal's number.
SIGNALLED = 128
# Without SIGPIPE, which is how `yes | head` ends when all is well.
KILLED = frozenset(range(SIGNALLED + 1, SIGNALLED + 32)) - {SIGNALLED + Signals.SIGPIPE}
# The shell's statuses for a program that is missing or cannot be run. Any other is the tool's own answer.
NOT_RUN = (126, 127)

_SIGNAL_NAMES = {SIGNALLED + each: each.name for each in Signals}


def exit_status(result: ExecResult) -> int:
    """As a shell gives it. A plug-in driver may pass on the negative number that `subprocess` gives."""
    code = result.exit_code
    return SIGNALLED - code if code in range(-64, 0) else code


def killed_by(status: int) -> str:
    name = f"{_SIGNAL_NAMES[status]}, " if status in _SIGNAL_NAMES else ""
    return f"the command was killed by signal {status - SIGNALLED} ({name}status {status})"
