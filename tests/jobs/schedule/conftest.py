import pytest

from tests.support.schedules import recorded
from tests.support.training.log import Log


@pytest.fixture
def logged(tmp_path):
    """Reads the log of a model's job as an audit does."""

    def read(model, log=None, **stated):
        return recorded((log or Log()).write(model.loop, tmp_path / "job.csv"), **stated)

    return read
