import json
import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import psutil
import pytest

from tests.support.archives import add_layers, file, sha256, tar
from workers.images.store import Link, Store

CONTENT = random.Random(0).randbytes(300_000)
BLOB = f"/v2/any/name/blobs/sha256:{sha256(CONTENT)}"


@pytest.fixture(autouse=True)
def blob(empty_library):
    empty_library.blobs.add_bytes(CONTENT)


def fetch(store, path, method="GET", **headers):
    host, secret = store.address.split("/")
    with closing(HTTPConnection(host)) as connection:
        connection.request(method, f"/{secret}{path}", headers=headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def test_it_serves_ranges_and_counts_exactly_their_bytes(own_store):
    total = 0
    for header, status, wanted in [
        ("", 200, CONTENT),
        ("bytes=10-19", 206, CONTENT[10:20]),
        ("bytes=299990-", 206, CONTENT[-10:]),
        ("bytes=-5", 206, CONTENT[-5:]),
        ("bytes=1-999999", 206, CONTENT[1:]),
        ("bytes=300000-", 416, b""),
    ]:
        assert fetch(own_store, BLOB, Range=header)[:2] == (status, wanted)
        total += len(wanted)
        assert own_store.bytes_served() == total
    assert fetch(own_store, BLOB, "HEAD")[2]["Content-Length"] == "300000"
    assert fetch(own_store, BLOB, Range="bytes=10-19")[2]["Content-Range"] == "bytes 10-19/300000"
    assert own_store.bytes_served() == total + 10


def test_an_image_added_while_it_runs_is_served_by_tag_and_digest(own_store, empty_library):
    image = add_layers(empty_library, tar(file("a")))
    for reference in ("latest", image.digest):
        _, body, headers = fetch(own_store, f"/v2/mine/manifests/{reference}")
        assert headers["Docker-Content-Digest"] == f"sha256:{sha256(body)}" == image.digest
        assert headers["Content-Type"] == json.loads(body)["mediaType"]


def test_it_serves_nothing_else_and_takes_nothing(own_store):
    for path in (
        "/",
        "/v2/a/blobs/../../lock",
        "/v2/../lock/manifests/latest",
        f"/v2/a/blobs/sha256:{'0' * 64}",
    ):
        assert fetch(own_store, path)[0] == 404
    assert fetch(own_store, BLOB, "DELETE")[0] == 405


def test_it_holds_hundreds_of_connections(own_store):
    host, secret = own_store.address.split("/")
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(HTTPConnection(host))) for _ in range(300)]
        for connection in connections:
            connection.request("GET", f"/{secret}{BLOB}", headers={"Range": "bytes=0-999"})
        assert {connection.getresponse().read() for connection in connections} == {CONTENT[:1000]}
    assert own_store.bytes_served() == 300_000


def test_it_is_never_faster_than_its_link(empty_library):
    with Store(empty_library.folder, Link.parse("12Mbit/s")) as store:
        started = time.monotonic()
        fetch(store, BLOB)
        assert time.monotonic() - started >= 0.2
    assert not store.alive


def test_it_is_out_of_reach_of_ctrl_c_but_dies_with_its_owner(empty_library):
    script = (
        "import pathlib, sys; from workers.images.store import Store\n"
        "with Store(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, empty_library.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        [server] = psutil.Process(owner.pid).children()
        assert os.getsid(server.pid) != os.getsid(owner.pid)
        owner.kill()
    assert not psutil.wait_procs([server], timeout=30)[1]
