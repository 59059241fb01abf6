"""Simulated timelines on one time scale. They are SVG, so they redraw at once and need no script."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from dashboard.charts.figure import time_unit
from dashboard.charts.phases import COLOURS, WAIT_THICKNESS
from measurements.jobs.rollout import PHASES
from measurements.jobs.schedule.timeline import PARTS, Timeline

WIDTH = 1000
BAR_THICKNESS = 0.75
TALLEST_PX, TALLEST_ROW_PX = 192, 14
MOST_TICKS = 6  # more would collide at 390 px


class Stroke(NamedTuple):
    path: str
    colour: str
    width: str
    """As a share of a row."""
    is_dropped: bool


class Drawing(NamedTuple):
    """templates/jobs/plan/timeline.html shows one. It is WIDTH wide, and a row is 1 high."""

    timeline: Timeline
    height_px: int
    strokes: list[Stroke]
    cuts: str
    """The path of the marks at which rollouts were dropped."""
    training: str


class Tick(NamedTuple):
    percent: str
    text: str


class Key(NamedTuple):
    part: str
    colour: str
    is_wait: bool


class ScheduleChart:
    def __init__(self, timelines: Sequence[Timeline]) -> None:
        self._seconds = max(each.seconds for each in timelines) or 1
        self.drawings = [self._drawing(each) for each in timelines]
        self.keys = [
            Key(part, COLOURS[part], part not in PHASES)
            for part in PARTS
            if any(each.mean_seconds[part] > self._seconds / WIDTH / 100 for each in timelines)
        ]
        self.has_training = any(each.training for each in timelines)
        self.has_dropped = any(each.dropped for each in timelines)

    @property
    def ticks(self) -> list[Tick]:
        scale, unit = time_unit(self._seconds)
        end = self._seconds / scale
        gaps = (digit * 10.0**power for power in count(-6) for digit in (1, 2, 5))
        gap = next(each for each in gaps if end / each < MOST_TICKS)
        # The last label needs room to its right.
        values = [gap * place for place in range(MOST_TICKS) if gap * place < 0.92 * end]
        return [Tick(f"{100 * value / end:.2f}", f"{value:,g} {unit}") for value in values]

    def _drawing(self, timeline: Timeline) -> Drawing:
        rows, scale = len(timeline.edges), WIDTH / self._seconds
        ends = enumerate((timeline.edges[:, -1] * scale).tolist())
        return Drawing(
            timeline,
            min(TALLEST_PX, rows * TALLEST_ROW_PX),
            list(_strokes(timeline, scale)),
            "".join(f"M{end:.1f} {row}v1" for row, end in ends if timeline.is_dropped[row]),
            "".join(f"M{a * scale:.1f} 0V{rows}H{b * scale:.1f}V0z" for a, b in timeline.training),
        )


def _strokes(timeline: Timeline, scale: float) -> Iterator[Stroke]:
    edges = (timeline.edges * scale).round(1).tolist()
    for place, part in enumerate(PARTS):
        for is_dropped in (False, True):
            path = "".join(
                f"M{its[place]} {row}.5H{its[place + 1]}"
                for row, its in enumerate(edges)
                if its[place + 1] > its[place] and timeline.is_dropped[row] == is_dropped
            )
            if path:
                width = BAR_THICKNESS * (1 if part in PHASES else WAIT_THICKNESS)
                yield Stroke(path, COLOURS[part], f"{width:.2f}", is_dropped)
