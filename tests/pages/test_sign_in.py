import time
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from dashboard.pages.sign_in import LINK_LIFETIME, sign_in_path
from measurements.errors import InputError
from tests.support.staff import staff_with

pytestmark = pytest.mark.django_db

NEW_PASSWORD = {"new_password1": "a long walk uphill", "new_password2": "a long walk uphill"}


def is_signed_in(client):
    return client.get("/admin/").status_code == 200


def test_the_account_is_a_superuser_with_no_password():
    sign_in_path()
    user = User.objects.get()
    assert user.is_superuser and not user.has_usable_password()


def test_a_link_works_once_and_a_preview_does_not_spend_it(client):
    link = sign_in_path()
    assert client.get(link).status_code == 200
    assert not is_signed_in(client)
    client.post(link)
    assert is_signed_in(client)

    other = Client()
    assert other.post(link).status_code == 403
    assert not is_signed_in(other)
    other.post(sign_in_path())
    assert is_signed_in(other)


def test_a_double_click_signs_in_that_browser_and_no_other(live_server, page, browser):
    link = live_server.url + sign_in_path()
    other = browser.new_context().new_page()
    other.goto(link)
    page.goto(link)
    # The first click arrives, and the second makes the browser drop its reply with the cookies in it.
    form = page.evaluate("Object.fromEntries(new FormData(document.querySelector('main form')))")
    first_click = browser.new_context(storage_state=page.context.storage_state()).request
    assert first_click.post(link, form=form).url.endswith("/password/")
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()
    assert page.url.endswith("/password/")
    # Or the cookies came just in time for the second click.
    assert page.request.post(link, form=form).url.endswith("/password/")

    with other.expect_navigation():
        other.get_by_role("button", name="Sign in").click()
    assert "no longer works" in other.locator("h1").inner_text()
    assert other.request.post(link, form=form).status == 403


def test_a_link_expires(client, monkeypatch):
    link = sign_in_path()
    later = time.time() + LINK_LIFETIME.total_seconds() + 5
    monkeypatch.setattr("django.core.signing.time.time", lambda: later)
    assert client.post(link).status_code == 403


def test_a_link_that_was_not_copied_whole_says_how_to_get_another(client):
    response = client.post(sign_in_path()[:-4] + "/")
    assert response.status_code == 403
    assert "envtax sign-in" in response.text


def test_a_deactivated_account_stays_shut(client):
    link = sign_in_path()
    User.objects.update(is_active=False)
    assert client.post(link).status_code == 403
    with pytest.raises(InputError, match="is disabled"):
        sign_in_path()


def test_the_link_lets_its_user_set_a_password(client):
    client.post(client.post(sign_in_path()).url, NEW_PASSWORD)
    assert is_signed_in(client)
    assert Client().login(username="envtax", password=NEW_PASSWORD["new_password1"])


def test_without_a_link_changing_a_password_needs_the_old_one(client):
    client.force_login(staff_with())
    assert client.post("/sign-in/password/", NEW_PASSWORD).url == "/admin/password_change/"
    assert not User.objects.get().has_usable_password()


def test_the_command_prints_a_link_that_works(client):
    printed = StringIO()
    call_command("sign_in", "--url", "http://localhost:9/", stdout=printed)
    client.post(printed.getvalue().strip().removeprefix("http://localhost:9"))
    assert is_signed_in(client)


def test_the_commands_link_is_at_the_public_address_where_there_is_one(db, monkeypatch, capsys):
    monkeypatch.setenv("ENVTAX_URL", "https://envtax.example.org")
    call_command("sign_in")
    assert capsys.readouterr().out.startswith("https://envtax.example.org/sign-in/")
