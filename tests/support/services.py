import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tests.support.installation import Installation
from tests.support.once import made_once
from tests.support.servers import Postgres, Redis


@pytest.fixture(scope="session")
def migrated_postgres(tmp_path_factory):
    """A stopped server to copy, which is quicker than setting one up. Its database `postgres` is migrated."""

    def make(folder):
        with Postgres() as server:
            Installation(folder.with_name("home"), DATABASE_URL=server.url()).run("backend", "list")
            server.stop()
            subprocess.run(["cp", "-a", server.folder, folder], check=True)

    return SimpleNamespace(folder=made_once(tmp_path_factory, "postgres", make))


@pytest.fixture(scope="session")
def postgres(migrated_postgres):
    with Postgres(copy_of=migrated_postgres) as server:
        yield server


@pytest.fixture
def postgres_url(postgres, request):
    """An empty database. That of a `deployment` is a copy of a new one, which is quicker than migrating."""
    return postgres.new_database("postgres" if "deployment" in request.fixturenames else "template1")


@pytest.fixture
def redis_url():
    with Redis() as server:
        yield server.url


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    def make(folder):
        Installation(folder.with_name("home")).run("backup", folder)

    return made_once(tmp_path_factory, "sqlite", make) / "envtax.sqlite3"


@pytest.fixture
def installation(tmp_path, migrated_sqlite):
    """With the embedded defaults. Its database is a copy of a new one, which is quicker than migrating."""
    with Installation(tmp_path / "home") as installed:
        shutil.copy(migrated_sqlite, installed.home)
        yield installed


@pytest.fixture
def deployment(tmp_path, postgres_url, redis_url):
    """On PostgreSQL and Redis."""
    with Installation(
        tmp_path / "deployed", DATABASE_URL=postgres_url, CELERY_BROKER_URL=redis_url
    ) as installed:
        yield installed
