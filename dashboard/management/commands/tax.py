import json
from typing import Any

from django_typer.management import TyperCommand

from dashboard.management import options
from dashboard.management.tax_options import question_of, takes_a_question
from dashboard.presentation.tax.figures import answer_as_json
from dashboard.presentation.tax.text import tax_lines
from dashboard.presentation.text import as_text
from measurements.answers import ask
from measurements.jobs.models import Job


class Command(TyperCommand):
    help = "Show the share of a training iteration that each backend would cost your workload."

    @takes_a_question
    def handle(self, as_json: options.JsonOption = False, **asked: Any) -> None:
        answer = ask(question_of(asked), Job.objects.all(), options.flag)
        self.stdout.write(
            json.dumps(answer_as_json(answer), indent=2) if as_json else as_text(tax_lines(answer))
        )
