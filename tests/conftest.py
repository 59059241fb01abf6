import pytest

pytest_plugins = [
    "tests.support.browser",
    "tests.support.e2b_server",
    "tests.support.engines",
    "tests.support.images",
    "tests.support.sandboxes",
    "tests.support.services",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("django_db") or {"db", "transactional_db", "live_server"} & {
            *item.fixturenames
        }:
            item.add_marker("database")
