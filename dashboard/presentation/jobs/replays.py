"""What a replay says of a job on other backends."""

from collections.abc import Iterator, Sequence

from django.utils.text import get_text_list

from dashboard.presentation.jobs.audit import tax_interval
from dashboard.presentation.marks import case_marks
from dashboard.presentation.table import Cell, Row, Table
from measurements import units
from measurements.jobs.replays import ReplayResult
from measurements.models import Run
from measurements.selection.runs import results_of_run

REPLAY_CAVEAT = (
    "These figures count only the phases that were timed in both the job and the replay. The job ran on its "
    "own machines and through its own framework, which can add delays that a replay does not have. Only "
    "two replays, one of them on the job’s own backend, show the effect of the backend alone."
)


def replay_table(run: Run, replayed: Sequence[ReplayResult]) -> Table:
    results, by_name = results_of_run(run), {each.backend: each for each in replayed}
    rows = [
        Row(result, _cells(by_name[result.name]), marks=case_marks(result))
        if result.name in by_name
        else Row(result, why_empty=result.why_none())
        for case in results.cases
        for result in results.of(case)
    ]
    headings = (
        *("tax paid in the job", "tax in the replay", "95% interval"),
        *("environment per rollout", "in the job", "failed", "exit status differs"),
    )
    caption = f"The job and its replay in run {run}, over the phases that both record"
    return Table(caption, headings, rows, explained=True)


def _cells(each: ReplayResult) -> list[Cell]:
    texts = (
        units.share(each.paid.tax if each.paid else None),
        units.share(each.replayed.tax if each.replayed else None),
        tax_interval(each.replayed),
        units.period(each.replayed_seconds),
        units.period(each.paid_seconds),
        f"{each.failed:,} of {each.rollouts:,}",
        units.share(each.differing_share) if each.compared else "not recorded",
    )
    return list(map(Cell, texts))


def replay_sentences(replayed: Sequence[ReplayResult]) -> list[str]:
    return list(dict.fromkeys(text for each in replayed for text in _sentences(each)))


def _sentences(result: ReplayResult) -> Iterator[str]:
    name = result.backend
    if result.doubts_image:
        odd = result.differing + result.not_found
        yield (
            f"On {name}, {odd:,} of {result.commands:,} commands ended differently than in the job, or "
            "were not found. The image is probably not the job’s, so these figures do not show a saving."
        )
    elif result.paid_seconds is not None and result.replayed_seconds is not None:
        saved = result.paid_seconds - result.replayed_seconds
        yield (
            f"On {name}, {get_text_list(list(result.phases), 'and')} took {units.period(abs(saved))} "
            f"{'less' if saved >= 0 else 'more'} per rollout than in the job, or about "
            f"{units.period(abs(saved) * result.stands_for)} in total."
        )
    if result.paid_seconds is None:
        has_none = result.failed == result.rollouts
        cause = "no rollout succeeded" if has_none else "no phase was timed in both"
        yield f"The replay on {name} cannot be compared with the job, because {cause}."
    elif result.replayed is None:
        yield "There is no tax to compare, because the job records no model time."
    if result.rewards_differing:
        count = f"{result.rewards_differing:,} of {result.rewards_compared:,}"
        yield f"On {name}, {count} rewards differ from the job’s."
