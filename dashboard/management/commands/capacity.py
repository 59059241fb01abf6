import json
from typing import Annotated

from django_typer.management import TyperCommand
from typer import Argument, Exit, Option

from dashboard.management.options import AllowReferenceOption, HostsOption, JsonOption, flag, host_names
from dashboard.management.terminal.measuring import announce, measure_here, refuse_bad_request
from dashboard.management.terminal.waiting import measure_on_workers
from dashboard.presentation.reports.run import run_report
from measurements.capacity import DEFAULT_MAX_FAILURES, DEFAULT_UP_TO
from measurements.jobs.models import Job
from measurements.models import Run
from workers.runs.capacity import capacity_request
from workers.runs.replays.request import ReplayOptions, replaying, with_profile_of


class Command(TyperCommand):
    help = "Find the most rollouts that a backend holds within limits. Exits 1 if it finds no capacity."

    def handle(
        self,
        backend: Annotated[str, Argument(metavar="BACKEND", help="See `envtax backend list`.")],
        suite: Annotated[
            str, Option(metavar="FILE", help="Its `rollouts` table says what a rollout does.")
        ] = "quick",
        job: Annotated[
            str | None, Option(metavar="ID", help="Use this job's rollouts in place of the suite's.")
        ] = None,
        allow_reference: AllowReferenceOption = False,
        max_startup: Annotated[
            float | None, Option(metavar="SECONDS", help="The limit on p95 startup. Default: none.")
        ] = None,
        max_failures: Annotated[
            float, Option(metavar="PERCENT", help="The limit on rollouts that fail.")
        ] = 100 * DEFAULT_MAX_FAILURES,
        max_tax: Annotated[
            float | None, Option(metavar="PERCENT", help="The limit on the observed tax. Default: none.")
        ] = None,
        up_to: Annotated[
            int | None,
            Option(
                metavar="N", help=f"The most to try. Default: {DEFAULT_UP_TO}. A remote backend requires it."
            ),
        ] = None,
        hosts: HostsOption = None,
        as_json: JsonOption = False,
    ) -> None:
        request = capacity_request(
            backend,
            suite,
            flag,
            host_names(hosts),
            max_startup=max_startup,
            max_failures=max_failures,
            max_tax=max_tax,
            up_to=up_to,
        )
        refuse_bad_request(request, measured_here=not request.hosts)
        if job is not None and (found := Job.objects.whole().by_prefix(job)).audit.has_commands:
            request = replaying(request, found, ReplayOptions(allow_reference=allow_reference), announce)
        elif job is not None:
            announce("The job records no commands, so the suite's steps run with the job's turns and waits.")
            request = with_profile_of(request, found)
        run = measure_on_workers(request) if request.hosts else measure_here(request)
        search = run.conditions.capacity_search
        answer = {
            **{name: getattr(search, name, None) for name in ("capacity", "first_over", "limited_by")},
            "run": str(run.pk),
            "status": run.status,
            "error": run.error or run.participants.get().problem,
            "windows": [each.model_dump(mode="json") for each in search.attempts] if search else [],
        }
        self.stdout.write(json.dumps(answer) if as_json else run_report(run))
        if not answer["capacity"] or run.status != Run.Status.FINISHED:
            raise Exit(1)
