"""What a replay says of a job on other backends."""

from collections.abc import Iterator, Sequence

from django.utils.text import get_text_list

from dashboard.presentation.jobs.audit import Grid, tax_interval
from measurements import units
from measurements.jobs.replays import ReplayResult

REPLAY_CAVEAT = (
    "These figures count only the phases that were timed in both the job and the replay. The job ran on its "
    "own machines and through its own framework, which can add delays that a replay does not have. Only "
    "two replays, one of them on the job’s own backend, show the effect of the backend alone."
)


def replay_grid(outcomes: Sequence[ReplayResult]) -> Grid:
    headings = (
        *("backend", "tax paid in the job", "tax in the replay", "95% interval"),
        *("environment per rollout", "in the job", "failed", "exit status differs"),
    )
    rows = [
        (
            each.backend,
            units.share(each.paid.tax if each.paid else None),
            units.share(each.replayed.tax if each.replayed else None),
            tax_interval(each.replayed),
            units.period(each.replayed_seconds),
            units.period(each.paid_seconds),
            f"{each.failed:,} of {each.rollouts:,}",
            units.share(each.differing_share) if each.compared else "not recorded",
        )
        for each in outcomes
    ]
    return Grid("The job and its replay, over the phases that both record", headings, rows)


def replay_sentences(outcome: ReplayResult) -> Iterator[str]:
    name = outcome.backend
    if outcome.doubts_image:
        odd = outcome.differing + outcome.not_found
        yield (
            f"On {name}, {odd:,} of {outcome.commands:,} commands ended differently than in the job, or "
            "were not found. The image is probably not the job’s, so these figures do not show a saving."
        )
    elif outcome.paid_seconds is not None and outcome.replayed_seconds is not None:
        saved = outcome.paid_seconds - outcome.replayed_seconds
        yield (
            f"On {name}, {get_text_list(list(outcome.phases), 'and')} took {units.period(abs(saved))} "
            f"{'less' if saved >= 0 else 'more'} per rollout than in the job, or about "
            f"{units.period(abs(saved) * outcome.stands_for)} in total."
        )
    if outcome.paid_seconds is None:
        has_none = outcome.failed == outcome.rollouts
        cause = "no rollout succeeded" if has_none else "no phase was timed in both"
        yield f"The replay on {name} cannot be compared with the job, because {cause}."
    elif outcome.replayed is None:
        yield "There is no tax to compare, because the job records no model time."
    if outcome.rewards_differing:
        count = f"{outcome.rewards_differing:,} of {outcome.rewards_compared:,}"
        yield f"On {name}, {count} rewards differ from the job’s."
