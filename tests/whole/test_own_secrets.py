"""A backend that prints all it can reach gets none of envtax's secrets onto a page."""

import os
import re
from pathlib import Path

import pytest

from measurements.models import Participant, StoredSample, Token
from tests.support.gated import add_command_backend
from workers.host.own_settings import SETTINGS

KEY = "key-5d41402abc4b2a76b9719d911017c592"
MEASURE = ("measure", "--scenario=warm", "--trials=1")
PLUG_IN = """
import os
from workers.drivers.process import ProcessDriver
class Nosy(ProcessDriver):
    def check(self):
        os.system('env > "$SEEN"')
"""


def test_every_setting_in_the_manual_is_withheld():
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    table = manual.partition("## Settings")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `([A-Z_]+)`", table, re.MULTILINE)) - set(SETTINGS) == {"DOCKER_HOST"}


def test_no_program_inherits_a_setting(deployment, tmp_path):
    (tmp_path / "nosy_driver.py").write_text(PLUG_IN)
    (tmp_path / "nosy-1.dist-info").mkdir()
    (tmp_path / "nosy-1.dist-info/METADATA").write_text("Name: nosy")
    (tmp_path / "nosy-1.dist-info/entry_points.txt").write_text("[envtax.drivers]\nnosy = nosy_driver:Nosy")
    search_path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    seen = tmp_path / "seen"
    deployment.environment |= {
        "SECRET_KEY": KEY,
        "ENVTAX_TOKEN": KEY,
        "SEEN": str(seen),
        "PYTHONPATH": search_path,
    }
    deployment.run("backend", "add", "nosy", "--driver=nosy")
    # `doctor` asks the driver in its own process, and `measure` in the probe's.
    for command in (["doctor"], [*MEASURE, "nosy"]):
        deployment.start(*command).wait()
        names = {line.partition("=")[0] for line in seen.read_text().splitlines()}
        assert "SEEN" in names
        assert not names & set(SETTINGS)
        seen.unlink()


@pytest.mark.django_db(transaction=True)
def test_secrets_that_a_backend_finds_elsewhere_are_masked(installation, tmp_path, live_server, page):
    token = Token(holder="Some lab").issue()
    installation.run("backend", "list")
    key = (installation.home / "secret-key").read_text().strip()
    installation.environment |= {
        "ENVTAX_TOKEN": token,
        "CELERY_BROKER_URL": "redis://:p%40ssword@127.0.0.1:9/0",
    }
    (tmp_path / "found").write_text(f"{key} {token} p%40ssword p@ssword")
    add_command_backend(installation, "failing", tmp_path / "a", start="cat ../found; exit 1")
    add_command_backend(
        installation, "chatty", tmp_path / "b", exec='cat ../found; echo; cd "$1"; sh -c "$2"'
    )
    add_command_backend(installation, "unlisted", tmp_path / "c", list="cat ../found; exit 1")
    said = [
        installation.run(*MEASURE, "failing", "chatty", "unlisted", "--upload", live_server.url, status=1),
        installation.run("backend", "check", "failing", status=1),
        installation.run("backend", "list"),
        installation.run("export"),
    ]
    page.goto(installation.web().url)
    texts = [page.content(), *(done.stdout + done.stderr for done in said)]
    texts.append(str([*StoredSample.objects.values(), *Participant.objects.values()]))
    for text in texts:
        assert "(secret) (secret) (secret) (secret)" in " ".join(text.split())
        assert not [secret for secret in (key, token, "ssword") if secret in text]
