"""Credentials in what is imported, cited or entered in a form."""

import json

import pytest
from django.db import connection

from dashboard.gate.claims import check_claims
from dashboard.uploading import public_document
from measurements.claims.digests import digest_of
from measurements.formats.document import RunDocument
from measurements.formats.storage import store_run
from measurements.models import Backend, Series, StoredSample
from measurements.models.signals import runs_ended
from measurements.samples import Origin, Sample, Status
from tests.support.claims import UNDER_50_MS, acme, entry, make_claim
from tests.support.factories import make_run
from tests.support.staff import sign_in_browser
from workers.runs.backends import spec_of

TOKEN = "hf_" + "aB" * 17


@pytest.mark.django_db
def test_a_run_from_elsewhere_is_masked_before_it_is_stored():
    failure = Sample(0, "startup", Status.FAILED, error=TOKEN, output=TOKEN)
    participant = {
        "name": "theirs",
        "options": {"start": f"login {TOKEN}"},
        "facts": {"version": TOKEN},
        "series": [{"scenario": "warm", "samples": [failure]}, {"scenario": "cold", "unsupported": TOKEN}],
    }
    document = RunDocument(id="1" * 32, error=TOKEN, participants=[participant])

    run = store_run(document, Origin.UPLOADED).run

    with connection.cursor() as cursor:
        for table in ("run", "participant", "series", "storedsample"):
            cursor.execute(f"SELECT * FROM measurements_{table}")
            rows = str(cursor.fetchall())
            assert "(secret)" in rows and TOKEN not in rows
    assert run.error == "(secret)"


@pytest.mark.django_db
def test_masking_leaves_a_claims_evidence_sound():
    make_claim(UNDER_50_MS)
    run = make_run({"a": acme(20)}, ["warm"])
    series = Series.objects.get()
    teardown = StoredSample.objects.filter(trial=0, metric="teardown")
    teardown.update(status="failed", duration_ms=None, error=TOKEN)  # as an earlier release stored it
    series.refresh_summary()
    runs_ended.send(sender=type(run), runs=[run])

    assert Series.objects.get().summary.failures[0].cause == "(secret)"
    assert TOKEN not in json.dumps(public_document(run))
    assert teardown.get().error == TOKEN
    assert entry().evidence[0].digest == digest_of(series.read_samples())
    assert check_claims() == (1, [])


@pytest.mark.django_db(transaction=True)
def test_a_secret_in_an_option_is_kept_but_never_shown(page, live_server, admin_user):
    def save(options=None):
        if options:
            page.fill("[name=options]", json.dumps(options))
        with page.expect_navigation():
            page.click("[name=_continue]")
        return page.locator(".errorlist").all_inner_texts()

    def kwargs_of_the_driver():
        return spec_of(Backend.objects.get(name="hosted")).options["kwargs"]

    whole = {"python": "python3", "kwargs": '{"region": "eu", "api_key": "marmalade"}'}
    shown = whole | {"kwargs": whole["kwargs"].replace("marmalade", "(secret)")}
    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/admin/measurements/backend/add/")
    page.fill("[name=name]", "hosted")
    page.select_option("[name=driver]", "harbor")

    assert save(whole) == save() == []
    assert json.loads(page.input_value("[name=options]")) == shown
    assert kwargs_of_the_driver() == whole["kwargs"]
    assert spec_of(Backend.objects.get(name="hosted")).secrets == ("marmalade",)
    assert "marmalade" not in str(Backend.objects.values())
    # Neither may send the stored secret to another place.
    assert "enter the secret again" in save(shown | {"python": "another"})[0]
    assert "replace that with the secret" in save(shown | {"kwargs": shown["kwargs"].replace("eu", "us")})[0]
    replaced = whole["kwargs"].replace("marmalade", "gooseberry")
    assert save({"python": "another", "kwargs": replaced}) == []
    assert kwargs_of_the_driver() == replaced
