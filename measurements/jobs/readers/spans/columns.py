"""The format's name and columns, which its reader and the export share."""

import re

import msgspec

from measurements.errors import InputError
from measurements.jobs.readers.documents import MAX_SECONDS, Seconds
from measurements.jobs.rollout import PHASES, QUEUE, TRAIN, Rollout, Span, StepTotals, label

NAME = "spans CSV"
ADVICE = dict.fromkeys(
    ("startup", "model", "exec", "verify", "teardown"), "Add a row to the CSV for each span of these phases."
)

ROW_PHASES = (*PHASES, QUEUE, TRAIN)
REQUIRED = ("rollout", "phase", "start", "end")
USUAL = (*REQUIRED, "backend", "iteration", "command", "failed", "task", "reward", "exit_code")
DETAILS = "envtax_details"
COLUMNS = (*USUAL, "timed_out", "rollout_id", DETAILS, "group")

_HEADER = re.compile(rb"^(?=.*\brollout\b)(?=.*\b(phase|start)\b).*[,;\t|]", re.IGNORECASE | re.MULTILINE)


def starts_like_one(start: bytes) -> bool:
    """Without its NULs, so that a file in UTF-16 is found, and refused by name."""
    return bool(_HEADER.search(start.replace(b"\0", b"")))


class Details(msgspec.Struct, omit_defaults=True):
    """What an export says of a rollout, where its rows cannot."""

    turns: Seconds = 0
    failure: str = ""
    lost: bool = False
    has_start: bool = True
    has_total: bool = True
    keeps_shell: bool = False
    step: StepTotals | None = None
    lengths: dict[int, Seconds] = {}
    """Of commands that overlapped something, by their place among the exec rows."""

    @classmethod
    def cell_of(cls, of: Rollout) -> str:
        has_times = of.started is not None, of.total is not None
        lengths = {place: span.length for place, span in enumerate(_commands(of)) if span.length}
        details = cls(of.turns, of.failure, of.lost, *has_times, of.keeps_shell, of.step, lengths)
        return msgspec.json.encode(details).decode()

    @classmethod
    def read(cls, cell: str) -> "Details":
        try:
            details = msgspec.json.decode(cell, type=cls)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{DETAILS} is not as envtax exported it: {error}") from None
        totals = msgspec.structs.astuple(details.step) if details.step else ()
        if not all(0 <= (each or 0) <= MAX_SECONDS for each in totals) or (totals and not details.has_total):
            raise InputError(f"{DETAILS} is not as envtax exported it: a step's time is wrong")
        return details

    def apply(self, to: Rollout) -> None:
        to.turns, to.failure, to.lost = self.turns, label(self.failure), self.lost
        to.keeps_shell, to.step = self.keeps_shell, self.step
        to.started = to.started if self.has_start else None
        to.total = to.total if self.has_total else None
        for place, span in enumerate(_commands(to) if self.lengths else ()):
            span.length = self.lengths.get(place)


def _commands(rollout: Rollout) -> list[Span]:
    return [span for span in rollout.spans if span.phase == "exec"]
