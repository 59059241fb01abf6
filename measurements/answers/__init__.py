"""Each question, and the record that answers it. Commands, the API and pages only parse and render."""

from measurements.answers.answer import Answer
from measurements.answers.asking import ask, results_for
from measurements.answers.question import Question
from measurements.errors import NothingMeasured

__all__ = ["Answer", "NothingMeasured", "Question", "ask", "results_for"]
