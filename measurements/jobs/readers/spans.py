"""The spans CSV, which any trainer can write: a row for each phase of each rollout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from measurements.errors import InputError
from measurements.formats.cells import unguard
from measurements.formats.checks import LATEST, one_of, quote
from measurements.formats.notation import read_decimal, read_time, read_whole
from measurements.formats.table import Table
from measurements.formats.text_file import checked_text
from measurements.jobs.overlaps import Event, end_to_end
from measurements.jobs.readers.documents import Clock, LogFile, exit_code, finite
from measurements.jobs.rollout import PHASES, TAXED, Rollout, command_text, key_of, label

NAME = "spans CSV"
ADVICE = dict.fromkeys(("startup", "model", "exec", "verify", "teardown"), "Write a row for each such span.")

REQUIRED = ("rollout", "phase", "start", "end")
COLUMNS = (*REQUIRED, "backend", "iteration", "command", "failed", "task", "reward", "exit_code")

_HEADER = re.compile(rb"^(?=.*\brollout\b)(?=.*\b(phase|start)\b).*[,;\t|]", re.IGNORECASE | re.MULTILINE)
_HAS_SECONDS = re.compile(r"\d:\d\d:\d\d|T\d{6}")
_IS_A_DATE = re.compile(r"\d[-/:]\d|\dT\d|[A-Za-z]{3} \d")
_ROUNDED = re.compile(r"\d[.,]\d{1,7}E\+\d\d")
_TRUTH = {"": False} | dict.fromkeys(("0", "false", "no", "n"), False)
_TRUTH |= dict.fromkeys(("1", "true", "yes", "y"), True)


@dataclass(slots=True)
class _Rows:
    """Of one rollout."""

    events: list[Event] = field(default_factory=list)
    task: str = ""
    reward: float | None = None
    failed_in: str = ""


def starts_like_one(start: bytes) -> bool:
    """Without its NULs, so that a file in UTF-16 is found, and refused by name."""
    return bool(_HEADER.search(start.replace(b"\0", b"")))


def read(file: LogFile) -> Iterator[Rollout]:
    with file.path.open("rb") as stream, checked_text(stream) as text:
        table = Table(text, COLUMNS, REQUIRED, decimals=("start", "end", "reward"))
        table.refuse_misspellings(COLUMNS)
        rollouts = _gather(table, file)
    if not rollouts:
        raise InputError("the table has no finished span")
    for (name, iteration, backend), rows in rollouts.items():
        first = min(rows.events, key=lambda event: (event.start, event.phase))
        end = max(event.start if event.end is None else event.end for event in rows.events)
        phases = [event.phase for event in rows.events]
        yield Rollout(
            format=NAME,
            key=key_of(NAME, name, iteration, backend, round(first.start, 3)),
            name=name,
            spans=end_to_end(rows.events, first.start, end),
            total=end - first.start,
            started=first.start,
            turns=phases.count("model") or phases.count("exec"),
            task=rows.task,
            backend=backend,
            iteration=iteration,
            reward=rows.reward,
            failure=rows.failed_in and f"failed in {rows.failed_in}",
            lost=rows.failed_in in TAXED,
        )


def _gather(table: Table, file: LogFile) -> dict[tuple[str, str, str], _Rows]:
    rollouts: dict[tuple[str, str, str], _Rows] = {}
    latest: dict[str, tuple[str, str]] = {}
    mark, pick = table.decimal_mark(), table.picker(COLUMNS)
    times = _Times(mark)
    for row in table.rows():
        if table.repeats_header(row):
            continue
        name, phase, start, end, backend, iteration, command, failed, task, reward, status = pick(row)
        if not end.strip() and not command.strip():
            file.skip(f"line {table.line}: the span has no end")
            continue
        try:
            if not (name := _name(name)):
                raise InputError("rollout is blank")
            began, ended = times("start", start), times("end", end) if end.strip() else None
            if ended is not None and ended < began:
                raise InputError(f"end {quote(end)} is before start {quote(start)}")
            phase = one_of("phase", phase.strip().lower(), PHASES)
            code = exit_code(read_whole("exit_code", mark, status))
            # A rollout's later rows may leave out what its first one said.
            was_in, was_on = latest.get(name, ("", ""))
            latest[name] = (_name(iteration) or was_in, _name(backend) or was_on)
            rows = rollouts.setdefault((name, *latest[name]), _Rows())
            rows.events.append(Event(began, ended, phase, command_text(unguard(command)), code))
            rows.task = rows.task or _name(task)
            if reward.strip():
                rows.reward = finite(read_decimal("reward", mark, reward))
            if (
                _TRUTH[one_of("value of failed", failed.strip().lower(), _TRUTH)]
                and rows.failed_in not in TAXED
            ):
                rows.failed_in = phase
        except InputError as error:
            raise InputError(f"line {table.line}: {error}") from None
    return rollouts


def _name(cell: str) -> str:
    return label(unguard(cell)) if cell else ""


class _Times:
    """A file's times are all dates or all seconds."""

    def __init__(self, mark: str) -> None:
        self._mark, self._clock = mark, Clock()
        self._are_dates: bool | None = None

    def __call__(self, column: str, text: str) -> float:
        is_date = bool(_IS_A_DATE.search(text := text.strip()))
        if not text:
            raise InputError(f"{column} is blank")
        if self._are_dates not in (None, is_date):
            raise InputError(
                f"{column} {quote(text)}: some times are dates and some are seconds; use one kind"
            )
        self._are_dates = is_date
        if _ROUNDED.fullmatch(text) or (is_date and not _HAS_SECONDS.search(text)):
            raise InputError(
                f"{column} {quote(text)} has lost its seconds, as when a spreadsheet rounds a column; "
                "use the original file"
            )
        if is_date:
            return self._clock(read_time(column, text))
        seconds = read_decimal(column, self._mark, text) or 0.0
        if not abs(seconds) < LATEST.timestamp():
            raise InputError(f"{column} {quote(text)} is too large for seconds; is it in milliseconds?")
        return seconds
