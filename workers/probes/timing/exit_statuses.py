"""What a command's exit status says about how it ended."""

from signal import Signals

from workers.host.exec_result import SIGNAL_BASE

# Without SIGPIPE, which is how `yes | head` ends when all is well.
KILLED = frozenset(range(SIGNAL_BASE + 1, SIGNAL_BASE + 32)) - {SIGNAL_BASE + Signals.SIGPIPE}
# The shell's statuses for a program that is missing or cannot be run. Any other is the tool's own answer.
NOT_RUN = (126, 127)

_SIGNAL_NAMES = {SIGNAL_BASE + each: each.name for each in Signals}


def killed_by(status: int) -> str:
    name = f"{_SIGNAL_NAMES[status]}, " if status in _SIGNAL_NAMES else ""
    return f"the command was killed by signal {status - SIGNAL_BASE} ({name}status {status})"
