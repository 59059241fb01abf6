import gc

import pytest

gc.set_threshold(20_000)  # the default of 700 suits a small program

pytest_plugins = [
    "tests.support.browser",
    "tests.support.commands",
    "tests.support.database",
    "tests.support.deadlines",
    "tests.support.e2b_server",
    "tests.support.engines",
    "tests.support.images",
    "tests.support.sandboxes",
    "tests.support.services",
    "tests.support.agents",  # these come last, because they import some of the others
    "tests.support.kubernetes",
]

# Each xdist worker starts with one of these sets, so that none is left with a long test at the end, and
# each engine starts on one worker. A test belongs to the first set that names it. Tests that mostly wait
# are here too, because the CPUs would be idle if they ran together at the end.
OPENINGS = (
    (
        "tests/commands/test_capacity.py",
        "tests/host/test_systemd_guest.py",
        "tests/operations/test_install.py",
        "tests/probes/test_capacity.py",
        "tests/probes/test_rollouts.py",
        "tests/whole/test_up.py",
    ),
    (  # Docker and Podman
        "tests/drivers/test_conformance.py",
        "tests/drivers/test_docker",
        "tests/drivers/test_every_driver.py",
        "tests/drivers/test_own_images.py",
        "tests/images/test_image_sources.py",
        "tests/images/test_paths_as_in_docker.py",
        "tests/probes/test_image_user.py",
        "tests/probes/test_network.py",
        "tests/whole/test_faults.py::test_a_killed_measure",
    ),
    (  # Harbor and the cluster
        "tests/commands/test_what_medians_hide.py",
        "tests/drivers/test_agentenv_style.py",
        "tests/drivers/test_harbor.py",
        "tests/drivers/test_kubernetes.py",
        "tests/host/test_cluster.py",
        "tests/operations/test_move_and_backup.py",
        "tests/pages/test_capacity_pages.py",
        "tests/runs/test_windows.py",
        "tests/submissions/test_checking.py",
        "tests/whole/test_audit_of_real_tools.py",
        "tests/whole/test_harbor_tasks.py",
    ),
    ("tests/whole/",),
)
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
def pytest_collection_modifyitems(config, items):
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
    if hasattr(config, "workerinput"):
        items[:] = _dealt(items, config.workerinput["workercount"])


def _dealt(items, workers):
    """xdist gives each worker an equal slice, and an idle worker takes tests from the end of another's."""
    slices, rest = [[] for _ in range(workers)], items
    for number, files in enumerate(OPENINGS):
        slices[number % workers] += [item for item in rest if item.nodeid.startswith(files)]
        rest = [item for item in rest if not item.nodeid.startswith(files)]
    dealt = []
    for number, opening in enumerate(slices):
        room = max(0, (len(items) - len(dealt)) // (workers - number) - len(opening))
        dealt += opening + rest[:room]
        rest = rest[room:]
    return dealt


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and test
