"""What other programs, and people, write in a cell that has no value."""

import re

# In their own letter case, because "none" may well be the name of a variant or a link.
MISSING = frozenset(
    {
        *("NA", "NaN", "nan", "-nan", "NaT", "<NA>", "None"),  # R, pandas and Python
        *("NULL", "null", "\\N", "nil", "<nil>", "undefined"),  # databases and other languages
        *("#N/A", "#NA", "#NV", "#N/D", "#N/B"),  # spreadsheets, in several languages
        *("N/A", "n/a", "-", "--", "\u2013", "\u2014", "."),
    }
)

YES = frozenset({"true", "t", "yes", "y", "wahr", "vrai", "verdadero"})
NO = frozenset({"false", "f", "no", "n", "falsch", "faux", "falso"})

_NO_ERROR = {"", "ok", "success", "no error", "0", "[]", "{}", *NO, *(word.lower() for word in MISSING)}
_WHOLE_FLOAT = re.compile(r"(-?\d+)[.,]0+")


def unless_missing(text: str) -> str:
    return "" if text.strip() in MISSING else text


def as_word(text: str) -> str:
    """A flag or a keyword in one spelling. pandas writes 1 as 1.0 in a column that has gaps."""
    word = text.strip().lower()
    return whole[1] if (whole := _WHOLE_FLOAT.fullmatch(word)) else word


def unless_no_error(text: str) -> str:
    """An error's text, or nothing where it only says that there was no error."""
    return "" if as_word(text) in _NO_ERROR else text
