"""Holds envd's frames to its protobuf schema.

The schema is spec/envd/process/process.proto of github.com/e2b-dev/E2B (read at b8029973a). The SDK's
classes are generated from it, so they read what we send and write what we read, with none of our code.
"""

import json

import pytest
from e2b.envd.process import process_pb as schema
from protobuf import Oneof

from tests.support.e2b_driving import ONE, failure
from tests.support.e2b_envd import envelope, events_of, start_process
from workers.drivers.contract import ExecResult
from workers.drivers.e2b.envd import read_result

Event = schema.ProcessEvent
# Its base64 has "+", "/" and padding.
AWKWARD_BYTES = b"\xfb\xff\xbe\x00"


def stream(*events, **how):
    responses = [schema.StartResponse(event=Event(event=Oneof(*event))) for event in events]
    return [*(envelope(json.loads(response.to_json(**how))) for response in responses), envelope({})]


def data(name, content):
    return "data", Event.DataEvent(output=Oneof(name, content))


def test_a_command_is_one_plain_frame_that_holds_a_start_request(e2b):
    command = "echo 'é\"\\' \\\n"
    e2b.started().exec(ONE, command)
    sent = e2b.server.requests[-1]
    [service] = schema.desc().services
    [method] = [each for each in service.methods if sent.path == f"/{service.type_name}/{each.name}"]
    assert (method.input.name, method.output.name) == ("StartRequest", "StartResponse")
    assert sent.body[:5] == b"\0" + len(sent.body[5:]).to_bytes(4, "big")
    start = schema.StartRequest.from_json(sent.body[5:])
    assert (start.process.cmd, start.process.args, start.pty) == ("/bin/sh", ["-c", command], None)
    assert start.has_field("stdin") and not start.stdin, "envd opens a pipe unless it is told not to"


def test_the_schema_refuses_a_field_that_it_lacks():
    with pytest.raises(ValueError, match="command"):
        schema.StartRequest.from_json('{"process": {"command": "true"}}')


@pytest.mark.parametrize("how", [{}, {"use_proto_field_name": True}, {"always_emit_implicit": True}])
@pytest.mark.parametrize(
    ("end", "exit_code"),
    [
        ({"exited": True, "status": "exit status 0"}, 0),
        ({"exit_code": 3, "exited": True, "status": "exit status 3", "error": "exit status 3"}, 3),
        ({"exit_code": -1, "status": "signal: killed", "error": "signal: killed"}, 137),
    ],
)
def test_every_kind_of_event_is_read_in_each_form_of_protobufs_json(end, exit_code, how):
    events = [
        ("start", Event.StartEvent(pid=2**32 - 1)),
        data("stdout", AWKWARD_BYTES),
        ("keepalive", Event.KeepAlive()),
        data("stderr", b"!"),
        ("end", Event.EndEvent(**end)),
    ]
    assert {name for name, _ in events} == {field.name for field in Event.desc().fields}
    assert read_result(stream(*events, **how), "") == ExecResult(exit_code, AWKWARD_BYTES + b"!")


def test_an_end_with_an_error_and_no_exit_is_no_success():
    lost = Event.EndEvent(error="wait: no child processes")
    assert "no child processes" in failure(read_result, stream(("end", lost)), "")


@pytest.mark.parametrize("command", ["true", "echo out; echo err >&2; exit 3", "kill -9 $$"])
def test_the_test_server_writes_events_exactly_as_protobuf_does(e2b, tmp_path, command):
    e2b.started().exec(ONE, command)
    *events, close = events_of(start_process(e2b.server.requests[-1], tmp_path))
    assert [
        json.loads(schema.StartResponse.from_json(json.dumps(each)).to_json()) for each in events
    ] == events
    assert close == {}
