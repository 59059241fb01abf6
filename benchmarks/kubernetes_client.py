"""Our `kubernetes` driver against the same calls made with the bare client, and a burst of 32 pods."""

import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from kubernetes import client, config, stream, watch

from benchmarks.figures import show
from benchmarks.over_bare import Timings, alternate, time_trial
from benchmarks.workplace import home, measure, ready, site, spec
from workers.drivers.kubernetes.options import ROLE, KubernetesOptions
from workers.drivers.kubernetes.pods import pod_for
from workers.host.engines.cluster import private_kubernetes
from workers.host.engines.cluster_files import NAMESPACE

ROUNDS = 30
BURST, BURSTS = 32, 2


def main() -> None:
    with private_kubernetes(home() / "kubernetes", ROLE) as cluster:
        options = KubernetesOptions(kubeconfig=str(cluster.kubeconfig), store_address=cluster.store_address)
        with ready(spec("kubernetes", **options.model_dump(exclude_unset=True)), concurrency=BURST) as bench:
            [backend] = bench.backends
            image = backend.driver.site.reference(bench.images[0])
            pod = partial(pod_for, image=image, template=options.template, options=options, site=site("bare"))
            core = client.CoreV1Api(config.new_client_from_config(options.kubeconfig))
            alternate(backend, partial(_bare_trial, core, NAMESPACE, pod), ROUNDS, ("startup", "exec"), 1.05)

            [burst] = measure([backend], {"burst": {"rounds": BURSTS, "warm": [BURST], "cold": []}}).values()
            show(f"failures in {BURSTS} bursts of {BURST}", burst.failed, at_most=0)
            show("their median startup", burst.metrics["startup"].median_ms or 0, " ms")
            show("their p95 lateness", burst.late_p95_ms or 0, " ms")
            show("limited by our client", burst.client_limited, at_most=0)


def _bare_trial(core: Any, namespace: str, pod_called: Callable[[str], object]) -> Timings:
    name = f"bare-{secrets.token_hex(4)}"

    def change_and_wait(change: Callable[[], Any], until: Callable[[Any], bool]) -> None:
        since = {
            "resource_version": change().metadata.resource_version,
            "field_selector": f"metadata.name={name}",
        }
        next(filter(until, watch.Watch().stream(core.list_namespaced_pod, namespace, **since)))

    def run(command: str) -> None:
        call = {"command": ["sh", "-c", command], "stdout": True, "stderr": True, "_preload_content": False}
        running = stream.stream(core.connect_get_namespaced_pod_exec, name, namespace, **call)
        running.run_forever()
        assert running.returncode == 0

    request = partial(core.create_namespaced_pod, namespace, pod_called(name))
    timings = time_trial(
        partial(change_and_wait, request, lambda event: event["object"].status.phase == "Running"), run
    )
    change_and_wait(
        partial(core.delete_namespaced_pod, name, namespace), lambda event: event["type"] == "DELETED"
    )
    return timings
