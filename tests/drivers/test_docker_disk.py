"""An engine's use of its disk, in each form that Docker's `GET /system/df` has had."""

from types import SimpleNamespace

import pytest

from workers.drivers.docker.usage import engine_disk_bytes

LISTS = {
    "LayersSize": 100,
    "Containers": [{"SizeRw": 20}, {}],
    "Volumes": [{"UsageData": {"Size": 3}}, {"UsageData": {"Size": -1}}],
}
TOTALS = {
    "ImageUsage": {"TotalSize": 100},
    "ContainerUsage": {"TotalSize": 20},
    "VolumeUsage": {"TotalSize": 3},
    "BuildCacheUsage": {"TotalSize": 4000},
}


@pytest.mark.parametrize(
    ("reply", "size"),
    [
        (LISTS, 123),
        (LISTS | TOTALS, 123),
        (TOTALS, 123),
        ({"Images": [], "Containers": [], "Volumes": []}, 0),
        ({kind: {} for kind in TOTALS}, 0),
    ],
)
def test_it_is_the_sum_of_images_containers_and_volumes(reply, size):
    assert engine_disk_bytes(SimpleNamespace(version=dict, df=lambda: reply)) == size
