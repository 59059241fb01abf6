import pytest

from measurements.errors import InputError
from measurements.samples import Case
from measurements.tax.profile import DEFAULT_PROFILE
from tests.support.factories import Fake, make_run, samples_of, store_series

pytestmark = pytest.mark.django_db

TEN_SECONDS = ("--turns", 10, "--model-seconds", 1, "--train-seconds", 0)
EXACT = Fake(1000, exec_ms=100, teardown_ms=500, cold_ms=8500, noise=0)


@pytest.fixture
def tax(command):
    def run(*arguments):
        printed = command("tax", *arguments)
        return printed["backends"] if "--json" in arguments else printed

    return run


def test_it_gives_fractions_for_every_backend(tax):
    make_run({"a": EXACT, "b": 10}, ["warm", "cold"], rounds=10)
    a, b = tax(*TEN_SECONDS, "--json")
    assert (a["backend"], b["backend"], a["at_least"], a["lifecycle_only"]) == ("a", "b", False, True)
    assert [a["tax"], a["low"], a["high"], a["startup_share"]] == pytest.approx([0.2, 0.2, 0.2, 0.08])


def test_it_gives_the_worked_example_from_startups_alone(tax):
    store_series(make_run({}), "a", Case("warm"), samples_of([1000, 2000, 3000, 4000]))
    arguments = ("a", *TEN_SECONDS, "--rollouts", 2, "--spread", 0.5)
    (result,) = tax(*arguments, "--json")
    assert (round(result["tax"], 4), result["low"], result["at_least"]) == (0.1701, None, True)
    assert "at least 17.0%" in tax(*arguments)
    assert (result["startup_share"], result["exec_share"]) == (pytest.approx(result["tax"]), None)


@pytest.mark.parametrize(
    ("arguments", "seconds"),
    [
        (["--cache", "cold"], 10),
        (["--scenario", "cold"], 10),
        (["--cold-share", 1], 10),
        (["--cold-share", 0.2], 4),
    ],
)
def test_cold_starts_count_by_their_share(tax, arguments, seconds):
    make_run({"a": EXACT}, rounds=6)
    assert tax(*TEN_SECONDS, *arguments, "--json")[0]["tax"] == pytest.approx(seconds / (10 + seconds))


def test_warm_trials_never_stand_in_for_cold_ones_unannounced(tax):
    make_run(["process", "eager"], rounds=6)
    process, _ = tax("--cache", "cold", "--json")
    assert (process["tax"], process["why_no_result"]) == (None, "not supported: it has no image")
    by_name = {each["backend"]: each for each in tax("--cold-share", 0.5, "--json")}
    assert by_name["process"]["at_least_reasons"] == ["cold starts were not measured"]


def test_it_shows_the_profile_that_was_applied(tax):
    make_run(["eager"], ["warm", "episode"], rounds=6)
    assert f"Workload: {DEFAULT_PROFILE}" in " ".join(tax().split())
    assert "Workload: 50 turns" in tax("--scenario", "episode", "--turns", 50)


def test_backends_without_a_result_are_listed_with_the_reason(tax):
    make_run({"failing": Fake(failure_rate=1), "absent": Fake(problem="no engine"), "a": 10}, ["warm"])
    reasons = {each["backend"]: each["why_no_result"] for each in tax("--json")}
    assert reasons == {
        "a": "",
        "failing": "every trial failed: no answer within 30 s",
        "absent": "could not run: no engine",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model-seconds", -1], "--model-seconds must be at least 0"),
        (["--turns", "abc"], "--turns must be a whole number"),
        (["--job", ""], "--job cannot be blank"),
        ([""], "a name cannot be blank"),
    ],
)
def test_a_bad_value_is_refused_by_its_option(tax, arguments, message):
    with pytest.raises(InputError, match=f"^{message}$"):
        tax(*arguments)


def test_it_sets_several_runs_side_by_side(tax):
    old, new = (make_run({"a": startup}, ["warm"], rounds=6) for startup in (900, 100))
    rows = tax("--run", old, "--run", new, "--current", f"a@{old}", "--gpus", 8, "--json")
    assert [(row["backend"], row["gpu_hours_a_day"] > 0) for row in rows] == [
        (f"a@{old}", False),
        (f"a@{new}", True),
    ]


def test_an_empty_database_says_what_to_do(tax):
    with pytest.raises(InputError, match="envtax measure"):
        tax()
