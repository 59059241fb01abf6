"""`envtax capacity`, and what becomes of its result."""

import json
import shlex
from datetime import timedelta
from threading import Event

import pytest
from django.core.management import CommandError
from django.utils import timezone

from dashboard.presentation.marks import Mark
from dashboard.presentation.timings.run_text import run_report
from measurements.errors import InputError
from measurements.formats.document import RunDocument
from measurements.formats.storage import document_of, store_run
from measurements.models import Backend, Run, Series
from measurements.recorded.conditions import Host
from measurements.samples import Origin
from measurements.selection.choosing import ResultSource, board_results
from measurements.statistics.summary import summarize
from measurements.storage.pruning import prune
from tests.support.capacity import add_remote_backend, store_search
from tests.support.factories import CONDITIONS, Fake, make_run, store_series
from tests.support.probing import folder_commands
from tests.support.rollouts import ROLLOUTS, window
from workers.probes.events import RoundDone
from workers.runs.backends import install_built_in_backends, save_backend
from workers.runs.capacity import capacity_request
from workers.runs.execution import execute
from workers.runs.host_lock import host_lock
from workers.runs.requests import cancel, create_run, repeat_command

pytestmark = pytest.mark.django_db


@pytest.fixture
def holding(tmp_path):
    """Adds the backend `mine`, which refuses any more sandboxes than that. Returns a suite for it."""

    def holding(most, model_seconds):
        count = 'exec 9>../lock; flock 9; name=$1; set -- *; [ -d "$1" ] || shift'
        start = f'{count}; [ $# -lt {most} ] && mkdir "$name"'
        save_backend(
            Backend(name="mine", driver="command"), folder_commands(tmp_path / "sandboxes", start=start)
        )
        settings = f"turns = 1\nspread = 0\nwindow_seconds = 0.1\n{model_seconds=}"
        (tmp_path / "suite.toml").write_text(f"version = 1\nwarm_up = 0\n[scenarios.rollouts]\n{settings}")
        return str(tmp_path / "suite.toml")

    return holding


@pytest.mark.slow
def test_a_backend_that_holds_24_has_a_capacity_of_22_to_24_limited_by_failures(command, holding, tmp_path):
    answer = command("capacity", "mine", "--suite", holding(24, model_seconds=1.5), "--json")
    assert (22 <= answer["capacity"] <= 24 < answer["first_over"], answer["limited_by"]) == (True, "failures")
    confirming = answer["windows"][-1]
    assert (confirming["confirming"], confirming["failed"], confirming["rollouts"] >= 100) == (True, 0, True)
    assert confirming["mean_in_flight"] > 0.9 * answer["capacity"]
    assert not list((tmp_path / "sandboxes").iterdir())
    for series in Series.objects.all():
        assert series.summary == summarize(series.case, series.read_samples())
    assert sum(each.summary.failed for each in Series.objects.all()) == sum(
        w["failed"] for w in answer["windows"]
    )


def test_a_backend_that_holds_none_exits_1(command, holding, capsys):
    with pytest.raises(CommandError):
        command("capacity", "mine", "--suite", holding(0, model_seconds=0.05), "--json")
    answer = json.loads(capsys.readouterr().out)
    assert (answer["capacity"], answer["first_over"], answer["limited_by"]) == (0, 1, "failures")
    assert "mine cannot run even one rollout within the limits, because of failures" in run_report(
        Run.objects.get()
    )


def test_a_suite_that_the_backend_cannot_run_gives_the_reason_and_no_capacity(command, tmp_path, capsys):
    install_built_in_backends()
    (tmp_path / "given").write_text("text")
    files = f'[{{source = "given", target = "{tmp_path}/copied", before = 1}}]'
    rollouts = f'steps = ["true"]\nverifier = "true"\nfiles = {files}'
    (tmp_path / "suite.toml").write_text(f"version = 1\n[scenarios.rollouts]\n{rollouts}")
    with pytest.raises(CommandError):
        command("capacity", "process", "--suite", tmp_path / "suite.toml", "--up-to", 1)
    assert "Not supported: a file's `target` is absolute" in capsys.readouterr().out
    assert not (tmp_path / "copied").exists()


@pytest.mark.slow
def test_a_cancelled_search_keeps_its_windows_and_claims_no_capacity(holding, tmp_path):
    run = create_run(capacity_request("mine", holding(24, model_seconds=0.1), str))
    with host_lock() as lock:
        execute(
            run,
            lock,
            Event(),
            lambda event: isinstance(event, RoundDone) and event.number == 2 and cancel(run),
        )
    search = run.conditions.capacity_search
    assert (run.status, search.capacity, search.attempts[0].rollouts > 0) == ("cancelled", None, True)
    assert "The search ended before it found the capacity of mine" in run_report(run)
    assert not list((tmp_path / "sandboxes").iterdir())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("nothing", "nothing"),
        ("mine --up-to 0", "--up-to must be at least 1"),
        ("mine --up-to 20001", "--up-to must be at most 20,000"),
        ("mine --max-failures 100", "--max-failures must be at most 99"),
        ("mine --max-tax 0", "--max-tax must be at least"),
        ("mine --max-startup nan", "--max-startup must be"),
        ("mine --suite missing.toml", "suite missing.toml"),
        ("far", "far is remote and may be billed, so --up-to is required"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(command, holding, arguments, said):
    holding(1, model_seconds=1)
    add_remote_backend("far")
    with pytest.raises(InputError, match=said):
        command("capacity", *arguments.split())
    assert not Run.objects.exists()


def test_its_page_gives_the_command_that_repeats_it(holding):
    holding(1, model_seconds=1)
    run = create_run(capacity_request("mine", "soak", str, max_tax=7, max_startup=0.3))
    assert shlex.split(repeat_command(run)) == shlex.split(
        "envtax capacity mine --suite soak --max-startup 0.3 --max-failures 1 --max-tax 7 --up-to 256"
    )


def test_the_whole_output_says_when_the_failure_limit_rests_on_too_few_rollouts():
    run = store_search("a", holds=2)
    assert run_report(run).splitlines() == [
        f"Run {run.pk} is finished.",
        "",
        "The search’s windows, in the order that they ran:",
        "rollouts  outcome          failed   p95      observed  p95       mean in  window  memory",
        "                                    startup  tax       lateness  flight           left",
        "1         within limits    0 of 3   105 ms   5.0%      2.00 ms   1.00     10.0 s  7,990 MiB",
        "2         within limits    0 of 6   110 ms   5.0%      2.00 ms   2.00     10.0 s  7,980 MiB",
        "4         over (failures)  3 of 12  120 ms   5.1%      2.00 ms   4.00     10.0 s  7,960 MiB",
        "3         over (failures)  3 of 9   115 ms   5.1%      2.00 ms   3.00     10.0 s  7,970 MiB",
        "2         confirmed        0 of 6   110 ms   5.0%      2.00 ms   2.00     10.0 s  7,980 MiB",
        "",
        "In the confirming window, 0 of 6 rollouts failed. If failures are independent, their rate is under",
        "  39.3% with 95% confidence.",
        "That is too few rollouts to judge a limit of 1%, which requires 100 or more. Raise the suite’s",
        "  window_seconds.",
        "Limits: 1% failures and 256 in flight.",
        "Rollouts: 3 turns of 1 s.",
        "",
        "a can run 2 rollouts at once, limited by failures.",
    ]
    assert "too few" not in run_report(store_search("a", holds=40))


def hosts(command, *options):
    found = command("tax", *options, "--json")["backends"]
    return {each["backend"]: (each["capacity"], each["hosts_needed"]) for each in found}


def test_the_tax_turns_the_latest_whole_search_into_hosts_needed(command):
    make_run({"a": Fake(), "b": Fake()}, ["warm"])
    store_search("a", holds=4)
    before = command("tax", "--json")["board"]
    store_search("a", holds=24)
    store_search("a", holds=8, most_windows=3, status="cancelled")
    assert hosts(command, "--rollouts", 100) == {"a": (24, 5), "b": (None, None)}
    assert hosts(command, "--rollouts", 100, "--board", before)["a"] == (4, 25)
    assert hosts(command)["a"] == (24, None)
    # A life of a little over 40 s, so a little over 400 in flight.
    assert hosts(command, "--per-minute", 600)["a"] == (24, 17)
    with pytest.raises(InputError, match="--per-minute must be a finite number"):
        command("tax", "--per-minute", "nan")


def test_hosts_needed_says_when_the_capacity_is_a_lower_bound_or_from_another_host(command):
    make_run({"a": Fake()}, ["warm"])
    other = CONDITIONS.model_copy(update={"host": Host(**CONDITIONS.host.model_dump() | {"name": "big"})})
    store_search("a", holds=24, up_to=4, conditions=other)
    printed = command("tax", "--rollouts", 100)
    assert ("at most 25" in printed, "differs from the tax’s run in host" in printed) == (True, True)


def test_a_warm_search_bounds_no_count_of_hosts_for_cold_starts(command):
    make_run({"a": Fake()}, ["warm", "cold"])
    store_search("a", holds=24, up_to=4)
    printed = command("tax", "--rollouts", 100, "--cold-share", 0.5)
    assert ("at most 25" in printed, "differs from the tax’s run in cold share" in printed) == (False, True)


def test_a_search_adds_no_case_to_the_board_and_is_not_its_taxs_basis(command):
    store_series(make_run({"a": Fake()}, ["warm"]), "a", ROLLOUTS, window(60))
    cases = board_results(ResultSource()).cases
    search = store_search("a", holds=24)
    assert board_results(ResultSource()).cases == cases
    assert command("tax", "--scenario", "auto", "--json")["concurrency"] == ROLLOUTS.concurrency
    assert command("tax", "--scenario", "rollouts", "--json")["concurrency"] == ROLLOUTS.concurrency
    own = command("tax", "--scenario", "auto", "--run", search, "--json")
    assert (own["concurrency"], own["variant"], own["backends"][0]["capacity"]) == (24, "confirming", 24)


def test_the_result_outlives_an_upload_and_a_prune(command):
    run = store_search("a", holds=4)
    report, sent = run_report(run), document_of(run).model_dump_json()
    run.delete()
    run = store_run(RunDocument.model_validate_json(sent), Origin.UPLOADED).run
    assert prune(timezone.now() + timedelta(days=1)).runs == 1
    assert run_report(Run.objects.get()).replace(f"a: it {Mark.UPLOADED.predicate}.\n", "") == report
    assert hosts(command, "--run", run, "--scenario", "auto", "--rollouts", 9) == {"a": (4, 3)}
