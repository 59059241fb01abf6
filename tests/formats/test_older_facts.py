"""What the upgrade can tell of a backend's isolation from the facts that an earlier release stored."""

import pytest

from dashboard.installation.upgrade import upgrade_summaries
from measurements.models import Participant, Series
from tests.support.factories import Fake, make_run


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("driver", "version", "options", "isolation"),
    [
        ("docker", "Docker Engine 28.1, runc, overlay2", {}, "shared-kernel"),
        ("docker", "Podman 5.4, crun, overlay", {}, "shared-kernel"),
        ("docker", "Docker Engine 28.1, safe (gVisor), overlay2", {"runtime": "safe"}, "user-space-kernel"),
        ("docker", "Docker Engine 28.1, io.containerd.kata.v2, overlay2", {}, "virtual-machine"),
        ("docker", "Docker Engine 28.1, ours, overlay2", {}, None),
        ("kubernetes", "Kubernetes 1.33, gvisor", {"runtime_class": "gvisor"}, "user-space-kernel"),
        ("kubernetes", "Kubernetes 1.33", {}, None),
        ("bubblewrap", "bubblewrap 0.12.0", {}, "shared-kernel"),
        ("agentenv-style", "QEMU 10", {}, "virtual-machine"),
        ("process", "", {}, "none"),
        ("command", "", {"start": "runsc run {name}"}, None),
    ],
)
def test_isolation_comes_from_the_driver_and_its_runtime(driver, version, options, isolation):
    make_run({"gvisor": Fake(driver=driver, options=options)}, ["warm"], rounds=1)
    Participant.objects.update(recorded_facts={"version": version})
    Series.objects.update(summary_version=1)
    upgrade_summaries()
    assert Participant.objects.get().facts.isolation == isolation
