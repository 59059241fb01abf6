"""Sums over short spans of time. They are whole numbers, so the order of the samples cannot change them."""

from collections import defaultdict
from dataclasses import dataclass

FINEST_US = 2**15
# Fine enough that rounding a ramp or a block to whole bins moves it by under 1% of the measured time.
MOST_BINS = 600
LEAST_BINS_A_ROUND = 4


@dataclass(slots=True)
class Bin:
    started: int = 0
    ended: int = 0
    failed: int = 0
    """Of those that ended."""
    change_moments_us: int = 0
    """The moments of the starts less those of the ends, from which the time in flight follows."""
    # Of the trials that started in this bin and have ended.
    waited_us: int = 0
    """By those that succeeded, like `environment_us`."""
    environment_us: int = 0
    failed_lives_us: int = 0

    def __add__(self, other: "Bin") -> "Bin":
        return Bin(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))


@dataclass(frozen=True, slots=True)
class PlacedBin:
    """A bin in its place."""

    round: int
    from_us: int
    to_us: int
    sums: Bin
    in_flight: float
    """The mean over the bin."""


class Bins:
    """They double in width whenever there are too many."""

    def __init__(self) -> None:
        self.width_us = FINEST_US
        self._bins: defaultdict[tuple[int, int], Bin] = defaultdict(Bin)
        self._rounds: set[int] = set()

    def at(self, round: int, moment_us: int) -> Bin:
        self._rounds.add(round)
        return self._bins[round, moment_us // self.width_us]

    def coarsen(self, most: int = MOST_BINS) -> None:
        while len(self._bins) > max(most, LEAST_BINS_A_ROUND * len(self._rounds)):
            self._double()

    def placed(self, most: int = MOST_BINS) -> list[PlacedBin]:
        """In time order, with the empty ones between a round's first and last."""
        wider = Bins()
        wider.width_us, wider._bins, wider._rounds = self.width_us, self._bins, self._rounds
        while sum(map(len, (places := wider._places()).values())) > max(
            most, LEAST_BINS_A_ROUND * len(places)
        ):
            wider._double()
        placed = []
        for round, indexes in places.items():
            level = 0
            for index in indexes:
                sums, to_us = wider._bins.get((round, index), Bin()), (index + 1) * wider.width_us
                change = sums.started - sums.ended
                in_flight = level + (change * to_us - sums.change_moments_us) / wider.width_us
                placed.append(PlacedBin(round, to_us - wider.width_us, to_us, sums, in_flight))
                level += change
        return placed

    def _places(self) -> dict[int, range]:
        indexes = defaultdict(list)
        for round, index in sorted(self._bins):
            indexes[round].append(index)
        return {round: range(each[0], each[-1] + 1) for round, each in indexes.items()}

    def _double(self) -> None:
        narrow, self._bins = self._bins, defaultdict(Bin)
        for (round, index), sums in narrow.items():
            self._bins[round, index // 2] += sums
        self.width_us *= 2
