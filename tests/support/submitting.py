"""Submitting and deciding as people do, through the forms."""

import socket
from contextlib import contextmanager

from django.test import Client

from measurements.models import Submission, Token
from tests.support.staff import staff_with

CONTACT = "owner@example.org"
DESCRIPTION = {"name": "mine", "system": "AgentENV", "cpus": 2, "memory_mb": 1024, "contact": CONTACT}
# For tests in which nothing connects.
OPTIONS = {"api_url": "http://127.0.0.1:9", "api_key": "planted-key-0123456789", "template": "base"}


def form_data(options=OPTIONS, **changes):
    fields = {f"option_{name}": value for name, value in options.items()}
    return {**DESCRIPTION, "hardware": "one rack", "suite": "quick", **fields, **changes}


def submit(client, options=OPTIONS, **changes):
    """Returns the private link."""
    response = client.post("/submit/", form_data(options, **changes))
    assert response.status_code == 302, response.context["form"].errors
    return response.url


def fill_in(page, **changes):
    """The submission form, in a browser."""
    for name, value in form_data(**changes).items():
        if name != "suite":
            page.locator(f"[name={name}]").fill(str(value))


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def decide(decision="approve", reason="", submission=None, client=None):
    submission = submission or Submission.objects.latest("pk")
    return (client or signed_in(staff_with("add_backend"))).post(
        f"/admin/measurements/submission/{submission.pk}/change/",
        {"decision": decision, "reason": reason, "revision": submission.revision},
    )


def with_token(holder="Some lab"):
    return Client(headers={"Authorization": f"Bearer {Token(holder=holder).issue()}"})


@contextmanager
def closed_port():
    """An address on which we hold the port and do not listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
