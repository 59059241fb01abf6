"""A sound installation passes, and each defect put into it is named."""

import io
import json

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.http import HttpResponse
from django.urls import path

from dashboard import urls
from dashboard.gate import run_gate
from dashboard.gate.faults import GateCheck
from dashboard.gate.pages import check_pages
from measurements.claims.guard import lower_guard, unguarded
from measurements.claims.models import Assessment, Citation, Claim, ClaimTest, Source
from measurements.models import Participant, Run, Series, StoredSample
from measurements.storage.sample_table import write_samples
from tests.support.claims import TWICE_AS_FAST, acme, end_run, make_claim
from tests.support.factories import Fake, make_run, samples_of

pytestmark = pytest.mark.django_db

PAIR = {"a": acme(8), "other": Fake(40)}


@pytest.fixture(autouse=True)
def sound(db):
    make_claim(TWICE_AS_FAST, {"kind": "sum", "parts": [2, 3], "value": 5})
    end_run(PAIR, rounds=6, suite="quick")


def edit_json(rows, field, *keys, to):
    row = rows.first()
    *outer, last = keys
    value = getattr(row, field)
    for key in outer:
        value = value[key]
    value[last] = to
    rows.filter(pk=row.pk).update(**{field: getattr(row, field)})


def judgement(*keys, to):
    return lambda: edit_json(Assessment.objects.all(), "stored_judgement", *keys, to=to)


def summary(*keys, to):
    return lambda: edit_json(Series.objects.all(), "stored_summary", *keys, to=to)


def update(model, **values):
    return lambda: model.objects.update(**values)


def one_sample():
    return StoredSample.objects.filter(pk=StoredSample.objects.filter(metric="startup").first().pk)


def delete_by_sql(model):
    return lambda: connection.cursor().execute(f"DELETE FROM {model._meta.db_table}")


IN_THE_DATABASE = {
    "no source": (lambda: Source.objects.all().delete(), "source", "no source makes"),
    "only a report": (update(Source, role="report", says="So slow."), "source", "no source makes"),
    "no address": (update(Source, url=""), "source", "url: Required"),
    "a script for an address": (update(Source, url="javascript:alert(1)"), "source", "valid URL"),
    "no title": (update(Source, title=""), "source", "title"),
    "unknown reading": (update(Source, read="skimmed"), "source", "'skimmed'"),
    "a branch for a commit": (update(Source, kind="file", commit="main", path="a", line=1), "source", "hash"),
    "no line": (update(Source, kind="file", commit="abcdef0", path="a"), "source", "line: Required"),
    "no output": (update(Source, kind="command", command="date"), "source", "output: Required"),
    "no statement": (update(Claim, statement=""), "claim", "statement"),
    "unknown measure": (update(ClaimTest, measure="joy"), "claim", "'joy'"),
    "samples gone": (lambda: StoredSample.objects.all().delete(), "evidence", "samples are gone"),
    "series gone": (delete_by_sql(Series), "evidence", "is gone"),
    "run gone": (delete_by_sql(Run), "evidence", "is gone"),
    "run cancelled": (update(Run, status="cancelled"), "evidence", "cancelled, not finished"),
    "citation gone": (lambda: Citation.objects.first().delete(), "evidence", "no digest pins"),
    "duration changed": (lambda: one_sample().update(duration_ms=1), "digest", "was cited"),
    "output changed": (lambda: one_sample().update(output="43"), "digest", "was cited"),
    "unknown metric": (lambda: one_sample().update(metric="joy"), "digest", "'joy'"),
    "sample dropped": (lambda: one_sample().delete(), "digest", "was cited"),
    "digest changed": (update(Citation, digest="sha256:0"), "digest", "sha256:0 was cited"),
    "verdict typed": (judgement("verdict", to="contradicted"), "verdict", "stored as contradicted"),
    "verdict unknown": (judgement("verdict", to="true"), "verdict", "no readable verdict"),
    "verdict gone": (lambda: Assessment.objects.all().delete(), "verdict", "no readable verdict"),
    "threshold moved": (
        lambda: ClaimTest.objects.filter(kind="ratio").update(value=9),
        "verdict",
        "contradicted",
    ),
    "attestation withdrawn": (update(Participant, attested=False), "verdict", "gives inconclusive"),
    "origin changed": (update(Run, origin="imported"), "verdict", "gives inconclusive"),
    "newer run missed": (lambda: make_run(PAIR | {"other": Fake(9)}, rounds=6), "figure", "computed again"),
    "control gone": (judgement("findings", 0, "control", to=None), "control", "its control is missing"),
    "verdict despite its control": (
        judgement("findings", 0, "control", "result", to="positive"),
        "control",
        "stored as confirmed, but its control is positive",
    ),
    "control reworded": (judgement("findings", 0, "control", "sentence", to="Fine."), "control", "'Fine.'"),
    "a sum that cannot fail": (
        lambda: ClaimTest.objects.filter(kind="sum").update(parts=[5]),
        "control",
        "With 5 alone",
    ),
    "figure typed": (
        judgement("findings", 0, "ours", "value", to=9.0),
        "figure",
        "ours.value is stored as 9.0",
    ),
    "interval narrowed": (judgement("findings", 0, "ours", "low", to=3.99), "figure", "ours.low"),
    "their figure changed": (judgement("findings", 0, "claimed", "wording", to="9×"), "figure", "wording"),
    "median typed": (summary("metrics", "startup", "median", to=1.0), "figure", "startup.median"),
    "summary gone": (update(Series, stored_summary=None), "figure", "no readable summary"),
    "trials inflated": (summary("trials", to=60), "count", "trials is stored as 60, but is 6"),
    "failure hidden": (lambda: write_samples(Series.objects.first(), samples_of([None])), "count", "failed"),
    "shown trials inflated": (judgement("findings", 0, "subject", "trials", to=7), "count", "subject.trials"),
    "sum off by one": (
        lambda: ClaimTest.objects.filter(kind="sum").update(parts=[2, 4]),
        "count",
        "6, not 5",
    ),
}
IN_A_PAGE = {
    '<a href="/nowhere/">': ("link", "/nowhere/ answered 404"),
    '<a href="../gone/">': ("link", "/claims/gone/ answered 404"),
    '<a href="/broken/">': ("link", "/broken/ answered 500"),
    '<script src="/static/gone.js"></script>': ("link", "gone.js answered 404"),
    '<form action="/no-route/">': ("link", "/no-route/ matches no route"),
    '<a href="#nothing">': ("anchor", "/claims/fast/ has no #nothing"),
    '<a href="/claims/#nothing">': ("anchor", "/claims/ has no #nothing"),
    '<script src="https://cdn.invalid/a.js"></script>': ("host", "cdn.invalid/a.js"),
    '<link rel="stylesheet" href="//cdn.invalid/a.css">': ("host", "cdn.invalid/a.css"),
    '<img srcset="/claims/ 1x, https://cdn.invalid/a.png 2x">': ("host", "cdn.invalid/a.png"),
    '<p style="background: url(https://cdn.invalid/b.png)">': ("host", "cdn.invalid/b.png"),
    '<style>@import "https://cdn.invalid/c.css";</style>': ("host", "cdn.invalid/c.css"),
    '<link rel="stylesheet" href="/fonts.css">': ("host", "cdn.invalid/a.woff"),
}

urlpatterns = [
    path("broken/", lambda request: 1 / 0),
    path(
        "fonts.css",
        lambda request: HttpResponse("a{src:url('//cdn.invalid/a.woff')}", content_type="text/css"),
    ),
    *urls.urlpatterns,
]


def check(*args):
    output = io.StringIO()
    try:
        call_command("claims", "check", "--pages", "1", *args, stdout=output)
    except SystemExit as exit:
        return exit.code, output.getvalue()
    return 0, output.getvalue()


def assert_named(kind, text):
    faults = run_gate(per_kind=1).faults
    assert any(fault.check == kind and text in fault.message for fault in faults), faults


def test_a_sound_installation_passes_whatever_the_server_allows(settings):
    settings.ALLOWED_HOSTS, settings.SECURE_SSL_REDIRECT = ["envtax.example"], True
    status, output = check("--json")
    report = json.loads(output)
    assert (status, report["ok"], report["claims"], report["faults"]) == (0, True, 1, [])
    assert report["addresses"] > 10


def test_the_command_exits_1_and_names_the_fault():
    Source.objects.all().delete()
    status, output = check()
    assert (status, output.splitlines()[0]) == (
        1,
        "source: fast: no source makes this claim; add one in the admin",
    )


def test_refreshing_fixes_a_verdict_but_not_changed_samples():
    with unguarded():
        judgement("verdict", to="contradicted")()
        one_sample().update(output="43")
    call_command("claims", "refresh", stdout=io.StringIO())
    assert [fault.check for fault in run_gate(per_kind=1).faults] == ["digest"]


def test_the_defects_cover_every_check():
    covered = [each[-2] for each in (*IN_THE_DATABASE.values(), *IN_A_PAGE.values())]
    assert set(covered) == set(GateCheck)


@pytest.mark.parametrize("defect", IN_THE_DATABASE)
def test_a_defect_in_the_database_is_named(defect, monkeypatch):
    monkeypatch.setattr("dashboard.gate.check_pages", lambda per_kind: (0, []))  # they have their own defects
    inject, kind, text = IN_THE_DATABASE[defect]
    with transaction.atomic():
        with unguarded():
            inject()
        assert_named(kind, text)
        transaction.set_rollback(True)  # Django checks foreign keys before it ends a test


def test_a_missing_guard_is_named():
    lower_guard()
    assert_named("evidence", "unprotected")


def test_each_defect_in_a_page_is_named_once(settings, tmp_path):
    (tmp_path / "claims").mkdir()
    (tmp_path / "claims/sources.html").write_text("\n".join(IN_A_PAGE))
    [engine] = settings.TEMPLATES
    settings.TEMPLATES = [engine | {"DIRS": [tmp_path, *engine["DIRS"]]}]
    settings.ROOT_URLCONF = __name__
    faults = check_pages(per_kind=0)[1]
    for kind, text in IN_A_PAGE.values():
        assert [fault.check for fault in faults if text in fault.message] == [kind], (text, faults)
    assert len(faults) == len(IN_A_PAGE), faults
