"""What a command runs, past the `cd … &&` and activation that agents put before nearly every one."""

import re
from functools import lru_cache

LONGEST_PROGRAM = 40

_WORD = r"""(?:>&|&>|[^\s;&|'"]|'[^']*+'|"[^"]*+")++"""
_PREPARES = (
    rf"(?:cd|pushd|source|\.|eval|export|set|unset|(?:conda|mamba|micromamba) activate)(?:[ \t]++{_WORD})*+"
    r"[ \t]*+(?:\|\| (?:exit|true)[ \d]*+)?(?:&&|;|\n)|#[^\n]*+\n"
)
_LOOP = r"(?:for|while|until) [^;\n]*+[;\n]\s*+do\s"
_PREAMBLE = re.compile(rf"(?:\s*+(?:{_PREPARES}))*+\s*+")
_PROGRAM = re.compile(
    rf"""(?:\s*+(?:{_PREPARES}|[({{]|(?:/bin/)?(?:ba)?sh -l?c ['"]|{_LOOP}))*+\s*+"""
    rf"(?:(?:\w++=(?:{_WORD})?|env|sudo|time|nohup|exec"
    r"|timeout(?: -\S++)*+ [\d.]++[smh]?|(?:uv|poetry) run|conda run -n \S++)\s++)*+"
    r"""(?:[^\s;&|]*python[\d.]*+ -m )?(?:[^\s;&|]*/)?([^\s;&|()'"]*+)"""
)


def without_preamble(command: str) -> str:
    preamble = _PREAMBLE.match(command)
    return (preamble and command[preamble.end() :]) or command


@lru_cache(maxsize=4096)
def program_of(command: str) -> str:
    """Blank where it only prepares, or begins with a quotation mark."""
    found = _PROGRAM.match(command)
    return found[1][:LONGEST_PROGRAM] if found else ""
