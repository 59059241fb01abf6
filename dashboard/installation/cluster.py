"""The private Kubernetes cluster of `envtax up`, and the backend that measures it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from measurements.models import Backend
from workers.drivers.kubernetes.options import ROLE
from workers.host.engines.cluster import private_kubernetes
from workers.host.requirements import require_kubernetes_extra
from workers.runs.backends import save_backend

NAME = "kubernetes"
HARDWARE = "envtax's private cluster: one node, on the measuring host"


@contextmanager
def private_cluster() -> Iterator[Backend]:
    """Its ports change at each start, so its backend is updated. A user's backend keeps its name."""
    require_kubernetes_extra()
    with private_kubernetes(settings.ENVTAX_HOME / "kubernetes", ROLE) as cluster:
        backend = Backend.objects.filter(options__kubeconfig=str(cluster.kubeconfig)).first()
        if backend is None:
            name = f"private-{NAME}" if Backend.objects.filter(name=NAME).exists() else NAME
            backend = Backend(name=name, driver=NAME, system="Kubernetes", hardware=HARDWARE)
        addresses = {"kubeconfig": str(cluster.kubeconfig), "store_address": cluster.store_address}
        save_backend(backend, backend.options | addresses)
        yield backend
