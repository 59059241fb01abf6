"""`envtax up --private-kubernetes` changes nothing of the host's, and leaves nothing, even when killed."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.residue import cgroups_named, is_running, processes_of, residue_of
from tests.support.sandboxes import add_small_image
from tests.support.servers import wait_until
from workers.images.library import Library

# Those that a kubelet, a container runtime or a network plug-in would like to set.
SYSCTLS = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic*",
    "kernel/keys/root_maxbytes",
    "net/ipv4/ip_forward",
)


def of_the_host():
    files = [file for pattern in SYSCTLS for file in Path("/proc/sys").glob(pattern)]
    return {
        **{str(file): file.read_text() for file in (*files, Path("/proc/net/route"))},
        "interfaces": sorted(psutil.net_if_stats()),
        "firewall": [
            line for line in subprocess.getoutput("iptables-save").splitlines() if line.startswith("-")
        ],
        "folders": [
            each for each in ("/var/lib/kubelet", "/var/lib/cni", "/var/log/pods") if Path(each).exists()
        ],
    }


@pytest.mark.skipif(os.geteuid() != 0, reason="a private cluster needs root")
def test_the_cluster_can_be_measured_and_goes_with_a_killed_envtax(installation):
    before = of_the_host()
    up = installation.up("--no-measure", "--private-kubernetes")
    wait_until(
        lambda: "cluster is the" in up.log.read_text() or "cluster cannot" in up.log.read_text(), "it", 400
    )
    image = add_small_image(Library(installation.home / "images")).name
    report = installation.run(
        "measure", "kubernetes", "--scenario", "warm", "--trials", 1, "--image", image
    ).stdout
    assert "0 of 1" in report
    assert "container start" in report
    assert of_the_host() == before

    seen = processes_of(installation)
    [node] = [each for each in seen if is_running(each) and each.name() == "kubelet"]
    [keeper] = [each for each in node.parents() if each.ppid() == up.pid]
    run_folder = Path(keeper.cmdline()[5])
    assert run_folder.exists() and cgroups_named(run_folder.name)
    up.kill()
    wait_until(lambda: not residue_of(installation, seen), "everything to end")
    assert (run_folder.exists(), cgroups_named(run_folder.name), of_the_host()) == (False, [], before)
    assert not (installation.home / "kubernetes/state").exists()
