"""What a command runs, past the `cd … &&` and activation that agents put before nearly every one."""

import re
from functools import lru_cache

LONGEST_PROGRAM = 40

_WORD = r"""(?:[^\s;&|'"]|'[^']*'|"[^"]*")++"""
_PREAMBLE = re.compile(
    rf"(?:\s*(?:cd|pushd|source|\.|export|set|unset|(?:conda|mamba|micromamba) activate)(?:[ \t]+{_WORD})*+"
    r"[ \t]*(?:&&|;|\n))*+\s*"
)
_PROGRAM = re.compile(
    rf"(?:(?:\w+=(?:{_WORD})?|env|sudo|time|nohup|exec"
    r"|timeout(?: -\S+)* [\d.]+[smh]?|(?:uv|poetry) run)\s+)*+"
    r"(?:\S*python[\d.]* -m )?(?:[^\s;&|]*/)?([^\s;&|]*)"
)


def without_preamble(command: str) -> str:
    preamble = _PREAMBLE.match(command)
    return (preamble and command[preamble.end() :]) or command


@lru_cache(maxsize=4096)
def program_of(command: str) -> str:
    found = _PROGRAM.match(without_preamble(command))
    return found[1][:LONGEST_PROGRAM] if found else ""
