"""Text made safe for a terminal, and narrow enough for one."""

import re
import sys
import textwrap

from rich.cells import cell_len, chop_cells

WIDTH = 100
# A space at which a text that is too long breaks first.
FIRST_BREAK = "\N{LINE SEPARATOR}"
# A command between backticks, a link or a path. It would not work if it were copied in pieces.
_COPIED = re.compile(r"`[^`]+`|\w+://\S+|(?<!\S)/\S+")
_GLUE = "\N{NO-BREAK SPACE}"


def printable(text: str) -> str:
    """A backend's error may hold line breaks and escape codes, which must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def wrap(text: str, width: int = WIDTH, hang: str = "  ") -> list[str]:
    """Only what is meant to be copied can be wider."""
    before, _, after = text.partition(FIRST_BREAK)
    if cell_len(text := printable(text)) <= width:
        return [text]
    if after:
        return wrap(before, width, hang) + wrap(hang + printable(after), width, hang="")
    glued = _COPIED.sub(lambda found: found[0].replace(" ", _GLUE), text)
    indent = text.removesuffix(text.lstrip()) + hang
    lines = textwrap.wrap(
        glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    pieces = ([line] if _COPIED.search(line) else chop_cells(line, width) for line in lines)
    return [piece.replace(_GLUE, " ") for each in pieces for piece in each]


def say(text: str) -> None:
    """Progress and warnings, on standard error."""
    print("\n".join(wrap(text)), file=sys.stderr, flush=True)
