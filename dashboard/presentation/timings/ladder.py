"""Latency and throughput as the load rises: the cases of one scenario taken together."""

from dashboard.charts.figure import duration_axis, log_axis
from dashboard.charts.lines import curve_chart
from dashboard.presentation.exhibit import Exhibit
from dashboard.presentation.labels import chart_label
from dashboard.presentation.marks import case_marks, mark_texts, shown
from dashboard.presentation.table import Cell, Row, Table
from measurements import units
from measurements.samples import Case
from measurements.scenarios import Load
from measurements.selection.result import Result
from measurements.selection.results import Results


def rungs_of(case: Case, cases: list[Case]) -> dict[Case, float]:
    """The cases that differ from `case` only in load, with that load, from the lightest."""
    rungs: dict[Case, float] = {}
    for each in cases:
        if (each.scenario, each.cache) != (case.scenario, case.cache):
            continue
        if case.kind.has_concurrency and each.variant == case.variant:
            rungs[each] = each.concurrency
        elif each.rate:
            rungs[each] = each.rate
    return dict(sorted(rungs.items(), key=lambda rung: rung[1]))


def ladder(results: Results, rungs: dict[Case, float], shown: list[Result]) -> Exhibit | None:
    climbs = {each: {load: results.beside(each, case) for case, load in rungs.items()} for each in shown}
    climbs = {each: climb for each, climb in climbs.items() if any(rung.summary for rung in climb.values())}
    if not (climbs and (load_kind := next(iter(rungs)).kind.load)):
        return None
    counted = load_kind.value
    panels = {}
    for title, read, make_axis, show in (
        ("Median startup", _startup_ms, duration_axis, units.duration),
        (
            "Rollouts per second" if load_kind is Load.IN_FLIGHT else "Sandboxes ready per second",
            _throughput,
            log_axis,
            _per_second,
        ),
    ):
        curves = [
            (chart_label(each), {load: value for load, result in climb.items() if (value := read(result))})
            for each, climb in climbs.items()
        ]
        if len(rungs) > 1 and any(curve for _, curve in curves):
            panels[title] = curve_chart(curves, counted, make_axis, show)
    rows = [Row(each, [_cell(result) for result in climb.values()]) for each, climb in climbs.items()]
    headings = [
        case.variant if case.kind.load is Load.RATE else f"{case.concurrency} at once" for case in rungs
    ]
    table = Table(f"Median startup and throughput, by {counted}", headings, rows)
    return Exhibit(panels, table, has_lines=True)


def _startup_ms(result: Result) -> float | None:
    startup = result.metric("startup")
    return startup.median_ms if startup else None


def _throughput(result: Result) -> float | None:
    if (summary := result.summary) and summary.rollouts:
        return summary.rollouts.per_minute and summary.rollouts.per_minute / 60
    return summary.sandboxes_per_second if summary else None


def _per_second(rate: float) -> str:
    return f"{units.significant(rate)}/s"


def _cell(result: Result) -> Cell:
    if result.summary is None or result.metric("startup") is None:
        return Cell(result.absence("startup").brief, tone="muted")
    warnings = mark_texts(shown(case_marks(result)))
    if result.summary.failed:
        warnings.append(f"{units.share(result.summary.failure_rate)} failed")
    details = [_per_second(rate)] if (rate := _throughput(result)) else []
    text = units.duration(_startup_ms(result))
    return Cell(text, "\n".join(details + warnings), result.series, "startup", "warn" if warnings else "")
