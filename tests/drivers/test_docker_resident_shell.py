"""The docker driver with `resident_shell`."""

import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import docker
import psutil
import pytest

from tests.support.sandboxes import add_small_image, output, start
from tests.support.servers import wait_until
from workers.drivers.contract import OUTPUT_LIMIT, DriverError, Unavailable
from workers.drivers.docker.resident_shell import Unframer, require_attachable
from workers.host.engines.client import connect


@pytest.fixture(params=["docker_host", "podman_host"])
def driver(request, prepared, empty_library, own_store):
    options = {"host": request.getfixturevalue(request.param), "resident_shell": True}
    return prepared("docker", add_small_image(empty_library), own_store, options, concurrency=4)


def test_commands_are_children_of_one_shell_and_their_output_is_whole(driver):
    name = start(driver)
    assert output(driver, name, "echo $PPID") == "1"
    assert output(driver, name, "echo a; echo b >&2; echo '\x10\x11'") == "a\nb\n\x10\x11"
    assert output(driver, name, f": {'x' * 100_000}; echo long") == "long"
    whole = "".join(f"{number}\n" for number in range(1, 100_001)).encode()
    result = driver.exec(name, "/bin/busybox seq 100000; exit 3")
    assert (result.exit_code, result.output) == (3, whole[-OUTPUT_LIMIT:])


def test_destroy_ends_a_blocked_command(driver):
    name = start(driver)
    with ThreadPoolExecutor() as pool, closing(connect(driver.options.host)) as engine:
        blocked = pool.submit(driver.exec, name, ": >/started; sleep 600")
        wait_until(lambda: "/started" in str(engine.diff(name)), "the command")
        driver.destroy(name)
        assert isinstance(blocked.exception(), DriverError)


def test_sandboxes_side_by_side_keep_apart_and_leave_no_connection(driver):
    def trial(_):
        name = start(driver)
        assert output(driver, name, f"echo {name}") == name
        driver.destroy(name)

    before = psutil.Process().num_fds()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(trial, range(8)))
    driver.close()
    assert psutil.Process().num_fds() <= before


def test_an_encrypted_connection_is_refused_with_a_way_round():
    engine = docker.APIClient("tcp://engine.invalid:2376", "1.41", tls=True)  # which contacts nothing
    with closing(engine), pytest.raises(Unavailable, match="does not work over TLS") as problem:
        require_attachable(engine)
    assert "ssh -L" in problem.value.remedy


@pytest.mark.parametrize("size", [1, 7, 9, 1000])
def test_frames_are_read_from_pieces_of_any_size(size):
    stream = b"".join(struct.pack(">B3xI", 1, len(text)) + text for text in (b"one ", b"", b"and two"))
    unframe = Unframer()
    assert b"".join(unframe(stream[at : at + size]) for at in range(0, len(stream), size)) == b"one and two"
