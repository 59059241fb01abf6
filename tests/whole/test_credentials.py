"""A user's credentials reach their backend, and neither the database nor a page."""

import json
import shlex
import subprocess
import sys

import httpx

from tests.support.gated import add_command_backend
from tests.support.probing import folder_commands
from tests.support.releases import format_1, query

# None of these has a shape that gives it away.
EXPORTED = {"DAYTONA_API_KEY": "daytona-marmalade", "AWS_SECRET_ACCESS_KEY": "amazon-gooseberry"}
IN_OPTION = "option-tangerine"
UNKNOWN = "ghp_" + "Zz9" * 12
IN_ANOTHER_WSGI_SERVER = (
    "import dashboard.wsgi; from measurements.models import Run; print(Run.objects.first().error)"
)
SECRETS = [*EXPORTED.values(), IN_OPTION, UNKNOWN]


def leaks(*texts):
    return [secret for secret in SECRETS for text in texts if secret in text]


def contents(folder, pattern):
    return [file.read_text(errors="replace") for file in folder.rglob(pattern) if file.is_file()]


def test_what_a_failing_backend_prints_is_masked_before_it_is_stored(installation, tmp_path, page):
    installation.environment |= EXPORTED
    (tmp_path / "found").write_text(UNKNOWN)
    said = "$DAYTONA_API_KEY $AWS_SECRET_ACCESS_KEY $MY_TOKEN $(cat ../found)"
    start = f"export MY_TOKEN={IN_OPTION}; echo {said} | tee ../seen; exit 1"
    add_command_backend(installation, "failing", tmp_path / "a", start=start)

    done = installation.run("measure", "--scenario=warm", "--trials=1", "failing", status=1)
    page.goto(installation.web().url)

    assert (tmp_path / "seen").read_text().split() == SECRETS
    assert "(secret) (secret) (secret) (secret)" in page.content()
    assert not leaks(page.content(), done.stdout, done.stderr, *contents(installation.home, "*.sqlite3*"))


def test_what_an_earlier_release_stored_is_masked_on_its_way_out(tmp_path, page):
    said = f"{' '.join(SECRETS)} at unix:///home/ada/engine.sock"
    options = folder_commands(tmp_path / "a", start=f"login --token {IN_OPTION} && mkdir $1")
    as_sql = json.dumps(options).replace("'", "''")
    uncited = "SELECT id FROM measurements_series WHERE id NOT IN (SELECT series_id FROM claims_citation)"
    change = f"""
        UPDATE measurements_backend SET driver = 'command', options = '{as_sql}' WHERE name = 'old';
        UPDATE measurements_participant SET driver = 'command', options = '{as_sql}' WHERE name = 'old';
        UPDATE measurements_backend SET problem = '{said}', remedy = '{said}', checked_at = created_at;
        UPDATE measurements_run SET error = '{said}';
        UPDATE measurements_participant SET problem = '{said}' WHERE name = 'plugged';
        UPDATE measurements_participant SET recorded_facts = json_set(recorded_facts, '$.version', '{said}');
        UPDATE measurements_series SET unsupported = '{said}' WHERE unsupported <> '';
        UPDATE measurements_storedsample
            SET status = 'failed', duration_ms = NULL, error = '{said}', output = '{said}', command = '{said}'
            WHERE series_id IN ({uncited}) AND trial = 1 AND metric = 'teardown';
    """
    (home := tmp_path / "home").mkdir()
    with format_1(home, change, **EXPORTED) as envtax:
        envtax.run("backend", "list")
        for name in EXPORTED:  # the upgrade has seen them, and nothing later needs to
            del envtax.environment[name]
        envtax.run("publish", tmp_path / "site", "--pages=3")
        url = envtax.web().url
        [(run, series)] = query(
            envtax,
            "SELECT run_id, series_id FROM measurements_storedsample JOIN measurements_series AS s"
            " ON s.id = series_id JOIN measurements_participant AS p ON p.id = participant_id"
            f" WHERE output = '{said}' LIMIT 1",
        )
        run = "-".join([run[:8], run[8:12], run[12:16], run[16:20], run[20:]])
        texts = [envtax.run("export").stdout, "".join(contents(tmp_path / "site", "*.[hcj][tso]*"))]
        program = [sys.executable, "-c", IN_ANOTHER_WSGI_SERVER]
        texts.append(subprocess.check_output(program, env=envtax.environment, text=True))
        for path in ("backends", f"runs/{run}/summaries", f"runs/{run}/series/{series}/samples"):
            texts.append(httpx.get(f"{url}/api/v1/{path}", trust_env=False, timeout=120).text)
        for path in ("", f"series/{series}/", f"series/{series}/trials/1/"):
            page.goto(f"{url}/runs/{run}/{path}")
            texts.append(page.content())

        for text in texts:
            assert "(secret) (secret) (secret) (secret) at (socket)" in text
            assert not leaks(text) and "/home/ada" not in text
        stored = query(
            envtax,
            "SELECT options FROM measurements_backend WHERE name = 'old' UNION"
            " SELECT options FROM measurements_participant WHERE name = 'old'",
        )
        [start] = {json.loads(text)["start"] for (text,) in stored}
        assert "login --token (secret) &&" in shlex.split(start)[2]
        envtax.run("backend", "remove", "old")
        assert not leaks(envtax.run("export").stdout)
