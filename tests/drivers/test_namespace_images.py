"""Users' images, and changed ones, on the namespace backends."""

import io
import os
import subprocess
import sys

import pytest

from tests.support.sandboxes import add_small_image, output, skip_unless_available, start
from workers.drivers.contract import DriverError, Image, Unsupported
from workers.host.requirements import require_fuse
from workers.images.layer_tar import new_entry
from workers.images.library import UPDATE_FILE

each_backend = pytest.mark.parametrize("backend", ["eager", "dsec-style", "weenv-style"])


def owned_files(layer):
    for name in ("app/kept", "app/deleted", "app/hidden/old"):
        layer.add_bytes(name, b"lower")
    private = new_entry("app/private", mode=0o000)
    private.uid, private.gid, private.size = 1234, 99, 3
    layer.add(private, io.BytesIO(b"key"))
    layer.add(new_entry("app/twin", b"1", 0o000, "app/private"))


def deletions(layer):
    layer.add_bytes("app/.wh.deleted", b"")
    layer.add_bytes("app/hidden/.wh.old", b"")
    layer.add_bytes("app/hidden/new", b"")


@each_backend
def test_layers_stack_with_their_deletions_owners_env_and_workdir(
    backend, prepared, empty_library, own_store
):
    image = add_small_image(empty_library, owned_files, deletions, env=["GREETING=a b=c"], workdir="/app")
    driver = prepared(backend, image, own_store)
    name = start(driver)
    assert (
        output(driver, name, "echo $GREETING $PWD * hidden/*")
        == "a b=c /app hidden kept private twin hidden/new"
    )
    owner = "1234:99" if os.geteuid() == 0 else "0:0"
    assert output(driver, name, "stat -c '%u:%g %a %h' private; cat twin") == f"{owner} 0 2\nkey"
    assert output(driver, name, "stat -c %a /tmp; cat /proc/self/comm /dev/null") == "1777\ncat"
    assert output(driver, name, "rm -r hidden && mkdir hidden && ls hidden") == ""


@each_backend
def test_many_layers_work_even_if_empty_or_repeated(backend, prepared, empty_library, own_store):
    def numbered(number):
        return lambda layer: [layer.add_bytes(name, b"%d" % number) for name in ("top", f"each/{number}")]

    image = add_small_image(empty_library, *map(numbered, range(40)), lambda layer: None, numbered(3))
    driver = prepared(backend, image, own_store)
    assert output(driver, start(driver), "set -- each/*; echo $#; cat top") == "40\n3"


def test_links_where_proc_and_dev_belong_are_covered(prepared, empty_library, own_store):
    image = add_small_image(
        empty_library, lambda layer: [layer.add_symlink(name, "/bin") for name in ("proc", "dev")]
    )
    driver = prepared("eager", image, own_store)
    assert output(driver, start(driver), "ls /proc/1/comm /dev/null /bin/sh").count("\n") == 2


def test_an_image_without_a_shell_fails_with_the_cause(prepared, empty_library, own_store):
    image = add_small_image(empty_library, lambda layer: layer.add_bytes("bin/.wh.sh", b""))
    driver = prepared("eager", image, own_store)
    with pytest.raises(DriverError, match="could not run the image's /bin/sh: No such file"):
        start(driver)
    assert driver.leftovers() == []
    with pytest.raises(Unsupported, match="1 to 256 layers"):
        driver.prepare(Image("remote-template"))


@each_backend
def test_an_update_moves_the_changed_layer_or_for_eager_everything(
    backend, prepared, empty_library, own_store
):
    image = add_small_image(empty_library, owned_files, deletions)
    driver = prepared(backend, image, own_store)
    driver.destroy(start(driver))
    blobs_before = set(empty_library.blobs.folder.rglob("*"))
    changed = empty_library.with_changed_top_layer(image, "token")

    published, before = driver.publish(changed), own_store.bytes_served()
    driver.prepare(changed)
    assert own_store.bytes_served() == before
    name = start(driver)
    fetched = own_store.bytes_served() - before
    assert output(driver, name, f"cat {UPDATE_FILE} app/kept; test ! -e app/deleted") == "tokenlower"
    if backend == "eager":
        assert fetched == published > image.layers[0].size / 2
    else:
        assert 0 < fetched <= published < image.layers[0].size / 10

    driver.destroy(name)
    driver.prepare(image)
    driver.forget(changed)
    empty_library.discard(changed)
    assert output(driver, start(driver), f"test ! -e {UPDATE_FILE}") == ""
    assert set(empty_library.blobs.folder.rglob("*")) == blobs_before


@each_backend
def test_dropping_the_cache_makes_the_next_start_fetch_again(backend, prepared, empty_library, own_store):
    driver = prepared(backend, add_small_image(empty_library), own_store)
    fetched = []
    for cold in (False, False, True):
        before = own_store.bytes_served()
        if cold:
            driver.drop_cache()
        driver.destroy(start(driver))
        fetched.append(own_store.bytes_served() - before)
    assert [count > 0 for count in fetched] == [True, False, True]


ORDINARY_USER = """
import sys
from pathlib import Path
from workers.drivers.contract import Options, Site, Unavailable
from workers.drivers.registry import driver_class
from workers.images.library import Library

backend, folder, library, prefix, store, image = sys.argv[1:]
driver = driver_class(backend)(Options(), Site(Path(folder), Path(library), prefix, store))
try:
    driver.check()
except Unavailable as problem:
    sys.exit(f"{problem.reason}; {problem.remedy}")
driver.prepare(Library(Path(library)).get(image))
driver.create(prefix + "a")
print(driver.exec(prefix + "a", "id -u; cat app/private; echo '' app/*").output.decode(), end="")
assert driver.exec(prefix + "a", "mkdir -p /shut/in && /bin/busybox chmod 0 /shut").exit_code == 0
driver.destroy(prefix + "a")
assert driver.leftovers() == []
driver.drop_cache()
driver.close()
"""


@pytest.mark.parametrize(
    ("backend", "said"),
    [
        ("eager", "0\nkey app/hidden app/kept app/private app/twin\n"),
        ("weenv-style", "0\nkey app/hidden app/kept app/private app/twin\n"),
        ("dsec-style", "only root can mount EROFS; run envtax as root: sudo scripts/run\n"),
    ],
    ids=["eager", "weenv-style", "dsec-style"],
)
def test_as_an_ordinary_user(backend, said, make_site, empty_library, own_store):
    """A user namespace makes us user 1000 with no capability, who can still open what we can."""
    skip_unless_available(require_fuse)
    site, image = make_site(), add_small_image(empty_library, owned_files, deletions)
    arguments = [backend, site.folder, empty_library.folder, site.prefix, own_store.address, image.name]
    command = [
        "unshare",
        "--map-user=1000",
        "--map-group=1000",
        sys.executable,
        "-c",
        ORDINARY_USER,
        *arguments,
    ]
    assert subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout == said
