"""What a log does not say, and logs that envtax does not know."""

import json
from pathlib import Path

import pytest

from measurements.errors import InputError
from tests.support.logs import read, write_spans

EPISODE = {"data": {"task": "a"}, "traces": [{"timing": {}}]}


@pytest.mark.parametrize(
    "text",
    [
        f"{json.dumps(EPISODE)}\n" * 2,
        f"{json.dumps(EPISODE)}\n{json.dumps(EPISODE)[:20]}",
        json.dumps(EPISODE, indent=2),
        json.dumps({"data": [{"traceID": "a"}]}, indent=2),
        '{"step": 1, "loss": 2, "note": "data"}\n{"step": 2}\n',
        "[1]\n[2]\n",
    ],
)
def test_valid_json_of_an_unknown_format_is_called_that(tmp_path, text):
    (tmp_path / "log.jsonl").write_text(text)
    with pytest.raises(InputError, match="envtax does not know this format"):
        read(tmp_path / "log.jsonl")


@pytest.mark.parametrize("backends", [["modal"], ["modal", "docker"]])
def test_a_rollout_that_never_started_is_no_backend(tmp_path, db, command, backends):
    rows = [f"{name},exec,0,5,{name}," for name in backends]
    log = write_spans(
        tmp_path / "log.csv", *rows, "x,startup,0,9,,true", header="rollout,phase,start,end,backend,failed"
    )
    audited = command("audit", log, "--json")
    assert {each["backend"] for each in audited["backends"]} == set(backends)
    assert (audited["lost"], audited["findings"][-1]["kind"]) == (1, "lost")


def test_a_log_with_no_time_in_the_environment_has_no_tax(tmp_path, db, command):
    log = write_spans(tmp_path / "log.csv", "r,model,0,5", "r,model,8,10")
    assert command("audit", log, "--json")["tax"] is None


def test_retried_attempts_are_reported(db, command):
    audited = command("audit", Path(__file__).with_name("failing") / "harbor/retry", "--json")
    assert audited["retried"] == 7
    assert "7 attempts failed and were retried." in command("job", "show", audited["job"])
