"""What chance decides about each rollout. It depends on no backend, so all get the same."""

import math
from dataclasses import dataclass
from random import Random

# Its multiples, less their whole parts, lie as evenly as any can.
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Draws:
    """For one window. A rollout is known by its slot, and by how many came before it there."""

    seed: str
    model_seconds: float
    spread: float
    cold_share: float

    def wait_seconds(self, slot: int, nth: int) -> float:
        """Before each of its commands."""
        sigma = math.sqrt(math.log1p(self.spread**2))
        chance = Random(f"{self.seed} {slot} {nth}")
        return self.model_seconds * chance.lognormvariate(-(sigma**2) / 2, sigma)

    def cache(self, slot: int, nth: int) -> str:
        """Blank with no cold share. Cold starts are evenly spaced, so that a short window has its share."""
        if not self.cold_share:
            return ""
        owed = Random(self.seed).random() + slot * GOLDEN_RATIO + nth * self.cold_share
        return "cold" if owed % 1 + self.cold_share >= 1 else "warm"
