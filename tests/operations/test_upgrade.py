"""Databases made by each release open whole in this one. Never change a folder under releases/.

Each holds real runs, an imported one, and a backend with a key. `format-1` also has episodes, a pruned run,
and a plug-in driver with its results.
"""

import csv
import gzip
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.installation import Installation
from tests.support.servers import postgres_program

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
SECRET_KEY = "the secret key of the databases that releases left"
READ_KEY = "print(Backend.objects.get(name='keyed').options_with_secrets()['api_key'])"


def restore(release, database, home, request):
    dump = gzip.decompress((release / f"{database}.sql.gz").read_bytes()).decode()
    if database == "sqlite":
        with closing(sqlite3.connect(home / "envtax.sqlite3")) as connection:
            connection.executescript(dump)
        return ""
    url = request.getfixturevalue("postgres_url")
    psql = [postgres_program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url]
    subprocess.run(psql, input=dump, text=True, check=True, stdout=subprocess.DEVNULL)
    return url


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_it_migrates_and_gives_the_same_export(release, database, tmp_path, request):
    url = restore(release, database, tmp_path, request)
    envtax = Installation(tmp_path, DATABASE_URL=url, SECRET_KEY=SECRET_KEY)
    for name, options in (("samples", []), ("summary", ["--summary"])):
        with gzip.open(release / f"{name}.csv.gz", "rt", newline="") as file:
            before = list(csv.DictReader(file))
        assert len(before) > 10
        # A later release may add columns.
        assert [{column: row[column] for column in before[0]} for row in envtax.export(*options)] == before
    assert envtax.run("shell", "--verbosity=0", "--command", READ_KEY).stdout == "a-made-up-key\n"
    envtax.run("claims", "check", "--pages", "1")
