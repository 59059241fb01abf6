"""Brings the database up to date, so that no command needs a set-up step."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from dashboard.installation.data_folder import keep_database_private
from dashboard.installation.upgrade import upgrade_audits, upgrade_summaries, upgrade_verdicts
from dashboard.presentation.wrapping import say
from measurements.claims.loading import install_claims
from workers.runs.backends import install_built_in_backends
from workers.runs.masking import hide_known_secrets

# Any number that other programs in the same database are unlikely to lock: "envtax" in ASCII.
ADVISORY_LOCK = 0x656E76746178
# Processes that start together hold the lock for a moment each. Only an upgrade holds it for long.
QUIET_WAIT_SECONDS = 10


def ensure_ready() -> None:
    with _alone():
        executor = MigrationExecutor(connection)
        if connection.vendor == "sqlite":
            keep_database_private(connection.settings_dict["NAME"])
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            if executor.loader.applied_migrations:
                say("Migrating the database from an earlier version.")
            call_command("migrate", verbosity=0, interactive=False)
        hide_known_secrets()
        upgrade_summaries()
        upgrade_audits()
        upgrade_verdicts()
        install_built_in_backends()
        install_claims()


@contextmanager
def _alone() -> Iterator[None]:
    notice = threading.Timer(QUIET_WAIT_SECONDS, say, ["Waiting for another process to update the database."])
    notice.start()
    try:
        with _lock():
            notice.cancel()
            yield
    finally:
        notice.cancel()
        notice.join()  # a worker forks next, and should have no other thread


@contextmanager
def _lock() -> Iterator[None]:
    """Web, worker and beat often start together, and not always on one host."""
    if connection.vendor != "postgresql":
        with FileLock(settings.ENVTAX_HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])
