"""How many times a rollout pays for a command: per turn, or once for a task's solution."""

import pytest

from dashboard.installation.upgrade import upgrade_summaries
from measurements.models import Run, Series
from measurements.samples import Case
from measurements.tax.estimate import environment_tax
from measurements.tax.overhead import overhead_of
from measurements.tax.profile import Profile
from measurements.tax.savings import sandboxes_needed
from measurements.tax.work import lowest_work
from tests.support.csv_files import exported, store
from tests.support.episodes import episode_samples, episodes
from tests.support.factories import CONDITIONS, START, Fake, make_run, store_series
from tests.support.logs import write_trial
from workers.probes.events import ConditionsKnown, RoundDone
from workers.runs.recorder import Recorder

TWENTY_SECONDS = Profile(turns=10, model_seconds=2)
OF_TASKS = CONDITIONS.model_copy(update={"tasks": 1})
SOLVED = episode_samples(startup=1, steps=(3,), verify=1, teardown=0)


@pytest.mark.parametrize(("per_turn", "environment"), [(1, 4), (2.5, 7), (0, 2)])
def test_commands_per_turn_multiply_the_mean_command_alone(per_turn, environment):
    slow, fast = (episodes(startup=1, steps=(each,), verify=1, teardown=0) for each in (0.2, 0.1))
    profile = TWENTY_SECONDS.changed(commands_per_turn=per_turn)
    assert environment_tax(slow, None, profile).tax == pytest.approx(environment / (20 + environment))
    overhead = overhead_of(slow, None, profile, lowest_work({"slow": slow, "fast": fast}))
    assert overhead.share == pytest.approx((1 + per_turn) / (20 + environment))


@pytest.mark.django_db
def test_a_job_gives_its_commands_per_turn(tmp_path, command):
    write_trial(tmp_path, "a", turns=[(3, "ls", 1), (3, "ls", 1)])
    assert command("audit", tmp_path, "--json")["profile"]["commands_per_turn"] == 1
    rows = [f"a,{phase},{at},{at + 1}" for at, phase in enumerate(["model", "exec", "exec", "model", "exec"])]
    (spans := tmp_path / "spans.csv").write_text("\n".join(["rollout,phase,start,end", *rows, ""]))
    assert command("audit", spans, "--json")["profile"]["commands_per_turn"] == 1.5


def measured():
    recorder = Recorder(make_run({"a": Fake()}, [], status="running"))
    recorder.store(ConditionsKnown(OF_TASKS))
    recorder.store(RoundDone(1, {("a", Case("episode")): SOLVED}, ends_stage=True))


def imported():
    store_series(run := make_run({}, conditions=OF_TASKS), "a", Case("episode"), SOLVED)
    content = exported()
    run.delete()
    store(content)


def stored_earlier(**run_fields):
    store_series(make_run({}, **run_fields), "a", Case("episode"), SOLVED)
    Run.objects.update(recorded_conditions=OF_TASKS.model_dump(mode="json"))
    Series.objects.update(summary_version=1)
    upgrade_summaries()


def pruned_earlier():
    stored_earlier(pruned_at=START)


@pytest.mark.django_db
@pytest.mark.parametrize("make", [measured, imported, stored_earlier, pruned_earlier])
def test_a_tasks_solution_runs_once(make):
    make()
    summary, profile = Series.objects.get().summary, TWENTY_SECONDS.changed(commands_per_turn=2)
    tax = environment_tax(summary, None, profile)
    assert (tax.tax, sandboxes_needed(tax, 60)) == (pytest.approx(5 / 25), 25)
    faster = episodes(startup=1, steps=(2,), verify=1, teardown=0)
    overhead = overhead_of(summary, None, profile, lowest_work({"a": summary, "b": faster}))
    assert overhead.share == pytest.approx(2 / 25)
