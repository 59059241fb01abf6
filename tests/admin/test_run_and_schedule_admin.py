from django.db import connection
from django.test.utils import CaptureQueriesContext

from measurements.claims.citations import cite
from measurements.claims.loading import install_claims
from measurements.claims.models import Claim
from measurements.models import Run, Series, StoredSample
from measurements.models.schedule import Schedule
from tests.support.factories import make_run
from tests.support.staff import staff_with
from workers.runs.backends import install_built_in_backends
from workers.runs.schedules import queue_due_runs

RUNS = "/admin/measurements/run/"
SCHEDULES = "/admin/measurements/schedule/"
HOURLY = {
    "name": "hourly",
    "every_minutes": 60,
    "next_at_0": "2020-01-01",
    "next_at_1": "00:00",
    "enabled": "on",
    "backends": ["process"],
    "suite": "quick",
    "scenarios": ["warm"],
    "link": "unlimited",
}


def test_a_run_can_be_read_and_cancelled_but_not_edited(admin_client):
    queued, finished = Run.objects.create(), Run.objects.create(status="finished")
    assert admin_client.get(f"{RUNS}{queued.pk}/change/").status_code == 200
    assert admin_client.post(f"{RUNS}{queued.pk}/change/", {"status": "finished"}).status_code == 403
    admin_client.post(RUNS, {"action": "cancel_runs", "_selected_action": [queued.pk, finished.pk]})
    assert list(Run.objects.values_list("status", flat=True)) == ["finished", "cancelled"]


def test_deleting_a_run_reads_no_sample(admin_client):
    url = f"{RUNS}{make_run(rounds=2).pk}/delete/"
    with CaptureQueriesContext(connection) as queries:
        admin_client.get(url)
        admin_client.post(url, {"post": "yes"})
    assert {query["sql"].split()[0] for query in queries if "storedsample" in query["sql"]} == {"DELETE"}
    assert not Run.objects.exists() and not StoredSample.objects.exists()


def test_a_run_that_is_active_or_cited_is_not_deleted(admin_client):
    cited, active = make_run(rounds=2), Run.objects.create(status="running")
    install_claims()
    cite(Claim.objects.first(), [Series.objects.first().pk])
    for run, why in ((cited, "evidence for a claim"), (active, "Cancel it first")):
        assert why in admin_client.post(f"{RUNS}{run.pk}/delete/", {"post": "yes"}).text
        admin_client.post(RUNS, {"action": "delete_selected", "_selected_action": [run.pk], "post": "yes"})
    assert Run.objects.count() == 2


def test_a_schedule_made_in_the_admin_queues_its_run_and_shows_what_it_asks(admin_client, client):
    install_built_in_backends()
    assert admin_client.post(f"{SCHEDULES}add/", HOURLY).status_code == 302
    [run] = queue_due_runs()
    assert (run.request["backends"], run.request["scenarios"]) == (["process"], ["warm"])
    url = f"{SCHEDULES}{Schedule.objects.get().pk}/change/"
    assert admin_client.get(url).context["adminform"].form["link"].value() == "unlimited"
    client.force_login(staff_with("view_schedule"))
    assert "unlimited" in client.get(url).text


def test_a_bad_schedule_is_refused_beside_its_fields(admin_client):
    install_built_in_backends()
    response = admin_client.post(f"{SCHEDULES}add/", HOURLY | {"every_minutes": 0, "suite": "./mine.toml"})
    assert set(response.context["adminform"].form.errors) == {"every_minutes", "suite"}
