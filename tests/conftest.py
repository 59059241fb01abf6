import gc

import pytest

pytest_plugins = [
    "tests.support.browser",
    "tests.support.commands",
    "tests.support.deadlines",
    "tests.support.e2b_server",
    "tests.support.engines",
    "tests.support.images",
    "tests.support.sandboxes",
    "tests.support.services",
    "tests.support.agents",  # these come last, because they import some of the others
    "tests.support.kubernetes",
]

# These go first, so that no process is left with a long test after the others have finished.
LONGEST = ("tests/host/test_systemd_guest.py", "tests/operations/test_install.py", "tests/whole/")
LONGEST_SECONDS = 1800  # their deadline; pyproject.toml has that of the others
# Left out by `-m "not slow"`: what needs a browser, an engine or the standard image, or starts many programs.
SLOW_FIXTURES = {
    "browser",
    "cluster",
    "deployment",
    "docker_host",
    "harbor",
    "installation",
    "library",
    "podman_host",
}
SLOW_FILES = (
    *LONGEST,
    "tests/api/test_schemathesis.py",
    "tests/claims/test_gate.py",
    "tests/claims/test_publishing.py",
    "tests/drivers/test_namespace_endings.py",
    "tests/host/test_cluster.py",
    "tests/host/test_engines.py",
    "tests/probes/test_reward_risks.py",
    "tests/measurements/test_calibration.py",
    "tests/operations/test_deadlines.py",
    "tests/operations/test_move_and_backup.py",
    "tests/operations/test_upgrade.py",
    "tests/submissions/test_checking.py",
)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = set(item.fixturenames)
        if item.get_closest_marker("django_db") or fixtures & {"db", "transactional_db", "live_server"}:
            item.add_marker("database")
        if fixtures & {"browser", "live_server", "e2b_server", "postgres"}:
            item.add_marker("served")
        if fixtures & SLOW_FIXTURES or item.nodeid.startswith(SLOW_FILES):
            item.add_marker("slow")
        if item.nodeid.startswith(LONGEST):
            item.add_marker(pytest.mark.timeout(LONGEST_SECONDS))
    yield  # to the choice by marker, and to pytest-django's order
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and test
