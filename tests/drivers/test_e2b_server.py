"""Holds the test server, and what the driver sends it, to sources that we did not write."""

import os
import re
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

from tests.support.e2b_driving import ONE, TWO, failure
from tests.support.e2b_server import EXEC
from workers.drivers.contract import Image

SPECIFICATION = Path(__file__).parents[3] / "shared/data/agentenv/openapi.yml"


def test_the_official_sdk_can_drive_it(e2b, monkeypatch):
    for name in list(os.environ):
        if name.startswith("E2B_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    from e2b import CommandExitException, Sandbox

    server = e2b.server
    here = {
        "api_url": server.url,
        "sandbox_url": server.url,
        "api_key": server.key,
        "domain": "sandboxes.invalid",
    }
    here |= {"retries": 0, "http_version": "1.1"}
    sandbox = Sandbox.create(server.template, timeout=60, **here)
    assert sandbox.commands.run("echo kept > file; echo $((6 * 7))").stdout == "42\n"
    theirs = server.received(f"POST {EXEC}")[-1]
    with pytest.raises(CommandExitException) as caught:
        sandbox.commands.run("echo wrong >&2; exit 3")
    assert (caught.value.exit_code, caught.value.stderr[-6:]) == (3, "wrong\n")
    sandbox.pause(**here)
    assert server.sandboxes.live[sandbox.sandbox_id].state == "paused"
    resumed = Sandbox.connect(sandbox.sandbox_id, **here)
    assert resumed.commands.run("cat file").stdout == "kept\n"
    assert resumed.kill(**here)
    assert not server.sandboxes.live

    e2b.started().exec(ONE, "true")
    ours = server.requests[-1]
    for header in ("content-type", "connect-protocol-version", "e2b-sandbox-port", "keepalive-ping-interval"):
        assert ours.headers[header] == theirs.headers[header]


@pytest.mark.skipif(not SPECIFICATION.exists(), reason="AgentENV's OpenAPI file is not here")
@pytest.mark.parametrize("e2b_server", ["AgentENV"], indirect=True)
def test_requests_and_replies_fit_agentenvs_openapi_file(e2b):
    specification = yaml.safe_load(SPECIFICATION.read_text())
    e2b.sandboxes.domain = "boxes.test"
    driver = e2b.started(sandbox_url=e2b.server.url)
    cold = e2b.driver(template="", cold_start="true")
    cold.prepare(Image("python:3.12"))
    # What went before asks for routes with requests that are wrong on purpose.
    e2b.server.requests.clear()
    use_every_route(e2b, driver, cold)

    checked = set()
    for request in e2b.server.requests:
        [path] = [
            path
            for path in specification["paths"]
            if re.fullmatch(re.sub("{.*?}", "[^/]+", path), request.path)
        ]
        operation = specification["paths"][path][request.method.lower()]
        if "requestBody" in operation:
            require_fit(request.json, operation["requestBody"], specification)
        require_fit(request.reply, operation["responses"][str(request.status)], specification)
        checked.add((request.method, path))
    assert len(checked) == 12

    with pytest.raises(jsonschema_rs.ValidationError):
        require_fit(
            {"sandboxID": "a"},
            specification["paths"]["/sandboxes"]["post"]["responses"]["201"],
            specification,
        )


def use_every_route(e2b, driver, cold):
    driver.ping()
    cold.create(f"{ONE}-cold")
    driver.restore(driver.snapshot(ONE), f"{ONE}-copy")
    driver.fork(ONE, TWO)
    driver.pause(ONE)
    driver.resume(ONE)
    failure(driver.resume, ONE)
    failure(driver.restore, "no-such-snapshot", f"{ONE}-none")
    e2b.faults.fork_error = True
    failure(driver.fork, ONE, f"{ONE}-child")
    for name in driver.leftovers():
        driver.destroy(name)
    driver.create(ONE)
    e2b.sandboxes.live.clear()
    failure(driver.pause, ONE)


def require_fit(value, described, specification):
    if "$ref" in described:
        described = specification["components"]["responses"][described["$ref"].rpartition("/")[2]]
    if "content" not in described:
        assert value is None
        return
    schema = described["content"]["application/json"]["schema"]
    components = {"schemas": specification["components"]["schemas"]}
    jsonschema_rs.Draft4Validator({"allOf": [schema], "components": components}).validate(value)
    if isinstance(value, dict):
        named = components["schemas"][schema["$ref"].rpartition("/")[2]]
        assert set(value) <= set(named["properties"])
