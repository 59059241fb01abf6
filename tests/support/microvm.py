"""Shared by the tests of `agentenv-style`."""

import time

PATIENCE_SECONDS = 120


def output_of(driver, name, command):
    done = driver.exec(name, command)
    assert done.exit_code == 0, done.output
    return done.output.decode().strip()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
