"""An engine that is reached over a network is a remote backend."""

import socket
import socketserver
import threading
from contextlib import suppress

import pytest
from docker.context import ContextAPI

from tests.support.archives import add_layers, busybox_layer
from tests.support.probing import probe
from workers.drivers.docker.driver import DockerDriver
from workers.drivers.docker.options import DockerOptions


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@pytest.fixture
def tcp_host(docker_host):
    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as engine:
                engine.connect(docker_host.removeprefix("unix://"))
                threading.Thread(target=copy, args=(self.request, engine), daemon=True).start()
                copy(engine, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.mark.parametrize("over_tcp", [True, False])
def test_only_an_engine_over_tcp_gets_a_round_trip(
    over_tcp, tcp_host, docker_host, make_site, empty_library, own_store, monkeypatch
):
    monkeypatch.setenv("DOCKER_HOST", tcp_host if over_tcp else docker_host)
    image = add_layers(empty_library, busybox_layer())
    driver = DockerDriver(DockerOptions(), make_site(library=empty_library.folder, store=own_store.address))
    outcome = probe(driver, {"warm": {"rounds": 1}}, images=[image], store=own_store)
    assert not outcome.errors
    assert (outcome.facts.remote, bool(outcome.facts.round_trip_ms)) == (over_tcp, over_tcp)


def test_a_docker_context_can_make_the_built_in_backend_remote(make_site, tmp_path, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    ContextAPI.create_context("far", host="ssh://me@engine.invalid")
    driver = DockerDriver(DockerOptions(), make_site())
    assert not driver.runs_elsewhere
    monkeypatch.setenv("DOCKER_CONTEXT", "far")
    assert driver.runs_elsewhere
