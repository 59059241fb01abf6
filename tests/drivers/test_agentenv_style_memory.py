"""A microVM outlives a command that uses all of its memory."""

import os

from tests.support.sandboxes import add_small_image, output, start

GROW = "x=x; while :; do x=$x$x; done"
# How often an allocation found the whole guest full. One of EROFS's would then retry for ever.
STALLS = "/bin/busybox awk '/^allocstall/ { sum += $2 } END { print sum }' /proc/vmstat"
FILL = "/bin/busybox fallocate -l"


def test_a_command_is_killed_before_the_guest_is_full_or_while_it_thrashes(
    prepared, empty_library, own_store
):
    image = add_small_image(empty_library, lambda layer: layer.add_bytes("big", os.urandom(8 << 20)))
    driver = prepared("agentenv-style", image, own_store, memory_mb=192)
    name = start(driver)
    disk = int(output(driver, name, "echo $(($(stat -f -c '%a * %S' /)))"))

    assert b"No space left" in driver.exec(name, f"{FILL} {disk - 2**20} /a && cat /dev/zero >/b").output
    assert driver.exec(name, GROW).exit_code == 137
    assert (driver.memory_kills(name), output(driver, name, STALLS)) == (1, "0")

    # This leaves room for commands, but not for all of the file.
    output(driver, name, f"{FILL} {disk * 6 // 100} /dev/shm/a")
    driver.exec(name, "while cat /big >/dev/null; do :; done")
    assert driver.memory_kills(name) == 2
    assert output(driver, name, f"rm /a /b /dev/shm/a && {STALLS}") == "0"
