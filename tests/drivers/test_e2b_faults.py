"""The e2b driver against a server that fails, hangs or says too much."""

import json
import socket
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.e2b_driving import ONE, TWO, failure
from tests.support.e2b_envd import envelope, output_event
from tests.support.probing import probe
from tests.support.servers import wait_until
from workers.drivers.contract import OUTPUT_LIMIT, DriverError, ExecResult
from workers.drivers.e2b import api as e2b_api
from workers.drivers.e2b.client import REPLY_LIMIT
from workers.drivers.e2b.envd import read_result

START, END, CLOSE = {"event": {"start": {"pid": 1}}}, {"event": {"end": {"exited": True}}}, {}


def stream(*messages):
    return b"".join(map(envelope, messages))


def test_a_wrong_key_is_named_and_not_repeated(e2b):
    message = failure(e2b.driver(api_key="the-wrong-key").check)
    assert message == "the server rejected the API key (HTTP 401): invalid API key [key]"


def test_a_closed_port_is_named(e2b):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        driver = e2b.driver(api_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
        assert failure(driver.check) == "the server refused the connection: nothing listens on that port"


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_server_that_hangs_or_drips_is_given_up(e2b, monkeypatch, fault):
    monkeypatch.setattr(e2b_api, "QUESTION_SECONDS", 0.3)
    setattr(e2b.faults, fault, True)
    assert failure(e2b.driver().check) == "the server hangs: it gave no complete answer within 0.3 s"


def test_some_other_web_server_is_named(e2b):
    assert "no E2B API at api_url" in failure(e2b.driver(api_url=f"{e2b.server.url}/wrong").check)
    e2b.faults.canned = {"GET": (200, b"<html>Welcome</html>")}
    assert "does not match the E2B API" in failure(e2b.driver().check)


@pytest.mark.parametrize(
    ("options", "faults", "cause"),
    [
        ({"template": "other"}, {}, "the server has no such template (HTTP 400): template other not found"),
        ({}, {"rate_limit": "POST /process"}, "is limiting the rate of requests"),
        ({}, {"error_frame": True}, "the command's stream ended in an error: envd died"),
        ({}, {"hang": "POST /process"}, "no answer within the deadline"),
    ],
)
def test_a_failed_start_has_a_cause_and_no_timing(e2b, options, faults, cause):
    vars(e2b.faults).update(faults)
    deadline = 0.5 if "hang" in faults else 60
    outcome = probe(e2b.driver(**options), {"warm": {"rounds": 1, "deadline_seconds": deadline}}, warm_up=1)
    [startup] = outcome.samples("startup")
    assert cause in startup.error
    assert all(sample.duration_ms is None for sample in outcome.samples())


def test_a_429_is_not_retried(e2b):
    driver = e2b.prepared()
    e2b.faults.rate_limit = True
    e2b.server.requests.clear()
    assert "limiting the rate of requests or the number of sandboxes (HTTP 429)" in failure(
        driver.create, ONE
    )
    assert len(e2b.server.requests) == 1


def test_an_error_inside_a_forks_201_is_a_failure(e2b):
    e2b.faults.fork_error = True
    assert (
        failure(e2b.started().fork, ONE, TWO)
        == "the forked sandbox did not start: no memory left on the node"
    )


def test_a_pause_that_did_not_pause_gives_no_resume_time(e2b):
    e2b.faults.canned = {"POST .*/pause": (204, b"")}
    driver = e2b.started()
    driver.pause(ONE)
    assert "already running" in failure(driver.resume, ONE)


def test_a_command_in_a_paused_sandbox_says_so(e2b):
    driver = e2b.started()
    driver.pause(ONE)
    assert "paused or has expired (HTTP 410)" in failure(driver.exec, ONE, "true")


@pytest.mark.parametrize("call", ["create", "snapshot", "fork"])
def test_what_a_lost_reply_made_is_still_destroyed(e2b, call):
    driver = e2b.prepared() if call == "create" else e2b.started()
    e2b.faults.lose_reply = "POST"
    assert "closed the connection" in failure(getattr(driver, call), ONE, *[TWO] * (call == "fork"))
    assert len(e2b.sandboxes.live) + len(e2b.sandboxes.snapshots) == (1 if call == "create" else 2)
    driver.destroy(ONE)
    assert (e2b.sandboxes.live, e2b.sandboxes.snapshots) == ({}, {})


@pytest.mark.parametrize(
    ("faults", "call"),
    [
        ({"hang": "POST"}, ("create", TWO)),
        ({"hang": "POST"}, ("exec", ONE, "true")),
        ({"drip": "POST"}, ("pause", ONE)),
        ({"flood": True}, ("exec", ONE, "true")),
    ],
)
def test_destroy_ends_a_blocked_call(e2b, faults, call):
    driver = e2b.started()
    vars(e2b.faults).update(faults)
    e2b.server.requests.clear()
    method, name, *rest = call
    blocked = e2b.threads.submit(failure, getattr(driver, method), name, *rest)
    wait_until(lambda: e2b.server.requests, "the call to arrive")
    driver.destroy(name)
    assert "envtax stopped waiting" in blocked.result(timeout=60)


def test_destroy_leaves_other_sandboxes_calls_alone(e2b):
    driver = e2b.started()
    [sandbox] = e2b.sandboxes.live.values()
    driver.create(TWO)
    running = e2b.threads.submit(driver.exec, ONE, "until [ -e go ]; do sleep 0.05; done; echo done")
    wait_until(lambda: sandbox.processes, "the command to start")
    driver.destroy(TWO)
    (sandbox.folder / "go").touch()
    assert running.result(timeout=60) == ExecResult(0, b"done\n")


@pytest.mark.parametrize("padding", [0, 150, 5000])
@pytest.mark.parametrize("as_json", [False, True])
def test_a_servers_words_are_cut_short_and_hold_no_part_of_the_key(e2b, padding, as_json):
    driver = e2b.started()
    words = f"{'x' * padding}{e2b.server.key}\n\x1b[31m{'y' * 5000}"
    e2b.faults.canned = {"POST": (500, (json.dumps({"message": words}) if as_json else words).encode())}
    for message in (failure(driver.create, TWO), failure(driver.exec, ONE, "true")):
        assert "failed (HTTP 500): " in message
        assert e2b.server.key[:6] not in message
        assert len(message) < 250
        assert message.isprintable()


def test_the_key_is_not_kept_in_a_commands_output(e2b):
    assert e2b.started().exec(ONE, f"echo {e2b.server.key}").output == b"[key]\n"


def test_the_key_is_hidden_across_frames_and_at_the_cut():
    pieces = [b"the-sec", b"ret-key", b"." * (OUTPUT_LIMIT - 10)]
    result = read_result([stream(*map(output_event, pieces), END, CLOSE)], "the-secret-key")
    assert result.output.rstrip(b".") == b"[key]"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b" " * (REPLY_LIMIT + 1), "larger than 4 MiB"),
        (b'{"sandboxID": "../templates/base"}', "does not match the E2B API"),
        (b'{"sandboxID": "a", "domain": "a.example/path#"}', "does not match the E2B API"),
        (b'{"sandboxID": "a", "envdAccessToken": "a\\r\\nb: c"}', "does not match the E2B API"),
        (b"[" * 100_000, "does not match the E2B API"),
    ],
    ids=["huge", "id", "domain", "token", "deep"],
)
def test_an_unfit_reply_is_refused(e2b, reply, cause):
    driver = e2b.prepared()
    e2b.faults.canned = {"POST": (201, reply)}
    assert cause in failure(driver.create, ONE)


def test_a_list_without_end_is_given_up(e2b):
    e2b.faults.canned = {"GET": (200, b"[]", {"x-next-token": "again"})}
    assert "more than 100 pages" in failure(e2b.driver().leftovers)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (stream(START, CLOSE), "without an exit status"),
        (stream(START, END, {"error": {"code": "unavailable"}}), "ended in an error: unavailable"),
        (stream(START, END)[:-1], "middle of a frame"),
        (b"\0\xff\xff\xff\xff", "frame larger than"),
        (b"<html>Welcome</html>", "not an uncompressed Connect stream"),
    ],
)
def test_a_broken_stream_is_no_success(data, cause):
    assert cause in failure(read_result, [data], "")


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.binary(max_size=40), max_size=5), st.integers(1, 60), st.binary(max_size=40))
def test_a_stream_reads_the_same_however_it_is_cut_and_junk_never_crashes(pieces, size, junk):
    data = stream(START, *map(output_event, pieces), END, CLOSE)
    chunks = [data[at : at + size] for at in range(0, len(data), size)]
    assert read_result(chunks, "") == ExecResult(0, b"".join(pieces))
    with suppress(DriverError):
        read_result([b"\0\0\0\0" + bytes([len(junk)]) + junk], "")
