"""`network = true`: a backend gives one, or says why not."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.agents import both_scenarios, printed
from tests.support.probing import probe, process_driver
from tests.support.sandboxes import add_small_image
from workers.drivers.contract import Driver, Unsupported
from workers.drivers.process import ProcessDriver
from workers.probes.events import NotSupported

slow = partial(pytest.param, marks=pytest.mark.slow)
IDLE = {"steps": ["true"], "verifier": "true", "reward": "any"}
NO_METHOD = "the suite asks for a network, and its driver cannot give a sandbox a network"


@pytest.fixture
def fetching(tmp_path):
    """An agent that fetches a page from a server on the host's loopback."""
    (tmp_path / "page").write_text("served\n")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        fetch = (
            f"busybox wget -Y off -qO- http://127.0.0.1:{server.server_port}/page 2>/dev/null || echo cut off"
        )
        yield IDLE | {"steps": [fetch]}
        server.shutdown()


@pytest.mark.parametrize(
    ("backend", "options"),
    [
        ("process", {}),
        ("command", {"has_network": True}),
        slow("docker", {"network": "host"}),
        *(slow(name, {}) for name in ("bubblewrap", "apptainer")),
    ],
)
def test_steps_reach_a_server(backend, options, fetching, run_agent, empty_library):
    scenarios = both_scenarios(**fetching, network=True)
    assert printed(run_agent(backend, add_small_image(empty_library), scenarios, **options)) == ["served"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["bubblewrap", "apptainer"])
def test_the_hosts_network_is_shared_only_when_asked(backend, fetching, run_agent, empty_library):
    assert printed(run_agent(backend, add_small_image(empty_library), both_scenarios(**fetching))) == [
        "cut off"
    ]


@pytest.mark.slow
def test_only_the_scenario_that_asks_gets_one(fetching, run_agent, empty_library):
    scenarios = both_scenarios(**fetching)
    scenarios["episode"] |= {"network": True, "caches": ["warm", "cold"]}
    outcome = run_agent("docker", add_small_image(empty_library), scenarios, network="host")
    assert [each.output.partition("\n")[0] for each in outcome.samples("step")] == [
        "served",
        "served",
        "cut off",
    ]
    [cold] = outcome.samples("startup", cache="cold")
    assert cold.bytes_fetched > 100_000


@pytest.mark.served
def test_an_e2b_server_is_asked(run_agent, empty_library, e2b_server):
    scenarios = both_scenarios(**IDLE)
    scenarios["episode"]["network"] = True
    assert not run_agent("e2b", add_small_image(empty_library), scenarios).errors
    starts = [each.json for each in e2b_server.requests if b"templateID" in each.body]
    assert [each.get("allow_internet_access") for each in starts] == [True, None]


@pytest.mark.parametrize(
    ("backend", "options", "reason"),
    [
        ("command", {}, "set its `has_network` option"),
        *(slow(name, {}, NO_METHOD) for name in ("eager", "dsec-style", "weenv-style", "agentenv-style")),
        slow("docker", {"network": "absent"}, "the engine has no network called 'absent'"),
        slow("docker", {"network": "none"}, "its containers have only loopback"),
        slow("gvisor", {"network": "host"}, "its containers have only loopback"),
    ],
)
def test_a_backend_with_none_is_not_supported(backend, options, reason, run_agent, empty_library):
    scenarios = both_scenarios(**IDLE, network=True)
    outcome = run_agent(backend, add_small_image(empty_library), scenarios, **options)
    assert [reason in each.reason for each in outcome.of_kind(NotSupported)] == [True, True]
    assert not outcome.samples()


class Older(ProcessDriver):
    set_network = Driver.set_network


class Refusing(ProcessDriver):
    def set_network(self, wanted):
        if wanted:
            raise Unsupported("no addresses are left")


@pytest.mark.parametrize(("driver", "reason"), [(Older, NO_METHOD), (Refusing, "no addresses are left")])
def test_a_driver_with_none_still_does_the_other_scenarios(tmp_path, driver, reason):
    scenarios = both_scenarios(**IDLE)
    scenarios["episode"]["network"] = True
    outcome = probe(process_driver(tmp_path, driver), scenarios)
    assert [each.reason for each in outcome.of_kind(NotSupported)] == [reason]
    assert (outcome.errors, len(outcome.samples("step"))) == (set(), 1)
