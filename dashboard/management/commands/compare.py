import json
import math
from typing import Annotated

import typer
from django_typer.management import TyperCommand

from dashboard.management import options
from dashboard.presentation.reports.comparison import ComparisonReport
from dashboard.presentation.reports.text import as_text, printable
from measurements import units
from measurements.errors import InputError
from measurements.models import Participant
from measurements.samples import METRICS
from measurements.selection import Selection, cases_of, choose_case, choose_run, participants_of
from measurements.statistics.ranking import fails_too_often


class Command(TyperCommand):
    help = "Compare two backends, or one backend in two runs: the ratio of A's median to B's, and a verdict."

    def handle(
        self,
        a: Annotated[str, typer.Argument(metavar="A[@RUN]", help="The backend that is judged.")],
        b: Annotated[str, typer.Argument(metavar="B[@RUN]", help="The backend that it is held against.")],
        run: options.RunOption = None,
        scenario: options.ScenarioOption = None,
        cache: options.CacheOption = None,
        concurrency: options.ConcurrencyOption = None,
        variant: options.VariantOption = None,
        metric: Annotated[str, typer.Option(metavar="NAME", help="What is compared.")] = "startup",
        fail_if_slower: Annotated[
            float | None,
            typer.Option(
                metavar="PERCENT",
                help="Exit 1 if A is surely slower by more than this or failed over 5% of its trials, "
                "and 2 if there is no interval.",
            ),
        ] = None,
        as_json: options.JsonOption = False,
    ) -> None:
        if metric not in METRICS:
            raise InputError(f"no metric is named {metric!r}; choose from {', '.join(METRICS)}")
        if fail_if_slower is not None and not 0 <= fail_if_slower < math.inf:
            raise InputError(f"--fail-if-slower takes a percentage of 0 or more, not {fail_if_slower:g}")
        selection = Selection(scenario, cache, concurrency, variant)
        first, second = _find([a, b], run, selection)
        report = ComparisonReport(first, second, choose_case(cases_of([first, second]), selection), metric)
        _require_metric(report)
        self.stdout.write(json.dumps(report.as_json(), indent=2) if as_json else as_text(report.lines()))
        if fail_if_slower is not None and (reason := _why_gate_fails(report, fail_if_slower)):
            self.stderr.write(printable(reason))
            raise SystemExit(1)


def _find(references: list[str], run: str | None, selection: Selection) -> list[Participant]:
    """Names without @RUN share one run: that of --run, or the newest that holds them."""
    parts = [reference.partition("@") for reference in references]
    unpinned = [name for name, at, _ in parts if not at]
    shared = choose_run(run, unpinned, selection) if unpinned else None
    return [
        participants_of(shared if shared and not at else choose_run(prefix, [name], selection), [name])[0]
        for name, at, prefix in parts
    ]


def _require_metric(report: ComparisonReport) -> None:
    """A metric that the scenario never takes is a slip of the user's, not a result."""
    summaries = [side.summary for side in (report.a, report.b) if side.summary]
    held = [metric for metric in METRICS if any(metric in summary.metrics for summary in summaries)]
    if all(side.why_no_result.startswith("no sample") for side in (report.a, report.b)):
        raise InputError(f"{report.case} has no {report.metric}; choose a --metric from {', '.join(held)}")


def _why_gate_fails(report: ComparisonReport, percent: float) -> str:
    a, b, low = report.a, report.b, report.result.low
    if a.summary and fails_too_often(a.summary):
        return f"{a.label} failed {units.percent(a.summary.failure_rate)} of its trials"
    if a.participant == b.participant:
        raise InputError("--fail-if-slower would hold the samples against themselves; name another run")
    if low is None:
        raise InputError(f"--fail-if-slower has no interval to judge: {report.result.why_no_interval}")
    if low > 1 + percent / 100:
        return (
            f"{a.label} is at least {units.percent(low - 1)} slower than {b.label}; {percent:g}% is allowed"
        )
    return ""
