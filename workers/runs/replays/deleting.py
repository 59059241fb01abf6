"""Deletes a job, and stops the runs that are replaying it."""

from django.db import connection, transaction

from measurements.jobs.models import Job, changing_jobs
from measurements.models import Run
from workers.runs.requests import cancel


def delete_job(job: Job) -> None:
    with changing_jobs():
        for run in Run.objects.filter(replay__job=job, status__in=Run.ACTIVE):
            cancel(run)
        job.delete()
        transaction.on_commit(_empty_journal)


def _empty_journal() -> None:
    """SQLite's would keep the commands until it is next written over."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
