"""A kubeconfig's credential plug-in, against a server that only notes who asks."""

import json
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.probing import site_in
from tests.support.servers import wait_until
from workers.drivers.contract import DriverError, Unavailable
from workers.drivers.kubernetes.api import Api
from workers.drivers.kubernetes.credentials import Credentials
from workers.drivers.kubernetes.driver import KubernetesDriver
from workers.drivers.registry import parse_options

VERSION = "client.authentication.k8s.io/v1"


class PlugIn:
    """It prints the file `answer`, or fails if there is none."""

    def __init__(self, folder, server):
        self._answer, self._runs = folder / "answer", folder / "runs"
        script = f"echo >>{self._runs}; cat {self._answer} 2>/dev/null || ! echo please log in >&2"
        parts = {
            "cluster": {"server": server},
            "user": {"exec": {"apiVersion": VERSION, "command": "sh", "args": ["-c", script]}},
            "context": {"cluster": "it", "user": "it"},
        }
        listed = {f"{kind}s": [{"name": "it", kind: part}] for kind, part in parts.items()}
        (folder / "kubeconfig").write_text(json.dumps(listed | {"current-context": "it"}))
        self.options = parse_options("kubernetes", {"image": "a", "kubeconfig": str(folder / "kubeconfig")})

    def give(self, seconds=3600, **status):
        status["expirationTimestamp"] = f"{datetime.now(UTC) + timedelta(seconds=seconds):%FT%TZ}"
        draft = self._answer.with_suffix(".new")
        draft.write_text(json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}))
        draft.replace(self._answer)

    def fail(self):
        self._answer.unlink()

    @property
    def runs(self):
        return len(self._runs.read_text())


@pytest.fixture
def asked():
    return []


@pytest.fixture
def plug_in(tmp_path, asked):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["authorization"])
            self.send_response(200 if self.path.startswith("/version") else 403)
            self.end_headers()
            self.wfile.write(b'{"gitVersion": "v1"}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield PlugIn(tmp_path, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def fault_of(api):
    try:
        api.version()
    except DriverError as error:
        return str(error)
    return ""


def test_no_request_runs_the_plug_in(plug_in, asked):
    plug_in.give(token="first", seconds=290)  # the client renews in each request of the last five minutes
    with closing(Api(plug_in.options, 1)) as api:
        for _ in range(3):
            api.version()
    assert (plug_in.runs, asked) == (1, ["Bearer first"] * 3)


def test_a_token_is_renewed_unasked_and_a_failure_to_renew_it_is_named(plug_in, asked):
    plug_in.give(token="first", seconds=0)
    with closing(Api(plug_in.options, 1)) as api:
        plug_in.fail()
        runs = plug_in.runs
        wait_until(lambda: plug_in.runs > runs, "a renewal", seconds=60)
        assert "please log in" in wait_until(lambda: fault_of(api), "the failure")
        plug_in.give(token="second")
        wait_until(lambda: not fault_of(api), "the new token")
    assert asked[-1] == "Bearer second"


def test_a_plug_in_may_give_a_certificate(plug_in):
    plug_in.give(clientCertificateData="certificate", clientKeyData="key")
    with closing(Credentials(plug_in.options.kubeconfig, "")) as credentials:
        files = (credentials.settings.cert_file, credentials.settings.key_file)
        assert [Path(file).read_text() for file in files] == ["certificate", "key"]


@pytest.mark.parametrize(
    ("status", "cause"),
    [(None, "please log in"), ({}, "neither a token nor"), ({"clientCertificateData": "a"}, "neither")],
)
def test_a_plug_in_that_fails_is_named_and_nothing_is_sent(plug_in, asked, tmp_path, status, cause):
    if status is not None:
        plug_in.give(**status)
    with pytest.raises(Unavailable, match=f"credential plug-in `sh` failed: .*{cause}"):
        KubernetesDriver(plug_in.options, site_in(tmp_path)).check()
    assert asked == []


def test_renewing_stops_when_the_server_refuses_the_backend(plug_in, tmp_path):
    plug_in.give(token="first")
    before = set(threading.enumerate())
    with pytest.raises(Unavailable, match="HTTP 403"):
        KubernetesDriver(plug_in.options, site_in(tmp_path)).check()
    wait_until(lambda: set(threading.enumerate()) <= before, "its threads to end")
