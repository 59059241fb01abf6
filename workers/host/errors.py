"""How an operation on a backend fails. Drivers import these from the contract."""


class DriverError(Exception):
    """An operation failed. The message is the cause that people will read, and holds no secret."""


class Unsupported(DriverError):
    """The backend cannot do this at all. The result is "not supported" with this reason, not a failure."""


class Unavailable(DriverError):
    """The backend cannot run on this host. `remedy` is the command or step that fixes it."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.remedy = remedy


def first_cause(error: BaseException) -> BaseException:
    """Libraries wrap it in words of their own, with an address that may not be shown."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error


def one_line(words: object) -> str:
    return " ".join(str(words).split())
