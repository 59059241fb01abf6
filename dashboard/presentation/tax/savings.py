"""What a change of backend is worth, in GPU hours, money, sandboxes and hosts."""

from collections.abc import Iterator

from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.tax.tables import tax_cell, tax_marks, tax_text
from dashboard.presentation.timings.capacity import LIMIT_NAMES, capacity_text, workload_text
from measurements import units
from measurements.answers import Answer
from measurements.selection.hosts import COLD_SHARE, HostsNeeded
from measurements.selection.result import series_of
from measurements.selection.taxes import Taxed
from measurements.tax.savings import Estimate, Fleet, Saving

_IN_USE = Cell("in use", tone="muted")


def gpu_table(answer: Answer) -> Table | None:
    current, fleet = answer.current, answer.fleet
    if not (current and fleet and answer.savings):
        return None
    headings = ["tax", "GPU hours saved per day"]
    caption = f"Savings on the work that {fleet.gpus:,} GPUs do in a day with {current.name}"
    if fleet.price is not None:
        headings.append("money saved per day")
        caption += f", if a GPU hour costs {fleet.price:,.15g}"
        caption += "".join(
            f" and a sandbox-hour on {each.name} costs {price:,.15g}"
            for each in answer.savings
            if (price := each.candidate.sandbox_price)
        )
        if unpriced := [each.name for each in answer.savings if each.candidate.lacks_price]:
            caption += f". Money requires the price per sandbox-hour of {', '.join(unpriced)}"
        elif not all(worth.money for worth in answer.savings.values()):
            caption += ". The sandboxes’ cost requires the rollouts per minute"
    if answer.profile.rollouts == 1:
        headings.append("or more sandboxes")
        caption += f". More sandboxes in flight with {current.name} would make up for the time instead"
    rows = []
    for each, worth in answer.savings.items():
        cells = (
            [_IN_USE] * (len(headings) - 1) if each is current else _saving_cells(current, each, worth, fleet)
        )
        rows.append(Row(each.result, [tax_cell(each), *cells], marks=tax_marks(each, answer.taxes)))
    return Table(f"{caption}. Ranges are 95% intervals", headings, rows)


def sandbox_table(answer: Answer) -> Table | None:
    if not ((current := answer.current) and answer.sandboxes):
        return None
    rows = []
    for each, (needed, saved) in answer.sandboxes.items():
        life = units.duration(each.tax.sandbox_seconds * 1000)
        cells = [tax_cell(each, text) for text in (tax_text(each), life, f"{needed:,}")]
        cells.append(
            _IN_USE if each is current else saved_cell(current, each, saved, units.minus(f"{saved:,}"))
        )
        rows.append(Row(each.result, cells, marks=tax_marks(each, answer.taxes)))
    caption = f"To finish {answer.per_minute:,.15g} rollouts per minute, compared with {current.name}"
    return Table(caption, ["tax", "a sandbox’s life", "sandboxes needed", "sandboxes saved"], rows)


def hosts_table(needs: dict[Taxed, HostsNeeded]) -> Table:
    rows = [Row(each.result, _hosts_cells(each, need)) for each, need in needs.items()]
    headings = ["hosts needed", "rollouts in flight", "capacity", "searched with", "searched on"]
    return Table("Rollouts in flight, divided by the capacity of one host and rounded up", headings, rows)


def _hosts_text(need: HostsNeeded) -> str:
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
        Cell(_hosts_text(need), "services like the one measured" * need.searched.facts.remote),
        Cell(units.MISSING) if need.in_flight is None else tax_cell(each, f"{need.in_flight:,}"),
        Cell(capacity_text(search), f"limited by {LIMIT_NAMES[search.limited_by]}", series),
        Cell(workload_text(search)),
        Cell(run.conditions.host.name or units.MISSING, f"run {run}{unlike}", tone="warn" if unlike else ""),
    ]


def _saving_cells(current: Taxed, other: Taxed, worth: Saving, fleet: Fleet) -> Iterator[Cell]:
    for saved in (worth.gpu_hours,) if fleet.price is None else (worth.gpu_hours, worth.money):
        if saved:
            yield saved_cell(current, other, saved.value, amount_text(worth, saved), amount_range(saved))
        else:
            yield Cell("not known", tone="muted")
    if extra := worth.extra_sandboxes:
        yield saved_cell(current, other, extra.value, units.signed_share(extra.value))


def amount_text(worth: Saving, saved: Estimate) -> str:
    return "up to " * (worth.is_upper_bound and saved.value > 0) + units.amount(saved.value)


def saved_cell(current: Taxed, other: Taxed, saved: float, text: str, detail: str = "") -> Cell:
    """A saving rests on both backends' samples."""
    return Cell(text, detail, tone="bad" if saved < 0 else "", sources=[*current.series, *other.series])


def amount_range(estimate: Estimate) -> str:
    return units.interval(estimate.low, estimate.high, units.amount)
