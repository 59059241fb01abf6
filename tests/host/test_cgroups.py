"""v2's controllers are tested on plain files here. The drivers' tests use whatever the host really has."""

import sys

import pytest

from workers.drivers.reference.namespaces.messages import Bounds
from workers.drivers.reference.namespaces.quota import ElasticQuota
from workers.host.cgroups import Demand, Group, Size
from workers.host.hierarchies import Hierarchies
from workers.host.memory import usable_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups need Linux")
MIB = 2**20


def fill(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(content)
    return folder


def find(tmp_path, groups, *mounts):
    lines = [
        f"3 2 0:9 {root} {point} rw shared:1 - {kind} none {options}" for root, point, kind, options in mounts
    ]
    return Hierarchies.find(str(fill(tmp_path / "proc", {"cgroup": groups, "mountinfo": "\n".join(lines)})))


def v2_group(folder):
    files = {"cgroup.controllers": "cpu io memory", "cgroup.subtree_control": "", "cgroup.type": "domain"}
    return fill(folder, files | {"cgroup.procs": "41\n"})


@pytest.mark.parametrize(
    ("groups", "kind", "names"),
    [
        ("0::/job\n", "cgroup2", ("memory.max", "memory.current", "inactive_file")),
        (
            "1:memory:/job\n",
            "cgroup",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_limit_bounds_the_usable_memory(tmp_path, groups, kind, names):
    limit, use, cache = names
    fill(tmp_path / "top", {limit: str(100 * MIB), use: str(70 * MIB), "memory.stat": f"{cache} {10 * MIB}"})
    fill(v2_group(tmp_path / "top/job"), {limit: "max"})
    find(tmp_path, groups, ("/", tmp_path / "top", kind, "rw,memory"))
    assert usable_memory(str(tmp_path / "proc")) == (100 * MIB, 40 * MIB)


def test_it_finds_our_own_group_in_each_v1_hierarchy(tmp_path):
    cpu, memory = fill(tmp_path / "cpu/job", {}), fill(tmp_path / "memory", {})
    found = find(
        tmp_path,
        "2:cpu,cpuacct:/job\n1:memory:/docker/abc\n",
        ("/", cpu.parent, "cgroup", "rw,cpu,cpuacct"),
        ("/docker/abc", memory, "cgroup", "rw,memory"),
    )
    assert found == Hierarchies(cpu=str(cpu), cpu_usage=str(cpu), memory=str(memory))


def test_a_v2_group_that_was_not_handed_over_gives_only_the_freezer(tmp_path):
    top = v2_group(tmp_path / "v2")
    own = v2_group(top / "session.scope")
    found = find(tmp_path, "0::/session.scope\n", ("/", top, "cgroup2", "rw")).enable()
    assert found == Hierarchies(freezer=str(own), unified=str(own))
    assert (own / "cgroup.subtree_control").read_text() == ""


def test_in_a_container_v2_processes_move_to_a_leaf_and_sandboxes_go_beside_it(tmp_path):
    own = v2_group(tmp_path / "v2")
    leaf = fill(own / "envtax.harness", {"cgroup.procs": ""})
    mount = ("/", own, "cgroup2", "rw")
    found = find(tmp_path, "0::/\n", mount).enable()
    assert found == Hierarchies(*[str(own)] * 5)
    assert (leaf / "cgroup.procs").read_text() == "41"
    assert (own / "cgroup.subtree_control").read_text() == "+cpu +memory"
    assert find(tmp_path, "0::/envtax.harness\n", mount) == found


def test_controllers_that_cannot_be_turned_on_are_not_claimed(tmp_path):
    own = v2_group(tmp_path / "v2")  # with no leaf to write to
    found = find(tmp_path, "0::/\n", ("/", own, "cgroup2", "rw")).enable()
    assert (found.cpu, found.memory) == ("", "")


def test_a_limit_above_us_bounds_the_cpus(tmp_path):
    top = fill(tmp_path / "v2", {"cgroup.procs": "", "cpu.max": "50000 100000"})
    own = fill(top / "job", {"cgroup.procs": "", "cpu.max": "max 100000"})
    assert Hierarchies(*[str(own)] * 5).most_cpus() == 0.5


class V2Sandbox:
    def __init__(self, tmp_path):
        self.folder = fill(tmp_path / "envtax-a", dict.fromkeys(["cpu.max", "memory.max", "memory.high"], ""))
        self.group = Group(Hierarchies(*[str(tmp_path)] * 5), "a")
        self.use(0, 0, 0)

    def use(self, cpu_seconds, throttled, memory_mib):
        files = {
            "cpu.stat": f"usage_usec {int(cpu_seconds * 1e6)}\nnr_throttled {throttled}\n",
            "memory.current": str((memory_mib + 7) * MIB),
            "memory.stat": f"anon 1\ninactive_file {7 * MIB}\n",
        }
        fill(self.folder, files)

    def limits(self):
        return [(self.folder / name).read_text() for name in ("cpu.max", "memory.high", "memory.max")]


def test_v2_takes_a_fixed_limit_and_reports_use(tmp_path):
    sandbox = V2Sandbox(tmp_path)
    sandbox.group.limit(Size(0.25, 64 * MIB))
    sandbox.use(1.5, 3, 20)
    assert sandbox.limits() == ["25000 100000", "", str(64 * MIB)]
    assert sandbox.group.demand() == Demand(1.5, 3, 20 * MIB)


def test_an_elastic_quota_grows_fast_to_its_ceiling_and_shrinks_slowly_to_the_size_asked(tmp_path):
    sandbox = V2Sandbox(tmp_path)
    quota = ElasticQuota(sandbox.group, Bounds("a", Size(0.25, 64 * MIB), Size(0.8, 256 * MIB)), now=0)
    sandbox.use(0.01, 1, 60)
    quota.adjust(0.2)
    assert sandbox.limits() == ["50000 100000", str(128 * MIB), str(256 * MIB)]
    sandbox.use(0.11, 1, 120)
    quota.adjust(0.4)
    assert sandbox.limits() == ["80000 100000", "max", str(256 * MIB)]
    sandbox.use(0.11, 1, 1)
    quota.adjust(0.6)
    assert sandbox.limits()[0] == "76000 100000"
    for step in range(1, 40):
        quota.adjust(0.6 + step * 0.2)
    assert sandbox.limits() == ["25000 100000", str(64 * MIB), str(256 * MIB)]


def test_v2_counts_memory_kills_and_forbids_swap_where_the_kernel_can(tmp_path):
    sandbox = V2Sandbox(tmp_path)
    sandbox.group.confine(Size(1, 64 * MIB))
    events = "low 0\nhigh 0\nmax 31\noom 3\noom_kill 2\noom_group_kill 0\n"
    fill(sandbox.folder, {"memory.events": events, "memory.swap.max": "max"})
    sandbox.group.confine(Size(1, 64 * MIB))
    assert (sandbox.group.memory_kills(), (sandbox.folder / "memory.swap.max").read_text()) == (2, "0")
    assert Group(Hierarchies(), "a").memory_kills() is None
