"""A helper process that does not start says why."""

import pytest

from workers.host.helper_process import HelperProcess
from workers.probes.backend.bench import problem_of


def test_a_helper_that_is_never_ready_is_named_with_the_time_that_it_had(tmp_path, monkeypatch):
    (tmp_path / "silent_helper.py").write_text("import os; os.read(0, 1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ChildProcessError) as raised:
        HelperProcess("silent_helper", start_seconds=0.05)
    problem = problem_of("weenv-style", raised.value).problem
    assert "silent_helper did not start: it was not ready after 0.05 s" in problem
