"""Text from outside, made fit to store and to compare."""

from unicodedata import normalize

from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator


def storable(text: str) -> str:
    """PostgreSQL holds no NUL in text, and no database a file name's byte that was not UTF-8."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def loose_spelling(name: str) -> str:
    """The same for names that differ only in letter case, Unicode form or a full stop at the end."""
    return normalize("NFKC", name).casefold().rstrip(".")


def must(rule: str) -> WrapValidator:
    """Put it after a `pattern`, so that an error gives this rule and not the regular expression."""

    def check(value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError as error:
            if error.errors()[0]["type"] == "string_pattern_mismatch":
                raise ValueError(f"must {rule}") from None
            raise

    return WrapValidator(check)
