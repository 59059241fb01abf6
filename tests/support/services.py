import shutil

import pytest

from tests.support.installation import Installation
from tests.support.servers import Postgres, Redis


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def _migrated_postgres(postgres, tmp_path_factory):
    url = postgres.new_database()
    Installation(tmp_path_factory.mktemp("migrated"), DATABASE_URL=url).run("backend", "list")
    return url


@pytest.fixture
def postgres_url(postgres, request):
    """An empty database. That of a `deployment` is a copy of a new one, which is quicker than migrating."""
    if "deployment" in request.fixturenames:
        return postgres.new_database(copy_of=request.getfixturevalue("_migrated_postgres"))
    return postgres.new_database()


@pytest.fixture
def redis_url():
    with Redis() as server:
        yield server.url


@pytest.fixture(scope="session")
def _migrated_sqlite(tmp_path_factory):
    first = Installation(tmp_path_factory.mktemp("migrated"))
    first.run("backup", first.home / "backup")
    return first.home / "backup" / "envtax.sqlite3"


@pytest.fixture
def installation(tmp_path, _migrated_sqlite):
    """With the embedded defaults. Its database is a copy of a new one, which is quicker than migrating."""
    with Installation(tmp_path / "home") as installed:
        shutil.copy(_migrated_sqlite, installed.home)
        yield installed


@pytest.fixture
def deployment(tmp_path, postgres_url, redis_url):
    """On PostgreSQL and Redis."""
    with Installation(
        tmp_path / "deployed", DATABASE_URL=postgres_url, CELERY_BROKER_URL=redis_url
    ) as installed:
        yield installed
