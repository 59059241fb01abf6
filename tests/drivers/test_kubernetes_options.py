"""What the `kubernetes` driver makes of its options and of a pod's status, without a cluster."""

import pytest

from measurements.errors import InputError
from tests.support.probing import site_in
from workers.drivers.contract import Unavailable
from workers.drivers.kubernetes import pods
from workers.drivers.kubernetes.driver import KubernetesDriver
from workers.drivers.registry import parse_options

OWN = {"image": "task:1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give either `store_address`"),
        (OWN | {"store_address": "host:5000"}, "give either `store_address`"),
        *(({"store_address": each}, "with a port") for each in ("host", "0.0.0.0:1", "a b:1", "host:65536")),
        (OWN | {"pod_template": "pod.yaml"}, "not the name of a file"),
        (OWN | {"pod_template": "spec: ["}, "is not valid YAML"),
        (OWN | {"pod_template": "nodeSelector: {a: b}"}, "nodeSelector: belongs under `metadata` or `spec`"),
        (OWN | {"pod_template": "spec: {containers: []}"}, "spec.containers"),
        (OWN | {"namespace": "../other"}, "namespace"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError) as refusal:
        parse_options("kubernetes", options)
    assert message in str(refusal.value)


def test_a_missing_kubeconfig_is_explained(tmp_path):
    options = parse_options("kubernetes", OWN | {"kubeconfig": str(tmp_path / "absent")})
    with pytest.raises(Unavailable, match="its kubeconfig cannot be used"):
        KubernetesDriver(options, site_in(tmp_path)).check()


def test_a_template_cannot_lift_the_deadline_or_the_size(tmp_path):
    template = """
    metadata: {name: theirs, labels: {envtax.prefix: theirs}}
    spec:
      activeDeadlineSeconds: 999999
      containers: [{resources: {limits: {cpu: 8, example.com/disk: 1}, requests: {cpu: 1}}}]
    """
    options = parse_options("kubernetes", OWN | {"pod_template": template, "runtime_class": "gvisor"})
    pod = pods.pod_for("ours", "task:1", options.template, options, site_in(tmp_path))
    assert pod["metadata"] == {"name": "ours", "labels": {"envtax.prefix": "envtax-test"}}
    assert (pod["spec"]["activeDeadlineSeconds"], pod["spec"]["runtimeClassName"]) == (3600, "gvisor")
    assert pod["spec"]["containers"][0]["resources"] == {
        "limits": {"cpu": "1000m", "memory": "512Mi", "example.com/disk": 1},
        "requests": {"cpu": 1, "memory": "0"},
    }


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ('Container image "a" already present on machine', 0),
        ('Successfully pulled image "a" in 1.5s (1m2.25s including waiting). Image size: 5 bytes.', 62.25),
        ('Successfully pulled image "a" in 812ms', 0.812),
        ("words of another kubelet", None),
    ],
)
def test_a_pulls_time_is_read_from_its_event(message, seconds):
    assert pods.pull_seconds_in({"message": message}) == seconds


def test_a_whole_container_that_was_killed_for_memory_is_named():
    """As on cgroup v2, where the kernel kills all of a container's processes together."""
    ended = {"name": "sandbox", "state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}
    assert pods.fault_of({"metadata": {}, "status": {"containerStatuses": [ended]}}) == pods.OUT_OF_MEMORY
