"""A private Kubernetes cluster of one node, which changes nothing of the host's and leaves nothing behind."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workers.host.conda_tools import conda_tools
from workers.host.engines.keeper import STATE
from workers.host.engines.own_network import LOOPBACK, Ports, quiet_ports
from workers.host.engines.private import claim, kept
from workers.host.requirements import require_program

PACKAGES = (
    *("kubernetes-server 1.34.*", "kubernetes-node 1.34.*", "kubernetes-client 1.34.*"),
    *("etcd", "cni-plugins"),
)


@dataclass(frozen=True)
class Cluster:
    kubeconfig: Path
    """With the rights of the Role alone."""
    store_address: str
    """Its node reaches whatever listens here on the host."""


def kubernetes_tools() -> Path:
    return conda_tools("kubernetes", PACKAGES)


@contextmanager
def private_kubernetes(folder: Path, role: Path) -> Iterator[Cluster]:
    """Each start is a new cluster. `role` is applied in its namespace."""
    folder = claim(folder, "containerd", "containerd")
    for program, package in {"runc": "runc", "ctr": "containerd", "busybox": "busybox-static"}.items():
        require_program(program, package)
    tools = kubernetes_tools()
    api_port, store_port = quiet_ports(2)
    state = folder / STATE
    node = (sys.executable, "-P", "-m", "workers.host.engines.cluster_node")
    arguments = map(str, (state, tools, role, api_port))
    with kept(folder, *node, *arguments, own_network=Ports([api_port], [store_port])):
        yield Cluster(state / "envtax.kubeconfig", f"{LOOPBACK}:{store_port}")
