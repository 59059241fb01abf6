import io
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.db.models import ProtectedError

from dashboard.gate.claims import check_claims
from measurements.claims.digests import digest_of
from measurements.claims.guard import REFUSAL, is_guarded, unguarded
from measurements.models import Run, Series, StoredSample
from measurements.samples import Case, Sample, Status
from measurements.storage.sample_table import write_samples
from tests.support.claims import UNDER_50_MS, acme, end_run, entry, make_claim
from tests.support.factories import make_run, samples_of, store_series

pytestmark = pytest.mark.django_db

AWKWARD = [
    Sample(0, "startup", duration_ms=0.1 + 0.2, started_at=datetime(2026, 1, 5, 1, 2, 3, 456789, UTC)),
    Sample(1, "verify", duration_ms=3.0, reward=-0.0, output="naïve\n✓", bytes_fetched=2**40),
    Sample(2, "startup", Status.TIMEOUT, error="late", lost_ms=1e22, round=0),
]


@pytest.fixture
def cited():
    make_claim(UNDER_50_MS)
    end_run({"a": acme(20)}, ["warm", "cold"])
    return Series.objects.get(scenario="warm")


def delete_by_sql(series):
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM measurements_storedsample")


@pytest.mark.parametrize(
    "change",
    [
        lambda series: series.samples.update(duration_ms=1),
        lambda series: series.samples.all().delete(),
        lambda series: series.samples.first().save(),
        lambda series: series.samples.first().delete(),
        lambda series: StoredSample.objects.bulk_update(series.samples.all(), ["trial"]),
        lambda series: series.samples.update(series=Series.objects.get(scenario="cold")),
        lambda series: StoredSample.objects.exclude(series=series).update(series=series),
        lambda series: write_samples(series, samples_of([1])),
        delete_by_sql,
    ],
)
def test_the_database_refuses_any_change(cited, change):
    with pytest.raises(IntegrityError, match=REFUSAL), transaction.atomic():
        change(cited)
    assert digest_of(cited.read_samples()) == entry().evidence[0].digest


def test_a_cited_run_cannot_be_deleted(cited):
    with pytest.raises(ProtectedError):
        Run.objects.all().delete()


def test_other_samples_stay_free(cited):
    assert StoredSample.objects.exclude(series=cited).delete()[0] > 0


@pytest.mark.parametrize("release", ["retract", "delete"])
def test_a_claim_that_goes_releases_its_samples(cited, release):
    claim = cited.citations.get().claim
    claim.status = "retracted"
    claim.save() if release == "retract" else claim.delete()
    Run.objects.all().delete()
    assert not StoredSample.objects.exists()


def test_saving_a_claim_does_not_bless_changed_samples(cited):
    digest = entry().evidence[0].digest
    with unguarded():
        cited.samples.update(output="changed")
    cited.citations.get().claim.save()
    make_claim(UNDER_50_MS, slug="second")
    assert entry().evidence[0].digest == entry("second").evidence[0].digest == digest


def test_a_digest_is_the_same_on_every_database_and_in_any_order():
    series = store_series(make_run({}), "a", Case("warm"), AWKWARD[::-1])
    assert (
        digest_of(series.read_samples())
        == digest_of(AWKWARD)
        == "sha256:22955ab2d1014f24a725aaa32902f37d69cdc968d5e1e9c8643c9c43aa904d01"
    )
    assert digest_of([replace(AWKWARD[0], duration_ms=0.3), *AWKWARD[1:]]) != digest_of(AWKWARD)


@pytest.mark.django_db(transaction=True)
def test_evidence_survives_a_dump_and_a_load(cited, tmp_path):
    before = entry().evidence[0].digest
    call_command("dumpdata", "measurements", "claims", output=tmp_path / "all.json", stdout=io.StringIO())
    call_command("flush", interactive=False)
    assert not Run.objects.exists()
    call_command("loaddata", tmp_path / "all.json", verbosity=0)
    assert (entry().verdict, entry().evidence[0].digest, is_guarded()) == ("confirmed", before, True)
    assert check_claims() == (1, [])
