"""The spans CSV, which any trainer can write: a row for each phase of each rollout."""

import os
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
from measurements.text import loose_spelling

NAME = "spans CSV"
ADVICE = dict.fromkeys(
    ("startup", "model", "exec", "verify", "teardown"), "Add a row to the CSV for each span of these phases."
)

REQUIRED = ("rollout", "phase", "start", "end")
COLUMNS = (*REQUIRED, "backend", "iteration", "command", "failed", "task", "reward", "exit_code")

_HEADER = re.compile(rb"^(?=.*\brollout\b)(?=.*\b(phase|start)\b).*[,;\t|]", re.IGNORECASE | re.MULTILINE)
_HAS_SECONDS = re.compile(r"\d:\d\d:\d\d|T\d{6}")
_IS_A_DATE = re.compile(r"\d[-/:]\d|\dT\d|[A-Za-z]{3} \d")
_ROUNDED = re.compile(r"\d[.,]\d{1,7}E\+(0[6-9]|[1-9]\d)")
_TRUTH = dict.fromkeys(("0", "false", "no", "n"), False)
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
        last_byte = os.pread(stream.fileno(), 1, os.fstat(stream.fileno()).st_size - 1)
        rollouts = _gather(table, file, ends_with_line_end=last_byte in b"\r\n")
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
            moments=sorted({at - first.start for event in rows.events for at in event[:2] if at is not None}),
            task=rows.task,
            backend=backend,
            iteration=iteration,
            reward=rows.reward,
            failure=rows.failed_in and f"failed in {rows.failed_in}",
            lost=rows.failed_in in TAXED,
        )


class _Rollouts:
    def __init__(self, table: Table) -> None:
        self.found: dict[tuple[str, str, str], _Rows] = {}
        self._latest: dict[str, tuple[str, str]] = {}
        self._spellings: dict[str, str] = {}
        self._mark = table.decimal_mark()
        self._times = _Times(self._mark)

    def add(self, cells: tuple[str, ...]) -> None:
        """In the order of COLUMNS."""
        name, phase, start, end, backend, iteration, command, failed, task, reward, status = cells
        if not (name := _name(name)):
            raise InputError("rollout is blank")
        began, ended = self._times("start", start), self._times("end", end) if end.strip() else None
        if ended is not None and ended < began:
            raise InputError(f"end {quote(end)} is before start {quote(start)}")
        phase = one_of("phase", phase.strip().lower(), PHASES)
        code = exit_code(read_whole("exit_code", self._mark, status))
        has_failed = _TRUTH[one_of("value of failed", failed.strip().lower() or "no", _TRUTH)]
        earned = finite(read_decimal("reward", self._mark, reward))
        # A rollout's later rows may leave out what its first one said.
        was_in, was_on = self._latest.get(name, ("", ""))
        self._latest[name] = (_name(iteration) or was_in, self._backend(backend) or was_on)
        rows = self.found.setdefault((name, *self._latest[name]), _Rows())
        rows.events.append(Event(began, ended, phase, command_text(unguard(command)), code))
        rows.task = rows.task or _name(task)
        rows.reward = rows.reward if earned is None else earned
        if has_failed and rows.failed_in not in TAXED:
            rows.failed_in = phase

    def _backend(self, cell: str) -> str:
        """As it was first spelled, or "Docker" on one row would split a rollout in two."""
        name = _name(cell)
        return self._spellings.setdefault(loose_spelling(name), name)


def _gather(table: Table, file: LogFile, ends_with_line_end: bool) -> dict[tuple[str, str, str], _Rows]:
    rollouts, pick, rows = _Rollouts(table), table.picker(COLUMNS), table.rows()
    pick_if_open = table.picker(("end", "command"))
    for row in rows:
        if not "".join(pick_if_open(row)).strip():
            file.skip(f"line {table.line}: the span has no end")
        elif not table.repeats_header(row):
            try:
                rollouts.add(pick(row))
            except InputError as error:
                fault = f"line {table.line}: {error}"
                if ends_with_line_end or next(rows, None) or not rollouts.found:
                    raise InputError(fault) from None
                file.skip(f"{fault}; the line may be unfinished")
    return rollouts.found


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
        moment = read_time(column, text) if is_date else None
        if _ROUNDED.fullmatch(text) or (is_date and not _HAS_SECONDS.search(text)):
            raise InputError(
                f"{column} {quote(text)} has lost its seconds, as when a spreadsheet rounds a column; "
                "use the original file"
            )
        if moment:
            return self._clock(moment)
        seconds = read_decimal(column, self._mark, text) or 0.0
        if not abs(seconds) < LATEST.timestamp():
            raise InputError(f"{column} {quote(text)} is too large for seconds; is it in milliseconds?")
        return seconds
