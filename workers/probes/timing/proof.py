"""Commands whose output shows that a sandbox really ran them. They need only POSIX `sh`."""

from collections.abc import Collection
from dataclasses import dataclass
from random import Random

from measurements.samples import AFTER_WORK, BEFORE_WORK, CARRY_OVER
from workers.drivers.contract import ExecResult
from workers.images.users import PROOF_FOLDER
from workers.probes.timing.exit_statuses import KILLED, killed_by

_random = Random()

OUR_FOLDER = f'"${{{PROOF_FOLDER}:-.}}"'
"""The working folder, unless the image's user cannot write there."""
_MARKER = f"{OUR_FOLDER}/.envtax-marker"
_STATE = f"{OUR_FOLDER}/.envtax-state"

# Called inside a step's subshell, so the proof around it stays in the working folder. It unsets what the
# sandbox exports before it loads what the last step saved, or an `unset` would not last.
_DEFINE_CARRY_OVER = (
    # Bash would list them as `declare -x`, which inside a function makes them that function's own.
    'envtax_exports() { [ -z "${BASH_VERSION-}" ] || [ -o posix ] ||'
    " { set -o posix; export -p; set +o posix; return; }; export -p; }; "
    f"{CARRY_OVER.strip()}() {{ envtax_start=$PWD envtax_saved=${{{PROOF_FOLDER}:-$PWD}}/.envtax-shell;"
    ' if [ -s "$envtax_saved" ]; then envtax_exports > "$envtax_saved-new";'
    ' while IFS=" =" read -r envtax_word envtax_name envtax_value;'
    ' do [ "$envtax_word" != export ] || command unset "$envtax_name"; done < "$envtax_saved-new";'
    ' command . "$envtax_saved"; set -- "$OLDPWD"; cd "$PWD" || cd "$envtax_start"; OLDPWD=$1;'
    " fi 2>/dev/null;"
    """ trap '{ export PWD OLDPWD; envtax_exports >| "$envtax_saved"; } 2>/dev/null' EXIT; };"""
)

FRESHNESS_UNKNOWN = "could not check that the sandbox is new"
REUSED = "reused: the sandbox contained another trial's marker file"


def _take_marker() -> str:
    """With noclobber the marker is made atomically, so of two trials in one sandbox only one is fresh.

    It holds a number, so that a backend that runs this twice is not taken to reuse its sandboxes.
    """
    own = _random.getrandbits(48)
    is_own = f'read -r seen < {_MARKER} && [ "$seen" = {own} ]'
    return f"(set -C; echo {own} > {_MARKER} || {{ {is_own}; }}) 2>/dev/null"


def leave_marker() -> str:
    return (
        f"if {_take_marker()}; then echo fresh;"
        f" elif [ -e {_MARKER} ]; then echo reused; else echo unwritable; fi"
    )


def freshness_fault(answer: ExecResult) -> str:
    """From the answer to `leave_marker`."""
    words = answer.output.split()
    if b"reused" in words:
        return REUSED
    return (
        ""
        if b"fresh" in words
        else f"{FRESHNESS_UNKNOWN}: a marker file could not be written in its working folder"
    )


def fresh_number() -> int:
    """Small enough that a product of two, plus a third, fits a 32-bit shell."""
    return 10_000 + _random.getrandbits(15)


def write_state(state: int) -> str:
    return f"echo {state} > {_STATE}"


def write_state_if_fresh(state: int) -> str:
    """It prints nothing. A sandbox that another trial has used then fails to show the state."""
    return f"{_take_marker()} && {write_state(state)}"


def _in_subshell(work: str, carry_over: bool) -> str:
    if carry_over:
        return f"{_DEFINE_CARRY_OVER} {BEFORE_WORK}{CARRY_OVER}{work}{AFTER_WORK}"
    return f"{BEFORE_WORK}{work}{AFTER_WORK}"


@dataclass(frozen=True, slots=True)
class Proof:
    command: str
    answer: int
    any_exit_status: bool = False
    """But for that of a command that a signal killed."""
    allowed_kills: Collection[int] = ()
    """Statuses of killed commands that pass all the same."""
    state_answer: int | None = None
    """Printed beside `answer`, by a sandbox that still holds its state."""

    @classmethod
    def plain(cls) -> "Proof":
        a, b = fresh_number(), fresh_number()
        return cls(f"echo $(({a} * {b}))", a * b)

    @classmethod
    def after(cls, work: str, allowed_kills: Collection[int] = (), carry_over: bool = False) -> "Proof":
        """Runs `work` first, and exits as it did. With `carry_over`, its `cd` and `export` last."""
        plain = cls.plain()
        command = f"{_in_subshell(work, carry_over)} echo; {plain.command}; exit $status"
        return cls(command, plain.answer, True, allowed_kills)

    @classmethod
    def of_state(cls, state: int) -> "Proof":
        """Can be answered only by a sandbox that still holds `state`."""
        a, b = fresh_number(), fresh_number()
        return cls(f"read state < {_STATE} && echo $(({a} * {b} + state))", a * b + state)

    @classmethod
    def holding(
        cls, state: int, work: str | None, allowed_kills: Collection[int] = (), carry_over: bool = False
    ) -> "Proof":
        """As `after`, or without work as `plain`. It also shows whether the sandbox still holds `state`."""
        a, b = fresh_number(), fresh_number()
        read = f"state=0; read state 2>/dev/null < {_STATE};"
        answers = f"echo $(({a} * {b})) $(({a} * {b} + state))"
        if work is None:
            return cls(f"{read} {answers}", a * b, state_answer=a * b + state)
        # The work may clean its folder, as `git clean` does.
        restore = f"[ -e {_STATE} ] || echo $state > {_STATE}"
        command = f"{read} {_in_subshell(work, carry_over)} echo; {answers}; {restore}; exit $status"
        return cls(command, a * b, True, allowed_kills, a * b + state)

    def came_back(self, result: ExecResult) -> bool:
        return b"%d" % self.answer in result.output.split()

    def state_came_back(self, result: ExecResult) -> bool:
        return self.state_answer is None or b"%d" % self.state_answer in result.output.split()

    def fault(self, result: ExecResult) -> str:
        """What is wrong with the result, or a blank."""
        words, status = result.output.split(), result.exit_code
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
