"""Runs the private cluster's programs, inside the namespaces that the keeper has made."""

import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from workers.host import linux
from workers.host.engines.cluster_files import CONTAINERD, HERE, NAMESPACE, TOOLS, write_files
from workers.host.engines.keeper import READY_FILE
from workers.host.engines.own_network import LOOPBACK

# The API server reaches the kubelet by the node's name.
NODE = "localhost"
NODE_ADDRESS = "10.245.0.1"
START_SECONDS = 240
PAUSE_SECONDS = 0.3
# A kubelet insists on these values. They hold for the whole host, so it is shown files that say so.
_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
_ADMIN = f"--kubeconfig={HERE}/admin.kubeconfig"
_KUBECTL = ("kubectl", _ADMIN, f"--cache-dir={HERE}/kubectl")


def main(state: str, tools: str, role: str, api_port: str) -> None:
    write_files(Path(state), int(api_port), Path(role))
    _isolate(state, tools)
    os.environ["PATH"] = f"{TOOLS}/bin:{os.environ['PATH']}"
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]  # no proxy can be reached from here
    deadline = time.monotonic() + START_SECONDS

    _keep_running("containerd", f"--config={HERE}/containerd.toml")
    _keep_running("etcd", f"--data-dir={HERE}/etcd", "--unsafe-no-fsync", "--enable-grpc-gateway=false")
    _keep_running(
        "kube-apiserver",
        *(f"--bind-address={LOOPBACK}", f"--secure-port={api_port}", f"--advertise-address={NODE_ADDRESS}"),
        *(f"--etcd-servers=http://{LOOPBACK}:2379", f"--cert-dir={HERE}/certs"),
        *(f"--token-auth-file={HERE}/tokens.csv", "--authorization-mode=RBAC"),
        *(f"--service-account-{use}-file={HERE}/accounts.key" for use in ("key", "signing-key")),
        *(
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
        ),
        "--kubelet-preferred-address-types=Hostname",
    )
    _until(deadline, "ctr", f"--address={CONTAINERD}", "-n=k8s.io", "images", "import", f"{HERE}/pause.tar")
    _until(deadline, *_KUBECTL, "get", "--raw=/readyz")
    for program in ("kube-controller-manager", "kube-scheduler"):
        _keep_running(program, _ADMIN, "--leader-elect=false", "--secure-port=0")
    _keep_running(
        "kubelet",
        _ADMIN,
        f"--config={HERE}/kubelet.json",
        f"--root-dir={HERE}/kubelet",
        f"--node-ip={NODE_ADDRESS}",
    )
    _until(deadline, *_KUBECTL, "create", "namespace", NAMESPACE)
    _until(deadline, *_KUBECTL, "create", "--validate=false", f"--filename={HERE}/role.yaml")
    _until(deadline, *_KUBECTL, "get", "serviceaccount/default")
    _until(deadline, *_KUBECTL, "wait", "--for=condition=Ready", f"node/{NODE}")
    _until(
        deadline, *_KUBECTL, "wait", "--for=condition=Ready", "--namespace=kube-system", f"pod/pause-{NODE}"
    )
    Path("/run", READY_FILE).touch()
    threading.Event().wait()


def _isolate(state: str, tools: str) -> None:
    linux.unshare(linux.CLONE_NEWUTS | linux.CLONE_NEWIPC)
    socket.sethostname(NODE)
    for source, target in {state: HERE, tools: TOOLS}.items():
        Path(target).mkdir()
        linux.mount(source, target, flags=linux.MS_BIND)
    for folder in ("/var/lib", "/var/log"):  # written to whatever the settings say
        linux.mount("tmpfs", folder, "tmpfs")
    for name, value in _SYSCTLS.items():
        (copy := Path("/run", name.replace("/", "."))).write_text(f"{value}\n")
        linux.mount(str(copy), f"/proc/sys/{name}", flags=linux.MS_BIND)
    # Among the cluster's own namespaces. They are already slaves of the host's, so nothing travels back.
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_SHARED)
    for command in (
        "link add node type veth peer name nowhere",
        f"address add {NODE_ADDRESS}/30 dev node",
        "link set node up",
        "link set nowhere up",
    ):
        subprocess.run(["ip", *command.split()], check=True)


def _keep_running(*command: str) -> None:
    def run_for_ever() -> None:
        with Path(HERE).with_name(f"{command[0]}.log").open("wb") as log:
            while True:
                subprocess.run(command, stdout=log, stderr=log)
                time.sleep(1)

    threading.Thread(target=run_for_ever, daemon=True).start()


def _until(deadline: float, *command: str) -> None:
    while (tried := subprocess.run(command, capture_output=True, text=True)).returncode:
        if time.monotonic() > deadline:
            for log in sorted(Path(HERE).parent.glob("*.log")):
                print(
                    f"The end of {log.name}:", log.read_text(errors="replace")[-2000:], sep="\n", flush=True
                )
            sys.exit(f"the cluster was not ready after {START_SECONDS} s: {' '.join(tried.stderr.split())}")
        time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
