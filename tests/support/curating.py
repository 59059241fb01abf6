"""A curator in the admin, through the test client or through Chromium."""

from bs4 import BeautifulSoup
from django.contrib.auth.models import Group, User
from django.test import Client

from measurements.claims.loading import CURATORS, _add_curators

CLAIMS = "/admin/claims/claim/"


def curator_named(name):
    _add_curators()
    user = User.objects.create_user(name, is_staff=True)
    user.groups.add(Group.objects.get(name=CURATORS))
    client = Client()
    client.force_login(user)
    return client


def sign_in(page, live_server, client):
    cookie = {"name": "sessionid", "value": client.cookies["sessionid"].value, "url": live_server.url}
    page.context.add_cookies([cookie])


def address_of(claim, view="change"):
    return f"{CLAIMS}{claim.pk}/{view}/"


def inputs_of(response):
    """What a browser would post from the page's main form, untouched."""
    form = BeautifulSoup(response.text, "html.parser").select_one("#content form")
    data = {}
    for tag in form.select("[name]:not([type=submit], [disabled])"):
        if tag.has_attr("multiple"):
            data[tag["name"]] = [each["value"] for each in tag.select("[selected]")]
        elif tag.name == "select":
            data[tag["name"]] = (tag.select_one("[selected]") or tag.option)["value"]
        elif tag.name == "textarea":
            data[tag["name"]] = tag.text.removeprefix("\n").replace("\n", "\r\n")
        elif tag.get("type") not in ("radio", "checkbox") or tag.has_attr("checked"):
            data[tag["name"]] = tag.get("value", "on" if tag.get("type") == "checkbox" else "")
    return data


def edit(client, claim, changes):
    """Opens the claim's form, and saves it with these inputs changed."""
    return client.post(address_of(claim), inputs_of(client.get(address_of(claim))) | changes)


def errors_of(response):
    return [each.text for each in BeautifulSoup(response.text, "html.parser").select(".errorlist li")]
