from dataclasses import replace
from datetime import timedelta
from urllib.parse import unquote, urljoin

import pytest
from django.contrib.auth.models import AnonymousUser
from django.urls import reverse
from django.utils.html import escape

from dashboard.pages.history import RUNS_A_PAGE
from dashboard.presentation.backends.drivers import installed_drivers
from dashboard.presentation.backends.options import WITHHELD, visible_options
from measurements.models import Backend
from measurements.recorded.conditions import BackendFacts, Conditions, Host
from tests.support.factories import CONDITIONS, Fake, make_run
from tests.support.staff import staff_with
from workers.runs.backends import install_built_in_backends, save_backend

pytestmark = pytest.mark.django_db

ELSEWHERE = CONDITIONS.model_copy(update={"host": Host(name="elsewhere")})


def measure(fake, **run_fields):
    return make_run({"a": fake}, ["warm"], rounds=8, **run_fields)


def verdicts(client, **query):
    """Oldest first."""
    rows = client.get("/backends/a/", query).context["rows"]
    return [row.comparison and row.comparison.verdict for row in reversed(rows)]


def test_the_systems_table_takes_what_ours_shares_and_lacks_from_the_drivers(client):
    text = client.get("/backends/").text
    for name in ("dsec-style", "dsec-style-pool", "weenv-style", "agentenv-style"):
        mechanism = installed_drivers()[name].mechanism
        for point in (*mechanism.shares, *mechanism.lacks):
            assert escape(point) in text


def test_every_built_in_backend_has_a_page_and_a_reference_says_that_it_is_ours(client):
    install_built_in_backends()
    pages = {each.name: client.get(f"/backends/{each.name}/").text for each in Backend.objects.all()}
    assert "It is not DSec" in pages["dsec-style"]
    assert "No: it cannot fork a sandbox" in pages["process"]
    assert all("not been measured yet" in text for text in pages.values())


@pytest.mark.parametrize(
    "name",
    ["a/b", "/", ".", "..", "a/../b", "a\\b", "50%2F", "~2F", "a?b#c", "<b>x</b>", "沙箱 é", "x" * 100],
)
def test_any_name_that_has_results_has_a_page(client, name):
    make_run({name: 10}, ["warm"], rounds=2, origin="imported")
    url = reverse("backend", args=[name])
    assert urljoin("/", url) == url
    assert unquote(url).count("/") == 3
    assert escape(url) in client.get("/backends/").text
    page = client.get(url)
    assert page.context["name"] == name
    assert "No backend here has this name" in page.text
    assert "<b>" not in page.text


@pytest.mark.parametrize("name", ["unknown", "%00", "~00", "~FF", "~"])
def test_any_other_name_is_not_found(client, name):
    assert client.get(f"/backends/{name}/").status_code == 404


def test_a_backend_whose_driver_is_gone_or_whose_check_failed_says_so(client):
    Backend.objects.create(name="a", driver="uninstalled", problem="no engine", remedy="start one")
    assert "not installed here" in client.get("/backends/").text
    text = client.get("/backends/a/").text
    assert all(words in text for words in ("No driver is called", "no engine", "start one"))


def test_commands_are_only_for_those_who_keep_backends(client):
    options = {
        "start": "/opt/private up {name}",
        "exec": "private {name} {command}",
        "stop": "private {name}",
    }
    save_backend(Backend(name="a", driver="command"), options)
    measure(Fake(10, options={**options, "stop": "private-before"}))
    run = measure(Fake(100, options=options))
    for user, may_see in ((None, False), (staff_with(), False), (staff_with("change_backend"), True)):
        if user:
            client.force_login(user)
        for url in ("/backends/a/", f"/runs/{run.pk}/"):
            assert ("private" in client.get(url).text) == may_see


@pytest.mark.parametrize(
    ("driver", "value", "shown"),
    [
        ("docker", "runsc", "runsc"),
        ("docker", "example.org:5000/team/python:3.12", "example.org:5000/team/python:3.12"),
        ("docker", "tcp://me:pw@example.org:2376/token?key=1", "tcp://example.org:2376"),
        ("docker", "ssh://me@example.org", "ssh://example.org"),
        ("docker", "tcp://me:p/w@example.org", WITHHELD),
        ("docker", "me:pw@example.org/image", WITHHELD),
        ("docker", "unix:///home/me/engine.sock", WITHHELD),
        ("docker", "/usr/bin/runc", WITHHELD),
        ("docker", ["a"], WITHHELD),
        ("command", "tool", WITHHELD),
        ("uninstalled", "tool", WITHHELD),
        ("dsec-style-pool", 8, "8"),
    ],
)
def test_what_visitors_see_of_an_option(driver, value, shown):
    assert visible_options(driver, {"key": value}, AnonymousUser()) == {"key": shown}


def test_history_marks_real_changes_and_names_what_else_changed(client):
    steady = Fake(100, noise=0.005)
    upgraded = replace(steady, startup_ms=50, facts=BackendFacts(version="2.0"))
    for seed, fake in enumerate([steady, steady, upgraded, replace(upgraded, startup_ms=80)]):
        measure(fake, seed=seed)
    assert verdicts(client) == [None, "same", "faster", "slower"]
    page = client.get("/backends/a/")
    assert page.context["figure"]["data"][-1]["text"] == ["faster", "slower"]
    assert "Also changed: backend version" in page.text


@pytest.mark.parametrize(
    "unlike", [{"conditions": ELSEWHERE}, {"origin": "uploaded"}, {"status": "cancelled"}]
)
def test_history_passes_over_a_run_that_is_unlike_or_not_whole(client, unlike):
    measure(Fake(100, noise=0.005))
    measure(Fake(900), **unlike)
    measure(Fake(100, noise=0.005), seed=1)
    assert verdicts(client) == [None, None, "same"]


def test_runs_that_record_no_host_are_never_compared(client):
    for ms in (10, 100):
        measure(ms, conditions=Conditions(), origin="imported")
    assert verdicts(client) == [None, None]


def test_history_is_paged_and_a_change_at_a_page_boundary_is_not_lost(client):
    measure(10)
    for _ in range(RUNS_A_PAGE):
        measure(100)
    first_page = verdicts(client)
    assert (len(first_page), first_page[0]) == (RUNS_A_PAGE, "slower")
    assert verdicts(client, page=2) == [None]


def test_runs_are_in_the_order_of_their_measurement_whenever_they_were_stored(client):
    newer = measure(10)
    measure(100, created_at=newer.created_at - timedelta(days=1))
    assert verdicts(client) == [None, "faster"]
    [row] = [each for each in client.get("/backends/").context["rows"] if each["name"] == "a"]
    assert row["latest"].run == client.get("/backends/a/").context["latest"].run == newer


def test_a_reason_shows_its_commands_as_code_and_never_a_backtick(admin_client):
    reason = "run `fix <it>`"
    options = {"start": "a {name}", "exec": "b {name} {command}", "stop": "c {name}"}
    backend = Backend(name="a", driver="command")
    save_backend(backend, options)
    Backend.objects.update(problem=reason, remedy=reason)
    run = make_run({"a": Fake(unsupported={"warm": reason}), "b": Fake(problem=reason)}, ["warm"], rounds=1)
    pages = ("/backends/", "/backends/a/", "/backends/b/", f"/runs/{run.pk}/", "/admin/measurements/backend/")
    for url in (*pages, f"/admin/measurements/backend/{backend.pk}/change/"):
        text = admin_client.get(url).text
        assert "run <code>fix &lt;it&gt;</code>" in text, url
        assert "`" not in text, url
