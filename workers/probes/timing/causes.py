"""Why a call failed, in one line, and the failures that are ours and not a backend's."""

from collections.abc import Iterator
from contextlib import contextmanager

from measurements.errors import InputError
from workers.drivers.contract import DriverError
from workers.host.errors import one_line

# For `why_waiting`. A driver only has to look up what it already knows.
NEWS_SECONDS = 0.5


class DeadlinePassed(DriverError):
    def __init__(self, seconds: float) -> None:
        figure = f"{seconds:.3g}" if seconds < 100 else f"{seconds:,.0f}"
        super().__init__(f"no answer within the deadline of {figure} s")


class UnsoundHarness(DriverError):
    """It ends the run, and is no failure of a backend's."""


class OutOfThreads(UnsoundHarness):
    pass


@contextmanager
def starting_threads() -> Iterator[None]:
    """Raises `OutOfThreads` if the host refuses one. Python says so with a plain `RuntimeError`."""
    try:
        yield
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise OutOfThreads(
            "this host could not start the threads for so many calls at once; "
            "lower the concurrency, or raise its limit on processes"
        ) from error


def cause_of(error: Exception, news: object = "") -> str:
    """One line for people. `news` is what the driver knows of a call that still blocks."""
    text = one_line(error)
    # A driver's own errors are already worded; others need their type.
    if not isinstance(error, DriverError | InputError):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return "; ".join(filter(None, [text, one_line(news or "")]))
