"""Any admin form that was left open writes back only what was typed in it."""

from datetime import UTC, datetime

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from measurements.models import Backend, Schedule, Token
from measurements.models.profile import NamedProfile
from tests.support.curating import errors_of, inputs_of
from tests.support.staff import staff_with
from workers.runs.backends import install_built_in_backends, save_backend
from workers.runs.schedules import queue_due_runs

pytestmark = pytest.mark.django_db


def address_of(row):
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])


def schedule(**fields):
    install_built_in_backends()
    request = {"backends": ["process"], "suite": "quick", "link": "unlimited"}
    due = datetime(2020, 1, 1, tzinfo=UTC)
    return Schedule.objects.create(name="hourly", request=request, next_at=due, **fields)


def backend():
    save_backend(row := Backend(name="ours", driver="process", system="Acme", attested=True), {})
    return row


def token():
    (row := Token(holder="A lab", reads_jobs=True)).issue()
    return row


@pytest.mark.parametrize(
    ("make", "theirs", "ours"),
    [
        (schedule, {"enabled": False}, {"name": "nightly"}),
        (backend, {"attested": False}, {"hardware": "one rack"}),
        (token, {"reads_jobs": False}, {"holder": "Another lab"}),
        (lambda: NamedProfile.objects.create(name="Ours", slug="ours"), {"turns": 7}, {"name": "Long"}),
        (lambda: User.objects.create_user("left", is_staff=True), {"is_staff": False}, {"last_name": "Gone"}),
    ],
)
def test_it_is_refused_once_and_then_keeps_both_edits(admin_client, make, theirs, ours):
    row = make()
    stored = type(row).objects.filter(pk=row.pk)
    opened = inputs_of(admin_client.get(address_of(row)))
    stored.update(**theirs)
    refusal = admin_client.post(address_of(row), opened | ours)
    assert "changed after you opened it" in refusal.text
    assert (refusal.context["changed_fields"], errors_of(refusal)) == (set(theirs), [])
    assert not stored.filter(**ours).exists()
    admin_client.post(address_of(row), inputs_of(refusal))
    assert stored.values(*theirs, *ours).get() == theirs | ours


def test_a_schedule_keeps_the_next_run_and_the_host_that_nobody_typed(admin_client):
    row = schedule(host="forgotten")
    opened = inputs_of(admin_client.get(address_of(row)))
    queue_due_runs()
    assert admin_client.post(address_of(row), opened | {"name": "renamed"}).status_code == 302
    row.refresh_from_db()
    assert (row.name, row.host, row.next_at > timezone.now()) == ("renamed", "forgotten", True)
    assert LogEntry.objects.get().get_change_message() == "Changed Name."

    Schedule.objects.update(next_at=datetime(2030, 1, 1, tzinfo=UTC))
    refusal = admin_client.post(address_of(row), opened | {"next_at_1": "05:00"})
    admin_client.post(address_of(row), inputs_of(refusal))
    assert Schedule.objects.get().next_at == datetime(2020, 1, 1, 5, tzinfo=UTC)


def test_a_key_is_not_sent_to_an_address_that_changed_meanwhile(admin_client):
    save_backend(
        row := Backend(name="ours", driver="e2b"), {"api_url": "https://first.example", "template": "a"}
    )
    opened = inputs_of(admin_client.get(address_of(row)))
    save_backend(row, {"api_url": "https://second.example", "template": "a"})
    refusal = admin_client.post(address_of(row), opened | {"secret_api_key": "hunter2hunter2"})
    assert errors_of(refusal) == ["Enter this again. A secret is never sent back to the browser."]
    assert (Backend.objects.get(pk=row.pk).encrypted_secrets, "hunter2hunter2" in refusal.text) == ("", False)


def test_somebody_who_may_only_look_is_not_sent_the_values(client):
    client.force_login(staff_with("view_backend"))
    assert 'name="opened"' not in client.get(address_of(backend())).text
