"""What a page's address asks, with its answer or what is wrong with it."""

from collections.abc import Collection
from contextlib import suppress

from django.http import HttpRequest
from django.utils.text import Truncator, capfirst

from measurements.answers import Answer, NothingMeasured, Question, ask, results_for
from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.selection.results import Results

LONGEST_FAULT = 300


class Address:
    """`answer` is None where there is a fault, or where nothing was measured that gives a tax."""

    def __init__(self, request: HttpRequest, not_of_the_tax: Collection[str] = ()) -> None:
        """`not_of_the_tax` are the fields that the page uses for something else."""
        self.query, self.jobs = request.GET, Job.objects.seen_by(request.user)
        self.question, self.results = Question(), Results([])
        self.answer: Answer | None = None
        self.faults: dict[str, str] = {}
        values = dict(self.query.lists())
        try:
            self.question = Question.parse(values, label_of)
            self.results = results_for(self.question, label_of)
            with suppress(NothingMeasured):
                question = self.question.changed(**dict.fromkeys(not_of_the_tax))
                self.answer = ask(question, self.jobs, label_of, self.results)
        except InputError as error:
            self.refuse(error)
            # The forms still offer these backends, so that the fault can be corrected.
            with suppress(InputError):
                source = {name: values.get(name) for name in ("run", "board", "section")}
                self.results = results_for(Question.parse(source))

    def refuse(self, error: InputError) -> None:
        self.answer = None
        self.faults |= faults_of(error)


def faults_of(error: InputError) -> dict[str, str]:
    return {name: f"{capfirst(Truncator(its).chars(LONGEST_FAULT))}." for name, its in error.by_field.items()}


def label_of(name: str) -> str:
    return Question.model_fields[name].title or name


def shows_halves(answer: Answer) -> bool:
    """Warm and cold images are shown apart, unless the visitor's workload mixes them."""
    return bool(answer.halves) and answer.start.changed(**answer.question.workload).cold_share in (0, 1)
