"""How work that can take minutes says what it is doing."""

from collections.abc import Callable

Announce = Callable[[str], None]
"""Called as each step begins, with words such as "Reading layer 2 of 5"."""


def silently(step: str) -> None:
    """For work that nobody watches."""
