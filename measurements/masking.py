"""Takes secrets out of text that will be stored or sent."""

import os
import re
from collections.abc import Iterable
from functools import cache

from measurements.credential_search import (
    Extent,
    credential_places,
    credentials_in_environment,
    unnamed_key_places,
)

MASK = "(secret)"
# A logged command may be replayed, and a shell would refuse the whole of one with MASK's brackets in it.
COMMAND_MASK = "REDACTED"
# Output is cut and wrapped before it gets here, so any run of this many of a secret's characters is masked.
PIECE_LENGTH = 12
# A shorter secret may be a common word, and masking that word everywhere would give it away.
SHORTEST_MASKED_ANYWHERE = 8
# Wherever a piece lies in a text, it covers one of the hints that are taken this far apart.
_HINT_LENGTH = 5
_HINT_STRIDE = PIECE_LENGTH - _HINT_LENGTH + 1


def masked_command(command: str) -> str:
    for secret in _exported_secrets():
        command = command.replace(secret, COMMAND_MASK)
    return without_credentials(command, COMMAND_MASK)


@cache
def _exported_secrets() -> list[str]:
    """Only those too long to be a word of an ordinary command, the longest first."""
    secrets = {each for each in credentials_in_environment(os.environ) if len(each) >= PIECE_LENGTH}
    return sorted(secrets, key=len, reverse=True)


def without_credentials(text: str, mask: str = MASK, is_option: bool = False) -> str:
    """Those that can be told by their shape or by the words around them."""
    places = credential_places(text, is_option)
    return _covered(text, sorted(places), mask) if places else text


class Mask:
    """Takes out the given secrets, and whatever else looks like a credential."""

    def __init__(self, secrets: Iterable[str]) -> None:
        values = {value for secret in secrets if (value := secret.strip())}
        self._pieces = {piece for value in values for piece in _pieces_of(value)}
        self._hints = {hint for piece in self._pieces for hint in _pieces_of(piece, _HINT_LENGTH)}
        short = sorted((value for value in values if len(value) < PIECE_LENGTH), key=len, reverse=True)
        self._short = re.compile("|".join(map(_pattern_of, short))) if short else None

    def __call__(self, text: str) -> str:
        if self._hints and not self._hints.isdisjoint(_pieces_of(text, _HINT_LENGTH, _HINT_STRIDE)):
            pieces = _pieces_of(text)
            known = ((at, at + PIECE_LENGTH) for at, piece in enumerate(pieces) if piece in self._pieces)
            text = _covered(text, sorted([*known, *credential_places(text)]), MASK)
        text = without_credentials(self._short.sub(MASK, text) if self._short else text)
        return _covered(text, places, MASK) if (places := unnamed_key_places(text)) else text


def _covered(text: str, places: list[Extent], mask: str) -> str:
    parts, kept_from = [], 0
    for start, end in places:
        if start >= kept_from:
            parts += [text[kept_from:start], mask]
        kept_from = max(kept_from, end)
    return "".join([*parts, text[kept_from:]])


def _pieces_of(text: str, length: int = PIECE_LENGTH, stride: int = 1) -> list[str]:
    return [text[start : start + length] for start in range(0, len(text) - length + 1, stride)]


def _pattern_of(secret: str) -> str:
    value = re.escape(secret)
    if len(secret) >= SHORTEST_MASKED_ANYWHERE:
        return value
    # As a URL's password, or as the value of a variable that is named for a secret.
    return rf"(?<=:){value}(?=@)|(?:(?<=KEY=)|(?<=TOKEN=)|(?<=PASSWORD=)|(?<=FALLBACKS=)){value}(?!\w)"
