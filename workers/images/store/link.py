"""The link between the store and the backends: the one simulated thing in envtax."""

import re
from dataclasses import dataclass
from decimal import Decimal

from measurements.errors import InputError

REQUEST_DELAY_SECONDS = 0.001
"""A round trip inside a data centre, with the storage server's own work."""

_PREFIXES = {"G": 10**9, "M": 10**6, "k": 10**3}
_RATE = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?([GgMmKk])(?:(?i:bits?(?:/s)?)|bps|b/s)")

SLOWEST = 10**3
FASTEST = 10**12
"""In bits a second. A rate outside these is a slip of the hand."""


@dataclass(frozen=True, slots=True)
class Link:
    bits_per_second: int | None
    """Shared by all connections. None lifts the limit and the delay."""

    @classmethod
    def parse(cls, text: str) -> "Link":
        """Bytes ("100MB/s") and bare numbers are refused, since either could be meant as bits."""
        if text.strip().lower() == "unlimited":
            return cls(None)
        match = _RATE.fullmatch(text.strip())
        if not match:
            raise InputError(
                f"link {text!r} is not a rate in bits, such as 1Gbit/s or 100Mbit/s, or unlimited"
            )
        rate = int(Decimal(match[1]) * _PREFIXES[match[2].upper().replace("K", "k")])
        if not SLOWEST <= rate <= FASTEST:
            raise InputError(f"link {text!r} must be between {cls(SLOWEST)} and {cls(FASTEST)}, or unlimited")
        return cls(rate)

    @property
    def delay_seconds(self) -> float:
        return REQUEST_DELAY_SECONDS if self.bits_per_second else 0

    def __str__(self) -> str:
        if self.bits_per_second is None:
            return "unlimited"
        prefix = next((prefix for prefix, size in _PREFIXES.items() if self.bits_per_second >= size), "k")
        return f"{Decimal(self.bits_per_second) / _PREFIXES[prefix]:f}{prefix}bit/s"


DEFAULT_LINK = Link(10**9)
UNLIMITED = Link(None)
