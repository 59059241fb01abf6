import json
from typing import Any

from dashboard.management import options
from dashboard.management.base import EnvtaxCommand
from dashboard.management.tax_options import question_of, takes_a_question
from dashboard.presentation.jobs.plan_tax_figures import JobTaxReport
from dashboard.presentation.jobs.plan_text import plan_parts
from dashboard.presentation.tax.figures import answer_as_json
from dashboard.presentation.tax.text import tax_parts
from measurements.answers import ask, plan_asked
from measurements.jobs.models import Job


class Command(EnvtaxCommand):
    help = (
        "Show the share of a training iteration that each backend would cost your workload. "
        "It ends by saying whether to switch backends. "
        "With --job it answers as `envtax plan` does, and adds the job's tax on each backend.\n\n"
        "With --details it also shows the parts of each tax, the intervals of the savings and every caveat. "
        "With --json each backend has its own run, overhead, gpu_hours_a_day and saved_a_day. "
        "The last three have bounds, in keys that end in _low and _high. "
        "The top-level run is the newest of the backends' runs."
    )

    @takes_a_question
    def handle(
        self, details: options.DetailsOption = False, as_json: options.JsonOption = False, **asked: Any
    ) -> None:
        question = question_of(asked)
        if plan := plan_asked(question, Job.objects.all(), options.flag):
            if as_json:
                return self.stdout.write(JobTaxReport.of(plan).model_dump_json(indent=2))
            return self.write(*plan_parts(plan, details, with_backends=True), details=details)
        answer = ask(question, Job.objects.all(), options.flag)
        if as_json:
            return self.stdout.write(json.dumps(answer_as_json(answer), indent=2))
        return self.write(*tax_parts(answer, details), details=details)
