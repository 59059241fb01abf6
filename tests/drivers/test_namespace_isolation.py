"""What a command in each namespace backend can and cannot reach, on the standard image."""

import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.sandboxes import output, skip_unless_available, start
from workers.drivers.contract import Site
from workers.drivers.registry import driver_class

LAZY_SHARE = 0.05
BURST = 64


@pytest.fixture(scope="module", params=["eager", "dsec-style", "dsec-style-pool", "weenv-style"])
def backend(request, library, standard_image, store, tmp_path_factory):
    kind = driver_class(request.param)
    folder, prefix = tmp_path_factory.mktemp("backend"), f"envtax-{secrets.token_hex(4)}-"
    with closing(kind(kind.options_type(), Site(folder, library.folder, prefix, store.address))) as driver:
        skip_unless_available(driver.check)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOST_SECRET", "hunter2")
            driver.prepare(standard_image)
        yield driver


@pytest.fixture
def run(backend):
    name = start(backend)
    yield lambda command: output(backend, name, command)
    backend.destroy(name)


def test_a_cold_burst_shares_one_fetch_which_is_small_unless_eager(backend, standard_image, store):
    def trial(_):
        name = start(backend)
        return name, output(backend, name, f"echo {name} >mine; read name <mine; echo $name")

    backend.drop_cache()
    before = store.bytes_served()
    with ThreadPoolExecutor(BURST) as pool:
        answers = dict(pool.map(trial, range(BURST)))
        fetched = store.bytes_served() - before
        answers |= pool.map(trial, range(BURST))  # and a warm one
        assert list(answers) == list(answers.values())
        assert backend.leftovers() == sorted(answers)
        list(pool.map(backend.destroy, answers))
    assert backend.leftovers() == []
    if backend.mechanism.system:
        assert 0 < fetched < LAZY_SHARE * standard_image.unpacked_bytes
    else:
        assert fetched == sum(layer.size for layer in standard_image.layers)


def test_python_runs_from_the_image_with_what_programs_expect(run):
    program = (
        "import multiprocessing, os, socket; multiprocessing.Lock(); os.openpty();"
        "server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname());"
        "print(6 * 7)"
    )
    assert run(f'python3 -c "{program}" >/dev/stderr') == "42"


def test_it_sees_no_process_file_name_or_variable_of_the_host(run, tmp_path):
    assert run("echo /proc/[0-9]*").split() == ["/proc/1", "/proc/2"]
    assert run(f"test ! -e {tmp_path} && test ! -e {Path(__file__).parent} && ls -A $HOME") == ""
    assert "hunter2" not in run("env; cat /proc/1/environ")
    assert run("uname -n") == "sandbox"


def test_it_inherits_no_descriptor_and_no_ignored_signal(run):
    assert run("ls /proc/self/fd").split() == ["0", "1", "2", "3"]  # the last is the listing itself
    assert int(run("grep SigIgn /proc/self/status").split()[1], 16) == 0


def test_it_has_no_network(run):
    assert [line.split(":")[0].strip() for line in run("tail -n +3 /proc/net/dev").splitlines()] == ["lo"]
    with socket.create_server(("127.0.0.1", 0)) as ours:
        connect = f"import socket; print(socket.socket().connect_ex({ours.getsockname()}))"
        assert run(f'python3 -c "{connect}"') != "0"


def test_its_writes_reach_neither_another_sandbox_nor_the_layers(backend, run):
    run("echo new | tee /new /tmp/new /dev/shm/new >>/etc/passwd; rm -r /usr/share")
    other = start(backend)
    seen = output(
        backend, other, "ls -d /new /tmp/new /dev/shm/new /usr/share 2>&-; grep -cx new /etc/passwd; :"
    )
    backend.destroy(other)
    assert seen.split() == ["/usr/share", "0"]


def test_it_holds_no_power_over_the_host(run):
    status = dict(line.split(":\t") for line in run("grep -E '^(Cap|NoNew)' /proc/self/status").splitlines())
    assert [int(status[name], 16) for name in ("CapEff", "CapBnd", "CapInh", "CapAmb")] == [0xFB, 0xFB, 0, 0]
    assert status["NoNewPrivs"] == "1"
    mounts = {line.split()[1]: line.split()[3].split(",") for line in run("cat /proc/mounts").splitlines()}
    assert {point for point, options in mounts.items() if "ro" not in options} == {
        "/",
        "/dev/shm",
        "/dev/pts",
    }
    assert "nodev" in mounts["/"]
    new_user_namespace = "import ctypes; print(ctypes.CDLL(None).unshare(0x10000000))"
    assert run(f'python3 -c "{new_user_namespace}"') == "-1"


def test_signals_to_everyone_leave_the_sandbox_usable(backend):
    name = start(backend)
    backend.exec(name, "sleep 600 & kill -9 0")
    assert output(backend, name, "echo alive") == "alive"
    backend.destroy(name)


def test_memory_counts_background_processes(backend):
    name = start(backend)
    idle = backend.memory_bytes(name)
    hold = "import os, time; held = b'x' * 50_000_000; os.fork() or time.sleep(600)"
    output(backend, name, f'python3 -c "{hold}"')
    assert 0 < idle < 10_000_000 < 50_000_000 < backend.memory_bytes(name)
    backend.destroy(name)
