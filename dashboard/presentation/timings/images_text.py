from collections.abc import Sequence

from dashboard.presentation.table import Table
from dashboard.presentation.terminal import Part
from measurements import units
from measurements.image_report import ImageRow
from measurements.samples import Case

# A list may hold thousands. `compare --json` and the run's page have the rest.
SLOWEST_SHOWN = 10


def image_parts(rows: Sequence[ImageRow], case: Case, metric: str = "startup") -> list[Part]:
    """The slowest images with what preparing them cost, then every image whose reward differs."""
    if not rows:
        return []
    slowest = rows[:SLOWEST_SHOWN]
    cells = [_cells(row, name) for row in slowest for name in row.results | row.preparations]
    caption = f"The slowest {len(slowest)} of {len(rows)} images, under {case}"
    headings = ["image", "backend", metric, "failed", "prepared in", "fetched to prepare"]
    return [
        Table.of_text(caption, headings, cells),
        *(f"The reward differs on {row.image}: {_rewards(row)}." for row in rows if row.reward_differs),
    ]


def task_parts(rows: Sequence[ImageRow]) -> list[Part]:
    """The slowest Harbor tasks, then every one whose reward differs."""
    if not (rows := [row for row in rows if row.results]):
        return []
    slowest = rows[:SLOWEST_SHOWN]
    cells = [
        [
            row.task,
            name,
            units.duration(row.median_ms.get(name)),
            *(units.duration(result.median_ms.get(metric)) for metric in ("step", "verify")),
            _listed(row.rewards.get(name, ())) or units.MISSING,
            f"{result.failed} of {result.trials}",
        ]
        for row in slowest
        for name, result in row.results.items()
    ]
    caption = (
        f"The slowest {len(slowest)} of {len(rows)} tasks" if rows[SLOWEST_SHOWN:] else "Tasks, slowest first"
    )
    return [
        Table.of_text(caption, ["task", "backend", "total", "solution", "tests", "reward", "failed"], cells),
        *(f"The reward differs on {row.task}: {_rewards(row)}." for row in rows if row.reward_differs),
    ]


def _cells(row: ImageRow, name: str) -> list[str]:
    result, preparation = row.results.get(name), row.preparations.get(name)
    note = " (includes starting the backend)" if preparation and preparation.first else ""
    return [
        row.image,
        name,
        units.duration(row.median_ms.get(name)),
        f"{result.failed} of {result.trials}" if result else units.MISSING,
        units.duration(preparation.seconds * 1000 if preparation else None) + note,
        units.size(preparation.bytes_fetched if preparation else None),
    ]


def _rewards(row: ImageRow) -> str:
    return ", ".join(f"{name} gave {_listed(given)}" for name, given in row.rewards.items())


def _listed(rewards: Sequence[float]) -> str:
    return " and ".join(f"{reward:g}" for reward in rewards)
