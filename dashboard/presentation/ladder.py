"""Latency and throughput as the load rises: the cases of `burst` or `steady` taken together."""

import re

from dashboard.charts.figure import duration_axis, log_axis
from dashboard.charts.lines import curve_chart
from dashboard.presentation.exhibit import Cell, Exhibit, Panel, Row, Table, absence
from dashboard.presentation.results import Entry, Result, Results
from dashboard.presentation.timings import flags_of
from measurements import units
from measurements.samples import Case

COUNTED = {"burst": "sandboxes asked for at once", "steady": "arrivals a second"}
_RATE = re.compile(r"([0-9]{1,9}(\.[0-9]+)?)/s")


def rungs_of(case: Case, cases: list[Case]) -> dict[Case, float]:
    """The cases that differ from `case` only in load, with that load, from the lightest."""
    rungs: dict[Case, float] = {}
    for each in cases:
        if (each.scenario, each.cache) != (case.scenario, case.cache):
            continue
        if case.scenario == "burst" and each.variant == case.variant:
            rungs[each] = each.concurrency
        elif case.scenario == "steady" and (rate := _RATE.fullmatch(each.variant)):
            rungs[each] = float(rate[1])
    return dict(sorted(rungs.items(), key=lambda rung: rung[1]))


def ladder(results: Results, rungs: dict[Case, float], entries: list[Entry]) -> Exhibit | None:
    climbs = {entry: {load: results.one(entry, case) for case, load in rungs.items()} for entry in entries}
    climbs = {entry: climb for entry, climb in climbs.items() if any(each.summary for each in climb.values())}
    if not climbs:
        return None
    counted = COUNTED[next(iter(rungs)).scenario]
    panels = []
    for title, read, make_axis, show in (
        ("Median startup", _startup_ms, duration_axis, units.duration),
        ("Sandboxes made ready a second", _throughput, log_axis, _per_second),
    ):
        curves = [
            (entry.subject, {load: value for load, result in climb.items() if (value := read(result))})
            for entry, climb in climbs.items()
        ]
        if len(rungs) > 1 and any(curve for _, curve in curves):
            panels.append(Panel(title, curve_chart(curves, counted, make_axis, show)))
    rows = [Row(entry, [_cell(result) for result in climb.values()]) for entry, climb in climbs.items()]
    headings = [
        case.variant if case.scenario == "steady" else f"{case.concurrency} at once" for case in rungs
    ]
    table = Table(f"Median startup and throughput, by {counted}", headings, rows)
    return Exhibit(panels, table, list(climbs))


def _startup_ms(result: Result) -> float | None:
    startup = result.metric("startup")
    return startup.median_ms if startup else None


def _throughput(result: Result) -> float | None:
    return result.summary.sandboxes_per_second if result.summary else None


def _per_second(rate: float) -> str:
    return f"{units.significant(rate)}/s"


def _cell(result: Result) -> Cell:
    if result.summary is None or result.metric("startup") is None:
        return Cell(absence(result, "startup"), tone="muted")
    warnings = flags_of(result)
    if result.summary.failed:
        warnings.append(f"{units.percent(result.summary.failure_rate)} failed")
    details = [_per_second(rate)] if (rate := _throughput(result)) else []
    text = units.duration(_startup_ms(result))
    return Cell(text, "\n".join(details + warnings), result.series, "startup", "warn" if warnings else "")
