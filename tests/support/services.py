import pytest

from tests.support.installation import Installation
from tests.support.servers import Postgres, Redis


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture
def redis_url():
    with Redis() as server:
        yield server.url


@pytest.fixture
def installation(tmp_path):
    """With the embedded defaults, on an empty data folder."""
    with Installation(tmp_path / "home") as installed:
        yield installed


@pytest.fixture
def deployment(tmp_path, postgres_url, redis_url):
    """On PostgreSQL and Redis."""
    with Installation(
        tmp_path / "deployed", DATABASE_URL=postgres_url, CELERY_BROKER_URL=redis_url
    ) as installed:
        yield installed
