from datetime import UTC, datetime, timedelta, timezone

import pytest
from django.db import IntegrityError

from measurements.models import Participant, Run, Series
from measurements.samples import Sample, Status
from measurements.storage.sample_table import write_samples


@pytest.fixture
def series(db):
    participant = Participant.objects.create(run=Run.objects.create(), name="a")
    return Series.objects.create(participant=participant, scenario="warm")


def test_every_field_comes_back_in_the_order_written(series):
    in_paris = datetime(2026, 1, 2, 3, 4, 5, 6, tzinfo=timezone(timedelta(hours=1)))
    first = [
        Sample(
            9, "verify", Status.OK, 0.1 + 0.2, 3, in_paris, "", None, 2**40, 5, 0.5, 7, 1, "é", "\t", "\\N"
        ),
        Sample(2, "startup", Status.TIMEOUT, error='no "reply"\n', lost_ms=5000),
    ]
    second = [Sample(1, "exec", duration_ms=0, started_at=datetime(2026, 1, 1, tzinfo=UTC))]
    write_samples(series, first)
    write_samples(series, [])
    write_samples(series, iter(second))

    stored = list(series.read_samples())
    assert stored == first + second
    assert stored[1].status is Status.TIMEOUT


def test_a_nul_from_a_sandbox_does_not_lose_the_sample(series):
    write_samples(series, [Sample(0, "exec", Status.FAILED, error="a\0", output="\0b")])

    assert [(each.error, each.output) for each in series.read_samples()] == [("a\ufffd", "\ufffdb")]


def test_one_bad_sample_stores_none(series):
    with pytest.raises(IntegrityError):
        write_samples(series, [Sample(0, "exec", duration_ms=1), Sample(1, "exec", Status.FAILED, 1)])

    assert list(series.read_samples()) == []
