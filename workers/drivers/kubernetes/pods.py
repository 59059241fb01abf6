"""What a sandbox's pod is, and what its status says."""

import re
from typing import Any

import durationpy

from workers.drivers.contract import Site
from workers.drivers.kubernetes.options import KubernetesOptions

Json = dict[str, Any]

LABEL = "envtax.prefix"
CONTAINER = "sandbox"
# It waits on its input, which needs no `sleep` in the image, and ends when asked. With no grace period
# at all, the API server would forget a pod while its container still ran.
_IDLE = ["sh", "-c", "trap exit TERM; read line"]
GRACE_SECONDS = 1
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")
_PULL_FAULTS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
OUT_OF_MEMORY = "the pod ran out of memory and was killed"
# The second time, where there is one, includes the wait for other pulls.
_PULLED = re.compile(r'" in (?P<own>[0-9.hmµns]+)(?: \((?P<whole>[0-9.hmµns]+) including waiting\))?')


def label_of(site: Site) -> str:
    return site.prefix.strip("-")


def pod_for(name: str, image: str, template: Json, options: KubernetesOptions, site: Site) -> Json:
    """The template wins over our defaults, but not over what makes the pod a sandbox of this run."""
    metadata, spec = template["metadata"], template["spec"]
    first, *others = spec["containers"]
    limits = {"cpu": f"{round(site.cpus * 1000)}m", "memory": f"{site.memory_mb}Mi"}
    container = {"imagePullPolicy": "IfNotPresent"} | first
    container |= {"name": CONTAINER, "image": image, "command": _IDLE, "args": [], "stdin": True}
    container["resources"] = {
        # Limited but not reserved, like a container in Docker.
        "requests": dict.fromkeys(limits, "0") | first["resources"].get("requests", {}),
        "limits": first["resources"].get("limits", {}) | limits,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"name": name, "labels": metadata["labels"] | {LABEL: label_of(site)}},
        "spec": {
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            **spec,
            **({"runtimeClassName": options.runtime_class} if options.runtime_class else {}),
            "restartPolicy": "Never",
            "activeDeadlineSeconds": options.lifetime_seconds,
            "containers": [container, *others],
        },
    }


def has_node(pod: Json) -> bool:
    return bool(pod["spec"].get("nodeName"))


def is_running(pod: Json) -> bool:
    return "running" in _state(pod)


def fault_of(pod: Json | None) -> str:
    """Why the pod will not run a command, or a blank while it still may."""
    if pod is None:
        return "the pod was deleted"
    status, state = pod["status"], _state(pod)
    if disruption := _condition(pod, "DisruptionTarget", "True"):
        return _said(f"the pod was evicted ({disruption.get('reason')})", disruption)
    if status.get("reason") == "Evicted":
        return _said("the pod was evicted", status)
    if status.get("reason") == "DeadlineExceeded":
        return "the pod reached its deadline; raise the backend's `lifetime_seconds`"
    if pod["metadata"].get("deletionTimestamp"):
        return "the pod was deleted"
    if ended := state.get("terminated"):
        if ended.get("reason") == "OOMKilled":
            return OUT_OF_MEMORY
        return _said(f"the pod's container ended with status {ended.get('exitCode')}", ended)
    if (waiting := state.get("waiting")) and (reason := waiting.get("reason")) not in (None, *_ON_ITS_WAY):
        what = "the node cannot pull the image" if reason in _PULL_FAULTS else "the container cannot start"
        return _said(f"{what} ({reason})", waiting)
    return (
        _said(f"the pod failed ({status.get('reason')})", status) if status.get("phase") == "Failed" else ""
    )


def progress_of(pod: Json, warning: Json | None) -> str:
    """What a pod with no fault is waiting for. `warning` is its latest such event."""
    if unplaced := _condition(pod, "PodScheduled", "False"):
        return _said("the pod is unschedulable", unplaced)
    if not has_node(pod):
        return "the pod has not been scheduled"
    if warning and not is_running(pod):
        return _said(f"the pod has not started ({warning.get('reason')})", warning)
    return "" if is_running(pod) else "the pod has a node, which is still pulling its image or starting it"


def subject_of(prefix: str, event: Json) -> str:
    """The sandbox of ours that an event is about. Blank for any other pod, or for another container."""
    name, part = (str(event["involvedObject"].get(key, "")) for key in ("name", "fieldPath"))
    return name if name.startswith(prefix) and part in ("", f"spec.containers{{{CONTAINER}}}") else ""


def pull_seconds_in(event: Json) -> float | None:
    if "already present" in (message := event.get("message", "")):
        return 0
    found = _PULLED.search(message)
    return durationpy.from_str(found["whole"] or found["own"]).total_seconds() if found else None


def _state(pod: Json) -> Json:
    containers = pod["status"].get("containerStatuses", ())
    return next((each["state"] for each in containers if each["name"] == CONTAINER), {})


def _condition(pod: Json, kind: str, status: str) -> Json | None:
    conditions = pod["status"].get("conditions", ())
    return next((each for each in conditions if (each["type"], each["status"]) == (kind, status)), None)


def _said(what: str, part: Json) -> str:
    return f"{what}: {part.get('message', '')}".removesuffix(": ")
