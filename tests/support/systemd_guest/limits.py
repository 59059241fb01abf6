"""Run in the guest: pushes sandboxes against their limits, and prints what the kernel did, as JSON."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from workers.drivers.contract import Options, Site
from workers.drivers.reference.dsec_style import DsecStyleDriver
from workers.drivers.reference.namespaces.sandbox import running_shells
from workers.drivers.reference.weenv_style import WeenvStyleDriver
from workers.images.library import Library
from workers.images.store import Store

CPUS, MEMORY_MB = 0.25, 32
PREFIX = "envtax-limits-"
SPIN = "while :; do :; done & echo $!"
# The brackets keep this command from finding itself.
LIST_RESIDUE = """{
ls -R /sys/fs/cgroup | grep 'envta[x].*:$' | sed 's/^/cgroup /'
ls -d /sys/block/loop*/loop | sed 's/^/loop /'
grep -al -e 'worker[s][.]' -e 'squashfus[e]' -e 'envta[x]-' /proc/[0-9]*/cmdline | sed 's/^/process /'
ls -d /home/*/data/*/writes/* /home/*/data/*/*/writes/* | sed 's/^/writes /'
} 2>/dev/null"""


def fill(megabytes):
    return f"busybox dd if=/dev/zero of=/dev/null bs={megabytes}M count=1"


class Subject:
    """A sandbox, and its cgroup as the kernel names it."""

    def __init__(self, driver, name):
        self.driver, self.name = driver, PREFIX + name
        driver.create(self.name)
        self.process = Path(f"/proc/{running_shells(self.name)[self.name]}")
        self.cgroup = Path(
            "/sys/fs/cgroup" + (self.process / "cgroup").read_text().strip().removeprefix("0::")
        )

    def run(self, command):
        return self.driver.exec(self.name, command)

    def counter(self, file, key):
        return int(dict(map(str.split, (self.cgroup / file).read_text().splitlines()))[key])

    def cpus(self):
        quota, period = (self.cgroup / "cpu.max").read_text().split()
        return int(quota) / int(period)

    def close(self):
        self.driver.destroy(self.name)


def eventually(condition, seconds=120):
    give_up_at = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < give_up_at:
        time.sleep(0.05)
    return met


def fixed(driver):
    with closing(Subject(driver, "fixed")) as sandbox:
        statuses = [sandbox.run(fill(megabytes)).exit_code for megabytes in (8, 80)]
        sandbox.run(SPIN)
        start, used = time.monotonic(), sandbox.counter("cpu.stat", "usage_usec")
        enough = sandbox.counter("cpu.stat", "nr_throttled") + 20
        throttled = eventually(lambda: sandbox.counter("cpu.stat", "nr_throttled") >= enough)
        share = (sandbox.counter("cpu.stat", "usage_usec") - used) / 1e6 / (time.monotonic() - start)
        return {
            "statuses": statuses,
            "memory_kills": driver.memory_kills(sandbox.name),
            "throttled": throttled,
            "cpu_share": share,
        }


def elastic(driver):
    driver.set_elastic_quota(True)
    with closing(Subject(driver, "elastic")) as sandbox:
        statuses = [sandbox.run(fill(megabytes)).exit_code for megabytes in (80, 400)]
        spinner = int(sandbox.run(SPIN).output)
        grew = eventually(lambda: sandbox.cpus() == 1)
        sandbox.run(f"kill {spinner}")
        high = sandbox.cgroup / "memory.high"
        return {
            "statuses": statuses,
            "memory_kills": driver.memory_kills(sandbox.name),
            "cpu_grew": grew,
            "cpu_shrank": eventually(lambda: sandbox.cpus() == CPUS),
            "memory_shrank": eventually(lambda: high.read_text() == f"{MEMORY_MB << 20}\n"),
        }


def freezer(driver):
    with closing(Subject(driver, "frozen")) as sandbox:
        sandbox.run(": >/ticks; while :; do echo >>/ticks; done &")
        ticks = sandbox.process / "root/ticks"
        eventually(lambda: ticks.stat().st_size)
        driver.pause(sandbox.name)
        frozen, paused_at = sandbox.counter("cgroup.events", "frozen"), ticks.stat().st_size
        time.sleep(0.5)
        ticks_while_paused = ticks.stat().st_size - paused_at
        driver.resume(sandbox.name)
        resumed = eventually(lambda: ticks.stat().st_size > paused_at)
        driver.pause(sandbox.name)  # and it is destroyed so
        return {"frozen": frozen, "ticks_while_paused": ticks_while_paused, "resumed": resumed}


def main(backend):
    """It ends by SIGKILL with a sandbox alive, which must not outlive it."""
    home = Path(os.environ["ENVTAX_HOME"])
    library = Library(home / "images")
    with Store(library.folder) as store:
        site = Site(home / backend, library.folder, PREFIX, store.address, CPUS, MEMORY_MB)
        driver = {"dsec-style": DsecStyleDriver, "weenv-style": WeenvStyleDriver}[backend](Options(), site)
        driver.check()
        driver.prepare(library.get("small"))
        seen = {"fixed": fixed(driver)}
        if backend == "dsec-style":
            seen["freezer"] = freezer(driver)
        else:
            seen["elastic"] = elastic(driver)
        seen["leftovers"] = driver.leftovers()
        abandoned = Subject(driver, "abandoned")
        if backend == "dsec-style":
            driver.pause(abandoned.name)
        held = subprocess.check_output(LIST_RESIDUE, shell=True, text=True)
        seen["held_when_killed"] = sorted({line.split()[0] for line in held.splitlines()})
        print(json.dumps(seen), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
