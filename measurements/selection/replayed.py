"""When a job's own replay, and not the board, answers a question about that job."""

from collections.abc import Sequence

from measurements.jobs.models import Job, Replay
from measurements.jobs.replays import replay_results
from measurements.samples import Section
from measurements.selection.board import board_of
from measurements.selection.results import Results
from measurements.selection.runs import results_of_runs


def latest_replay(job: Job) -> Replay | None:
    """The newest that has ended with a result."""
    return next(filter(replay_results, job.measured_replays()), None)


def job_backend(job: Job) -> str:
    """As its log names it. Blank for a job on several."""
    return job.audit.backends[0].backend if len(job.audit.backends) == 1 else ""


def replayed_results(job: Job, names: Sequence[str], current: str, cold_share: float) -> Results | None:
    """None unless the replay can answer all that is asked. It has no cold starts."""
    if cold_share or not (replay := latest_replay(job)):
        return None
    found = replay_results(replay)
    replayed = {each.backend for each in found}
    board = board_of(Section.MEASURED)
    in_use = current or (job_backend(job) if job_backend(job) in board else "")
    asked = list(dict.fromkeys(filter(None, [*names, in_use])))
    if len(replayed) < 2 or not replayed >= {*asked} or any(each.doubts_image for each in found):
        return None
    results = results_of_runs([replay.run], asked if names else ())
    for each in results.everyone:
        each.search = board[each.name].search if each.name in board else None
    return results if results.measured_cases else None
