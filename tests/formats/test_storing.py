import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from measurements.errors import InputError
from measurements.formats.checks import parse
from measurements.formats.document import RunDocument
from measurements.formats.storage import RunConflictError, document_of, store_run
from measurements.models import Backend, Run, Series, StoredSample
from measurements.models.signals import runs_ended
from measurements.samples import Case, Origin
from measurements.selection.runs import results_of_run
from measurements.selection.taxes import Taxes
from measurements.tax.profile import DEFAULT_PROFILE
from tests.support.csv_files import exported, rows_of, store
from tests.support.factories import EVERY_CASE, KNOWN, Fake, make_run

pytestmark = pytest.mark.django_db

PLAIN = "backend,metric,duration_ms\na,startup,1.5\na,startup,2\n"
BACKENDS = {name: KNOWN[name] for name in ("process", "dsec-style")} | {
    "flaky": Fake(failure_rate=0.2, attested=True)
}


def results_of(run):
    series = Series.objects.filter(participant__run=run)
    return (
        {
            (each.participant.name, each.case): each.summary
            and each.summary.model_dump(exclude={"steps": {"__all__": {"command"}}, "verifier": {"command"}})
            for each in series
        },
        {
            each.result.name: each.tax
            for each in Taxes(results_of_run(run), Case("episode"), DEFAULT_PROFILE).taxed
        },
        [row | {"origin": ""} for row in rows_of(exported(summary=True))],
    )


def test_an_export_imports_to_the_same_summaries_and_tax():
    run = make_run(BACKENDS, EVERY_CASE, rounds=6, images=["one", "two"])
    before, content, conditions = results_of(run), exported(), run.conditions
    Run.objects.all().delete()

    [stored] = store(content)

    assert results_of(stored.run) == before
    assert exported() == content.replace(b",measured,", b",imported,")
    assert (stored.run.id, stored.run.created_at) == (run.id, run.started_at)
    ranked_by = {
        "host",
        "image",
        "image_digest",
        "link",
        "cpus_asked",
        "memory_mb_asked",
        "scenario_settings",
    }
    assert stored.run.conditions.model_dump(include=ranked_by) == conditions.model_dump(include=ranked_by)


def test_an_import_is_never_measured_or_attested_and_a_reference_stays_one():
    Backend.objects.create(name="flaky", driver="command", attested=True)
    make_run(BACKENDS, ["warm"], rounds=1)
    content = exported()
    Run.objects.all().delete()

    [stored] = store(content)

    assert stored.run.origin == "imported"
    assert list(stored.run.participants.values_list("family", "attested", "backend")) == [
        ("real", False, None),
        ("reference", False, None),
        ("real", False, None),
    ]


@pytest.mark.parametrize("status", ["running", "interrupted"])
def test_part_of_a_run_does_not_pass_for_the_whole(status):
    make_run(["eager"], rounds=1, status=status)
    content = exported()
    Run.objects.all().delete()

    assert store(content)[0].run.status == "interrupted"


def test_a_run_that_comes_back_is_not_stored_again():
    run = make_run(BACKENDS, rounds=2)
    count = StoredSample.objects.count()

    for content in (exported(), exported(backend="flaky", metric="exec")):
        [stored] = store(content)
        assert (stored.run, stored.is_new, stored.run.origin) == (run, False, "measured")
    assert StoredSample.objects.count() == count


def test_a_pruned_run_that_comes_back_says_that_its_samples_do_not():
    assert "pruned" not in str(store(PLAIN)[0])
    Run.objects.update(pruned_at=timezone.now())

    assert str(store(PLAIN)[0]).endswith("whose samples were pruned and are not restored")


def test_a_file_saved_another_way_is_not_stored_again():
    [first] = store(PLAIN)
    [again] = store("Backend;Metric;Duration (ms)\r\na;startup;1,5\r\na;startup;2,0\r\n")
    [other] = store(PLAIN.replace("1.5", "1.6"))

    assert (first.is_new, again.is_new, other.is_new) == (True, False, True)
    assert again.run == first.run


def test_other_samples_under_a_stored_id_refuse_the_whole_file():
    run = make_run(["eager"], ["warm"], rounds=1)
    new = "00000000-0000-4000-8000-000000000000"

    with pytest.raises(InputError, match=f"run {run} is already stored, with different"):
        store(f"run,backend,metric,duration_ms\n{new},a,exec,1\n{run.id},eager,startup,1\n")

    assert list(Run.objects.all()) == [run]


@pytest.mark.django_db(transaction=True)
def test_a_file_that_arrives_twice_at_once_is_stored_once():
    together = Barrier(2)

    def arrive(_):
        together.wait()
        try:
            return store(PLAIN + "a,exec,1\n" * 2000)[0].is_new
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(arrive, range(2))) == [False, True]
    assert StoredSample.objects.count() == 2002


def test_runs_ended_is_sent_once_and_after_the_summaries():
    medians = []

    def note(runs, **_):
        [run] = runs
        medians.append(Series.objects.get(participant__run=run).summary.metrics["startup"].median_ms)

    runs_ended.connect(note)
    try:
        store(PLAIN)
        store(PLAIN)
    finally:
        runs_ended.disconnect(note)

    assert medians == [1.75]


def test_a_run_travels_as_json():
    run = make_run(BACKENDS | {"broken": Fake(problem="no engine")}, ["warm", "cold", "state"], rounds=2)
    document = document_of(run)
    sent = document.model_dump_json()
    Run.objects.all().delete()

    stored = store_run(RunDocument.model_validate_json(sent), Origin.UPLOADED)

    assert stored.run.origin == "uploaded"
    assert not stored.run.participants.filter(attested=True).exists()
    assert document_of(stored.run) == document
    assert [each.output for each in Series.objects.first().read_samples()][1] == "42\n"
    assert not store_run(document, Origin.UPLOADED).is_new
    document.participants[0].name = "renamed"
    with pytest.raises(RunConflictError):
        store_run(document, Origin.UPLOADED)


def upload(run=None, participant=None, series=None, sample=None):
    sample = {"trial": 0, "metric": "startup", "duration_ms": 1} | (sample or {})
    series = {"scenario": "warm", "samples": [sample]} | (series or {})
    participant = {"name": "a", "series": [series]} | (participant or {})
    return {"id": "1" * 32, "participants": [participant]} | (run or {})


def test_a_date_in_the_future_does_not_make_a_run_the_newest_for_ever():
    store_run(parse(RunDocument, "run", upload({"started_at": "2150-01-01T00:00:00Z"})), Origin.UPLOADED)

    later = make_run({})

    assert Run.objects.first() == later


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"run": {"origin": "measured"}}, "origin: unknown key"),
        ({"run": {"status": "running"}}, "status"),
        ({"run": {"credit": "a\0"}}, "NUL"),
        ({"run": {"started_at": "2026-01-01T00:00:00"}}, "no time zone"),
        ({"run": {"conditions": {"host": {"cpu": "x" * 3000}}}}, "over the limit"),
        ({"run": {"conditions": {"host": {"cores": -1}}}}, "cores is negative"),
        ({"run": {"conditions": {"seed": 10**30}}}, "out of range"),
        ({"run": {"participants": []}}, "1 or more items"),
        ({"run": {"participants": [{"name": "a"}] * 2}}, "'a' appears twice"),
        ({"participant": {"attested": True}}, "attested: unknown key"),
        ({"participant": {"name": "a@b"}}, "not a valid backend name"),
        ({"participant": {"name": "a" * 101}}, "at most 100"),
        ({"participant": {"options": {"a": [{"\0": 1}]}}}, "NUL"),
        ({"participant": {"options": {"a": float("nan")}}}, "options"),
        ({"participant": {"facts": {"version": "\ud800"}}}, "surrogate"),
        ({"participant": {"series": [{"scenario": "warm"}] * 2}}, "twice"),
        ({"series": {"scenario": "hot"}}, "unknown scenario"),
        ({"series": {"concurrency": 2**31}}, "concurrency"),
        ({"series": {"unsupported": "no"}}, "cannot have samples"),
        ({"series": {"unsupported_metrics": {"x": "no"}}}, "unknown metric"),
        ({"series": {"samples": [{"trial": 0, "metric": "startup", "duration_ms": 1}] * 2}}, "more than one"),
        ({"sample": {"duration_ms": -1}}, "duration_ms is -1"),
        ({"sample": {"duration_ms": float("inf")}}, "duration_ms"),
        ({"sample": {"status": "failed"}}, "must use lost_ms"),
        ({"sample": {"bytes_fetched": 2**63}}, "bytes_fetched"),
        ({"sample": {"exit_code": 2**31}}, "exit_code"),
        ({"sample": {"host_busy": 1.5}}, "host_busy is 1.5"),
        ({"sample": {"warm_up_error": "\0"}}, "NUL"),
        ({"sample": {"output": "\0"}}, "NUL"),
        ({"sample": {"started_at": "0001-01-01T00:00:00+05:00"}}, "between 1970"),
    ],
)
def test_a_bad_document_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        parse(RunDocument, "run", json.loads(json.dumps(upload(**changes))))


def test_runs_stored_together_keep_their_own_results():
    medians = range(1, 20)
    store("run,backend,metric,duration_ms\n" + "".join(f"r{ms},b{ms},startup,{ms}\n" for ms in medians))

    found = {
        series.participant.name: (series.summary.metrics["startup"].median, series.samples.get().duration_ms)
        for series in Series.objects.select_related("participant")
    }
    assert found == {f"b{ms}": (ms, ms) for ms in medians}
    assert Run.objects.filter(participants__isnull=False).distinct().count() == len(medians)


def test_a_new_series_never_takes_the_id_of_a_deleted_one():
    store(PLAIN)
    first = Series.objects.get().pk
    Run.objects.all().delete()

    store(PLAIN)
    second = Series.objects.get().pk

    assert first < second < make_run(["eager"], ["warm"], rounds=1).participants.get().series.get().pk


def test_the_id_of_a_file_that_gives_none_is_the_same_in_every_release():
    assert str(store(PLAIN)[0].run.id) == "2ea57f31-c60d-5127-a633-526400b3ac14"
