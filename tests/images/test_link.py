import itertools

import pytest

from measurements.errors import InputError
from workers.images.store import DEFAULT_LINK, UNLIMITED, Link
from workers.images.store.limiter import Limiter

GIGABIT_BYTES = 125_000_000


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("1Gbit/s", "1Gbit/s"),
        ("100mbit", "100Mbit/s"),
        (" 2500 Mbps", "2.5Gbit/s"),
        ("0.10Gb/s", "100Mbit/s"),
        ("64Kbit", "64kbit/s"),
        ("Unlimited", "unlimited"),
    ],
)
def test_a_rate_has_one_spelling(text, canonical):
    assert str(Link.parse(text)) == canonical
    assert Link.parse(canonical) == Link.parse(text)


@pytest.mark.parametrize("text", ["", "100", "100MB/s", "100MBps", "1,5Gbit", "0Mbit", "-1Gbit", "9999Gbit"])
def test_an_unclear_rate_is_refused(text):
    with pytest.raises(InputError, match="link"):
        Link.parse(text)


class Clock:
    def __init__(self, oversleep=0.0):
        self.now, self.oversleep = 100.0, oversleep

    def sleep(self, seconds):
        self.now += seconds + self.oversleep

    def limiter(self, link=DEFAULT_LINK):
        return Limiter(link, lambda: self.now, self.sleep)


def test_a_request_takes_its_delay_and_its_bytes_time_however_long_the_link_was_idle():
    clock = Clock()
    limiter = clock.limiter()
    for _ in range(2):
        clock.now = started = clock.now + 60
        assert sum(limiter.slices(256 * 1024, limiter.delay())) == 256 * 1024
        assert clock.now - started == pytest.approx(0.001 + 256 * 1024 / GIGABIT_BYTES)


def test_late_wake_ups_do_not_slow_the_link():
    clock = Clock(oversleep=0.003)
    limiter = clock.limiter()
    list(limiter.slices(GIGABIT_BYTES, limiter.delay()))
    assert clock.now - 100 == pytest.approx(1.001, abs=0.004)


def test_responses_share_the_rate_and_a_small_one_does_not_wait_for_a_large_one():
    clock = Clock()
    limiter = clock.limiter()
    ready = limiter.delay()
    large, small = limiter.slices(GIGABIT_BYTES, ready), limiter.slices(250_000, ready)
    assert len(list(itertools.islice(zip(large, small, strict=False), 2))) == 2
    assert clock.now - ready == pytest.approx(0.004)
    list(large)
    assert clock.now - ready == pytest.approx(1.002)


def test_an_unlimited_link_never_waits():
    clock = Clock()
    limiter = clock.limiter(UNLIMITED)
    assert sum(limiter.slices(GIGABIT_BYTES, limiter.delay())) == GIGABIT_BYTES
    assert clock.now == 100
