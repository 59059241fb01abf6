"""The worker's side, against a real server on loopback."""

from datetime import timedelta
from html import unescape
from threading import Event as Flag

import pytest
from django.utils import timezone

from measurements.models import Run, StoredSample, Submission
from tests.support.submitting import closed_port, decide, form_data, submit
from workers.runs.caretaker import Caretaker
from workers.runs.host_lock import host_lock
from workers.submissions.checks import MOST_RUNS, check_next, waiting_for_check

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _allow_loopback(settings):
    settings.ENVTAX_ALLOWED_NETWORKS = ["127.0.0.1/32"]


def test_nothing_is_contacted_before_approval(client, e2b_server):
    client.get(submit(client, e2b_server.options()))
    Caretaker(lambda: None).make_round()
    assert check_next(Flag()) is None
    assert not e2b_server.connections


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("key", "rejected the API key"),
        ("template", "no such template"),
        ("port", "refused the connection"),
        ("hang", "hangs"),
        ("429", "limiting the rate"),
        ("private", "is not a public one"),
    ],
)
def test_each_fault_has_its_own_message_and_no_timing(client, e2b_server, settings, fault, message):
    e2b_server.faults.hang, e2b_server.faults.rate_limit = fault == "hang", fault == "429"
    if fault == "private":
        settings.ENVTAX_ALLOWED_NETWORKS = []
    with closed_port() as nobody:
        wrong = {
            "key": {"api_key": "wrong-key-1"},
            "template": {"template": "x"},
            "port": {"api_url": nobody},
        }
        link = submit(client, e2b_server.options(**wrong.get(fault, {})))
        decide()
        assert check_next(Flag()) is None
    page = unescape(client.get(link).text)
    assert message in page and "nothing was measured" in page
    assert not Run.objects.exists() and not StoredSample.objects.exists()
    assert not waiting_for_check()
    client.post(
        f"{link}correct/", form_data(e2b_server.options(**wrong.get(fault, {}) | {"api_key": "new-key-1"}))
    )
    assert waiting_for_check()


def test_a_busy_host_a_stop_and_a_dead_worker_do_not_strand_it(client, e2b_server):
    submit(client, e2b_server.options())
    decide()
    with host_lock():
        assert check_next(Flag()) is None
    (stopping := Flag()).set()
    assert check_next(stopping) is None

    Submission.objects.update(claimed_by="another host", claimed_at=timezone.now())
    assert check_next(Flag()) is None and not e2b_server.connections
    Submission.objects.update(claimed_at=timezone.now() - timedelta(minutes=5))
    run = check_next(Flag())
    assert (run.status, run.request["backends"]) == ("queued", ["mine"])
    assert check_next(Flag()) is None

    Run.objects.update(status="interrupted")
    assert waiting_for_check()
    Submission.objects.update(runs_queued=MOST_RUNS)
    assert not waiting_for_check() and Submission.objects.get().can_try_again(by_staff=False)


def test_a_withdrawal_during_the_check_queues_nothing(client, e2b_server):
    link = submit(client, e2b_server.options())
    decide()

    class WithdrawsOnContact(Flag):
        def is_set(self):
            if e2b_server.requests:
                client.post(f"{link}withdraw/")
            return False

    assert check_next(WithdrawsOnContact()) is None
    assert Submission.objects.get().status == "withdrawn"
    assert not Run.objects.exists() and not e2b_server.sandboxes.live
