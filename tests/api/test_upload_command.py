"""One installation measures, and sends the run to the test's own server."""

from dataclasses import replace

import pytest
from django.core.management import call_command

from dashboard.rate_limits import UPLOADS
from dashboard.uploading import UploadFailed, public_document
from measurements.errors import InputError
from measurements.models import Run, StoredSample, Token
from tests.support.factories import Fake, make_run
from tests.support.probing import folder_commands
from tests.support.submitting import closed_port

MEASURE = ("measure", "own", "--scenario", "warm", "--trials", "2", "--upload")


def test_a_run_is_sent_and_one_that_was_refused_can_be_sent_again(
    installation, live_server, tmp_path, monkeypatch
):
    options = [f"--set={name}={text}" for name, text in folder_commands(tmp_path / "sandboxes").items()]
    installation.run("backend", "add", "own", "--driver", "command", *options)
    installation.environment["ENVTAX_TOKEN"] = Token(holder="Some lab").issue()
    with closed_port() as nobody:
        assert "could not be reached" in installation.run(*MEASURE, nobody, status=1).stderr

    with monkeypatch.context() as patch:
        patch.setattr("dashboard.api.writing.MAX_RUN_BYTES", 10)
        refused = installation.run(*MEASURE, live_server.url, status=1)
    assert not Run.objects.exists()
    again = refused.stderr.partition("`envtax ")[2].partition("`")[0].split()
    assert "Uploaded" in installation.run(*again).stdout
    assert "Already uploaded" in installation.run(*again).stdout

    run = Run.objects.get()
    assert (run.origin, run.credit, run.conditions.suite) == ("uploaded", "Some lab", "quick")
    assert run.participants.get().options == {}
    assert StoredSample.objects.filter(metric="startup", status="ok").count() == 2


def test_a_wrong_token_or_run_is_bad_input_and_a_busy_server_is_not(live_server, monkeypatch):
    upload = ("upload", str(make_run(["a"], ["warm"], rounds=1)), live_server.url)
    monkeypatch.setenv("ENVTAX_TOKEN", "envtax_mistyped")
    with pytest.raises(InputError, match="unknown or revoked"):
        call_command(*upload)

    monkeypatch.setenv("ENVTAX_TOKEN", Token(holder="Some lab").issue())
    monkeypatch.setattr("dashboard.api.writing.UPLOADS", replace(UPLOADS, times=0))
    with pytest.raises(UploadFailed, match="Too many uploads"):
        call_command(*upload)

    for side in ("api.writing", "uploading"):
        monkeypatch.setattr(f"dashboard.{side}.MAX_RUN_BYTES", 10)
        with pytest.raises(InputError, match="an uploaded run is limited to"):
            call_command(*upload)


def test_secrets_in_an_older_run_are_masked_by_the_sender_and_its_token_by_the_receiver(db, client, settings):
    token = Token(holder="Some lab").issue()
    run = make_run(
        {"a": Fake(failure_rate=1, error=f"{settings.SECRET_KEY} and {token}")}, ["warm"], rounds=1
    )
    document = public_document(run)
    run.delete()
    headers = {"Authorization": f"Bearer {token}"}
    assert client.post("/api/v1/uploads", document, "application/json", headers=headers).status_code == 201
    assert set(StoredSample.objects.values_list("error", flat=True)) == {"(secret) and (secret)"}
