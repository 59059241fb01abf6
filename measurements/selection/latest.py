"""The newest rows of each name, by hopping through an index. GROUP BY would read every run's rows."""

import json

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from measurements.models import Participant, Run, Series
from measurements.samples import Origin, Section

_RUNS, _PARTICIPANTS, _SERIES = (model._meta.db_table for model in (Run, Participant, Series))
# Spelled as the partial index spells it, or SQLite would not use that.
_UNABLE = "NOT (problem = '')"
_THE_NEWEST = "ORDER BY measured_at DESC, id DESC LIMIT 1"


def _each(column: str, table: str, where: str = "true") -> str:
    """Defines the table `known`, which has each distinct `value` of an indexed column, and then a null."""
    lowest = f"SELECT min({column}) FROM {table} WHERE {where}"
    return f"""
        WITH RECURSIVE known (value) AS (
            {lowest}
            UNION ALL
            SELECT ({lowest} AND {column} > known.value) FROM known WHERE value IS NOT NULL
        )
    """


def _in(section: Section) -> str:
    return f"section = '{Section(section)}'"


def newest_participant_ids() -> dict[str, int]:
    """By name, for every name that has results."""
    newest = f"SELECT id FROM {_PARTICIPANTS} WHERE name = known.value {_THE_NEWEST}"
    with connection.cursor() as cursor:
        cursor.execute(f"{_each('name', _PARTICIPANTS)} SELECT value, ({newest}) FROM known")
        return {name: pk for name, pk in cursor.fetchall() if name is not None}


def names_in(section: Section) -> list[str]:
    """Of the backends that have a series on that board. It reads one row of each slot."""
    shown = f"""
        SELECT search_role = '' AND replay_speed = 0 FROM {_SERIES}
        WHERE {_in(section)} AND slot = known.value LIMIT 1
    """
    with connection.cursor() as cursor:
        cursor.execute(f"{_each('slot', _SERIES, _in(section))} SELECT value FROM known WHERE ({shown})")
        return list(dict.fromkeys(json.loads(slot)[0] for (slot,) in cursor.fetchall() if slot))


def newest_unable() -> QuerySet[Participant]:
    """For each name, the last time that it could not run here, through no fault of the request."""
    newest = f"""
        SELECT id FROM {_PARTICIPANTS} WHERE name = known.value AND {_UNABLE} AND NOT request_at_fault
        AND (SELECT origin FROM {_RUNS} WHERE id = run_id) = '{Origin.MEASURED}' {_THE_NEWEST}
    """
    ids = f"{_each('name', _PARTICIPANTS, _UNABLE)} SELECT ({newest}) FROM known"
    return Participant.objects.filter(pk__in=RawSQL(ids, ()))


def newest_series(section: Section) -> QuerySet[Series]:
    """For each backend and case, the newest of each outcome, and the newest success of a finished run."""
    in_section = _in(section)
    # A join, which PostgreSQL can estimate. It overrates nested lookups, and spends 60 ms compiling them.
    finished = f"""
        SELECT 1 FROM {_PARTICIPANTS} AS participant JOIN {_RUNS} AS run ON run.id = participant.run_id
        WHERE participant.id = participant_id AND run.status = '{Run.Status.FINISHED}'
    """
    kinds = [f"outcome = {outcome}" for outcome in Series.Outcome.values]
    kinds.append(f"outcome = {Series.Outcome.SUCCEEDED.value} AND EXISTS ({finished})")
    picks = " UNION ALL ".join(
        f"""
        SELECT (
            SELECT id FROM {_SERIES} WHERE {in_section} AND slot = known.value AND {kind} {_THE_NEWEST}
        ) FROM known
        """
        for kind in kinds
    )
    return Series.objects.filter(pk__in=RawSQL(f"{_each('slot', _SERIES, in_section)} {picks}", ()))
