"""A user's image looks the same from inside every local backend."""

from contextlib import closing

import pytest

from tests.support.archives import add_layers, busybox_layer, file, folder, hard_link, symlink, tar
from workers.drivers.registry import driver_class, parse_options

LOWER = tar(
    file("data/deleted"),
    file("data/deleted-folder/inner"),
    file("data/opaque/old"),
    file("data/opaque/sub/old"),
    file("data/becomes-file/inner"),
    file("data/below", b"from below\n"),
    folder("owned", 0o750, uid=1234, gid=5678),
    symlink("short", "data"),
    folder("run"),
    file("run/deleted"),
    symlink("var/run", "/run"),
    symlink("var/up", "../../.."),
)
UPPER = tar(
    file("data/.wh.deleted", b""),
    file("data/.wh.deleted-folder", b""),
    folder("data/opaque"),
    file("data/opaque/.wh..wh..opq", b""),
    file("data/opaque/sub/new"),
    file("data/becomes-file"),
    hard_link("data/across", "data/below"),
    file("short/first"),
    hard_link("data/second", "data/first"),
    file("owned/file", mode=0o640, uid=42, gid=43),
)
# As Nix writes a layer: absolute names, read-only folders, and links into its store.
NIX = tar(
    *(folder(name, 0o555) for name in ("/nix", "/nix/store", "/nix/store/abc-tools")),
    file("/nix/store/abc-tools/hello", b"#!/bin/sh\necho hello\n", mode=0o555),
    hard_link("/nix/store/abc-tools/again", "/nix/store/abc-tools/hello"),
    symlink("./tools", "/nix/store/abc-tools"),
)
THROUGH_LINKS = tar(
    file("var/run/.wh.deleted", b""),
    file("/var/run/pid"),
    file("var/up/run/climbed"),
    file("../run/clamped"),
    hard_link("var/run/same", "/var/run/pid"),
)
EXPECTED = {
    "/tools/hello; stat -c '%a %h' /tools/again; stat -c %a /nix/store": "hello\n555 2\n555",
    "echo /run/*": "/run/clamped /run/climbed /run/pid /run/same",
    "[ -L /var/run ] && [ /var/run/same -ef /run/pid ] && echo linked": "linked",
    "echo /data/*": "/data/across /data/becomes-file /data/below /data/first /data/opaque /data/second",
    "ls -A /data/opaque; ls -A /data/opaque/sub": "sub\nnew",
    "stat -c %F /data/becomes-file": "regular file",
    "cat /data/across": "from below",
    "[ /data/across -ef /data/below ] && [ /data/first -ef /data/second ] && echo linked": "linked",
    "stat -c '%u:%g %a' /owned /owned/file": "1234:5678 750\n42:43 640",
    'echo "$GREETING"': 'it\'s $HOME = "here"',
    "pwd; echo written > new; cat new": "/srv/my app\nwritten",
}


@pytest.mark.parametrize("name", ["docker", "eager", "dsec-style", "weenv-style", "agentenv-style"])
def test_deletions_links_owners_and_settings_come_through(name, empty_library, own_store, make_site, request):
    settings = {"Env": ['GREETING=it\'s $HOME = "here"'], "WorkingDir": "/srv/my app"}
    image = add_layers(empty_library, busybox_layer(), LOWER, UPPER, NIX, THROUGH_LINKS, **settings)
    options = parse_options(
        name, {"host": request.getfixturevalue("docker_host")} if name == "docker" else {}
    )
    site = make_site(name, library=empty_library.folder, store=own_store.address)
    with closing(driver_class(name)(options, site)) as driver:
        driver.prepare(image)
        sandbox = f"{site.prefix}1"
        driver.create(sandbox)
        seen = {command: driver.exec(sandbox, command).output.decode().strip() for command in EXPECTED}
        driver.destroy(sandbox)
    assert seen == EXPECTED
