"""Commands that timed out, and slow programs. Their names are private, so no text has them."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from measurements import units
from measurements.jobs.findings.finding import MOST_NAMED, Finding
from measurements.jobs.findings.fixes import Fixes, WithCost
from measurements.jobs.schedule.changes import timeout
from measurements.jobs.schedule.columns import Exit
from measurements.jobs.schedule.ranking import WORTH_CHANGING
from measurements.jobs.slow_commands import SlowProgram
from measurements.statistics.intervals import Floats, Ints, Mask

# A quicker program's time is mostly the backend's cost of running any command, which `cat` cannot help.
LEAST_SLOW_SECONDS, SLOW_PROGRAM_RATIO = 1, 2


def timeouts(fixes: Fixes) -> Iterator[WithCost]:
    columns = fixes.columns
    if not len(cut := np.flatnonzero(_has_timed_out(fixes))):
        return
    lengths, cost = columns.command_lengths[cut].astype(float), timed_out_seconds(fixes)
    text = f"1 command timed out, after {units.period(float(lengths[0]))}."
    if len(cut) > 1:
        text = f"{len(cut):,} commands timed out, after {units.period(float(lengths.mean()))} on average."
    if shorter := _shorter_timeout(fixes):
        text += f" Try a timeout of {shorter:,} s."
        fix = fixes.changed(timeout=shorter)
    else:
        fix = fixes.without({"exec": cost})
    by_program = np.bincount(columns.command_programs[cut], lengths)
    worst = np.argsort(-by_program, kind="stable")[: min(MOST_NAMED, np.count_nonzero(by_program))]
    finding = Finding(
        kind="timeout",
        phase="exec",
        text=text,
        command=", ".join(filter(None, columns.programs[worst].tolist())),
        **fixes.affecting(_by_rollout(fixes, cut, columns.command_lengths)),
        **fix,
    )
    yield finding, cost


def _shorter_timeout(fixes: Fixes) -> int | None:
    """The shortest that a plan would try, if what it cuts is mostly from commands that timed out."""
    columns, schedule = fixes.columns, fixes.job.schedule
    for seconds in reversed(timeout.candidates(schedule)):
        cut = timeout.commands_cut(schedule, seconds)
        excess = columns.command_lengths[cut] - seconds
        if 2 * excess[columns.command_exits[cut] == Exit.TIMED_OUT].sum() > excess.sum():
            return seconds
    return None


def timed_out_seconds(fixes: Fixes) -> Floats:
    return _by_rollout(fixes, np.flatnonzero(_has_timed_out(fixes)), fixes.columns.command_seconds)


def slow_programs(fixes: Fixes) -> Iterator[WithCost]:
    """Over the commands that did not time out."""
    columns = fixes.columns
    ended = np.flatnonzero(fixes.is_counted[columns.command_rows] & ~_has_timed_out(fixes))
    programs = columns.command_programs[ended]
    runs = np.bincount(programs, minlength=1)
    seconds = np.bincount(programs, columns.command_lengths[ended], minlength=1)
    means, has_name = seconds / np.maximum(runs, 1), columns.programs[: len(runs)] != ""
    candidates = np.flatnonzero(has_name & (means >= LEAST_SLOW_SECONDS))
    for program in candidates[np.argsort(-seconds[candidates], kind="stable")][:MOST_NAMED]:
        if means[program] > SLOW_PROGRAM_RATIO * _quick(np.delete(means, program), np.delete(runs, program)):
            its = ended[programs == program]
            cost = _by_rollout(fixes, its, columns.command_seconds)
            finding = Finding(
                kind="command",
                phase="exec",
                text=_ran(int(runs[program]), float(seconds[program])),
                command=str(columns.programs[program]),
                **fixes.affecting(_by_rollout(fixes, its, columns.command_lengths)),
                **fixes.without({"exec": cost}),
            )
            yield finding, cost


def slowest_programs(programs: Sequence[SlowProgram]) -> Iterator[Finding]:
    """For a log with no totals, of which no saving can be a share."""
    for each in programs[:MOST_NAMED]:
        if each.seconds > WORTH_CHANGING * sum(other.seconds for other in programs):
            text = _ran(each.runs, each.seconds)
            yield Finding(kind="command", phase="exec", text=text, command=each.program, seconds=each.seconds)


def _ran(runs: int, seconds: float) -> str:
    if runs == 1:
        return f"One program ran once, and took {units.period(seconds)}."
    return f"One program ran {runs:,} times, and took {units.period(seconds / runs)} on average."


def _quick(means: Floats, runs: Ints) -> float:
    """A quarter of the commands are of programs that are this quick."""
    return float(np.quantile(means, 0.25, weights=runs, method="inverted_cdf")) if runs.any() else 0


def _has_timed_out(fixes: Fixes) -> Mask:
    has_timed_out: Mask = fixes.columns.command_exits == Exit.TIMED_OUT
    return has_timed_out & fixes.is_counted[fixes.columns.command_rows]


def _by_rollout(fixes: Fixes, commands: Ints, seconds: NDArray[np.float32]) -> Floats:
    rows = fixes.columns.command_rows[commands]
    return np.bincount(rows, seconds[commands], len(fixes.columns)).astype(float)
