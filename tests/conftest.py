import pytest

pytest_plugins = [
    "tests.support.browser",
    "tests.support.e2b_server",
    "tests.support.engines",
    "tests.support.images",
    "tests.support.sandboxes",
    "tests.support.services",
]

# These go first, so that no process is left with a long test after the others have finished.
LONGEST = ("tests/operations/test_install.py", "tests/whole/")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = set(item.fixturenames)
        if item.get_closest_marker("django_db") or fixtures & {"db", "transactional_db", "live_server"}:
            item.add_marker("database")
        if "browser" in fixtures:
            item.add_marker("browser")
    yield  # to the choice by marker, and to pytest-django's order
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))
