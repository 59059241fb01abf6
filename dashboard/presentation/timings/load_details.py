"""Tables that go with some results: a start's parts, cold starts, the cost to the host, and the hosts."""

from collections.abc import Callable, Sequence

from dashboard.presentation.table import Cell, Row, Table
from measurements import units
from measurements.samples import START_PARTS
from measurements.selection.result import Result
from measurements.statistics.summary import Summary
from measurements.statistics.windows.host_cost import HostCost

NOT_VISIBLE, NOT_YET = Cell("not visible", tone="muted"), Cell("not yet", tone="muted")
# A rollout that failed or was cut off has used an unknown part of a whole one's CPU time.
MOST_INCOMPLETE = 0.05
START_HEADINGS = ("scheduling", "pull", "container start")
COLD_HEADINGS = ("cold starts", "warm startup", "cold startup", "warm total", "cold total")
COST_HEADINGS = ("peak memory", "sandbox CPU", "written", "host CPU per rollout", "disk growth, with caches")


def load_details(results: Sequence[Result]) -> list[Table]:
    """Of one case. Only those that have a row."""
    measured = [(result, result.summary) for result in results if result.summary]

    def table(caption: str, headings: Sequence[str], cells: Callable[[Result, Summary], list[Cell]]) -> Table:
        rows = [Row(result, found) for result, summary in measured if (found := cells(result, summary))]
        return Table(caption, headings, rows)

    by_host = [
        Row(result, [Cell(host.name), Cell(f"{host.trials:,}"), Cell(units.duration(host.late_p95_ms))])
        for result, summary in measured
        for host in summary.hosts
    ]
    tables = [
        table("The parts of a start: medians, without the first command", START_HEADINGS, _start_cells),
        table(
            "Warm and cold starts: median startup, and median total time in the environment",
            COLD_HEADINGS,
            _cold_cells,
        ),
        table(
            "The mean cost of a warm rollout’s sandbox, the whole host’s CPU time per rollout, "
            "and what the run left on disk",
            COST_HEADINGS,
            _cost_cells,
        ),
        Table("The hosts that shared the load", ("host", "trials", "p95 lateness"), by_host),
    ]
    return [each for each in tables if each.rows]


def _start_cells(result: Result, summary: Summary) -> list[Cell]:
    if "schedule" not in summary.metrics:
        return []
    told = result.metric("container_start")

    def cell(metric: str) -> Cell:
        if not (found := result.metric(metric)):
            return Cell("none" if told else "not reported", tone="muted")
        is_of_some = metric == "pull" and told and found.samples < told.samples
        share = f"in {found.samples:,} of {told.samples:,} starts" if told and is_of_some else ""
        return Cell(units.duration(found.median_ms), share, result.series, metric)

    return list(map(cell, START_PARTS))


def _cold_cells(result: Result, summary: Summary) -> list[Cell]:
    if not summary.by_cache:
        return []
    parts = warm, cold = summary.part("warm"), summary.part("cold")
    startups = (each.metrics["startup"].median_ms if "startup" in each.metrics else None for each in parts)
    totals = (each.trial_ms.median if each.trial_ms else None for each in parts)
    timed = warm.trials + cold.trials
    return [
        Cell(
            units.share(cold.trials / timed if timed else None),
            f"{cold.trials:,} of {timed:,}",
            result.series,
        ),
        *(Cell(units.duration(ms), series=result.series) for ms in (*startups, *totals)),
    ]


def _cost_cells(result: Result, summary: Summary) -> list[Cell]:
    if not summary.rollouts:
        return []
    cost = summary.rollouts.cost or HostCost()
    highest = f"highest {units.size(cost.highest_memory_bytes)}"
    cells = [
        _figure(result, cost.peak_memory_bytes, units.size, highest),
        _figure(result, cost.cpu_seconds, _seconds),
        _figure(result, cost.bytes_written, units.size),
        _whole_host_cpu(result, summary),
        _left_on_disk(result),
    ]
    return [] if all(cell == NOT_VISIBLE for cell in cells) else cells


def _seconds(seconds: float) -> str:
    return units.duration(1000 * seconds)


def _figure(result: Result, value: float | None, show: Callable[[float], str], detail: str = "") -> Cell:
    return NOT_VISIBLE if value is None else Cell(show(value), detail, result.series, "teardown")


def _whole_host_cpu(result: Result, summary: Summary) -> Cell:
    cpu = result.participant.facts.host_cpu.get(str(result.case))
    # The count is stored when a window ends, so it would lag behind the rollouts.
    if result.run.is_active and not result.participant.facts.remote:
        return NOT_YET
    if cpu is None or cpu.busy_share is None:
        return NOT_VISIBLE
    in_use = f"CPUs {units.share(cpu.busy_share)} busy"
    if summary.unfinished + summary.failed > MOST_INCOMPLETE * summary.trials:
        return Cell("too few ended", in_use, tone="muted")
    return Cell(_seconds(cpu.busy_seconds / summary.trials), in_use)


def _left_on_disk(result: Result) -> Cell:
    facts = result.participant.facts
    if facts.disk_bytes_before is None or facts.disk_bytes_after is None:
        return NOT_YET if result.run.is_active and facts.disk_bytes_before is not None else NOT_VISIBLE
    return Cell(units.size(max(0, facts.disk_bytes_after - facts.disk_bytes_before)))
