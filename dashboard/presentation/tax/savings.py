"""What a change of backend is worth: GPU hours where rollouts wait for each other, sandboxes where not."""

from dashboard.presentation.exhibit import Cell, Row, Table
from dashboard.presentation.tax.tables import tax_cell, tax_marks, tax_text
from dashboard.presentation.timings.capacity import LIMIT_NAMES, capacity_text, workload_text
from measurements import units
from measurements.selection.hosts import COLD_SHARE, HostsNeeded
from measurements.selection.result import series_of
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax import Estimate, Fleet, sandboxes_needed

_IN_USE = Cell("in use", tone="muted")
_NOT_COMPARABLE = Cell("not comparable", "its cold share differs", tone="muted")


def gpu_table(taxes: Taxes, current: Taxed, fleet: Fleet) -> Table:
    rows = []
    for each, saving in taxes.savings(current, fleet).items():
        both = (saving.gpu_hours, saving.money) if saving else (None, None)
        estimates = both[:1] if fleet.price is None else both
        cells = [_IN_USE if each is current else _amount_cell(current, each, found) for found in estimates]
        rows.append(Row(each.result, [tax_cell(each, tax_text(each)), *cells], marks=tax_marks(each, taxes)))
    headings = ["tax", "GPU hours saved per day"]
    caption = f"Savings on the work that {fleet.gpus:,} GPUs do in a day with {current.name}"
    if fleet.price is not None:
        headings.append("money saved per day")
        caption += f", if a GPU hour costs {fleet.price:,.15g}"
        caption += "".join(
            f" and a sandbox-hour on {each.result.name} costs {price:,.15g}"
            for each in taxes.comparable_with(current)
            if (price := each.candidate.sandbox_price)
        )
    return Table(f"{caption}. Ranges are 95% intervals", headings, rows)


def sandbox_table(taxes: Taxes, current: Taxed, rollouts_a_minute: float) -> Table:
    rows = []
    for each in taxes.comparable_with(current):
        needed = sandboxes_needed(each.tax, rollouts_a_minute)
        saved = taxes.sandboxes_saved(current, each, rollouts_a_minute)
        life = units.duration(each.tax.sandbox_seconds * 1000)
        cells = [tax_cell(each, text) for text in (tax_text(each), life, f"{needed:,}")]
        if each is current or saved is None:
            cells.append(_IN_USE if each is current else _NOT_COMPARABLE)
        else:
            cells.append(saved_cell(current, each, saved, units.minus(f"{saved:,}")))
        rows.append(Row(each.result, cells, marks=tax_marks(each, taxes)))
    caption = f"To finish {rollouts_a_minute:,.15g} rollouts per minute, compared with {current.name}"
    return Table(caption, ["tax", "a sandbox’s life", "sandboxes needed", "sandboxes saved"], rows)


def hosts_table(needs: dict[Taxed, HostsNeeded]) -> Table:
    rows = [Row(each.result, _hosts_cells(each, need)) for each, need in needs.items()]
    headings = ["hosts needed", "rollouts in flight", "capacity", "searched with", "searched on"]
    return Table("Rollouts in flight, divided by the capacity of one host and rounded up", headings, rows)


def hosts_text(need: HostsNeeded) -> str:
    # With another share of cold starts the backend may hold fewer than the search reached.
    at_most = "at most " * (need.search.is_lower_bound and COLD_SHARE not in need.unlike)
    return units.MISSING if need.hosts is None else f"{at_most}{need.hosts:,}"


def _hosts_cells(each: Taxed, need: HostsNeeded) -> list[Cell]:
    search, run = need.search, need.searched.run
    assert search.limited_by
    deciding = search.held or search.over
    series = series_of(need.searched, deciding.case) if deciding else None
    unlike = f"; differs from the tax’s run in {', '.join(need.unlike)}" if need.unlike else ""
    return [
        Cell(hosts_text(need), "services like the one measured" * need.searched.facts.remote),
        Cell(units.MISSING) if need.in_flight is None else tax_cell(each, f"{need.in_flight:,}"),
        Cell(capacity_text(search), f"limited by {LIMIT_NAMES[search.limited_by]}", series),
        Cell(workload_text(search)),
        Cell(run.conditions.host.name or units.MISSING, f"run {run}{unlike}", tone="warn" if unlike else ""),
    ]


def _amount_cell(current: Taxed, other: Taxed, saved: Estimate | None) -> Cell:
    if saved is None:
        return _NOT_COMPARABLE
    return saved_cell(current, other, saved.value, units.amount(saved.value), amount_range(saved))


def saved_cell(current: Taxed, other: Taxed, saved: float, text: str, detail: str = "") -> Cell:
    """A saving rests on both backends' samples."""
    return Cell(text, detail, tone="bad" if saved < 0 else "", sources=[*current.series, *other.series])


def amount_range(estimate: Estimate) -> str:
    return units.interval(estimate.low, estimate.high, units.amount)
