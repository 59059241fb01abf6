"""The e2b driver against a server that behaves as AgentENV, E2B or CubeSandbox does in its source."""

import httpx
import pytest

from tests.support.e2b_dialects import DIALECTS
from tests.support.e2b_driving import ONE, TWO, failure
from tests.support.probing import probe
from workers.drivers.contract import ExecResult, Image

COPY = f"{ONE}-copy"


def on(*systems):
    return pytest.mark.parametrize("e2b_server", systems, indirect=True)


@on("AgentENV")
def test_the_list_names_no_states_since_agentenv_refuses_two_of_them(e2b):
    with httpx.Client(headers={"X-API-Key": e2b.server.key}, trust_env=False) as client:
        assert client.get(f"{e2b.server.url}/v2/sandboxes?state=running,paused").status_code == 400
    driver = e2b.started()
    driver.create(TWO)
    driver.pause(TWO)
    assert e2b.driver().leftovers() == [ONE, TWO]


@on(*DIALECTS)
def test_warm_starts_bursts_and_state_are_measured(e2b):
    scenarios = {
        "warm": {"rounds": 2},
        "burst": {"rounds": 1, "warm": [4], "cold": []},
        "state": {"rounds": 2},
    }
    outcome = probe(e2b.driver(), scenarios)
    assert not outcome.errors
    counts = [len(outcome.samples(metric)) for metric in ("pause", "resume", "snapshot", "fork")]
    assert counts == [2, 2, 2, 0 if type(e2b.sandboxes) is DIALECTS["CubeSandbox"] else 2]
    assert len(outcome.samples("startup", concurrency=4)) == 4
    assert (e2b.sandboxes.live, e2b.sandboxes.snapshots) == ({}, {})


@pytest.mark.parametrize(
    ("e2b_server", "resume"),
    [("AgentENV", "connect"), ("E2B", "resume"), ("CubeSandbox", "resume")],
    indirect=["e2b_server"],
)
def test_each_timed_call_is_one_request(e2b, resume):
    driver = e2b.prepared()
    e2b.server.requests.clear()
    driver.create(ONE)
    driver.pause(ONE)
    driver.resume(ONE)
    assert driver.exec(ONE, "echo hello") == ExecResult(0, b"hello\n")
    [id] = e2b.sandboxes.live
    driver.destroy(ONE)
    assert list(map(str, e2b.server.requests)) == [
        "POST /sandboxes",
        f"POST /sandboxes/{id}/pause",
        f"POST /sandboxes/{id}/{resume}",
        "POST /process.Process/Start",
        f"DELETE /sandboxes/{id}",
    ]


@on(*DIALECTS)
def test_a_sandbox_that_was_not_paused_gives_no_resume_time(e2b):
    message = failure(e2b.started().resume, ONE)
    assert "already running" in message or "no pause snapshot" in message


@on(*DIALECTS)
def test_a_wrong_key_and_a_wrong_template_are_named(e2b):
    assert failure(e2b.driver(api_key="the-wrong-key").check).startswith("the server rejected the API key")
    assert failure(e2b.prepared(template="other").create, ONE).startswith("the server has no such template")


@on(*DIALECTS)
def test_a_lost_sandbox_is_a_failure_with_the_servers_words(e2b):
    driver = e2b.started()
    e2b.sandboxes.live.clear()
    assert failure(driver.exec, ONE, "true").endswith("not found")
    for call, arguments in [(driver.pause, ()), (driver.resume, ()), (driver.fork, (TWO,))]:
        assert "was gone" in failure(call, ONE, *arguments)
    driver.destroy(ONE)


@on(*DIALECTS)
@pytest.mark.parametrize("by_a_later_run", [False, True])
def test_a_snapshot_goes_even_if_its_sandbox_is_destroyed_before_its_copy(e2b, by_a_later_run):
    e2b.sandboxes.page_size = 1
    driver = e2b.started()
    driver.restore(driver.snapshot(ONE), COPY)
    driver.snapshot(ONE)
    driver = e2b.driver() if by_a_later_run else driver
    assert driver.leftovers() == [ONE, COPY]
    driver.destroy(ONE)
    driver.destroy(COPY)
    assert (e2b.sandboxes.live, e2b.sandboxes.snapshots) == ({}, {})


@on("E2B")
def test_a_snapshot_in_use_adds_nothing_to_another_sandboxs_teardown(e2b):
    driver = e2b.started()
    driver.restore(driver.snapshot(ONE), COPY)
    driver.destroy(ONE)
    driver.create(TWO)
    e2b.server.requests.clear()
    driver.destroy(TWO)
    assert len(e2b.server.requests) == 1


@pytest.mark.parametrize(
    ("e2b_server", "host", "by_name"),
    [
        ("AgentENV", "aenv.test", False),
        ("E2B", "sandbox.boxes.test", False),
        ("E2B", "proxy.test", True),
        ("CubeSandbox", "proxy.test", True),
    ],
    indirect=["e2b_server"],
)
def test_the_host_header_names_the_sandbox_only_where_the_proxy_needs_it(e2b, names, host, by_name):
    names.answers[""] = ["127.0.0.1"]
    e2b.sandboxes.domain, port = "boxes.test", e2b.server.command_port
    assert e2b.started(sandbox_url=e2b.server.address(port, host)).exec(ONE, "true").exit_code == 0
    [id] = e2b.sandboxes.live
    expected = f"49983-{id}.boxes.test" if by_name else host
    assert e2b.server.requests[-1].headers["host"] == f"{expected}:{port}"


@on("CubeSandbox")
def test_an_ingress_that_knows_only_the_sandboxes_names_is_given_them(e2b):
    e2b.faults.canned = {"POST /process": (404, b"<html>404 Not Found</html>")}
    driver = e2b.started()
    e2b.faults.canned = {}
    assert driver.exec(ONE, "true").exit_code == 0


@on("CubeSandbox")
def test_a_burst_through_a_proxy_opens_no_connection(e2b):
    driver = e2b.prepared({"concurrency": 3})
    driver.settle()
    for number in range(6):
        driver.create(f"{ONE}-{number}")
        driver.exec(f"{ONE}-{number}", "true")
        driver.destroy(f"{ONE}-{number}")
    assert len({request.client_port for request in e2b.server.received("POST /process")[1:]}) == 1


@on("E2B", "CubeSandbox")
def test_commands_sent_to_the_apis_port_ask_for_sandbox_url(e2b, names):
    names.answers[""] = ["127.0.0.1"]
    assert "sandbox_url does not lead to it" in failure(e2b.started(sandbox_url="").exec, ONE, "true")


@on("CubeSandbox")
def test_a_template_without_the_usual_account_takes_another_user(e2b):
    e2b.sandboxes.users = ("root",)
    assert "invalid username: 'user'" in failure(e2b.started().exec, ONE, "true")
    assert e2b.started(run_as="root").exec(ONE, "echo $USER") == ExecResult(0, b"root\n")


@on("AgentENV")
def test_agentenv_starts_an_image_cold(e2b):
    driver = e2b.driver(template="", cold_start="true")
    outcome = probe(driver, {"cold": {"rounds": 2}}, [Image("a"), Image("b")])
    assert [(sample.image, sample.error) for sample in outcome.samples("startup")] == [("a", ""), ("b", "")]


@on("E2B", "CubeSandbox")
def test_the_others_say_that_they_have_no_cold_start(e2b):
    assert "no POST /sandboxes-cold" in failure(
        e2b.driver(template="", cold_start="true").prepare, Image("a")
    )
