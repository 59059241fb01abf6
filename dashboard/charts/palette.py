"""How a backend looks. It follows from the name alone, so it is the same on every page and in every run."""

from typing import NamedTuple
from zlib import crc32


class Look(NamedTuple):
    colour: str
    symbol: str
    dash: str


# Okabe and Ito's colour-blind-safe palette, with grey for black so that it shows on a dark page.
_BUILT_IN = {
    "process": Look("#8a8f94", "circle", "dot"),
    "docker": Look("#0072b2", "square", "solid"),
    "eager": Look("#e69f00", "diamond", "dash"),
    "dsec-style": Look("#009e73", "triangle-up", "solid"),
    "dsec-style-pool": Look("#56b4e9", "triangle-down", "dashdot"),
    "weenv-style": Look("#cc79a7", "cross", "longdash"),
    "agentenv-style": Look("#d55e00", "x", "longdashdot"),
}
# The mid-tones of Paul Tol's colour-blind-safe schemes. Two names may share one, so shape and dash vary too.
_COLOURS = ("#44aa99", "#999933", "#aa4499", "#cc6677", "#6699cc", "#997700", "#228833", "#ee3377")
_SYMBOLS = ("star", "hexagon", "pentagon", "triangle-left", "triangle-right", "bowtie", "hourglass")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")


def look_of(backend_name: str) -> Look:
    if backend_name in _BUILT_IN:
        return _BUILT_IN[backend_name]
    number = crc32(backend_name.encode())
    return Look(*(choices[number % len(choices)] for choices in (_COLOURS, _SYMBOLS, _DASHES)))
