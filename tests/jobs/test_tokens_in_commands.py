import pytest

from measurements.jobs.rollout import LONGEST_COMMAND, command_text
from tests.support.logs import write_trial
from tests.support.staff import sign_in_browser

TOKEN = "ghp_" + "Zz9" * 12


@pytest.mark.django_db(transaction=True)
def test_a_token_in_a_logged_command_is_not_stored(command, tmp_path, page, live_server, admin_user):
    write_trial(tmp_path, "task__1", turns=[(3, f"git clone https://{TOKEN}@example.org/a.git", 5)])

    audit = command("audit", tmp_path, "--json")
    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/jobs/{audit['job']}/")

    assert "git clone https://REDACTED@example.org/a.git" in page.content()
    assert TOKEN not in page.content() + str(audit) + command("dumpdata", "jobs")


def test_a_command_is_masked_before_it_is_cut():
    assert command_text(f"{'x' * (LONGEST_COMMAND - 20)} {TOKEN}").endswith("x REDACTED")
