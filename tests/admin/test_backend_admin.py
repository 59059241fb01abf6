import json

import pytest
from django.contrib import admin
from django.urls import reverse
from pydantic import SecretStr

from dashboard.presentation.backends.drivers import installed_drivers
from measurements.models import Backend
from tests.support.staff import staff_with
from workers.drivers import registry
from workers.drivers.contract import Options
from workers.drivers.process import ProcessDriver
from workers.runs.backends import install_built_in_backends

ADMIN = "/admin/measurements/backend/"
ATTESTED = {"system": "AgentENV", "attested": "on"}


class KeyedOptions(Options):
    address: str
    token: SecretStr | None = None


class KeyedDriver(ProcessDriver):
    """A plug-in with a key."""

    options_type = KeyedOptions


@pytest.fixture(autouse=True)
def _plug_in(tmp_path, monkeypatch):
    package = tmp_path / "keyed-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: keyed\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[envtax.drivers]\nkeyed = {__name__}:KeyedDriver\n")
    monkeypatch.syspath_prepend(tmp_path)
    forget_drivers()
    yield
    forget_drivers()


def forget_drivers():
    registry._entry_points.cache_clear()
    installed_drivers.cache_clear()


def save(client, address="first", **fields):
    """Adds the backend or changes it, and returns the form's errors."""
    backend = Backend.objects.filter(name="ours").first()
    posted = {"name": "ours", "driver": "keyed", "options": json.dumps({"address": address})} | fields
    response = client.post(f"{ADMIN}{backend.pk}/change/" if backend else f"{ADMIN}add/", posted)
    return {} if response.status_code == 302 else response.context["adminform"].form.errors


def ours():
    return Backend.objects.get(name="ours")


def test_a_secret_is_stored_kept_and_never_shown(admin_client):
    assert save(admin_client, secret_token="hunter2") == {}
    assert save(admin_client, hardware="one rack") == {}
    assert ours().options == {"address": "first"}
    assert ours().options_with_secrets()["token"] == "hunter2"
    for url in (f"{ADMIN}{ours().pk}/change/", f"{ADMIN}{ours().pk}/history/", ADMIN, "/backends/ours/"):
        assert "hunter2" not in admin_client.get(url).text
    assert save(admin_client, forget_secrets="on") == {}
    assert ours().encrypted_secrets == ""


def test_a_stored_secret_does_not_follow_a_change_of_address(admin_client):
    save(admin_client, secret_token="hunter2")
    assert "enter the secret again" in save(admin_client, "second")["options"][0]
    assert ours().options == {"address": "first"}


@pytest.mark.parametrize("options", ["{", "[1]", "3", "{}", '{"address": "a", "colour": 1}'])
def test_options_that_the_driver_refuses_get_a_message(admin_client, options):
    assert list(save(admin_client, options=options)) == ["options"]


@pytest.mark.parametrize(
    ("change", "stays"),
    [
        ({"secret_token": "new"}, True),
        ({"hardware": "two racks"}, True),
        ({"address": "second"}, False),
        ({"driver": "process", "options": ""}, False),
        ({"system": "DSec"}, False),
    ],
)
def test_an_attestation_lasts_while_the_backend_is_the_same_system(admin_client, change, stays):
    save(admin_client, **ATTESTED)
    assert save(admin_client, **ATTESTED | change) == {}
    assert ours().attested == stays


def test_only_a_named_real_system_can_be_attested(admin_client):
    assert list(save(admin_client, driver="dsec-style", options="", **ATTESTED)) == ["attested"]
    assert list(save(admin_client, attested="on")) == ["system"]


def test_a_built_in_backend_keeps_its_meaning(admin_client):
    install_built_in_backends()
    url = f"{ADMIN}{Backend.objects.get(name='eager').pk}/"
    assert admin_client.post(f"{url}change/", {"name": "x", "driver": "process"}).status_code == 302
    assert admin_client.post(f"{url}delete/", {"post": "yes"}).status_code == 403
    assert Backend.objects.get(name="eager").driver == "eager"


def test_staff_who_may_only_look_see_no_options(admin_client, client):
    save(admin_client, "private")
    client.force_login(staff_with("view_backend"))
    response = client.get(f"{ADMIN}{ours().pk}/change/")
    assert response.status_code == 200
    assert "private" not in response.text


def test_the_admin_passes_djangos_checks():
    reverse("admin:index")  # loads it
    assert admin.site.is_registered(Backend)
    assert admin.site.check(None) == []
