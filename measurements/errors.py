"""The one error that means "your input is wrong"."""

from pydantic import ValidationError


class InputError(ValueError):
    """Bad input. The message is one line that names the cause, fit to show as it is."""

    @classmethod
    def from_validation(cls, subject: str, error: ValidationError) -> "InputError":
        """Name each wrong key. Values are left out, because one may be a secret."""
        faults = []
        for fault in error.errors():
            key = ".".join(str(part) for part in fault["loc"])
            message = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
            message = message.removeprefix("Value error, ")
            faults.append(f"{key}: {message}" if key else message)
        return cls(f"{subject}: {'; '.join(faults)}")
