"""Deletes a job, and stops the runs that are replaying it."""

from measurements.jobs.models import Job, changing_jobs
from measurements.models import Run
from workers.runs.requests import cancel


def delete_job(job: Job) -> None:
    with changing_jobs():
        for run in Run.objects.filter(replay__job=job, status__in=Run.ACTIVE):
            cancel(run)
        job.delete()
