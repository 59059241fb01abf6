"""A remote cache cannot be emptied, so an image is cold there only once."""

from threading import Event as Flag

import pytest

from measurements.models import Backend, StoredSample
from workers.runs.backends import save_backend
from workers.runs.conformance import check_backend
from workers.runs.execution import execute
from workers.runs.host_lock import host_lock
from workers.runs.requests import RunRequest, create_run

pytestmark = pytest.mark.django_db


def test_an_image_that_a_check_started_is_not_measured_as_cold(e2b_server, tmp_path):
    e2b_server.sandboxes.templates |= {"for-other"}
    backend = Backend(name="mine", driver="e2b")
    images = f"standard={e2b_server.template},other=for-other"
    save_backend(backend, e2b_server.options(template="", images=images))
    assert not check_backend(backend, Flag()).problem

    suite = tmp_path / "two.toml"
    suite.write_text('version = 1\nimages.names = ["standard", "other"]\nscenarios.cold.rounds = 2')
    with host_lock() as lock:
        execute(create_run(RunRequest(backends=["mine"], suite=str(suite))), lock, Flag())
    assert list(StoredSample.objects.filter(metric="startup").values_list("image", flat=True)) == ["other"]
