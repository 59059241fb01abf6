"""What a replay measured on each backend, and how they differ."""

from collections.abc import Iterable, Iterator, Sequence

from django.utils.text import get_text_list

from dashboard.presentation.marks import case_marks
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.terminal import Part
from measurements import units
from measurements.jobs.models import Replay
from measurements.jobs.replays import ReplayResult, replay_results
from measurements.jobs.schedule.changes.backend import Difference
from measurements.models import Run
from measurements.selection.runs import results_of_run
from measurements.selection.switches import job_backend

_HEADINGS = {"startup": "startup", "exec": "a command", "verify": "the verifier", "teardown": "teardown"}


def replay_parts(replays: Iterable[Replay]) -> Iterator[Part]:
    for replay in replays:
        if replayed := replay_results(replay):
            yield from (replay_table(replay.run, replayed), "")
            yield from replay_sentences(replayed, job_backend(replay.job))


def replay_table(run: Run, replayed: Sequence[ReplayResult]) -> Table:
    results, by_name = results_of_run(run), {each.backend: each for each in replayed}
    phases = [phase for phase in _HEADINGS if any(phase in each.seconds for each in replayed)]
    rows = [
        Row(result, _cells(by_name[result.name], phases), marks=case_marks(result))
        if result.name in by_name
        else Row(result, why_empty=result.why_none())
        for case in results.cases
        for result in results.of(case)
    ]
    # A replay that 0.2.0 stored has only the sum of its phases.
    headings = [*([_HEADINGS[phase] for phase in phases] or ["a rollout"]), "failed", "exit status differs"]
    cases = "; ".join(map(str, results.cases))
    return Table(f"Mean times in run {run}, {cases}", headings, rows, explained=True)


def _cells(each: ReplayResult, phases: Sequence[str]) -> list[Cell]:
    texts = (
        *map(units.period, [each.seconds.get(phase) for phase in phases] or [each.replayed_seconds]),
        f"{each.failed:,} of {each.rollouts:,}",
        units.share(each.differing_share) if each.compared else "not recorded",
    )
    return list(map(Cell, texts))


def replay_sentences(replayed: Sequence[ReplayResult], own: str = "") -> list[str]:
    """Backends are compared with `own`, or without it with the first."""
    base = next((each for each in replayed if each.backend == own), replayed[0] if replayed else None)
    return [text for each in replayed if base for text in _sentences(each, base)]


def _sentences(result: ReplayResult, base: ReplayResult) -> Iterator[str]:
    name = result.backend
    if result.doubts_image:
        odd = result.differing + result.not_found
        yield (
            f"On {name}, {odd:,} of {result.commands:,} commands ended differently than in the job, or "
            "were not found. The image is probably not the job’s, so these times are not used."
        )
    elif difference := result is not base and not base.doubts_image and result.less(base):
        yield f"Compared with {base.backend}, on {name} {_changes(difference)}."
    if result.rewards_differing:
        count = f"{result.rewards_differing:,} of {result.rewards_compared:,}"
        yield f"On {name}, {count} rewards differ from the job’s."


def _changes(difference: Difference) -> str:
    return get_text_list([_change(difference, phase) for phase in difference.seconds], "and")


def _change(difference: Difference, phase: str) -> str:
    added = difference.seconds[phase]
    ends = [each[phase] for each in difference.bounds or ()]
    if ends and ends[0] <= 0 <= ends[1]:
        return f"{_HEADINGS[phase]} is not clearly different"
    amount = " to ".join(dict.fromkeys(map(units.period, sorted(map(abs, ends or [added])))))
    return f"{_HEADINGS[phase]} takes {amount} {'more' if added > 0 else 'less'}"
