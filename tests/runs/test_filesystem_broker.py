import secrets

import pytest
from kombu import Connection


@pytest.mark.parametrize("empty_file", ["0_cut-short.{}.msg", "{}.exchange"])
def test_an_empty_file_stops_nothing(tmp_path, empty_file):
    name = secrets.token_hex(4)  # kombu binds a queue once in a process
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    options = folders | {"polling_interval": 0.01}
    (tmp_path / empty_file.format(name)).touch()
    with Connection(
        "localhost", transport="workers.filesystem_broker:Transport", transport_options=options
    ) as broker:
        queue = broker.SimpleQueue(name)
        queue.put("whole")
        assert queue.get(timeout=30).payload == "whole"
