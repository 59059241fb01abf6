"""Runs a command where it can limit sandboxes: `python -m workers.host.delegated_scope COMMAND...`.

A systemd login session may not set limits below its own cgroup. Docker's daemon still can, so the
reference backends would be compared with it at another size.
"""

import os
import secrets
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from workers.host.hierarchies import SCOPE_START, Hierarchies

LIMITS = ("cpu", "memory")
TRIAL_SECONDS = 60  # on a badly overloaded host; without a service manager it fails at once
_PRINT_LIMITS = "from workers.host.delegated_scope import limits_here; print(*limits_here())"


def limits_here() -> set[str]:
    cgroups = Hierarchies.find()
    return {name for name in LIMITS if getattr(cgroups, name)}


def scope_prefix() -> list[str]:
    """What to put before a command: nothing, unless a trial shows that a scope allows more limits."""
    if (here := limits_here()) == set(LIMITS):
        return []
    with suppress(OSError, subprocess.SubprocessError):
        there = subprocess.check_output(
            [*_new_scope(), sys.executable, "-S", "-c", _PRINT_LIMITS],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=TRIAL_SECONDS,
        )
        if set(os.fsdecode(there).split()) > here:
            return _new_scope()
    return []


def _new_scope() -> list[str]:
    manager = "--system" if os.geteuid() == 0 else "--user"
    unit = f"--unit={SCOPE_START}{secrets.token_hex(6)}.scope"
    return ["systemd-run", manager, "--scope", unit, "--quiet", "--collect", "--property=Delegate=yes", "--"]


def main(command: list[str]) -> None:
    if not command:
        sys.exit("Name a command to run, such as: envtax measure eager docker")
    command = [*scope_prefix(), *command]
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"envtax: cannot run {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
