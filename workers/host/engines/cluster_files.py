"""The keys, settings and pause image of the private cluster. Kubernetes reads JSON wherever it reads YAML."""

import hashlib
import io
import json
import secrets
import shutil
import tarfile
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from workers.host.architecture import host_architecture
from workers.host.engines.own_network import LOOPBACK

NAMESPACE = "envtax"
HERE, TOOLS = "/run/cluster", "/run/tools"
"""Where the cluster's programs see its state and themselves. A socket's path must be short."""
CONTAINERD = "/run/containerd/containerd.sock"
PAUSE_IMAGE = "envtax.invalid/pause:1"
POD_NETWORK = "10.244.0.0/16"
MOST_PODS = 1000

_CONTAINERD = f"""\
version = 2
root = "{HERE}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{TOOLS}/lib/cni"
conf_dir = "{HERE}/cni"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    # Pods cannot reach loopback, so it needs no authentication.
    "address": LOOPBACK,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": f"unix://{CONTAINERD}",
    "cgroupDriver": "cgroupfs",
    "staticPodPath": f"{HERE}/pods",
    "volumePluginDir": f"{HERE}/volume-plugins",
    "maxPods": MOST_PODS,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "resolvConf": "",
    "clusterDNS": ["10.96.0.10"],  # nothing answers there, but without one each pod gets a warning
    "makeIPTablesUtilChains": False,
    "protectKernelDefaults": True,  # or it would set the host's sysctls
    # The disk is shared with the host, whose use must evict nothing.
    "evictionHard": {"memory.available": "100Mi"},
    "imageGCHighThresholdPercent": 100,
    "imageMaximumGCAge": "1h",  # each cold start leaves a copy of the image
}
_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "ptp",
            "ipam": {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}
# While it runs, the kubelet keeps the pause image, which no registry has.
_FIRST_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "pause", "namespace": "kube-system"},
    "spec": {"containers": [{"name": "pause", "image": PAUSE_IMAGE, "imagePullPolicy": "Never"}]},
}


def write_files(state: Path, api_port: int, role: Path) -> None:
    state.mkdir(mode=0o700)
    tokens = {"admin": secrets.token_hex(), "envtax": secrets.token_hex()}
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    texts = {
        "accounts.key": key.decode(),
        "tokens.csv": (
            f"{tokens['admin']},admin,1,system:masters\n"
            f"{tokens['envtax']},system:serviceaccount:{NAMESPACE}:envtax,2\n"
        ),
        "containerd.toml": _CONTAINERD,
        "kubelet.json": json.dumps(_KUBELET),
        "cni/pods.conflist": json.dumps(_NETWORK),
        "pods/pause.json": json.dumps(_FIRST_POD),
        "role.yaml": role.read_text(),
        **{f"{user}.kubeconfig": _kubeconfig(api_port, token) for user, token in tokens.items()},
    }
    for name, text in texts.items():
        (state / name).parent.mkdir(exist_ok=True)
        (state / name).write_text(text)
    (state / "pause.tar").write_bytes(_pause_image())


def _kubeconfig(api_port: int, token: str) -> str:
    server = {"server": f"https://{LOOPBACK}:{api_port}", "certificate-authority": "certs/apiserver.crt"}
    context = {"cluster": "private", "user": "private", "namespace": NAMESPACE}
    parts = {"cluster": server, "user": {"token": token}, "context": context}
    lists = {f"{kind}s": [{"name": "private", kind: part}] for kind, part in parts.items()}
    return json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "private", **lists})


def _pause_image() -> bytes:
    """As `docker save` would write it: BusyBox, asleep."""
    layer = _tar({"busybox": Path(shutil.which("busybox") or "busybox").read_bytes()})
    config = {
        "architecture": host_architecture(),
        "os": "linux",
        "config": {"Entrypoint": ["/busybox", "sleep", str(2**31 - 1)]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [PAUSE_IMAGE], "Layers": ["layer.tar"]}]
    documents = {"manifest.json": manifest, "config.json": config}
    return _tar({"layer.tar": layer, **{name: json.dumps(each).encode() for name, each in documents.items()}})


def _tar(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.TarFile(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
