from kombu import Connection


def test_an_empty_message_file_stops_nothing(tmp_path):
    folders = {
        "data_folder_in": tmp_path,
        "data_folder_out": tmp_path,
        "control_folder": tmp_path / "control",
    }
    options = {name: str(folder) for name, folder in folders.items()} | {"polling_interval": 0.01}
    with Connection(
        "localhost", transport="workers.filesystem_broker:Transport", transport_options=options
    ) as broker:
        queue = broker.SimpleQueue("runs")
        (tmp_path / "0_cut-short.runs.msg").touch()
        queue.put("whole")
        assert queue.get(timeout=30).payload == "whole"
