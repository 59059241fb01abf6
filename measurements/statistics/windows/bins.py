"""Sums over short spans of time. They are whole numbers, so the order of the samples cannot change them."""

from collections import defaultdict
from dataclasses import dataclass

FINEST_US = 2**15
# Fine enough that rounding a ramp or a block to whole cells moves it by under 1% of the measured time.
MOST_CELLS = 600
LEAST_CELLS_A_ROUND = 4


@dataclass(slots=True)
class Bin:
    started: int = 0
    ended: int = 0
    failed: int = 0
    """Of those that ended."""
    change_moments_us: int = 0
    """The moments of the starts less those of the ends, from which the time in flight follows."""
    # Of the trials that started in this cell and have ended.
    waited_us: int = 0
    """By those that succeeded, like `environment_us`."""
    environment_us: int = 0
    failed_lives_us: int = 0

    def __add__(self, other: "Bin") -> "Bin":
        return Bin(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))


@dataclass(frozen=True, slots=True)
class PlacedBin:
    """A cell in its place."""

    round: int
    from_us: int
    to_us: int
    cell: Bin
    in_flight: float
    """The mean over the span."""


class Cells:
    """They double in width whenever there are too many."""

    def __init__(self) -> None:
        self.width_us = FINEST_US
        self._cells: defaultdict[tuple[int, int], Bin] = defaultdict(Bin)
        self._rounds: set[int] = set()

    def at(self, round: int, moment_us: int) -> Bin:
        self._rounds.add(round)
        return self._cells[round, moment_us // self.width_us]

    def coarsen(self, most: int = MOST_CELLS) -> None:
        while len(self._cells) > max(most, LEAST_CELLS_A_ROUND * len(self._rounds)):
            self._double()

    def spans(self, most: int = MOST_CELLS) -> list[PlacedBin]:
        """In time order, with the empty ones between a round's first and last."""
        wider = Cells()
        wider.width_us, wider._cells, wider._rounds = self.width_us, self._cells, self._rounds
        while sum(map(len, (places := wider._places()).values())) > max(
            most, LEAST_CELLS_A_ROUND * len(places)
        ):
            wider._double()
        spans = []
        for round, indexes in places.items():
            level = 0
            for index in indexes:
                cell, to_us = wider._cells.get((round, index), Bin()), (index + 1) * wider.width_us
                change = cell.started - cell.ended
                in_flight = level + (change * to_us - cell.change_moments_us) / wider.width_us
                spans.append(PlacedBin(round, to_us - wider.width_us, to_us, cell, in_flight))
                level += change
        return spans

    def _places(self) -> dict[int, range]:
        indexes = defaultdict(list)
        for round, index in sorted(self._cells):
            indexes[round].append(index)
        return {round: range(each[0], each[-1] + 1) for round, each in indexes.items()}

    def _double(self) -> None:
        narrow, self._cells = self._cells, defaultdict(Bin)
        for (round, index), cell in narrow.items():
            self._cells[round, index // 2] += cell
        self.width_us *= 2
