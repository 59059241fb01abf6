"""Database triggers that refuse any change to the samples of a cited series, whoever asks.

They are put in after migrating rather than by a migration, because SQLite alters a table by rebuilding
it, which drops its triggers and trips over those that name it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DEFAULT_DB_ALIAS, connections

from measurements.claims.models import Citation
from measurements.models import StoredSample

REFUSAL = "a claim cites these samples, so they cannot be changed or deleted"

_SAMPLES, _CITATIONS = StoredSample._meta.db_table, Citation._meta.db_table
# By trigger: the statement, and whether it looks at the rows as they were or as they would be.
_TRIGGERS = {
    "cited_samples_insert": ("INSERT", "NEW"),
    "cited_samples_update": ("UPDATE", "OLD"),
    "cited_samples_move_in": ("UPDATE", "NEW"),
    "cited_samples_delete": ("DELETE", "OLD"),
}
_POSTGRESQL_FUNCTION = f"""
    CREATE OR REPLACE FUNCTION refuse_cited_samples() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF EXISTS (SELECT 1 FROM touched WHERE series_id IN (SELECT series_id FROM {_CITATIONS})) THEN
            RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}';
        END IF;
        RETURN NULL;
    END $$"""
_CREATE = {
    # Once a statement, not once a row, so that COPY stays fast.
    "postgresql": f"""
        CREATE OR REPLACE TRIGGER {{name}} AFTER {{statement}} ON {_SAMPLES}
        REFERENCING {{rows}} TABLE AS touched FOR EACH STATEMENT EXECUTE FUNCTION refuse_cited_samples()""",
    "sqlite": f"""
        CREATE TRIGGER IF NOT EXISTS {{name}} BEFORE {{statement}} ON {_SAMPLES}
        WHEN EXISTS (SELECT 1 FROM {_CITATIONS} WHERE series_id = {{rows}}.series_id)
        BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END""",
}
_DROP = {
    "postgresql": f"DROP TRIGGER IF EXISTS {{name}} ON {_SAMPLES}",
    "sqlite": "DROP TRIGGER IF EXISTS {name}",
}
_LIST = {
    "postgresql": f"""
        SELECT tgname FROM pg_trigger WHERE tgrelid = to_regclass('{_SAMPLES}') AND tgenabled <> 'D'""",
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
}


def is_guarded(using: str = DEFAULT_DB_ALIAS) -> bool:
    connection = connections[using]
    with connection.cursor() as cursor:
        cursor.execute(_LIST[connection.vendor])
        return set(_TRIGGERS) <= {name for (name,) in cursor.fetchall()}


def raise_guard(using: str = DEFAULT_DB_ALIAS) -> None:
    connection = connections[using]
    if is_guarded(using) or not {_SAMPLES, _CITATIONS} <= set(connection.introspection.table_names()):
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(_POSTGRESQL_FUNCTION)
        for name, (statement, rows) in _TRIGGERS.items():
            cursor.execute(_CREATE[connection.vendor].format(name=name, statement=statement, rows=rows))


def lower_guard(using: str = DEFAULT_DB_ALIAS) -> None:
    connection = connections[using]
    with connection.cursor() as cursor:
        for name in _TRIGGERS:
            cursor.execute(_DROP[connection.vendor].format(name=name))


@contextmanager
def unguarded(using: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    lower_guard(using)
    try:
        yield
    finally:
        raise_guard(using)
