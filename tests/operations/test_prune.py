import csv
import io
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.utils import timezone

from dashboard.gate import run_gate
from measurements.claims.models import Pin
from measurements.errors import InputError
from measurements.models import Run, StoredSample
from measurements.storage import pruning
from tests.support.claims import UNDER_50_MS, acme, end_run, entry, make_claim

pytestmark = pytest.mark.django_db


def run_of(days_ago, backends=("eager", "docker"), **fields):
    at = timezone.now() - timedelta(days=days_ago)
    return end_run(backends, ("warm", "cold"), created_at=at, finished_at=at, **fields)


def samples_in(run):
    return StoredSample.objects.filter(series__participant__run=run).count()


@pytest.fixture
def envtax(capsys):
    def run(*arguments):
        call_command(*arguments)
        return capsys.readouterr()

    return run


def test_only_old_ended_runs_that_no_claim_rests_on_lose_their_samples(envtax):
    old, failed, young = run_of(31), run_of(31, status="failed"), run_of(29)
    running, pinned, followed = run_of(31, status="running"), run_of(40), run_of(50, {"acme": acme(10)})
    make_claim(slug="draft", pins=[pinned], status="draft")
    make_claim(UNDER_50_MS)
    before, judged = {run: samples_in(run) for run in Run.objects.all()}, entry()
    assert {each.run for each in judged.evidence} == {followed.pk}

    said = envtax("prune", "--older-than", "30d").out

    assert said == f"Deleted {2 * before[old]} samples from 2 runs. Kept 2 runs that claims cite.\n"
    assert set(Run.objects.exclude(pruned_at=None)) == {old, failed}
    assert samples_in(old) == samples_in(failed) == 0
    assert all(samples_in(run) == before[run] for run in (young, running, pinned, followed))
    assert entry() == judged


def test_a_dry_run_says_what_would_go_and_changes_nothing(envtax):
    run = run_of(8)
    count = samples_in(run)
    assert (
        f"Would delete {count} samples from 1 run" in envtax("prune", "--older-than", "1w", "--dry-run").out
    )
    assert samples_in(run) == count
    assert Run.objects.get().pruned_at is None


def test_figures_pages_and_the_gate_outlive_the_samples(envtax, client):
    run = run_of(2)
    commands = [("compare", "eager", "docker", "--json"), ("tax", "--json"), ("export", "--summary")]
    before = [envtax(*command) for command in commands]
    envtax("prune", "--older-than", "36h")
    assert samples_in(run) == 0
    assert [envtax(*command) for command in commands] == before
    assert "were pruned" in client.get(f"/runs/{run.pk}/").text
    assert run_gate(per_kind=2).faults == []


def test_a_pruned_run_cannot_become_evidence(envtax):
    run = run_of(2, {"acme": acme(10)})
    envtax("prune", "--older-than", "1d")
    claim = make_claim(UNDER_50_MS)
    assert entry().evidence == []
    with pytest.raises(ValidationError, match="still has its samples"):
        Pin(claim=claim, run=run).full_clean()


def test_what_an_interrupted_prune_leaves_is_not_exported_and_goes_next_time(envtax, client, monkeypatch):
    old, young = run_of(2), run_of(0)
    count, delete = samples_in(old), type(StoredSample.objects.all()).delete

    def delete_once(rows):
        delete(rows)
        raise KeyboardInterrupt

    monkeypatch.setattr(pruning, "SAMPLES_PER_BATCH", 20)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("django.db.models.QuerySet.delete", delete_once)
        pruning.prune(timezone.now() - timedelta(days=1))
    assert samples_in(old) == count - 20

    exported = envtax("export")
    assert {row["run"] for row in csv.DictReader(io.StringIO(exported.out))} == {str(young.pk)}
    assert "Left out 1 pruned run" in exported.err
    assert "without-1-pruned-runs.csv" in client.head("/export/samples.csv")["Content-Disposition"]
    assert envtax("export", "--run", str(young.pk)).err == ""

    assert f"Deleted {count - 20} samples from 1 run" in envtax("prune", "--older-than", "99999w").out


@pytest.mark.parametrize("age", ["90", "3m", "1.5d", "d", "", "999999999999d", "٣d"])
def test_an_unclear_age_is_refused(age):
    with pytest.raises(InputError, match="must look like 36h"):
        call_command("prune", "--older-than", age)
