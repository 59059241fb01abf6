"""Each question, and the record that answers it. Commands, the API and pages only parse and render."""

from measurements.answers.answer import Answer
from measurements.answers.asking import ask, plan_asked, results_for
from measurements.answers.plan import Plan
from measurements.answers.plan_question import PlanQuestion
from measurements.answers.question import Question
from measurements.errors import NothingMeasured

__all__ = [
    "Answer",
    "NothingMeasured",
    "Plan",
    "PlanQuestion",
    "Question",
    "ask",
    "plan_asked",
    "results_for",
]
