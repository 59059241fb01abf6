"""A submission's whole way, in Chromium, with a real worker, Redis and PostgreSQL."""

import csv
import io
import re
from base64 import b64decode
from threading import Thread

import httpx
import psycopg
import redis
from playwright.sync_api import expect

from tests.support.browser import assert_usable
from tests.support.submitting import CONTACT

WRONG_KEY = "planted-wrong-key-0123456789"
MEASURING_MS = 240_000


def overhear(broker_url):
    """Every command that the broker is sent from now on, task messages among them."""
    heard = []
    monitor = redis.Redis.from_url(broker_url, socket_timeout=None).monitor().__enter__()

    def listen():
        try:
            heard.extend(each["command"] for each in monitor.listen())
        except redis.ConnectionError:  # the test has ended
            return

    Thread(target=listen, daemon=True).start()
    return heard


def whole_database(url):
    with psycopg.connect(url) as database:
        tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        return str([database.execute(f'SELECT t::text FROM "{name}" t').fetchall() for (name,) in tables])


def test_a_visitors_backend_is_measured_and_its_key_shows_nowhere(
    deployment, postgres_url, redis_url, e2b_server, page, browser
):
    deployment.environment["ENVTAX_ALLOWED_NETWORKS"] = "127.0.0.1/32"
    heard = overhear(redis_url)
    site = deployment.up("--no-measure").url
    seen, referrers = [], []
    page.on("request", lambda request: referrers.append(request.headers.get("referer", "")))

    def look():
        seen.append(page.content())
        assert_usable(page)

    page.goto(f"{site}/submit/")
    look()
    typed = {
        "Name": "far away",
        "Contact": CONTACT,
        "CPUs per sandbox": "2",
        "Memory per sandbox (MiB)": "768",
    }
    reached = {"API URL": e2b_server.url, "API key": WRONG_KEY, "Template": e2b_server.template}
    for label, text in (typed | reached).items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#state")).to_contain_text("Waiting for approval")
    link = page.url

    staff = browser.new_context().new_page()
    staff.goto(re.search(r"http\S+", deployment.run("sign-in", "--url", site).stdout)[0])
    staff.get_by_role("button", name="Sign in").click()
    staff.wait_for_url("**/password/")
    staff.goto(f"{site}/admin/measurements/submission/1/change/")
    staff.get_by_label("Approve").check()
    assert not e2b_server.connections
    staff.get_by_role("button", name="Save", exact=True).click()
    expect(staff.locator(".messagelist")).to_contain_text("successfully")

    page.reload()
    expect(page.locator("#state")).to_contain_text("rejected the API key", timeout=MEASURING_MS)
    seen.append(page.content() + whole_database(postgres_url))

    # Now the server quotes the right key in an error.
    e2b_server.faults.canned = {"POST .*/sandboxes": (500, f'{{"message": "bad {e2b_server.key}"}}'.encode())}
    page.get_by_role("link", name="Correct it").click()
    page.get_by_label("API key").fill(e2b_server.key)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#state .error")).to_contain_text("bad ", timeout=MEASURING_MS)
    seen.append(page.content() + whole_database(postgres_url))

    e2b_server.faults.canned = {}
    page.get_by_role("button", name="Check it again").click()
    expect(page.locator("#state")).to_contain_text("Measured.", timeout=MEASURING_MS)
    look()
    page.get_by_role("link", name="the comparison").click()
    expect(page.locator("main table").first).to_contain_text("far away")
    page.goto(f"{site}/api/v1/")
    look()

    public = ["/", "/runs/", "/backends/far away/", "/api/v1/backends", "/export/summary.csv"]
    [run] = httpx.get(f"{site}/api/v1/runs?backend=far away", timeout=60).json()["items"]
    assert run["backends"][0]["facts"]["hardware"] == "sandboxes of 2 CPU and 768 MiB"
    public += [f"/runs/{run['id']}/", f"/api/v1/runs/{run['id']}", "/export/samples.csv?backend=far away"]
    shown = [httpx.get(site + address, timeout=60).raise_for_status().text for address in public]
    startups = [row for row in csv.DictReader(io.StringIO(shown[-1])) if row["metric"] == "startup"]
    assert [row["status"] for row in startups] == ["ok"] * 20

    for address in ("submission/1/change", "submission/1/history", "backend"):
        seen.append(staff.request.get(f"{site}/admin/measurements/{address}/").text())
    files = [each.read_bytes().decode("latin-1") for each in deployment.home.glob("*.log")]
    messages = [b64decode(body).decode() for body in re.findall(r'"body": "([^"]+)"', "".join(heard))]
    assert any(run["id"] in message for message in messages)
    kept = "".join([*shown, *files, *heard, *messages, *referrers, whole_database(postgres_url)])
    assert e2b_server.key not in kept + "".join(seen) and WRONG_KEY not in kept + "".join(seen)
    assert link.split("/")[-2] not in kept
    assert CONTACT not in "".join(shown)
