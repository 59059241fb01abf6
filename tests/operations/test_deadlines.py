"""The test suite itself always ends."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.servers import wait_until

ROOT = Path(__file__).parents[2]
STUCK_TESTS = """
import ctypes, subprocess, threading
import pytest
from pytest_timeout import Settings

@pytest.fixture(scope="session")
def server():
    with subprocess.Popen(["tail", "-f", __file__], env={}, stdout=subprocess.DEVNULL) as process:
        yield process
        process.kill()

@pytest.fixture
def stuck_in_setup():
    threading.Event().wait()

@pytest.fixture
def stuck_in_teardown():
    yield
    threading.Event().wait()

@pytest.fixture
def short_deadline(request, server):
    # It starts here, so that a busy machine cannot reach it before the test is stuck.
    subprocess.run(["setsid", "--fork", "tail", "-f", __file__], stdout=subprocess.DEVNULL, check=True)
    request.config.hook.pytest_timeout_set_timer(item=request.node, settings=Settings(3, None, False, False))

def test_stuck_in_c(short_deadline):
    ctypes.PyDLL(None).pause()

def test_setup(short_deadline, stuck_in_setup):
    pass

def test_teardown_after_a_failure(short_deadline, stuck_in_teardown):
    pytest.fail("first", pytrace=False)

@pytest.mark.parametrize("number", range(3))
def test_later(server, number):
    assert server.poll() is None
"""


def run_pytest(folder, tests, *options):
    (folder / "test_stuck.py").write_text(tests)
    plugins = ["-p", "xdist", "-p", "timeout", "-p", "tests.support.deadlines"]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, *options, folder],
        cwd=folder,
        env=inherited | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )


def test_every_test_has_a_deadline(request):
    assert float(request.config.getini("timeout")) > 0
    assert request.config.pluginmanager.has_plugin("tests.support.deadlines")


def test_a_stuck_test_fails_with_its_stack_and_loses_its_processes_and_the_rest_still_run(tmp_path):
    done = run_pytest(tmp_path, STUCK_TESTS, "--timeout=300", "--numprocesses=3", "--dist=worksteal")
    assert done.returncode == 1, done.stdout + done.stderr
    for test in ("test_stuck_in_c", "test_setup", "test_teardown_after_a_failure"):
        assert f"crashed while running 'test_stuck.py::{test}'" in done.stdout
    for function in ("test_stuck_in_c", "stuck_in_setup", "stuck_in_teardown"):
        assert f" in {function}\n" in done.stderr
    assert "3 passed" in done.stdout

    def left():
        named = str(tmp_path / "test_stuck.py")
        return [each for each in psutil.process_iter(["cmdline"]) if named in (each.info["cmdline"] or ())]

    wait_until(lambda: not left(), "the tests' processes to end")


def test_a_thread_that_never_ends_does_not_keep_the_run_from_ending(tmp_path):
    tests = """
import threading

def endless():
    threading.Event().wait()

def test_it():
    threading.Thread(target=endless).start()
"""
    done = run_pytest(tmp_path, tests, "--timeout=3")
    assert done.returncode != 0
    assert " in endless\n" in done.stderr
