"""Text from outside, made fit to store."""


def storable(text: str) -> str:
    """PostgreSQL holds no NUL in text, and no database a file name's byte that was not UTF-8."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")
