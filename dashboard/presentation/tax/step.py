"""A training step on each backend: its rollouts as bars in time, all on one scale, beside the tax."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from dashboard.charts.figure import MOST_TICKS, time_unit
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.tax.bars import TaxRows
from dashboard.presentation.tax.tables import tax_cell
from measurements import units
from measurements.selection.taxes import Taxed
from measurements.tax.profile import Profile
from measurements.tax.typical_step import MOST_ROLLOUTS, Rollout, typical_step


class Drawing(NamedTuple):
    """For an SVG that is 1 wide and 1 high."""

    paths: dict[str, str]
    """By part, the hindmost first."""
    description: str


@dataclass(frozen=True)
class StepPicture(TaxRows[Drawing]):
    """templates/front/step.html shows it."""

    @property
    def profile(self) -> Profile:
        return self.columns[0].asked

    @property
    def rollouts_drawn(self) -> int:
        return min(self.profile.rollouts, MOST_ROLLOUTS)

    def ticks(self) -> list[tuple[str, str]]:
        """Each with its place, in percent. None is so near the end that its text would pass it."""
        unit, name = time_unit(self._seconds)
        end = 0.9 * self._seconds / unit
        power = 10 ** math.floor(math.log10(end / MOST_TICKS))
        gap = next(each * power for each in (1, 2, 5, 10) if each * power * MOST_TICKS >= end)
        ticks = (number * gap for number in range(math.ceil(end / gap)))
        return [(f"{100 * tick * unit / self._seconds:.2f}", f"{tick:g} {name}") for tick in ticks]

    def table(self) -> Table:
        rows = [
            Row(row[0].result, [cell for entry in row for cell in self._cells(entry.taxed)])
            for row in self.entries
        ]
        figures = ("step", "longest startup", "longest commands")
        headings = [f"{figure} with {images}" for images in self.headings() for figure in figures]
        free = "".join(units.period(each.tax.free_iteration_seconds) for each in self.taxed[:1])
        return Table(f"With a free environment, a step would take {free}", headings, rows)

    def _cells(self, each: Taxed | None) -> list[Cell]:
        if not each:
            return [Cell("no result", tone="muted")] * 3
        return [tax_cell(each, text) for text in self._figures(each)]

    def _figures(self, each: Taxed) -> list[str]:
        longest = Rollout(*map(max, zip(*self._steps[each], strict=True)))
        return list(map(units.period, (each.tax.iteration_seconds, longest.startup, longest.commands)))

    @cached_property
    def _steps(self) -> dict[Taxed, list[Rollout]]:
        return {
            each: typical_step(each.warm.summary, each.cold.summary, each.tax.profile) for each in self.taxed
        }

    @cached_property
    def _seconds(self) -> float:
        """The width of every drawing."""
        rollouts = (sum(rollout) for step in self._steps.values() for rollout in step)
        return max([*rollouts, *(each.tax.iteration_seconds for each in self.taxed)], default=0) or 1

    def drawing(self, each: Taxed) -> Drawing:
        paths: dict[str, str] = {}
        for part, begins, ends, top, height in self._boxes(each):
            left, width = begins / self._seconds, (ends - begins) / self._seconds
            paths[part] = paths.get(part, "") + f"M{left:.4f} {top:.3f}h{width:.4f}v{height:.3f}H{left:.4f}z"
        words = "A step takes {}. A rollout waits up to {} for its sandbox, and {} for its commands."
        return Drawing(paths, words.format(*self._figures(each)))

    def _boxes(self, each: Taxed) -> Iterator[tuple[str, float, float, float, float]]:
        tax, rollouts, training = each.tax, self._steps[each], self.profile.train_seconds
        trains_at = tax.iteration_seconds - training
        if training:
            yield "training", trains_at, tax.iteration_seconds, 0, 1
        for line, rollout in enumerate(rollouts):
            for part, seconds, ends in zip(Rollout._fields, rollout, accumulate(rollout), strict=True):
                yield part, ends - seconds, ends, line / len(rollouts), 0.75 / len(rollouts)
        free = tax.free_iteration_seconds - training
        yield "free", free, free, 0, 1
