"""Takes known secrets out of text that will be stored or sent."""

import re
from collections.abc import Iterable

MASK = "(secret)"
# Output is cut and wrapped before it gets here, so any run of this many of a secret's characters is masked.
PIECE_LENGTH = 12
# A shorter secret may be a common word, and masking that word everywhere would give it away.
SHORTEST_MASKED_ANYWHERE = 8


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        values = {value for secret in secrets if (value := secret.strip())}
        self._pieces = {piece for value in values for piece in _pieces_of(value)}
        short = sorted((value for value in values if len(value) < PIECE_LENGTH), key=len, reverse=True)
        self._short = re.compile("|".join(map(_pattern_of, short))) if short else None

    def __call__(self, text: str) -> str:
        if not self._pieces.isdisjoint(_pieces_of(text)):
            text = self._without_pieces(text)
        return self._short.sub(MASK, text) if self._short else text

    def _without_pieces(self, text: str) -> str:
        parts, kept_from = [], 0
        for start, piece in enumerate(_pieces_of(text)):
            if piece in self._pieces:
                if start >= kept_from:
                    parts += [text[kept_from:start], MASK]
                kept_from = start + PIECE_LENGTH
        return "".join([*parts, text[kept_from:]])


def _pieces_of(text: str) -> list[str]:
    return [text[start : start + PIECE_LENGTH] for start in range(len(text) - PIECE_LENGTH + 1)]


def _pattern_of(secret: str) -> str:
    value = re.escape(secret)
    if len(secret) >= SHORTEST_MASKED_ANYWHERE:
        return value
    # As a URL's password, or as the value of a variable that is named for a secret.
    return rf"(?<=:){value}(?=@)|(?:(?<=KEY=)|(?<=TOKEN=)|(?<=PASSWORD=)|(?<=FALLBACKS=)){value}(?!\w)"
