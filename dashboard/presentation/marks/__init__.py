"""The marks that go with a result, so that nobody takes it for more than it is."""

from dashboard.presentation.marks.kinds import Mark, Marked, Weight, mark_notes, mark_texts
from dashboard.presentation.marks.of_results import (
    all_marks,
    case_marks,
    failed_share,
    failure_marks,
    marks_of,
)
from dashboard.presentation.marks.rule import Marking, across, grouped_notes, shown

__all__ = [
    "Mark",
    "Marked",
    "Marking",
    "Weight",
    "across",
    "all_marks",
    "case_marks",
    "failed_share",
    "failure_marks",
    "grouped_notes",
    "mark_notes",
    "mark_texts",
    "marks_of",
    "shown",
]
