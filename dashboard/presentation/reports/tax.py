"""The tax of several backends, as text and as JSON."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from dashboard.presentation.reports.text import marks, run_notes, table
from measurements import units
from measurements.models import Participant, Run
from measurements.samples import Case
from measurements.selection import tax_series, why_no_result
from measurements.statistics.costs import PHASES
from measurements.tax import Profile, Tax

_FIGURES = (
    "tax",
    "low",
    "high",
    "without_failures",
    "iteration_seconds",
    "trials",
    "failed",
    "at_least_reasons",
    "lifecycle_only",
    "contention_not_included",
)


@dataclass(frozen=True)
class Row:
    participant: Participant
    tax: Tax | None
    why_no_result: str = ""
    client_limited: bool = False

    @classmethod
    def of(cls, participant: Participant, case: Case, profile: Profile) -> "Row":
        both = tax_series(participant, case)
        chosen, twin = (both.cold, both.warm) if case.cache == "cold" else (both.warm, both.cold)
        # The twin alone would give a tax too, but not of the case that was asked for.
        if reason := why_no_result(participant, chosen):
            return cls(participant, None, reason)
        if tax := both.tax(profile):
            return cls(
                participant,
                tax,
                client_limited=bool(chosen and chosen.summary and chosen.summary.client_limited),
            )
        return cls(participant, None, f"in {twin.case if twin else case}, {why_no_result(participant, twin)}")


class TaxReport:
    def __init__(self, run: Run, participants: list[Participant], case: Case, profile: Profile) -> None:
        self.run, self.case = run, case
        self.rows = [Row.of(participant, case, profile) for participant in participants]
        applied = {row.tax.profile for row in self.rows if row.tax}
        self.profile = applied.pop() if len(applied) == 1 else profile

    def as_json(self) -> dict[str, Any]:
        backends = [
            {
                "backend": row.participant.name,
                **{name: getattr(row.tax, name) if row.tax else None for name in _FIGURES},
                **{f"{name}_share": row.tax.phase_shares[name] if row.tax else None for name in PHASES},
                "at_least": bool(row.tax and row.tax.at_least),
                "profile": row.tax.profile.model_dump() if row.tax else None,
                "marks": marks(row.participant),
                "why_no_result": row.why_no_result,
            }
            for row in self.rows
        ]
        return {
            "run": str(self.run.id),
            **asdict(self.case),
            "profile": self.profile.model_dump(),
            "backends": backends,
            "notes": list(self._notes()),
        }

    def lines(self) -> list[str]:
        header = ["backend", "tax", "95% interval", "startup", "exec", "teardown"]
        header += ["without failures", "iteration", "failed", "marks"]
        return [
            f"Environment tax under {self.case}, run {self.run}",
            f"Profile: {self.profile}",
            "",
            *table(header, [_cells(row) for row in sorted(self.rows, key=_lowest_first)]),
            *self._notes(),
        ]

    def _notes(self) -> Iterator[str]:
        names_by_note: dict[str, list[str]] = {}
        for row in self.rows:
            notes = row.tax.caveats if row.tax else [row.why_no_result]
            if row.tax and row.tax.profile != self.profile:
                notes.append(f"profile as applied: {row.tax.profile}")
            if row.client_limited:
                notes.append("limited by our own client")
            for note in notes:
                names_by_note.setdefault(note, []).append(row.participant.name)
        for note, names in names_by_note.items():
            yield f"{', '.join(names)}: {note}"
        if self.profile.rollouts > 1:
            yield "With more than one rollout, an interval's upper bound is approximate."
        yield from run_notes(self.run)


def _lowest_first(row: Row) -> float:
    return row.tax.tax if row.tax else math.inf


def _cells(row: Row) -> list[str]:
    figures = [units.MISSING] * 8
    if tax := row.tax:
        figures = [
            f"{'at least ' * tax.at_least}{units.percent(tax.tax)}",
            units.interval(tax.low, tax.high, units.percent),
            *map(units.percent, (*tax.phase_shares.values(), tax.without_failures)),
            units.duration(tax.iteration_seconds * 1000),
            f"{tax.failed} of {tax.trials}",
        ]
    return [row.participant.name, *figures, ", ".join(marks(row.participant))]
