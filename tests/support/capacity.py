"""Capacity searches whose every window is made up."""

from measurements.models import Backend
from measurements.recorded.capacity import Attempt, Limit, Limits, Search, next_window
from tests.support.factories import CONDITIONS, Fake, make_run, store_series
from tests.support.rollouts import window
from workers.runs.backends import save_backend


def add_remote_backend(name):
    """Nothing listens at its address."""
    options = {"api_url": "http://127.0.0.1:1", "api_key": "made-up-key", "template": "base"}
    save_backend(Backend(name=name, driver="e2b"), options)


def search_where(fails, up_to=256, most_windows=1000):
    """`fails` takes a window's concurrency and whether it is a confirming one."""
    attempts = []
    while (wanted := next_window(attempts, up_to)) and len(attempts) < most_windows:
        concurrency, confirming = wanted
        failed = fails(concurrency, confirming)
        attempts.append(
            Attempt(
                concurrency=concurrency,
                confirming=confirming,
                variant="confirming" if confirming else "search",
                window_seconds=10,
                rollouts=3 * concurrency,
                failed=3 * failed,
                startup_ms=100 + 5 * concurrency,
                tax=0.05 + concurrency / 5000,
                late_p95_ms=2,
                late_limit_ms=100,
                mean_in_flight=concurrency,
                spare_memory_mb=8000 - 10 * concurrency,
                broke=[Limit.FAILURES] * failed,
            )
        )
    return Search(
        limits=Limits(up_to=up_to), turns=3, model_seconds=1, reserve_memory_mb=800, attempts=attempts
    )


def store_search(name, holds, up_to=256, most_windows=1000, conditions=CONDITIONS, **run_fields):
    search = search_where(lambda concurrency, _: concurrency > holds, up_to, most_windows)
    conditions = conditions.model_copy(update={"capacity_search": search})
    run = make_run({name: Fake()}, [], conditions=conditions, **run_fields)
    for place, each in enumerate(search.attempts):
        store_series(run, name, each.case, window(10, concurrency=each.concurrency, round=place))
    return run
