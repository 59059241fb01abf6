"""The e2b driver against a server that behaves."""

import pytest

from tests.support.e2b_driving import ONE, PREFIX, TWO, failure
from tests.support.e2b_server import E2bServer
from tests.support.probing import probe
from tests.support.servers import wait_until
from workers.drivers.contract import OUTPUT_LIMIT, ExecResult, Image, Unsupported
from workers.probes import events


@pytest.mark.parametrize(
    ("faults", "create", "resume"),
    [
        ({}, "/v2/sandboxes", "/v2/sandboxes/.*/connect"),
        ({"older_paths": True}, "/sandboxes", "/sandboxes/.*/connect"),
        ({"missing": ".* /v2/|.*/connect"}, "/sandboxes", "/sandboxes/.*/resume"),
    ],
)
def test_paths_are_found_beforehand_so_each_timed_call_is_one_request(e2b, faults, create, resume):
    vars(e2b.faults).update(faults)
    driver = e2b.prepared()
    assert not e2b.sandboxes.live
    e2b.server.requests.clear()
    driver.create(ONE)
    driver.pause(ONE)
    driver.resume(ONE)
    assert driver.exec(ONE, "echo hello") == ExecResult(0, b"hello\n")
    driver.destroy(ONE)
    expected = [f"POST {create}$", "POST .*/pause", f"POST {resume}", "POST /process", "DELETE /sandboxes/"]
    assert all(each.matches(pattern) for each, pattern in zip(e2b.server.requests, expected, strict=True))
    assert driver.describe().version == f"E2B API at {create}"
    assert driver.leftovers() == []


def test_a_sandbox_has_a_lifetime_and_never_pauses_itself(e2b):
    e2b.started(lifetime_seconds="300")
    sent = e2b.server.requests[-1].json
    assert (sent["timeout"], sent["autoPause"], sent["metadata"]["envtax_name"]) == (300, False, ONE)


def test_only_the_end_of_long_output_is_kept(e2b):
    result = e2b.started().exec(ONE, "head -c 1000000 /dev/zero; printf '\\377end'; exit 3")
    assert result == ExecResult(3, b"\0" * (OUTPUT_LIMIT - 4) + b"\xffend")


def test_an_old_agent_is_told_which_user_to_be(e2b):
    e2b.sandboxes.envd_version = "0.2.9"
    e2b.started().exec(ONE, "true")
    assert e2b.server.requests[-1].headers["authorization"] == "Basic dXNlcjo="


def test_the_state_scenario_is_measured_and_leaves_nothing(e2b):
    outcome = probe(e2b.driver(), {"state": {"rounds": 2}})
    assert not outcome.errors
    assert all(len(outcome.samples(metric)) == 2 for metric in ("pause", "resume", "snapshot", "fork"))
    assert outcome.of_kind(events.BackendKnown)[-1].facts.round_trip_ms > 0
    assert (e2b.sandboxes.live, e2b.sandboxes.snapshots) == ({}, {})


@pytest.mark.parametrize(("verb", "arguments"), [("pause", ()), ("snapshot", ()), ("fork", (TWO,))])
def test_a_missing_endpoint_is_not_supported_but_a_lost_sandbox_is_a_failure(e2b, verb, arguments):
    driver = e2b.started()
    e2b.faults.missing = f"POST .*/{verb}"
    with pytest.raises(Unsupported, match=f"no endpoint to {verb}"):
        getattr(driver, verb)(ONE, *arguments)
    e2b.server.requests.clear()
    driver.destroy(ONE)
    assert len(e2b.server.requests) == 1

    e2b.faults.missing = ""
    driver.create(ONE)
    e2b.sandboxes.live.clear()
    assert "was gone" in failure(getattr(driver, verb), ONE, *arguments)


def test_each_image_starts_from_its_own_template_and_is_cold_at_first_use(e2b):
    e2b.sandboxes.templates |= {"for-a", "for-b"}
    driver = e2b.driver(template="", images="a=for-a,b=for-b")
    outcome = probe(driver, {"cold": {"rounds": 2}}, [Image("a"), Image("b")])
    assert not outcome.errors
    assert [sample.image for sample in outcome.samples("startup")] == ["a", "b"]
    started = [each.json["templateID"] for each in e2b.server.received("POST /v2") if each.status == 201]
    assert started == ["for-a", "for-b"]
    assert outcome.of_kind(events.BackendKnown)[-1].facts.first_use
    assert "add c=TEMPLATE" in failure(driver.prepare, Image("c"))


def test_a_cold_start_asks_for_the_image_at_the_suites_size(e2b):
    driver = e2b.driver({"cpus": 1.5, "memory_mb": 1024}, template="", cold_start="true", images="a=team/a:1")
    for image, reference in [("a", "team/a:1"), ("python:3.12", "python:3.12")]:
        driver.prepare(Image(image))
        driver.create(ONE)
        sent = e2b.server.received("POST /sandboxes-cold")[-1].json
        assert (sent["image"], sent["cpuCount"], sent["memoryMB"]) == (reference, 2, 1024)
    assert (driver.describe().cpus, driver.describe().memory_mb) == (2, 1024)
    assert "add standard=REFERENCE" in failure(driver.prepare, Image("standard"))


def test_a_server_without_cold_starts_says_so_before_any_trial(e2b):
    e2b.faults.missing = "POST /sandboxes-cold"
    driver = e2b.driver(template="", cold_start="true")
    assert "no POST /sandboxes-cold" in failure(driver.prepare, Image("python:3.12"))


@pytest.mark.parametrize("ignore_filters", [False, True])
def test_a_new_driver_clears_up_after_a_dead_run_and_spares_everyone_else(e2b, ignore_filters):
    e2b.faults.ignore_filters, e2b.sandboxes.page_size = ignore_filters, 1
    other = e2b.prepared({"prefix": "envtax-other-"})
    other.create("envtax-other-one")
    spared = (set(e2b.sandboxes.live), {other.snapshot("envtax-other-one")})
    dead = e2b.started()
    dead.snapshot(ONE)
    dead.fork(ONE, f"{ONE}-child")
    dead.create(TWO)
    dead.pause(TWO)
    assert dead.leftovers() == [ONE, f"{ONE}-child", TWO]

    heir = e2b.driver()
    assert heir.leftovers() == [ONE, TWO]
    for name in (ONE, TWO, f"{PREFIX}never"):
        heir.destroy(name)
    assert (set(e2b.sandboxes.live), set(e2b.sandboxes.snapshots)) == spared


def test_a_snapshot_that_outlived_its_sandbox_goes_at_the_next_run(e2b):
    e2b.started().snapshot(ONE)
    e2b.sandboxes.live.clear()
    e2b.prepared()
    assert not e2b.sandboxes.snapshots


def test_the_key_goes_to_the_api_alone_and_nothing_comes_from_the_environment(e2b, monkeypatch, tmp_path):
    with E2bServer() as bystander:
        (tmp_path / "netrc").write_text("default login operator password operators-password")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setenv("E2B_API_KEY", e2b.server.key)
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY", "E2B_API_URL", "E2B_SANDBOX_URL"):
            monkeypatch.setenv(name, bystander.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert "none was given" in failure(e2b.driver(api_key="").check)
        assert not {"x-api-key", "authorization"} & set(e2b.server.requests[-1].headers)
        e2b.started().exec(ONE, "true")
        assert e2b.server.key not in str(e2b.server.requests[-1].headers)
        assert not bystander.connections


def test_a_burst_waits_for_no_connection_and_opens_none(e2b):
    driver = e2b.prepared({"concurrency": 40})
    driver.settle()
    wait_until(lambda: len(e2b.server.connections) == 40, "the warm connections")
    e2b.faults.hang = True
    e2b.server.requests.clear()
    for number in range(40):
        e2b.threads.submit(driver.create, f"{PREFIX}{number}")
    wait_until(lambda: len(e2b.server.requests) == 40, "every request to be in flight at once")
    assert len(e2b.server.connections) == 40


def test_an_idle_connection_that_the_server_closed_costs_no_trial(e2b):
    driver = e2b.started()
    e2b.server.drop_connections()
    assert driver.exec(ONE, "true").exit_code == 0


def test_a_cold_start_asks_for_a_network_in_that_routes_own_spelling(e2b):
    driver = e2b.driver(template="", cold_start="true")
    driver.prepare(Image("python:3.12"))
    driver.set_network(True)
    driver.create(ONE)
    sent = e2b.server.received("POST /sandboxes-cold")[-1].json
    assert (sent.get("allowInternetAccess"), sent.get("allow_internet_access")) == (True, None)
