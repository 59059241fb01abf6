"""Which window a capacity search asks for next, and what it concludes."""

from math import log2
from random import Random

import pytest

from measurements.recorded.capacity import Attempt, Limits, limits_broken, next_window
from tests.support.capacity import search_where


def test_it_doubles_then_bisects_then_confirms():
    search = search_where(lambda concurrency, _: concurrency > 24)
    assert [each.concurrency for each in search.attempts] == [1, 2, 4, 8, 16, 32, 24, 28, 26, 24]
    assert [each.confirming for each in search.attempts] == [False] * 9 + [True]
    assert (search.capacity, search.first_over, search.limited_by) == (24, 26, "failures")
    assert [search.hosts_needed(in_flight) for in_flight in (0, 1, 48, 49)] == [0, 1, 2, 3]


def test_a_hard_limit_is_found_to_within_a_tenth_in_few_windows():
    chance = Random(1)
    for _ in range(500):
        holds, up_to = int(2 ** chance.uniform(-1, 14)), int(2 ** chance.uniform(0, 14))
        search = search_where(lambda concurrency, _, holds=holds: concurrency > holds, up_to)
        assert len(search.attempts) <= log2(min(holds + 1, up_to)) + 8
        if holds >= up_to:
            assert (search.capacity, search.first_over, search.limited_by) == (up_to, None, "up-to")
        else:
            assert holds / 1.1 <= search.capacity <= holds < search.first_over
            assert search.limited_by == "failures"


def test_whatever_the_windows_show_it_ends_with_a_confirmed_answer_below_every_failure():
    chance = Random(2)
    for _ in range(500):
        up_to, share = chance.randint(1, 1000), chance.random() / 2
        search = search_where(lambda *_, share=share: chance.random() < share, up_to)
        tried = {(each.concurrency, each.confirming): each for each in search.attempts}
        failures = [each.concurrency for each in search.attempts if each.broke]
        assert len(tried) == len(search.attempts)
        assert max(tried)[0] <= up_to
        assert search.capacity == 0 or not tried[search.capacity, True].broke
        assert search.first_over == min(failures, default=None)
        if failures:
            assert 0 < search.first_over - search.capacity <= max(1, search.capacity / 10)


def test_a_limit_that_only_longer_windows_meet_lowers_the_answer():
    search = search_where(lambda concurrency, confirming: concurrency > (17 if confirming else 24))
    assert (search.capacity, search.first_over) == (17, 18)


def test_a_search_that_was_cut_short_has_no_answer():
    search = search_where(lambda concurrency, _: concurrency > 24, most_windows=9)
    assert (search.capacity, search.limited_by, search.hosts_needed(100)) == (None, None, None)


@pytest.mark.parametrize("broke", [(), ("client",)])
def test_a_repeated_window_decides_nothing(broke):
    assert next_window([Attempt(concurrency=1), Attempt(concurrency=2, broke=broke, repeated=True)], 8) == (
        2,
        False,
    )


def test_a_figure_at_its_limit_keeps_it_and_one_without_a_limit_breaks_nothing():
    limits = Limits(max_startup_seconds=2, max_tax=0.25)
    at = Attempt(
        concurrency=1, rollouts=100, failed=1, startup_ms=2000, tax=0.25, late_p95_ms=50, late_limit_ms=50
    )
    over = at.model_copy(update={"failed": 2, "startup_ms": 2001, "tax": 0.26, "late_p95_ms": 51})
    assert limits_broken(at, limits) == ()
    assert limits_broken(over, limits) == ("failures", "startup", "tax", "client")
    assert limits_broken(over, Limits(max_failures=0.02)) == ("client",)
