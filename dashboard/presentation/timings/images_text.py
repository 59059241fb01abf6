"""A run's slowest images or Harbor tasks, and every one whose reward differs."""

from collections.abc import Iterable, Iterator, Sequence

from dashboard.presentation.table import Table
from dashboard.presentation.terminal import Part
from measurements import units
from measurements.samples import Case
from measurements.selection.image_report import ImageRow

# A list may hold thousands. `compare --json` and the run's page have the rest.
SLOWEST_SHOWN = 10
_PHASES_OF_A_TASK = {"solution": "step", "tests": "verify"}


def image_parts(rows: Sequence[ImageRow], case: Case, metric: str, of_tasks: bool = False) -> list[Part]:
    named = [(row.task if of_tasks else row.image, row) for row in rows]
    if not (slowest := named[:SLOWEST_SHOWN]):
        return []
    noun, phases = ("task", _PHASES_OF_A_TASK) if of_tasks else ("image", {})
    cells = [
        [title, name, *_figures(row, name, phases.values())]
        for title, row in slowest
        for name in row.results | row.preparations
    ]
    caption = f"The slowest {len(slowest)} of {len(rows)} {noun}s, under {case}"
    headings = [noun, "backend", metric, *phases, "reward", "failed", "preparing took, and fetched"]
    return [
        Table.of_text(caption, headings, cells),
        *(f"The reward differs on {title}: {_rewards(row)}." for title, row in named if row.reward_differs),
    ]


def _figures(row: ImageRow, name: str, phases: Iterable[str]) -> Iterator[str]:
    result, cost = row.results.get(name), row.preparations.get(name)
    yield units.duration(row.median_ms.get(name))
    yield from (units.duration(result.median_ms.get(phase) if result else None) for phase in phases)
    yield _listed(row.rewards.get(name, ())) or units.MISSING
    yield f"{result.failed} of {result.trials}" if result else units.MISSING
    prepared = cost and f"{units.duration(cost.seconds * 1000)}, {units.size(cost.bytes_fetched)}"
    yield f"{prepared} (includes starting the backend)" if cost and cost.first else prepared or units.MISSING


def _rewards(row: ImageRow) -> str:
    return ", ".join(f"{name} gave {_listed(given)}" for name, given in row.rewards.items())


def _listed(rewards: Sequence[float]) -> str:
    return " and ".join(f"{reward:g}" for reward in rewards)
