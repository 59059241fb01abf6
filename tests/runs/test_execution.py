from threading import Event

import pytest

from measurements.models import Backend, Run, Series, StoredSample
from measurements.samples import Case, Sample
from workers.probes.events import NotSupported, RoundDone, Swept
from workers.runs.backends import install_built_in_backends
from workers.runs.execution import execute
from workers.runs.host_lock import HostBusy, host_lock
from workers.runs.recorder import Recorder
from workers.runs.requests import RunRequest, cancel, create_run

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _backends(db):
    install_built_in_backends()


def queue(*backends, host="", trials=2):
    return create_run(
        RunRequest(backends=list(backends or ["process"]), scenarios=["warm"], trials=trials), host
    )


def measure(run, watch=lambda event: None):
    with host_lock() as lock:
        execute(run, lock, Event(), watch)
    run.refresh_from_db()


def test_a_run_is_measured_once_and_keeps_its_conditions(settings):
    Backend.objects.filter(name="process").update(system="Plain", attested=True, hardware="one box")
    run = queue()
    measure(run)
    measure(run)
    assert (run.status, run.rounds_done, run.rounds_planned, run.needs_sweep) == ("finished", 2, 2, False)
    assert Series.objects.get().summary.trials == 2
    conditions, participant = run.conditions, run.participants.get()
    assert (conditions.host.name, conditions.suite) == (settings.ENVTAX_HOST, "quick")
    assert conditions.seed == run.request["seed"]
    assert None not in (conditions.load_before, conditions.load_after, conditions.overhead_us)
    assert (participant.family, participant.system, participant.attested) == ("real", "Plain", True)
    assert participant.teardown_verified
    assert participant.facts.hardware == "one box"
    assert participant.facts.cpus_seen >= 1


def test_a_cancelled_run_keeps_what_it_measured():
    run = queue(trials=10_000)
    measure(run, lambda event: isinstance(event, RoundDone) and cancel(run))
    assert run.status == "cancelled"
    assert 1 <= run.rounds_done == Series.objects.get().summary.trials < 10_000


def test_a_run_in_which_nothing_can_run_has_failed():
    Backend.objects.create(name="gone", driver="process")
    Backend.objects.create(name="odd", driver="uninstalled")
    Backend.objects.create(name="untrusted", driver="process", trusted=False)
    run = queue("gone", "odd", "untrusted", "docker")
    Backend.objects.filter(name="gone").delete()
    measure(run)
    assert (run.status, run.error) == ("failed", "none of its backends could run")
    gone, odd, untrusted, docker = (participant.problem for participant in run.participants.all())
    assert "removed" in gone
    assert [each.request_at_fault for each in run.participants.all()] == [True, False, False, False]
    assert "no driver is called" in odd
    assert "cannot restrict itself to public addresses" in untrusted
    assert "no container engine" in docker


def test_a_run_for_another_host_is_left_queued():
    run = queue(host="elsewhere")
    measure(run)
    assert run.status == "queued"


def test_a_host_takes_one_run_at_a_time(settings):
    Run.objects.create(status="running", host=settings.ENVTAX_HOST, installation="other")
    with pytest.raises(HostBusy):
        measure(queue())
    with host_lock(), pytest.raises(HostBusy), host_lock():
        pass


def test_a_round_that_is_sent_again_is_stored_once():
    run = queue()
    Run.objects.update(status="running")
    done = RoundDone(1, {("process", Case("warm")): [Sample(1, "startup", duration_ms=5)]}, ends_stage=True)
    Recorder(run).store(done)
    Recorder(run).store(done)
    assert StoredSample.objects.count() == 1


def test_a_cancelled_run_shows_that_it_lives_while_it_clears_up(monkeypatch):
    told, beat = [], Recorder.beat
    monkeypatch.setattr(Recorder, "beat", lambda recorder: told.append("beat") or beat(recorder))
    run = queue(trials=10_000)
    measure(run, lambda event: told.append(event) or (isinstance(event, RoundDone) and cancel(run)))
    assert run.status == "cancelled"
    assert "beat" in told[told.index(Swept({})) :]


def test_a_refused_case_keeps_its_reason_when_its_metrics_get_theirs():
    run = queue()
    Run.objects.update(status="running")
    recorder = Recorder(run)
    recorder.store(NotSupported("process", Case("state"), "too many layers"))
    recorder.store(NotSupported("process", Case("state"), metrics={"fork": "it cannot fork"}))
    series = Series.objects.get()
    assert (series.unsupported, series.unsupported_metrics) == ("too many layers", {"fork": "it cannot fork"})
