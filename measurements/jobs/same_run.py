"""Decides whether logs are a later state of a stored job. A shared name proves nothing: every run has it."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from measurements.jobs.models import Job, as_rollout, as_rollouts
from measurements.jobs.pending import Entry, PendingAudit
from measurements.jobs.rollout import Rollout, is_date

# Far more than adding up a rollout's spans can be off by.
ROUNDING_SECONDS = 1e-4


def continues(pending: PendingAudit, job: Job) -> bool:
    """One rollout with the same ID and date is enough. Otherwise, all that the job holds must be there."""
    continued, shows_work = 0, False
    for old, new in _shared(pending, job):
        if not new.moments and old.started == new.started and is_date(old.started):
            return True
        continued += _keeps_its_times(old, new) and _keeps_its_commands(old, new)
        shows_work = shows_work or any(span.seconds or span.command for span in old.spans)
    return shows_work and continued == job.rollouts.count()


def adds_a_run(pending: PendingAudit, stored_keys: set[str]) -> bool:
    """Whether a new rollout may be from another run. Only a run's own ID shows that it is not."""
    known = {pending.runs[key] for key in stored_keys & pending.runs.keys()} - {""}
    return any(run not in known for key, run in pending.runs.items() if key not in stored_keys)


def _shared(pending: PendingAudit, job: Job) -> Iterator[tuple[Rollout, Entry]]:
    if pending.runs.keys().isdisjoint(job.rollouts.values_list("key", flat=True)):
        return
    for batch in pending.batches():
        by_key = {entry.key: entry for entry in batch}
        yield from ((old, by_key[old.key]) for old in list(as_rollouts(job.rollouts.filter(key__in=by_key))))


def _keeps_its_times(old: Rollout, new: Entry) -> bool:
    """A CSV's new row may overlap earlier ones and so change the spans, but it moves no start or end."""
    if not new.moments:
        return old.started == new.started
    for moment in accumulate(span.seconds or 0 for span in old.spans):
        nearest = bisect_left(new.moments, moment - ROUNDING_SECONDS)
        if nearest == len(new.moments) or new.moments[nearest] > moment + ROUNDING_SECONDS:
            return False
    return True


def _keeps_its_commands(old: Rollout, new: Entry) -> bool:
    commands = {span.command for span in as_rollout(new.record).spans}
    return all(span.command in commands for span in old.spans if span.command)
