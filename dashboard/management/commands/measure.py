import json
import shlex
import sys
from typing import Annotated

from django.conf import settings
from django_typer.management import TyperCommand
from typer import Argument, Exit, Option

from dashboard.management.options import AllowReferenceOption, HostsOption, JsonOption, flag, host_names
from dashboard.management.terminal.measuring import announce, measure_here, refuse_bad_request
from dashboard.management.terminal.waiting import measure_on_workers
from dashboard.presentation.jobs.text import replay_parts
from dashboard.presentation.text import as_text
from dashboard.presentation.timings.run_text import backends_without_result, run_report
from dashboard.uploading import Destination, UploadFailed
from measurements.errors import InputError
from measurements.jobs.models import Job, Replay
from measurements.jobs.replays import outcomes_of_run
from measurements.models import Run
from measurements.tax.profile import checked
from workers.images.library import Library
from workers.images.store import DEFAULT_LINK
from workers.runs.harbor_tasks.folders import read_tasks
from workers.runs.recovery import sweep_command
from workers.runs.replays.request import ReplayOptions, replaying
from workers.runs.requests import RunRequest, create_run
from workers.tasks import enqueue


class Command(TyperCommand):
    help = "Measure one or more backends. Exits 1 if a backend could not run or had no successful trial."

    def handle(
        self,
        backends: Annotated[list[str], Argument(metavar="BACKEND...", help="See `envtax backend list`.")],
        suite: Annotated[
            str, Option(help="The scenarios to run: quick, standard, soak, claims, or a TOML file.")
        ] = "quick",
        scenario: Annotated[
            list[str] | None,
            Option(help="Run only this scenario, even if the suite does not list it. Repeat it for several."),
        ] = None,
        trials: Annotated[
            int | None,
            Option(help="The number of rounds per scenario. A round is one trial, burst or window."),
        ] = None,
        image: Annotated[
            str | None, Option(help="The image that sandboxes start from. See `envtax image list`.")
        ] = None,
        task: Annotated[
            list[str] | None,
            Option(metavar="FOLDER", help="A Harbor task, or a folder of them, to run as episodes."),
        ] = None,
        job: Annotated[
            str | None,
            Option(metavar="ID", help="Replay this job's commands, with its waits and concurrency."),
        ] = None,
        speed: Annotated[
            float | None, Option(metavar="X", help="With --job: make the waits X times shorter.")
        ] = None,
        rollouts: Annotated[
            int | None,
            Option(
                metavar="N",
                help="With --job: replay about N rollouts. "
                "Default: 100, or 3 times the concurrency if that is more.",
            ),
        ] = None,
        concurrency: Annotated[
            int | None,
            Option(metavar="N", help="With --job: run N rollouts at once. Default: as many as the job did."),
        ] = None,
        allow_reference: AllowReferenceOption = False,
        link: Annotated[
            str, Option(help="The simulated bandwidth to the image store, such as 100Mbit/s, or `unlimited`.")
        ] = str(DEFAULT_LINK),
        seed: Annotated[
            int | None, Option(help="A random seed for the order of the backends and the choice of images.")
        ] = None,
        queue: Annotated[
            bool, Option("--queue", help="Queue the run for a worker instead of measuring now.")
        ] = False,
        hosts: HostsOption = None,
        upload: Annotated[
            str | None,
            Option(
                metavar="URL",
                help="Upload the finished run to this installation, using the token in ENVTAX_TOKEN.",
            ),
        ] = None,
        as_json: JsonOption = False,
    ) -> None:
        request = RunRequest(
            backends=backends,
            suite=suite,
            scenarios=scenario or [],
            trials=trials,
            image=image,
            link=link,
            seed=seed,
            hosts=host_names(hosts),
            task_folders=task if task and job is None else [],
        )
        of_replay = {"speed": speed, "rollouts": rollouts, "concurrency": concurrency}
        given = {name: value for name, value in of_replay.items() if value is not None}
        if job is None and (given or allow_reference):
            raise InputError(f"{flag(next(iter(given), 'allow_reference'))} requires --job")
        refuse_bad_request(request, measured_here=not (queue or request.hosts))
        if queue and upload is not None:
            raise InputError(
                "--upload cannot be used with --queue; when the run has finished, send it with envtax upload"
            )
        destination = None if upload is None else Destination(upload)
        if destination:
            destination.require_welcome()
        if job is not None:
            options = checked(
                ReplayOptions, given | {"allow_reference": allow_reference, "task_folders": task or []}, flag
            )
            request = replaying(request, Job.objects.by_prefix(job), options, announce)
        elif task:
            tasks = read_tasks(task, Library(settings.IMAGE_LIBRARY), announce)
            request = request.model_copy(update={"tasks": tasks})
        if queue:
            run = create_run(request)
            enqueue(run)
            print("Queued. `envtax up` or `envtax worker` will measure it.", file=sys.stderr)
        else:
            run = measure_on_workers(request) if request.hosts else measure_here(request)
        failed = [] if queue else backends_without_result(run)
        leaked = {
            each.name: count for each in run.participants.all() if (count := each.facts.leaked_sandboxes)
        }
        if as_json:
            answer = {
                "run": str(run.pk),
                "status": run.status,
                "error": run.error,
                "without_result": failed,
                "leaked": leaked,
                **(
                    {"replay": [each.model_dump(mode="json") for each in outcomes_of_run(run)]} if job else {}
                ),
            }
            self.stdout.write(json.dumps(answer))
        else:
            self.stdout.write(run_report(run))
            if job:
                self.stdout.write(as_text(replay_parts(Replay.objects.filter(run=run))))
        if failed:
            print(f"These backends had no successful trial: {', '.join(failed)}.", file=sys.stderr)
        if leaked:
            print(
                f"Some sandboxes could not be removed. To try again, run: {sweep_command(leaked)}",
                file=sys.stderr,
            )
        if destination:
            _upload(run, destination)
        if failed or run.status not in (Run.Status.QUEUED, Run.Status.FINISHED):
            raise Exit(1)


def _upload(run: Run, destination: Destination) -> None:
    kept = (
        f"The run is stored here; send it with: {shlex.join(['envtax', 'upload', str(run), destination.url])}"
    )
    if run.status != Run.Status.FINISHED:
        return print(f"Not uploaded, because the run did not finish. {kept}", file=sys.stderr)
    try:
        return print(destination.send(run), file=sys.stderr)
    except (UploadFailed, InputError) as failure:
        raise UploadFailed(f"{failure}. {kept}") from None
