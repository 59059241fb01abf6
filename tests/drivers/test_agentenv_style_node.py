"""Unusual images, unfit hosts, and what a killed run leaves."""

import os
import platform
import signal
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.sandboxes import output
from tests.support.servers import wait_until
from workers.drivers.contract import DriverError, Options, Unavailable, Unsupported
from workers.drivers.reference.agentenv_style import AgentenvStyleDriver
from workers.drivers.reference.microvm.guest import find_busybox
from workers.drivers.reference.microvm.kernel import FETCH_COMMAND
from workers.drivers.reference.microvm.node import MOST_LAYERS
from workers.images.layer_tar import DEFAULT_PATH, Contents, new_entry, write_layer

HOLDER = """
import sys, time
from pathlib import Path
from workers.drivers.reference.agentenv_style import AgentenvStyleDriver
from workers.drivers.contract import Options, Site
from workers.drivers.reference.microvm import node
from workers.images.library import Library

node.kvm_works = lambda *_: False  # where KVM is broken, its trial takes seconds
site = Site(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
driver = AgentenvStyleDriver(Options(), site)
driver.prepare(Library(site.library).get("small"))
driver.create(site.prefix + "a")
driver.snapshot(site.prefix + "a")
try:
    print("ready", flush=True)
    time.sleep(600)
except KeyboardInterrupt:
    print(driver.exec(site.prefix + "a", "echo alive").output.decode(), end="", flush=True)
driver.exec(site.prefix + "a", "while :; do :; done")
"""


@pytest.fixture
def driver(make_site, empty_library, own_store):
    site = make_site(library=empty_library.folder, store=own_store.address, memory_mb=256)
    with closing(AgentenvStyleDriver(Options(), site)) as made:
        yield made


def add_image(library, layers=1, shell=True, **config):
    def write(scratch):
        tars = [scratch / f"{number}.tar" for number in range(layers)]
        for number, tar in enumerate(tars):
            with write_layer(tar) as layer:
                layer.add(new_entry("my work", tarfile.DIRTYPE, 0o755))
                layer.add_bytes("my work/top", f"{number}\n".encode())
                layer.add_bytes(f"my work/from-{number}", b"")
                if number > 1:
                    layer.add_bytes(f"my work/.wh.from-{number - 1}", b"")
                if shell and number == 0:
                    layer.add_host_file("bin/sh", find_busybox())
        return Contents(tars, **config)

    return library.add("small", write)


def test_the_most_layers_stack_in_order_with_whiteouts_env_and_workdir(driver, empty_library):
    odd = "it's $HOME\n`two` lines"
    driver.prepare(
        add_image(empty_library, MOST_LAYERS, env=(DEFAULT_PATH, f"ODD={odd}"), workdir="/my work")
    )
    driver.create(name := driver.site.prefix + "a")
    said = output(driver, name, 'read top <top; echo $top *; pwd; echo "$ODD"')
    assert said == f"{MOST_LAYERS - 1} from-0 from-{MOST_LAYERS - 1} top\n/my work\n{odd}"


def test_too_many_layers_are_not_supported(driver, standard_image):
    with pytest.raises(Unsupported, match="1 to 127 layers, not 129"):
        driver.prepare(type(standard_image)("deep", layers=standard_image.layers * 43))


def test_an_image_with_no_shell_fails_to_prepare_and_leaves_no_template(driver, empty_library):
    with pytest.raises(DriverError, match="/bin/sh does not run"):
        driver.prepare(add_image(empty_library, shell=False))
    assert list((driver.site.folder / "templates").iterdir()) == []
    assert driver.leftovers() == []


def test_check_names_the_command_that_fetches_the_kernel(driver, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(Unavailable, match="guest kernel") as refusal:
        driver.check()
    assert FETCH_COMMAND in refusal.value.remedy


def test_check_explains_another_architecture(driver, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    with pytest.raises(Unavailable, match="x86-64"):
        driver.check()


def start_holder(site):
    arguments = [site.folder, site.library, site.prefix, site.store]
    return subprocess.Popen(
        [sys.executable, "-c", HOLDER, *arguments],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def kill_and_see_its_children_end(holder):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    children = psutil.Process(holder.pid).children(recursive=True)
    holder.kill()
    assert children
    wait_until(lambda: all(map(ended, children)), "its children to end")


def test_ctrl_c_spares_a_guest_and_kill_9_does_not(driver, empty_library):
    add_image(empty_library)
    with start_holder(driver.site) as holder:
        try:
            assert holder.stdout.readline() == b"ready\n"
            os.killpg(holder.pid, signal.SIGINT)
            assert holder.stdout.readline() == b"alive\n"
        finally:
            kill_and_see_its_children_end(holder)
    assert driver.leftovers() == []
    assert sorted(path.name for path in driver.site.folder.rglob("*") if path.is_file()) == [
        "devices",
        "memory",
    ]
    assert str(driver.site.folder) not in Path("/proc/mounts").read_text()


def test_a_template_cut_short_by_kill_9_goes_at_the_next_close(driver, empty_library):
    add_image(empty_library)
    with start_holder(driver.site) as holder:
        try:
            wait_until(driver.leftovers, "the guest's process")
        finally:
            kill_and_see_its_children_end(holder)
    templates = driver.site.folder / "templates"
    assert list(templates.iterdir())
    driver.close()
    assert list(templates.iterdir()) == []
