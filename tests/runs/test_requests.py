import pytest

from measurements.errors import InputError
from measurements.models import Run
from workers.runs.backends import install_built_in_backends
from workers.runs.requests import RunRequest, cancel, create_run, repeat_command

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _backends(db):
    install_built_in_backends()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backends": []}, "at least one backend"),
        ({"backends": ["process", "process"]}, "named twice"),
        ({"backends": ["pro\0cess"]}, "no backend is called"),
        ({"scenarios": ["tepid"]}, "no scenario is called 'tepid'"),
        ({"trials": 0}, "trials must be from 1"),
        ({"seed": -1}, "the seed must be"),
        ({"link": "fast"}, "is not a rate"),
        ({"suite": "absent.toml"}, "No such file"),
        ({"image": "a\0"}, "all printable"),
    ],
)
def test_a_bad_request_stores_nothing(changes, message):
    with pytest.raises(InputError, match=message):
        create_run(RunRequest(**{"backends": ["process"], **changes}))
    assert not Run.objects.exists()


def test_a_run_carries_its_suite_but_not_the_path(tmp_path):
    suite = tmp_path / "my suite.toml"
    suite.write_text("version = 1\n[scenarios.warm]\nrounds = 3")
    request = RunRequest(backends=["eager"], suite=str(suite), scenarios=["cold"], link="100mbit", seed=7)
    run = create_run(request)
    assert run.request["suite_content"]["scenarios"]["warm"]["rounds"] == 3
    assert repeat_command(run) == (
        "envtax measure eager --suite './my suite.toml' --scenario cold --link 100Mbit/s --seed 7"
    )


@pytest.mark.parametrize(
    ("before", "after", "asked"),
    [("queued", "cancelled", False), ("running", "running", True), ("finished", "finished", False)],
)
def test_cancelling(before, after, asked):
    run = Run.objects.create(status=before)
    cancel(run)
    assert (run.status, run.cancel_requested) == (after, asked)


def test_a_prefix_finds_one_run_or_says_why_not():
    first, _ = (Run.objects.create(id=f"abcdef12-{n}000-4000-8000-000000000000") for n in "12")
    assert str(Run.objects.by_prefix("ABCDEF12-1").pk) == first.pk
    for prefix, message in (("abc", "several runs"), ("f", "no run"), ("", "no run"), ("%", "no run")):
        with pytest.raises(InputError, match=message):
            Run.objects.by_prefix(prefix)
