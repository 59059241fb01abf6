"""Fills an empty database with hourly runs of made-up results: one day of them, copied inside PostgreSQL."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count, takewhile

import django
from django.core.management.color import no_style
from django.db import connection, models
from django.utils import timezone

from tests.support import factories

QUICK_RUNS_A_DAY = 23
# Rounds as in the shipped suites.
WARM_ROUNDS, OTHER_ROUNDS = 20, 6
COPIERS = 2


def fill(samples: int) -> str:
    from dashboard.installation.readiness import ensure_ready
    from measurements.claims.assessing import reassess_all
    from measurements.claims.guard import unguarded
    from measurements.models import Run, StoredSample

    ensure_ready()
    if connection.vendor == "sqlite":  # which cannot copy a day, so each run is made
        for hour in takewhile(lambda _: StoredSample.objects.count() < samples, count(0, -1)):
            _store_run(hour, "quick" if hour else "standard")
        reassess_all()
    else:
        with unguarded():
            _store_run(0, "standard")
            for hour in range(1, QUICK_RUNS_A_DAY + 1):
                if StoredSample.objects.count() < samples:
                    _store_run(hour, "quick")
            _copy_day(math.ceil(samples / StoredSample.objects.count()))
        _execute("VACUUM ANALYZE")  # as autovacuum would have, and so that it does not run beside the timing
        reassess_all()
        _execute("CHECKPOINT")
    return f"{StoredSample.objects.count():,} samples in {Run.objects.count():,} runs"


def _store_run(hour: int, suite: str) -> None:
    at = timezone.now() - timedelta(hours=QUICK_RUNS_A_DAY + 1 - hour)
    warm, cold, *others = factories.EVERY_CASE
    run = factories.make_run(
        factories.KNOWN,
        [cold, *others] if suite == "standard" else [cold],
        rounds=OTHER_ROUNDS,
        seed=hour,
        conditions=factories.CONDITIONS.model_copy(update={"suite": suite}),
        **dict.fromkeys(("created_at", "started_at", "finished_at"), at),
    )
    for name, fake in factories.KNOWN.items():
        samples = factories.make_samples(warm, fake, rounds=WARM_ROUNDS, seed=f"{hour} {name}")
        factories.store_series(run, name, warm, samples)


def _copy_day(days: int) -> None:
    """The first day moves back, so that IDs rise with dates and the last day ends now."""
    from measurements.models import Participant, Run, Series, StoredSample

    dates = ("created_at", "started_at", "finished_at")
    Run.objects.update(**{name: models.F(name) - timedelta(days=days - 1) for name in dates})
    for dated in (Participant.objects, Series.objects):
        dated.update(measured_at=models.F("measured_at") - timedelta(days=days - 1))
    last_run = Run.objects.latest("created_at").created_at
    participants, series, samples = (
        model.objects.latest("pk").pk for model in (Participant, Series, StoredSample)
    )

    def copy_to(day: int) -> None:
        later = {name: f"{name} + interval '{day} days'" for name in dates}
        _copy(Run, f"created_at <= '{last_run}'", id=f"md5(id || ' {day}')::uuid", **later)
        _copy(
            Participant,
            f"id <= {participants}",
            id=f"id + {day * participants}",
            run_id=f"md5(run_id || ' {day}')::uuid",
            measured_at=f"measured_at + interval '{day} days'",
        )
        _copy(
            Series,
            f"id <= {series}",
            id=f"id + {day * series}",
            participant_id=f"participant_id + {day * participants}",
            measured_at=f"measured_at + interval '{day} days'",
        )
        _copy(
            StoredSample,
            f"id <= {samples}",
            id=f"id + {day * samples}",
            series_id=f"series_id + {day * series}",
        )
        connection.close()

    with ThreadPoolExecutor(COPIERS) as pool:
        list(pool.map(copy_to, range(1, days)))
    for statement in connection.ops.sequence_reset_sql(no_style(), [Participant, Series, StoredSample]):
        _execute(statement)


def _copy(model: type[models.Model], where: str, **changed: str) -> None:
    table, columns = model._meta.db_table, [str(field.column) for field in model._meta.fields]
    values = ", ".join(changed.get(column, column) for column in columns)
    rows = f"SELECT * FROM {table} WHERE {where} ORDER BY id"
    _execute(f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM ({rows}) AS first_day")


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


if __name__ == "__main__":
    django.setup()
    print(fill(int(sys.argv[1])))
