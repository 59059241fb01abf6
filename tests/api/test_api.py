import io
import json
import re

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from dashboard.uploading import MAX_RUN_BYTES, public_document
from measurements.models import Backend, Run, Series, Submission, Token
from tests.support.factories import make_run
from tests.support.submitting import DESCRIPTION, OPTIONS, with_token

pytestmark = pytest.mark.django_db

PROPOSAL = {**DESCRIPTION, "driver": "e2b", "options": OPTIONS}


def post(client, route, body, **extra):
    return client.post(f"/api/v1/{route}", body, content_type="application/json", **extra)


def printed(*arguments):
    call_command(*arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_summaries_samples_and_tax_are_those_stored(client):
    run = make_run(["eager", "docker"], ["warm"], rounds=8)
    assert client.get("/api/v1/runs?backend=none").json() == {"count": 0, "items": []}
    [listed] = client.get("/api/v1/runs?backend=eager&status=finished").json()["items"]
    assert "reference" in listed["backends"][0]["marks"]
    [item] = client.get(f"/api/v1/runs/{run.pk}/summaries?backend=docker").json()["items"]
    series = Series.objects.get(pk=item["id"])
    assert item["summary"] == series.stored_summary

    samples = f"/api/v1/runs/{run.pk}/series/{series.pk}/samples?metric=startup&limit=5"
    paged = [each for at in (0, 5) for each in client.get(f"{samples}&offset={at}").json()["items"]]
    stored = series.samples.filter(metric="startup").order_by("trial")
    assert [each["duration_ms"] for each in paged] == [each.duration_ms for each in stored]
    Run.objects.update(pruned_at=timezone.now())
    assert client.get(samples).status_code == 410

    tax = client.get(f"/api/v1/runs/{run.pk}/tax?turns=3").json()["backends"][1]["tax"]["tax"]
    assert repr(tax) in printed("tax", "docker", "--turns", "3", "--json")
    for query, words in {
        "turns=0": "turns must be at least 1",
        "spread=a": "spread must be a number",
    }.items():
        assert client.get(f"/api/v1/runs/{run.pk}/tax?{query}").json()["detail"] == words


def test_the_page_lists_the_routes_and_each_shape_that_it_links_to(client):
    page = client.get("/api/v1/").text
    assert "POST /api/v1/uploads" in page
    assert set(re.findall('href="#([^"]+)"', page)) <= set(re.findall('id="([^"]+)"', page))
    shapes = client.get("/api/v1/openapi.json").json()["components"]["schemas"]
    assert shapes["Status"]["enum"] == ["ok", "failed", "timeout"]


def test_a_command_is_not_shown_even_to_a_signed_in_browser(admin_client):
    Backend.objects.create(name="own", driver="command", options={"start": "/opt/start --key hush"})
    page = admin_client.get("/api/v1/backends").text
    assert "own" in page and "hush" not in page


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(admin_client):
    page = admin_client.post("/admin/measurements/token/add/", {"holder": "Some lab"}).text
    for secret in (re.search("envtax_[0-9a-f]+", page)[0], printed("token", "add", "Some lab").strip()):
        client = Client(headers={"Authorization": f"Bearer {secret}"})
        assert secret not in str(list(Token.objects.values())) + printed("token", "list")
        assert client.get("/api/v1/token").json() == {"holder": "Some lab"}
        printed("token", "revoke", str(Token.objects.live().first().pk))
        assert client.get("/api/v1/token").status_code == 401


def test_a_submission_by_token_waits_for_approval(client):
    link = post(with_token(), "submissions", PROPOSAL).json()["link"]
    assert "Waiting for approval" in client.get(link).text
    assert not Backend.objects.filter(name="mine").exists()


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("submissions", {**PROPOSAL, "driver": "command"}, "cannot be submitted"),
        ("submissions", {**PROPOSAL, "driver": "docker", "options": {}}, "cannot be submitted"),
        ("submissions", {**PROPOSAL, "trusted": True}, "trusted"),
        ("submissions", {**PROPOSAL, "options": [OPTIONS]}, "options"),
        ("submissions", {**PROPOSAL, "options": {**OPTIONS, "api_url": 5}}, "api_url"),
        ("queue", {"backends": ["process"], "suite": "./quick.toml"}, "unknown suite"),
        ("queue", {"backends": ["process"], "trials": 201}, "trials: must be at most 200"),
        ("queue", {"backends": []}, "backends: must have 1 or more items"),
        ("queue", {"backends": "process"}, "backends: must be a list"),
        ("queue", {"backends": ["none"]}, "no backend is called"),
        ("uploads", {"origin": "measured"}, "origin: unknown key"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_no_key(route, body, cause):
    response = post(with_token(), route, body)
    assert response.status_code == 422 and cause in response.json()["detail"]
    assert OPTIONS["api_key"] not in response.text
    assert not Run.objects.exists() and not Submission.objects.exists()


def test_a_token_queues_a_run():
    Backend.objects.create(name="floor", driver="process")
    reply = post(with_token(), "queue", {"backends": ["floor"], "trials": 7})
    run = Run.objects.get(pk=reply.json()["id"])
    assert (reply.status_code, run.status, run.request["trials"]) == (202, "queued", 7)


def test_only_a_token_that_staff_allowed_runs_a_remote_backend():
    Backend.objects.create(name="paid", driver="e2b", options={"api_url": "http://127.0.0.1:9"})
    refused = post(with_token(), "queue", {"backends": ["paid"]})
    assert (refused.status_code, Run.objects.count()) == (403, 0)
    allowed = {"Authorization": f"Bearer {printed('token', 'add', 'Us', '--runs-remote').strip()}"}
    assert post(with_token(), "queue", {"backends": ["paid"]}, headers=allowed).status_code == 202


def test_an_upload_is_stored_once_under_the_holders_name():
    run = make_run(["theirs"], ["warm"], rounds=6, credit="Somebody else")
    document, summary = public_document(run), Series.objects.get().stored_summary
    run.delete()
    client = with_token()
    assert [post(client, "uploads", document).status_code for _ in range(2)] == [201, 200]
    stored = Run.objects.get()
    assert (stored.origin, stored.credit) == ("uploaded", "Some lab")
    assert Series.objects.get().stored_summary == summary
    document["participants"][0]["series"][0]["samples"][0]["duration_ms"] += 1
    assert post(client, "uploads", document).status_code == 409


def test_too_large_an_upload_is_refused_before_it_is_read():
    response = post(with_token(), "uploads", {}, CONTENT_LENGTH=str(MAX_RUN_BYTES + 1))
    assert response.status_code == 413 and "50 MB" in response.text


def test_commands_and_local_paths_are_not_sent(settings):
    run = make_run(["theirs"], ["warm"], rounds=1)
    run.participants.update(
        driver="command",
        options={"start": "/opt/lab/start --key hush"},
        problem=f"/opt/lab/start: cannot write {settings.ENVTAX_HOME}/backends/x",
    )
    sent = json.dumps(public_document(run))
    assert "(path): cannot write (path)" in sent
    assert "hush" not in sent and "/opt" not in sent
