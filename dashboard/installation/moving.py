"""Copies a SQLite database into PostgreSQL, table by table with the same IDs, whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import DatabaseError, DataError, connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.utils import ConnectionHandler
from psycopg.types.json import Jsonb

from dashboard.installation import environment
from measurements.claims import guard
from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.models import Backend, Run, Submission, Token
from measurements.models.results import ROWS_PER_FETCH

SOURCE = "source"


def move(file: Path, report: Callable[[str, int], None]) -> None:
    """`report` hears of each table's name and rows. The file's contents stay as they are."""
    if connection.vendor != "postgresql":
        raise InputError("set DATABASE_URL to the PostgreSQL database to move into")
    kinds = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    tables = [model._meta.db_table for model in kinds]
    with _opened(file), transaction.atomic(), connection.cursor() as cursor:
        _check_source(file)
        cursor.execute(f"LOCK {', '.join(tables)}")
        _check_target()
        # What a first start installs goes too, or a shipped claim that staff deleted would return.
        cursor.execute(f"TRUNCATE {', '.join(tables)}")
        guard.lower_guard()
        for model in kinds:
            report(model._meta.db_table, _copy(model))
        guard.raise_guard()
        for statement in connection.ops.sequence_reset_sql(no_style(), kinds):
            cursor.execute(statement)
        cursor.execute(f"ANALYZE {', '.join(tables)}")


@contextmanager
def _opened(file: Path) -> Iterator[None]:
    """In one transaction, so that nothing is written to it while it is read."""
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    connections[SOURCE] = ConnectionHandler({"default": {}, SOURCE: environment.sqlite(file)})[SOURCE]
    try:
        try:
            connections[SOURCE].ensure_connection()
        except DatabaseError as error:
            raise InputError(f"{file}: {error}") from None
        with transaction.atomic(using=SOURCE):
            yield
    finally:
        connections[SOURCE].close()
        del connections[SOURCE]


def _check_source(file: Path) -> None:
    executor = MigrationExecutor(connections[SOURCE])
    applied = MigrationRecorder(connections[SOURCE]).applied_migrations().keys()
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise InputError(f"{file} is not from this version of envtax; run `envtax migrate` on it first")
    if not applied <= MigrationRecorder(connection).applied_migrations().keys():
        raise InputError(f"{file} is from a later version of envtax; move it with that version")
    if run := Run.objects.using(SOURCE).filter(status=Run.Status.RUNNING).first():
        raise InputError(
            f"run {run} is still running; wait for it to end, "
            "or if its process died, start and stop envtax once"
        )
    for backend in Backend.objects.using(SOURCE):
        try:
            backend.options_with_secrets()
        except InputError:
            raise InputError(
                f"the key of backend {backend.name!r} was encrypted under another SECRET_KEY; "
                "set it to the contents of secret-key in the old data folder"
            ) from None


def _check_target() -> None:
    """All that can be added without an account is named here. Whatever else staff add needs a user."""
    own: dict[str, models.QuerySet[Any]] = {
        "runs": Run.objects.all(),
        "jobs": Job.objects.filter(is_example=False),
        "users": User.objects.all(),
        "backends": Backend.objects.filter(built_in=False),
        "submissions": Submission.objects.all(),
        "API tokens": Token.objects.all(),
    }
    if held := [name for name, rows in own.items() if rows.exists()]:
        raise InputError(f"the PostgreSQL database already has {', '.join(held)}; move into a new one")


def _copy(model: type[models.Model]) -> int:
    fields = model._meta.fields
    columns = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)
    rows = model._base_manager.using(SOURCE).order_by("pk").values_list(*(field.attname for field in fields))
    json_places = [place for place, field in enumerate(fields) if isinstance(field, models.JSONField)]
    try:
        with connection.cursor() as cursor, connection.wrap_database_errors:
            with cursor.copy(f"COPY {model._meta.db_table} ({columns}) FROM STDIN") as copy:
                for row in map(list, rows.iterator(chunk_size=ROWS_PER_FETCH)):
                    for place in json_places:
                        row[place] = None if row[place] is None else Jsonb(row[place])
                    copy.write_row(row)
            return int(cursor.rowcount)
    except DataError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"nothing was moved: PostgreSQL rejected {model._meta.db_table}: {cause}") from None
