"""Many rows into a table at once, without a model instance for each: by COPY on PostgreSQL."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, models, transaction

Row = Sequence[Any]


def reserve_ids(model: type[models.Model], count: int) -> list[int]:
    """Ascending IDs that nobody else will be given, if they are used within the same transaction."""
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            sequence = "(SELECT pg_get_serial_sequence(%s, 'id')::regclass)"
            cursor.execute(f"SELECT nextval({sequence}) FROM generate_series(1, %s)", [table, count])
            return [number for (number,) in cursor.fetchall()]
        # Our transactions on SQLite hold its one write lock from their start.
        cursor.execute("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = %s", [table])
        [first] = cursor.fetchone()
        return list(range(first, first + count))


def write_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Row]) -> None:
    """All or none. JSON is given as its text, and `rows` must not query the database while it is read."""
    by_column = {field.column: field for field in model._meta.fields}
    target = f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, names))})"
    write = _copy if connection.vendor == "postgresql" else _insert
    with transaction.atomic():
        write(target, [by_column[name] for name in names], rows)


def _copy(target: str, fields: Sequence[models.Field[Any, Any]], rows: Iterable[Row]) -> None:
    from psycopg.types.json import set_json_dumps  # SQLite's users need not load it

    with connection.cursor() as cursor, connection.wrap_database_errors:
        set_json_dumps(str, cursor.cursor)
        with cursor.copy(f"COPY {target} FROM STDIN (FORMAT binary)") as copy:
            copy.set_types([str(field.db_type(connection)).partition("(")[0] for field in fields])
            for row in rows:
                copy.write_row(row)


def _insert(target: str, fields: Sequence[models.Field[Any, Any]], rows: Iterable[Row]) -> None:
    times = [place for place, field in enumerate(fields) if isinstance(field, models.DateTimeField)]
    spell = connection.ops.adapt_datetimefield_value

    def as_stored(row: Row) -> Row:
        row = list(row)
        for place in times:
            row[place] = spell(row[place])
        return row

    places = ", ".join(["%s"] * len(fields))
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {target} VALUES ({places})", [as_stored(row) for row in rows])
