import pytest
from django.test import RequestFactory
from django.utils import timezone

from dashboard.rate_limits import SIGN_INS, SUBMISSIONS, client_address
from measurements.models import Allowance, Submission
from tests.support.submitting import form_data, submit

pytestmark = pytest.mark.django_db


def test_submissions_are_limited_by_address_until_the_period_ends(client):
    for _ in range(SUBMISSIONS.times):
        submit(client)
    refused = client.post("/submit/", form_data())
    assert refused.status_code == 429 and 0 < int(refused["Retry-After"]) <= 3600
    assert 'value="one rack"' in refused.text
    assert Submission.objects.count() == SUBMISSIONS.times
    assert client.post("/submit/", form_data(), REMOTE_ADDR="192.0.2.1").status_code == 302
    Allowance.objects.update(ends_at=timezone.now())
    submit(client)


@pytest.mark.parametrize("address", ["/admin/login/", "/sign-in/spent/"])
def test_sign_ins_are_limited(client, address):
    statuses = [client.post(address, {"username": "x", "password": "y"}).status_code for _ in range(11)]
    assert statuses.index(429) == SIGN_INS.times


@pytest.mark.parametrize(
    ("proxies", "forwarded", "expected"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "192.0.2.9, 192.0.2.1", "192.0.2.1"),
        (2, "192.0.2.9, 192.0.2.1, 192.0.2.2", "192.0.2.1"),
        (2, "192.0.2.1", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "2001:db8::7", "2001:db8::/64"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
    ],
)
def test_only_our_own_proxies_name_the_client(settings, proxies, forwarded, expected):
    settings.ENVTAX_PROXIES = proxies
    assert client_address(RequestFactory().get("/", headers={"X-Forwarded-For": forwarded})) == expected
