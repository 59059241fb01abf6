"""Tells the tools that run a shell command. Each agent has its own name for one."""

import re
import shlex
from functools import lru_cache
from typing import Any

# An editor has a `command` too, such as "create".
_NAME = re.compile(
    r"bash|(?<!power)shell|terminal|^exec$|^(exec|execute|run)_(commands?|cmd)$|^swe_agent_action$",
    re.IGNORECASE,
)
KEEPING_ONE_SHELL = ("execute_bash", "Bash", "terminal", "swe_agent_action")
_ARGUMENTS = ("command", "cmd", "commands", "CommandLine", "raw_action")


@lru_cache
def is_shell(tool: str) -> bool:
    return bool(_NAME.search(tool))


def command_in(arguments: dict[str, Any]) -> str:
    if arguments.get("is_input") in (True, "true"):  # OpenHands types these keys into a running program
        return ""
    for name in _ARGUMENTS:
        if isinstance(given := arguments.get(name), str):
            return given
        if isinstance(given, list):  # of several commands, or of one's words
            return ("\n".join if name == "commands" else shlex.join)(map(str, given))
    return ""
