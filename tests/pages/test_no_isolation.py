"""A backend that can see the host is marked wherever it appears, and never leads a headline."""

import pytest

from dashboard.presentation.timings.run_text import run_report
from measurements.models import Backend
from measurements.recorded.conditions import BackendFacts, Treatment
from tests.support.factories import Fake, make_run
from tests.support.reading import headline_of, text_of

pytestmark = pytest.mark.django_db

SEEN_IN_A_CHECK = [
    {"name": "isolation", "result": "warning", "detail": "a sandbox can see this host's files"}
]


@pytest.mark.parametrize("found_by", ["its run", "a later check"])
def test_it_is_marked_and_passed_over(client, command, found_by):
    facts = BackendFacts(treatments=(Treatment.NO_ISOLATION,) if found_by == "its run" else ())
    run = make_run({"folder": Fake(1, facts=facts), "boxed": Fake(100)}, ["warm"])
    findings = [] if found_by == "its run" else SEEN_IN_A_CHECK
    backend, _ = Backend.objects.update_or_create(
        name="folder", defaults={"driver": "command", "findings": findings}
    )
    run.participants.filter(name="folder").update(backend=backend)

    pages = ("/", "/compare/", "/tax/", "/backends/", "/backends/folder/", f"/runs/{run.pk}/")
    texts = {page: text_of(client.get(page)) for page in pages}
    for text in (*texts.values(), run_report(run), command("compare", "folder", "boxed"), command("tax")):
        assert "no isolation" in text
    for page in ("/compare/", "/tax/"):
        headline = headline_of(client.get(page))
        assert "boxed" in headline and "folder" not in headline
    assert "folder takes" in texts["/compare/"]


def test_a_check_says_nothing_of_a_run_with_other_options(client):
    run = make_run({"folder": Fake(1)}, ["warm"])
    changed = {"driver": "command", "findings": SEEN_IN_A_CHECK, "options": {"start": "other"}}
    run.participants.update(backend=Backend.objects.update_or_create(name="folder", defaults=changed)[0])
    assert "no isolation" not in text_of(client.get(f"/runs/{run.pk}/"))
