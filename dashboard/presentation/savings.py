"""What a change of backend is worth: GPU hours where rollouts wait for each other, sandboxes where not."""

import math

from dashboard.presentation.exhibit import Cell, Row, Table
from dashboard.presentation.taxes import Taxed
from measurements import units
from measurements.tax import Tax

HOURS_A_DAY = 24


def gpu_hours_saved(current: Tax, other: Tax, gpus: int) -> float:
    """On the iterations that `current` does in a day. Negative where `other` is slower."""
    if not current.iteration_seconds:
        return 0.0
    return gpus * HOURS_A_DAY * (1 - other.iteration_seconds / current.iteration_seconds)


def sandboxes_needed(tax: Tax, rollouts_a_minute: float) -> int:
    """Little's law: those in flight are the rate of arrivals times each one's life."""
    return math.ceil(round(rollouts_a_minute / 60 * tax.sandbox_seconds, 6))


def gpu_table(taxed: list[Taxed], current: Taxed, gpus: int, price: float) -> Table:
    rows = []
    for each in taxed:
        hours = gpu_hours_saved(current.tax, each.tax, gpus)
        cells = [
            _saving(each, current, saved, units.significant(abs(saved))) for saved in (hours, hours * price)
        ]
        rows.append(Row(each.entry, [each.cell(each.text), *cells], flags=each.flags))
    caption = f"On a day’s work of {gpus:,} GPUs with {current.entry.name}, if a GPU hour costs {price:,.15g}"
    return Table(caption, ["tax", "GPU hours saved a day", "money saved a day"], rows)


def sandbox_table(taxed: list[Taxed], current: Taxed, rollouts_a_minute: float) -> Table:
    rows = []
    for each in taxed:
        needed = sandboxes_needed(each.tax, rollouts_a_minute)
        saved = sandboxes_needed(current.tax, rollouts_a_minute) - needed
        life = units.duration(each.tax.sandbox_seconds * 1000)
        cells = [each.cell(each.text), each.cell(life), each.cell(f"{needed:,}")]
        rows.append(
            Row(each.entry, [*cells, _saving(each, current, saved, f"{abs(saved):,}")], flags=each.flags)
        )
    caption = f"To finish {rollouts_a_minute:,.15g} rollouts a minute, against {current.entry.name}"
    return Table(caption, ["tax", "a sandbox’s life", "sandboxes needed", "sandboxes saved"], rows)


def _saving(each: Taxed, current: Taxed, saved: float, amount: str) -> Cell:
    if each is current:
        return Cell("in use", tone="muted")
    return each.cell(f"\N{MINUS SIGN}{amount}", tone="bad") if saved < 0 else each.cell(amount)
