"""Commands whose output shows that a sandbox really ran them. They need only POSIX `sh`."""

from collections.abc import Collection
from dataclasses import dataclass
from random import SystemRandom

from measurements.samples import AFTER_WORK, BEFORE_WORK
from workers.drivers.contract import ExecResult
from workers.probes.exit_statuses import KILLED, exit_status, killed_by

_random = SystemRandom()

_MARKER = ".envtax-marker"
_STATE = ".envtax-state"

# With noclobber the marker is made atomically, so of two trials in one sandbox only one is fresh.
LEAVE_MARKER = (
    f"if (set -C; : > {_MARKER}) 2>/dev/null; then echo fresh;"
    f" elif [ -e {_MARKER} ]; then echo reused; else echo unwritable; fi"
)


def fresh_number() -> int:
    """Small enough that a product of two, plus a third, fits a 32-bit shell."""
    return _random.randrange(10_000, 46_000)


def write_state(state: int) -> str:
    return f"echo {state} > {_STATE}"


@dataclass(frozen=True, slots=True)
class Proof:
    command: str
    answer: int
    any_exit_status: bool = False
    """But for that of a command that a signal killed."""
    allowed_kills: Collection[int] = ()
    """Statuses of killed commands that pass all the same."""

    @classmethod
    def plain(cls) -> "Proof":
        a, b = fresh_number(), fresh_number()
        return cls(f"echo $(({a} * {b}))", a * b)

    @classmethod
    def after(cls, work: str, allowed_kills: Collection[int] = ()) -> "Proof":
        """Runs `work` first, and exits as it did."""
        plain = cls.plain()
        command = f"{BEFORE_WORK}{work}{AFTER_WORK} echo; {plain.command}; exit $status"
        return cls(command, plain.answer, True, allowed_kills)

    @classmethod
    def of_state(cls, state: int) -> "Proof":
        """Can be answered only by a sandbox that still holds `state`."""
        a, b = fresh_number(), fresh_number()
        return cls(f"read state < {_STATE} && echo $(({a} * {b} + state))", a * b + state)

    def fault(self, result: ExecResult) -> str:
        """What is wrong with the result, or a blank."""
        words, status = result.output.split(), exit_status(result)
        if status in KILLED:
            # No answer is expected: the signal may have killed the shell that was to print it.
            return "" if status in self.allowed_kills else killed_by(status)
        if status != 0 and not self.any_exit_status:
            return f"the command exited with status {status}"
        if not words:
            return "missing output: the command printed nothing"
        if b"%d" % self.answer not in words:
            return "wrong output: the command did not print the value that it had to compute"
        return ""
