"""Runs a scripted agent under both `episode` and `rollouts`."""

from contextlib import ExitStack, closing
from secrets import token_hex

import pytest

from tests.drivers.test_conformance import BACKENDS
from tests.support.probing import probe
from tests.support.sandboxes import skip_unless_available
from workers.drivers.contract import Site
from workers.probes.backend.bench import BackendSpec


def both_scenarios(**agent):
    """One trial of each."""
    one_rollout = {"concurrency": [1], "window_seconds": 0.001, "model_seconds": 0}
    return {
        "episode": {"rounds": 1, "caches": ["warm"], **agent},
        "rollouts": {"rounds": 1, "turns": len(agent["steps"]), **one_rollout, **agent},
    }


def first_lines(samples):
    return [sample.output.partition("\n")[0] for sample in samples]


def printed(outcome):
    """The first line of each step's output, which must be the same under both scenarios."""
    assert not outcome.errors
    in_episode, in_rollouts = (
        first_lines(outcome.samples("step", scenario=scenario)) for scenario in ("episode", "rollouts")
    )
    assert in_episode == in_rollouts
    return in_episode


@pytest.fixture(scope="session")
def _sites(tmp_path_factory):
    """A backend keeps its folder from test to test, as from run to run, and so prepares an image once."""
    return tmp_path_factory.mktemp("sites")


@pytest.fixture
def run_agent(request, _sites, empty_library, own_store):
    """Call it with a backend's name, an image from `empty_library`, scenarios, and options to change."""
    with ExitStack() as drivers:

        def run(backend, image, scenarios, **changes):
            kind, options, _ = BACKENDS[backend]
            site = Site(_sites / backend, empty_library.folder, f"envtax-{token_hex(4)}-", own_store.address)
            spec = BackendSpec(backend, kind, options(request.getfixturevalue) | changes, site)
            driver = drivers.enter_context(closing(spec.open_driver()))
            skip_unless_available(driver.check)
            return probe(driver, scenarios, [image], own_store, warm_up=0)

        yield run
