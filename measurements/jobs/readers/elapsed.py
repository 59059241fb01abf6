"""The time between two moments of one rollout, unless no sound clock could have given them."""

from measurements.errors import InputError
from measurements.jobs.readers.documents import MAX_SECONDS

# Times that a tool rounds, or takes from two clocks, may disagree by this much.
SLACK_SECONDS = 1.0


def elapsed(start: float, end: float, what: str) -> float:
    if end < start:
        raise InputError(f"{what} ends before it starts; did the clock change?")
    if end - start > MAX_SECONDS:
        raise InputError(f"{what} lasts for years; is one of its times 0, or in 1970?")
    return end - start
