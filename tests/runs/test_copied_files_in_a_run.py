"""A queued run carries its suite's files, and shows them to nobody."""

import shutil
from base64 import b64encode

import pytest

from measurements.models import Series, StoredSample
from tests.runs.test_execution import measure
from workers.runs.backends import install_built_in_backends
from workers.runs.requests import RunRequest, create_run

SECRET = "SwordfishSecret"
SUITE = """version = 1
[scenarios.episode]
rounds = 1
caches = ["warm"]
steps = [": > done"]
verifier = "sh check"
files = [{ source = "check", before = "verifier" }]
"""


@pytest.mark.django_db
def test_the_worker_needs_no_copy_and_nothing_public_holds_one(tmp_path, client):
    install_built_in_backends()
    folder = tmp_path / "task"
    folder.mkdir()
    (folder / "suite.toml").write_text(SUITE)
    (folder / "check").write_text(f"#  {SECRET}\n[ -e done ]\n")
    run = create_run(RunRequest(backends=["process"], suite=str(folder / "suite.toml")))
    shutil.rmtree(folder)
    measure(run)

    assert (run.status, StoredSample.objects.get(metric="verify").reward) == ("finished", 1)
    digest = run.conditions.scenario_settings["episode"]["files"]
    addresses = [
        f"/runs/{run.pk}/",
        f"/api/v1/runs/{run.pk}",
        f"/export/samples.csv?run={run.pk}",
        f"/export/summary.csv?run={run.pk}",
        f"/runs/{run.pk}/series/{Series.objects.get().pk}/",
        f"/runs/{run.pk}/series/{Series.objects.get().pk}/trials/1/",
    ]
    replies = [client.get(address) for address in addresses]
    assert [reply.status_code for reply in replies] == [200] * len(addresses)
    shown = [reply.getvalue().decode() for reply in replies]
    assert digest in shown[1]
    for text in shown:
        assert SECRET not in text
        assert b64encode(SECRET.encode()).decode() not in text
