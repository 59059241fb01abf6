"""Only a run's backends can read the images."""

import os
import socket
import stat
from contextlib import closing
from http.client import HTTPConnection
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from tests.support.sandboxes import add_small_image, output, start
from workers.images.store import UNLIMITED, Store
from workers.probes.backend.bench import BackendSpec, Bench
from workers.probes.timing.halt import Halt

NOBODY = 65534


def status(address, path, method="GET", user=None):
    """`user` owns the connection."""
    host, port = address.partition("/")[0].split(":")
    us = os.geteuid()
    os.seteuid(user or us)
    try:
        channel = socket.socket()
    finally:
        os.seteuid(us)
    with closing(HTTPConnection(host)) as connection:
        connection.sock = channel
        channel.connect((host, int(port)))
        connection.request(method, path)
        return connection.getresponse().status


def secret_of(address):
    return address.partition("/")[2]


def test_every_route_on_every_address_requires_that_address_s_secret(own_store, empty_library):
    image = add_small_image(empty_library)
    routes = ["manifests/latest", f"manifests/{image.digest}", f"blobs/{image.layers[0].digest}"]
    addresses = own_store.address, own_store.listen("localhost:0")
    with Store(empty_library.folder) as another_run:
        expired = secret_of(another_run.address)
    for address, other in (addresses, addresses[::-1]):
        for route in [*routes, "tags/list"]:
            for guess in ("", f"{expired}/", f"{secret_of(other)}/", f"{secret_of(address)[:-1]}/", "%C3/"):
                for method in ("GET", "HEAD"):
                    assert status(address, f"/v2/{guess}{image.name}/{route}", method) == 403
        assert status(address, "/v2/_catalog") == 403
    assert own_store.bytes_served() == 0
    for address in addresses:
        assert {status(address, f"/v2/{secret_of(address)}/{image.name}/{each}") for each in routes} == {200}


def test_a_plug_in_can_still_make_a_url_of_the_store_s_address(own_store, empty_library):
    [layer] = add_small_image(empty_library).layers
    url = f"http://{own_store.address}/v2/any/blobs/{layer.digest}"
    with build_opener(ProxyHandler({})).open(url) as blob:
        assert len(blob.read()) == layer.size


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_a_reference_seen_on_a_command_line_is_of_no_use_to_another_user(own_store, empty_library):
    image = add_small_image(empty_library)
    for address, expected in ((own_store.address, 403), (own_store.listen("localhost:0"), 200)):
        path = f"/v2/{secret_of(address)}/{image.name}/manifests/latest"
        assert status(address, path, user=NOBODY) == expected


def test_no_helper_has_the_store_on_its_command_line_and_no_sandbox_sees_it(
    prepared, empty_library, own_store
):
    driver = prepared("weenv-style", add_small_image(empty_library), own_store)
    seen = output(driver, start(driver), "cat /proc/1/environ /proc/1/cmdline")
    seen += " ".join(word for each in psutil.Process().children(recursive=True) for word in each.cmdline())
    assert "workers.images.lazy_server" in seen
    assert own_store.address not in seen
    assert own_store.address.encode().hex() not in seen


def test_images_are_private_in_a_data_folder_that_anyone_can_read(empty_library, make_site):
    image, site = add_small_image(empty_library), make_site(library=empty_library.folder, store="")
    site.folder.mkdir()
    for folder in (site.folder, site.library):
        folder.chmod(0o755)
    with Bench(UNLIMITED, lambda event: None, Halt()) as bench:
        bench.set_up([BackendSpec("eager", "eager", {}, site)], [image.name])
        assert {stat.S_IMODE(folder.stat().st_mode) for folder in (site.folder, site.library)} == {0o700}
