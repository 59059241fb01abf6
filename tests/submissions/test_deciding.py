"""What a submitter and staff can do to a submission, with no worker."""

import pytest

from measurements.models import Backend, Run, Submission
from tests.support.factories import make_run
from tests.support.staff import staff_with
from tests.support.submitting import CONTACT, OPTIONS, decide, form_data, signed_in, submit
from workers.runs.backends import spec_of
from workers.runs.requests import RunRequest, create_run
from workers.submissions.checks import waiting_for_check

pytestmark = pytest.mark.django_db

KEY = OPTIONS["api_key"]


def mine():
    return Backend.objects.filter(name="mine").first()


@pytest.fixture
def link(client):
    """Of a submission that is approved and attested."""
    link = submit(client)
    decide()
    assert Backend.objects.filter(name="mine").update(attested=True)
    return link


def test_there_is_no_backend_until_approval_and_then_a_guarded_one(client):
    link = submit(client)
    assert not mine() and not waiting_for_check()
    assert "Waiting for approval" in client.get(link).text
    decide()
    assert mine().options_with_secrets() == OPTIONS
    assert spec_of(mine()).site.reachable_networks == ()
    assert mine().hardware == "one rack; sandboxes of 2 CPU and 1024 MiB"
    assert waiting_for_check().get().encrypted_secrets == ""


def test_staff_need_no_approval_and_may_name_a_command():
    staff = signed_in(staff_with("add_backend"))
    commands = {"start": "true {name}", "exec": "sh -c {command}", "stop": "true"}
    assert staff.post("/submit/?driver=command", form_data(commands)).status_code == 302
    assert (mine().driver, mine().trusted, mine().options) == ("command", True, commands)


@pytest.mark.parametrize("driver", ["command", "process", "docker", "eager", "none"])
def test_visitors_and_curators_cannot_name_a_local_driver(client, driver):
    for each in (client, signed_in(staff_with("change_claim"))):
        assert each.post(f"/submit/?driver={driver}", form_data({})).status_code == 404
    assert not Submission.objects.exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"option_api_url": "unix:///tmp/none.sock"}, "Must start with http"),
        ({"option_api_url": "file:///tmp/none"}, "Must start with http"),
        ({"name": "Taken"}, "belongs to another backend"),
        ({"name": "earlier"}, "earlier results"),
        ({"name": "tak\u200ben"}, "printable"),
        ({"name": "a@b"}, "not a valid backend name"),
        ({"suite": "./suite.toml"}, "valid choice"),
        ({"cpus": "0"}, "Must be over 0"),
    ],
)
def test_a_bad_submission_is_refused_with_its_cause_and_without_its_key(client, changes, cause):
    make_run(["earlier"], ["warm"], rounds=1)
    Backend.objects.all().delete()
    Backend.objects.create(name="taken", driver="process")
    page = client.post("/submit/", form_data(**changes)).text
    assert cause in page and KEY not in page
    assert not Submission.objects.exists()


def test_a_decline_needs_a_reason_which_the_submitter_reads(client):
    link = submit(client)
    assert "Tell the submitter why" in decide("decline").text
    decide("decline", "<b>Not yours</b>")
    assert "&lt;b&gt;Not yours" in client.get(link).text
    assert not mine() and not Submission.objects.get().has_secret


def test_staff_approve_only_what_they_saw(client):
    link = submit(client)
    seen = Submission.objects.get()
    client.post(f"{link}correct/", form_data(option_api_url="http://127.0.0.1:10"))
    assert "changed meanwhile" in decide(submission=seen).text
    assert not mine()


def test_of_two_submissions_with_one_name_only_one_is_approved(client):
    submit(client), submit(client)
    first, second = Submission.objects.all()
    decide(submission=first)
    assert "belongs to another backend" in decide(submission=second).text


def test_a_new_key_keeps_approval_and_attestation(client, link):
    client.post(f"{link}correct/", form_data(option_api_key="another-key-123", option_lifetime_seconds=1800))
    assert mine().attested and mine().options_with_secrets()["api_key"] == "another-key-123"
    client.post(f"{link}correct/", form_data(option_api_key="", contact="new@example.org"))
    assert mine().attested and mine().options_with_secrets()["api_key"] == "another-key-123"


@pytest.mark.parametrize(
    "change", [{"option_api_url": "http://127.0.0.1:10"}, {"option_template": "other"}, {"system": "DSec"}]
)
def test_any_other_change_needs_new_approval_and_ends_attestation(client, link, change):
    run = create_run(RunRequest(backends=["mine"]))
    client.post(f"{link}correct/", form_data(**change))
    assert not mine() and Run.objects.get(pk=run.pk).status == "cancelled"
    decide()
    assert not mine().attested


def test_a_stored_key_does_not_follow_a_changed_address(client, link):
    moved = form_data(option_api_url="http://127.0.0.1:10", option_api_key="")
    assert "enter the key again" in client.post(f"{link}correct/", moved).text
    assert mine().options["api_url"] == OPTIONS["api_url"]
    client.post(f"{link}correct/", {**moved, "forget_secrets": "on"})
    decide()
    assert "api_key" not in mine().options_with_secrets()


def test_withdrawal_deletes_the_key_and_cancels_its_own_work(client, link):
    Backend.objects.create(name="other", driver="process")
    own, shared = (create_run(RunRequest(backends=names)) for names in (["mine"], ["mine", "other"]))
    assert "Withdrawn" in client.post(f"{link}withdraw/", follow=True).text
    left = Submission.objects.get()
    assert (mine(), left.encrypted_secrets, left.contact, left.options) == (None, "", "", {})
    assert [Run.objects.get(pk=run.pk).status for run in (own, shared)] == ["cancelled", "queued"]
    client.post(f"{link}correct/", form_data())
    assert "withdrawn" in decide().text and not mine()


def test_the_link_and_the_contact_stay_private(client, link):
    secret = link.split("/")[2]
    response = client.get(link)
    assert response["Referrer-Policy"] == "strict-origin" and "no-store" in response["Cache-Control"]
    assert secret not in str(list(Submission.objects.values()))
    assert client.get(f"/submit/{Submission.objects.get().link_digest}/").status_code == 404
    for address in ("/backends/", "/backends/mine/", "/api/v1/backends"):
        page = client.get(address).text
        assert "mine" in page and CONTACT not in page and secret not in page
