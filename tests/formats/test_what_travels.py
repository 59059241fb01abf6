"""What a run keeps when it moves to another installation: its date, its conditions and its marks."""

import gzip
import json
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path

import pytest
from django.conf import settings
from django.utils import timezone

from dashboard.uploading import public_document
from measurements.errors import InputError
from measurements.formats.document import RunDocument
from measurements.formats.storage import store_run
from measurements.models import Run, Series, StoredSample
from measurements.recorded.conditions import BackendFacts, Treatment
from measurements.samples import Case, Origin, Sample, Section, Status
from tests.support.csv_files import exported, read, rows_of, samples_in, store
from tests.support.factories import CONDITIONS, Fake, make_run, store_series
from tests.support.releases import STORED_TOKEN

pytestmark = pytest.mark.django_db

RELEASED_FILES = sorted(Path(__file__).parents[1].glob("operations/releases/*/samples.csv.gz"))
SAMPLES = [
    Sample(0, "startup", duration_ms=1, exit_code=0, host_busy=0.125, warm_up_error="it said,\n'no'"),
    Sample(0, "step", Status.FAILED, error="killed", exit_code=137),
    Sample(1, "startup", duration_ms=2, host_busy=0),
]


def receive(document):
    return store_run(RunDocument.model_validate_json(json.dumps(document)), Origin.UPLOADED).run


def by_csv(run):
    content = exported()
    run.delete()
    return store(content)[0].run


def by_upload(run):
    document = public_document(run)
    run.delete()
    return receive(document)


@pytest.mark.parametrize("send", [by_csv, by_upload])
@pytest.mark.parametrize(
    ("scenario_settings", "treatments"),
    [
        ({"episode": {"steps": '["a; -b"]'}}, (Treatment.RESIDENT_SHELL, Treatment.SPARE_PROCESS)),
        ({}, ()),
        (None, None),
    ],
)
def test_a_run_keeps_its_settings_treatments_and_marks(send, scenario_settings, treatments):
    asked = {"cpus_asked": 0.5, "memory_mb_asked": 256, "scenario_settings": scenario_settings}
    given = {"cpus_seen": 1.125, "memory_mb_seen": 2048, "treatments": treatments}
    run = make_run(
        {"a": Fake(facts=BackendFacts(**given))}, [], conditions=CONDITIONS.model_copy(update=asked)
    )
    store_series(run, "a", Case("episode"), SAMPLES)

    arrived = send(run)

    assert arrived.conditions.model_dump(include=set(asked)) == asked
    assert arrived.participants.get().facts.model_dump(include=set(given)) == given
    assert list(Series.objects.get().read_samples()) == SAMPLES


def test_an_upload_keeps_this_machines_paths_out_of_a_warm_ups_error():
    run = make_run({})
    sample = Sample(0, "startup", duration_ms=1, warm_up_error=f"no {settings.ENVTAX_HOME}/images here")
    store_series(run, "a", Case("warm"), [sample])

    by_upload(run)

    assert StoredSample.objects.get().warm_up_error == "no (path) here"


def test_a_reason_for_a_refusal_travels_without_local_paths():
    reasons = {"first": f"no {settings.ENVTAX_HOME}/file here"}
    run = make_run(
        {"a": Fake(facts=BackendFacts(refusals=reasons, unsupported_tasks=reasons))}, ["warm"], rounds=1
    )
    facts = by_upload(run).participants.get().facts
    assert facts.refusals == facts.unsupported_tasks == {"first": "no (path) here"}


@pytest.mark.parametrize("path", RELEASED_FILES, ids=lambda path: path.parent.name)
def test_a_releases_export_imports_whole(path):
    content = gzip.decompress(path.read_bytes())
    before = rows_of(content.replace(STORED_TOKEN.encode(), b"(secret)"))

    store(content)

    after = [{column: row[column] for column in before[0]} for row in rows_of(exported())]
    # A run whose file gives no date takes that of its import, and so changes its place.
    by_run = itemgetter("run")
    assert sorted(after, key=by_run) == sorted((row | {"origin": "imported"} for row in before), key=by_run)


def test_a_column_of_ones_own_may_resemble_a_newer_one():
    content = "backend,metric,duration_ms,treatment,exitcode\na,exec,1,control,x\n"
    assert samples_in(content) == [Sample(0, "exec", duration_ms=1)]


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("exit_code", "1.5", "exit_code '1.5' is not a whole number"),
        ("exit_code", "2147483648", "exit_code is 2147483648"),
        ("host_busy", "25", "host_busy is 25.0; it must be from 0 to 1"),
        ("cpus_asked", "-1", "cpus_asked is negative"),
        ("memory_mb_seen", "much", "memory_mb_seen 'much' is not a finite number"),
        ("scenario_settings", "{", "scenario_settings is not the JSON"),
        ("scenario_settings", "[1]", "scenario_settings"),
        ("treatments", "resident shell", "treatments is not the JSON"),
        ("treatments", "[1]", "treatments"),
    ],
)
def test_a_bad_cell_is_refused_with_its_line(column, text, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(f"backend,metric,duration_ms,{column}\na,exec,1,{text}\n")


def imported(content):
    return store(content, metric="startup")[0].run


def uploaded(sample=None, **run):
    """With only the keys that format 1 had."""
    series = {
        "scenario": "warm",
        "samples": [{"trial": 0, "metric": "exec", "duration_ms": 1, **(sample or {})}],
    }
    return receive({"id": "1" * 32, "participants": [{"name": "a", "series": [series]}], **run})


DATED = {
    "run_date": lambda at: imported(f"backend,metric,duration_ms,run_date\na,exec,1,{at}\n"),
    "started_at": lambda at: imported(f"backend,metric,duration_ms,started_at\na,exec,1,{at}\n"),
    "hyperfine": lambda at: imported(
        {"metadata": {"start_time": at}, "results": [{"command": "a", "times": [1]}]}
    ),
    "ComputeSDK": lambda at: imported(
        {"timestamp": at, "results": [{"provider": "a", "iterations": [{"ttiMs": 1}]}]}
    ),
    "an upload's start": lambda at: uploaded(started_at=at),
    "an upload's sample": lambda at: uploaded({"started_at": at}),
    "an upload's end": lambda at: uploaded(finished_at=at),
}


@pytest.mark.parametrize("source", DATED)
def test_a_run_from_elsewhere_dates_from_when_it_was_measured(source):
    DATED[source]("2024-03-01T21:00:00-05:00")

    for each in (Run.objects.get(), Series.objects.get()):
        assert (each.measured_at, each.section) == (datetime(2024, 3, 2, 2, tzinfo=UTC), Section.ELSEWHERE)


@pytest.mark.parametrize("source", DATED)
def test_it_is_never_dated_later_than_now(source):
    DATED[source]("2150-01-01T00:00:00Z")

    assert Series.objects.get().measured_at == Run.objects.get().measured_at <= timezone.now()
